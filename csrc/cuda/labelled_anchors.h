// The per-anchor steps of a cross-entropy: the loss from the sums, and the backward pass's Anchor. A pair's
// slope is its response minus, for a positive, the "attraction": the incoming gradient per positive.
#pragma once

#include "log_sum.h"
#include "responses.h"
#include "row_sums.h"

namespace gcfagg::cuda {

struct LabelledAnchors {
  static constexpr int kMostShares = 4 * kLanes;  // so that few queries against many keys fill the GPU

  struct alignas(16) Sum {
    LogSum powers;
    float positive_scores = 0;
    float positive_count = 0;
  };

  template <int kGroup>
  static GCFAGG_DEVICE Sum over_lanes(const Contrast& loss, const Sum& sum) {
    return {sum.powers.over_lanes<kGroup>(loss.logit_scale), sum_over_lanes<kGroup>(sum.positive_scores),
            sum_over_lanes<kGroup>(sum.positive_count)};
  }

  static int positives(const Contrast&) { return 0; }  // needs no array of positives: Sum holds them

  // Returns a sample's loss and saves its statistics. All lanes of the warp must call it.
  static GCFAGG_DEVICE float finish(const LossForwardArguments& p, int sample) {
    const Contrast& loss = p.loss;
    float total = 0;
#pragma unroll 1
    for (int term = 0; term < loss.term_count(); ++term) {
      Sum sum;
#pragma unroll 1
      for (int share = lane_index(); share < p.shares; share += kLanes) {
        const Sum part = p.sums_of<Sum>(term, sample)[share];
        sum = {sum.powers.plus(part.powers, loss.logit_scale), sum.positive_scores + part.positive_scores,
               sum.positive_count + part.positive_count};
      }
      sum = over_lanes<kLanes>(loss, sum);
      if (sum.positive_count > 0) {
        total += sum.powers.cross_entropy(sum.positive_scores / sum.positive_count, loss.logit_scale);
      }
      if (lane_index() == 0) {
        statistic(loss, term, kShift, sample) = sum.powers.shift;
        statistic(loss, term, kTotal, sample) = sum.powers.sum;
        statistic(loss, term, kCount, sample) = sum.positive_count;
      }
    }
    return total / static_cast<float>(loss.term_count());
  }

  static GCFAGG_DEVICE void prepare(const Backward& loss, const Operands& packed, Pair pair, int sample) {
    const int term = loss.number(pair), number = packed.anchor_number(term, sample);
    Anchor anchor = silent_anchor();
    float attraction = 0;
    if (loss.responds(pair, sample) && statistic(loss, term, kCount, sample) > 0) {
      const float slope = loss.incoming(sample) / static_cast<float>(loss.term_count());
      anchor = {statistic(loss, term, kShift, sample), slope / statistic(loss, term, kTotal, sample)};
      attraction = slope / statistic(loss, term, kCount, sample);
    }
    packed.anchors[number] = anchor;
    packed.attractions[number] = attraction;
  }

 private:
  // Saving one log-sum-exp, instead of the shift and the total, would round away a small 1 - probability.
  enum Statistic { kShift, kTotal, kCount };

  static GCFAGG_DEVICE float& statistic(const Contrast& loss, int term, Statistic which, int sample) {
    return loss.statistic(3 * term + which, sample);
  }
};

}  // namespace gcfagg::cuda
