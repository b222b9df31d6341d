// Compiled once per instruction set, with GCFAGG_TABLE naming the result and GCFAGG_LANES the vector width.
// The headers below keep everything at internal linkage and use no standard templates: otherwise the linker
// could hand one instruction set's copy of a function to another's caller.
#include "kernels.h"

#include "loss_backward.h"
#include "loss_forward.h"
#include "structure.h"

namespace gcfagg::cpu {
namespace {

int64_t forward_workspace(const Loss& loss, int threads) {
  return ForwardPass::workspace_floats(loss, Tiling(loss, threads));
}

int64_t backward_workspace(const Loss& loss, float* kept_memory, int threads) {
  const KeptProducts kept(kept_memory);
  return BackwardPass::workspace_floats(loss, Tiling(loss, threads, kept.edge()), kept);
}

}  // namespace

const Kernels GCFAGG_TABLE = {structure_forward,  structure_backward, forward_workspace,
                              backward_workspace, loss_forward,       loss_backward};

}  // namespace gcfagg::cpu
