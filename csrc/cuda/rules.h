// Every loss runs on the same tile kernels. Their template parameter, the rule, says what a pair of samples
// adds. A warp makes one for each tile, from its corner and the sides that are wanted, and then calls:
//
//   fetch        before the tile's first product, to start its loads
//   convert      after that product, when they have arrived
//   add_to_sums  in the forward pass, to add a term's scores to its rows' sums
//   to_slopes    in the backward pass, to turn the scores into the loss's slopes along them
//
// A score is a product times the rule's score_scale. The rule has kPlanes for the features, kMostPlanes in
// any product, and kMostPairs in a job. Its Anchors finish each sample's loss from its sums, and prepare what
// the backward pass reads.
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

// Calls visit with the Choice of the loss's rule.
template <typename Visit>
void with_rule(const Contrast& loss, const Operands& packed, Visit visit) {
  packed.planes == 1 ? with_rule_in_planes<1>(loss, packed, visit)
                     : with_rule_in_planes<2>(loss, packed, visit);
}

}  // namespace gcfagg::cuda
