// Compiled once per instruction set, with GCFAGG_TABLE naming the result and GCFAGG_LANES the vector width.
// The headers below keep everything at internal linkage and use no standard templates: otherwise the linker
// could hand one instruction set's copy of a function to another's caller.
#include "kernels.h"

#include "loss/backward.h"
#include "loss/forward.h"
#include "neighbours.h"
#include "step/steps.h"
#include "structure.h"

namespace gcfagg::cpu {

const Kernels GCFAGG_TABLE = {structure_forward,    structure_backward, forward_workspace,
                              backward_workspace,   loss_forward,       loss_backward,
                              neighbours_workspace, neighbours,         take_steps};

}  // namespace gcfagg::cpu
