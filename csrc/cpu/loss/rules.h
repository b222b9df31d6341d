// The passes of every loss walk the same tiles. What a pair of samples adds is left to a rule, which has:
//
//   load             prepares the weights or labels of a pair of tiles
//   amend_products   may overwrite entries of a newly computed tile of dot products
//   add_to_sums      in the forward pass, adds one term's tile to its anchors' sums
//   differentiate    in the backward pass, computes the "slopes": the gradient of that tile of dot products
//   finish_gradient  runs after a pair's last term, to write the gradient of S
//   Anchors          computes each anchor's loss from its sums, and the per-anchor inputs of `differentiate`
#pragma once

#include "labelled_pairs.h"
#include "weighted_pairs.h"

namespace gcfagg::cpu {
namespace {

// Calls visit(Pass<Rule>(loss, arguments...)) with the rule for this kind of loss.
template <template <typename> class Pass, typename Visit, typename... Arguments>
auto with_rule(Visit visit, const Loss& loss, Arguments... arguments) {
  const bool is_labelled =
      loss.kind == LossKind::within || loss.kind == LossKind::both_ways || loss.kind == LossKind::one_way;
  return is_labelled ? visit(Pass<LabelledPairs>(loss, arguments...))
                     : visit(Pass<WeightedPairs>(loss, arguments...));
}

}  // namespace
}  // namespace gcfagg::cpu
