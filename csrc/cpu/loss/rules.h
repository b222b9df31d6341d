// The passes of every loss walk the same tiles. What a pair of samples adds is left to a rule, which has:
//
//   load             gets ready for a pair of tiles
//   amend_products   may change a fresh tile of products
//   add_to_sums      in the forward pass, adds one term's tile to its anchors' sums
//   differentiate    in the backward pass, turns that tile into its own gradient, the slopes
//   finish_gradient  follows a pair's last term
//   Anchors          finishes each anchor's loss, and prepares what `differentiate` needs of it
#pragma once

#include "labelled_pairs.h"
#include "weighted_pairs.h"

namespace gcfagg::cpu {
namespace {

// Calls visit with Pass<Rule>, for the loss's rule, made from the arguments.
template <template <typename> class Pass, typename Visit, typename... Arguments>
auto with_rule(Visit visit, const Loss& loss, Arguments... arguments) {
  const bool is_labelled =
      loss.kind == LossKind::within || loss.kind == LossKind::both_ways || loss.kind == LossKind::one_way;
  return is_labelled ? visit(Pass<LabelledPairs>(loss, arguments...))
                     : visit(Pass<WeightedPairs>(loss, arguments...));
}

}  // namespace
}  // namespace gcfagg::cpu
