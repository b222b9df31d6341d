// Every loss runs on the same tile kernels. Their template parameter, the rule, says what a pair of samples
// adds to the loss. For each tile, a warp constructs a rule from its Corner and Sides, and then calls:
//
//   fetch        before the tile's first product, to start loading the weights or labels
//   convert      after that product, which has hidden the loads' latency
//   add_to_sums  in the forward pass, to add a term's scores to its rows' sums
//   to_slopes    in the backward pass, to turn the scores into slopes
//
// A score is a dot product times the rule's score_scale. A slope is the loss's derivative with respect to a
// dot product, up to a constant factor that loss_gradient_sums applies.
//
// A rule also defines kPlanes (of the features), kMostPlanes (of any operand, including S's factors),
// kMostPairs (per job), and Anchors, which computes each sample's loss from its sums and prepares the
// per-sample inputs of the backward pass.
#pragma once

#include "computed_weights.h"
#include "labelled_pairs.h"
#include "stored_weights.h"
#include "weighted_pairs.h"

namespace gcfagg::cuda {

template <typename Chosen>
struct Choice {
  using Rule = Chosen;
};

template <int kPlanes, typename Visit>
void with_rule_in_planes(const Contrast& loss, const Operands& packed, Visit visit) {
  if (loss.is_cross_entropy()) {
    visit(Choice<LabelledPairs<kPlanes>>{});
  } else if (packed.labels || packed.factors.tiles > 0) {
    visit(Choice<WeightedPairs<ComputedWeights<kPlanes>>>{});
  } else {
    visit(Choice<WeightedPairs<StoredWeights<kPlanes>>>{});
  }
}

// Calls visit(Choice<Rule>{}) with the rule for this loss and number of planes.
template <typename Visit>
void with_rule(const Contrast& loss, const Operands& packed, Visit visit) {
  packed.planes == 1 ? with_rule_in_planes<1>(loss, packed, visit)
                     : with_rule_in_planes<2>(loss, packed, visit);
}

}  // namespace gcfagg::cuda
