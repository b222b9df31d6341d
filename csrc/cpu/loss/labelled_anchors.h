// The per-anchor steps of a cross-entropy: the loss from the sums, and the coefficients that the backward
// pass uses in every tile.
#pragma once

#include <math.h>

#include "sums.h"

namespace gcfagg::cpu {
namespace {

// The derivative with respect to a product is factor * 2^(logit - shift), minus `attraction` for a positive.
class LabelledAnchors {
 public:
  // Each sum of exponentials comes with two plain sums: the positives' logits and their count.
  static int64_t sums(const Loss& loss) { return 3 * sum_count(loss); }
  static int64_t positive_logits(const Loss& loss, int64_t sum) { return sum_count(loss) + sum; }
  static int64_t positive_count(const Loss& loss, int64_t sum) { return 2 * sum_count(loss) + sum; }
  static int64_t statistics(const Loss&) { return 6; }

  // Writes a tile's losses and statistics, once `all` holds its complete sums.
  static void finish(const Loss& loss, const AnchorSums& all, const Tile& tile, float* losses) {
    for (int64_t i = 0; i < tile.size; ++i) {
      double bits = 0;
      for (int64_t sum = 0; sum < sum_count(loss); ++sum) {
        const float shift = all.of(sum, tile).shifts[i], total = all.of(sum, tile).totals[i];
        const double logits = all.of(positive_logits(loss, sum), tile).totals[i];
        const float count = all.of(positive_count(loss, sum), tile).totals[i];
        // The two large numbers are subtracted first, which is exact when a single positive is the maximum.
        if (count > 0) bits += (shift - logits / count) + log2f(total);
        const int64_t anchor = tile.first + i - loss.first_row;
        statistic(loss, sum, kShift, anchor) = shift;
        statistic(loss, sum, kTotal, anchor) = total;
        statistic(loss, sum, kCount, anchor) = count;
      }
      losses[i] = static_cast<float>(bits * kLn2 / static_cast<double>(sum_count(loss)));
    }
  }

  LabelledAnchors(const Loss& loss, const Tiling& tiling, Arena& arena)
      : shifts(sum_count(loss), tiling, arena),
        factors(sum_count(loss), tiling, arena),
        attractions(sum_count(loss), tiling, arena),
        loss_(loss) {}

  void prepare(int64_t anchor, double incoming) const {
    // An anchor has equally many positives in both directions, so sum 0 decides whether it has any.
    if (statistic(loss_, 0, kCount, anchor) == 0) return prepare_padding(anchor);
    const double slope = incoming / loss_.temperature / static_cast<double>(sum_count(loss_));
    for (int64_t sum = 0; sum < sum_count(loss_); ++sum) {
      shifts[sum][anchor] = statistic(loss_, sum, kShift, anchor);
      factors[sum][anchor] = static_cast<float>(slope / statistic(loss_, sum, kTotal, anchor));
      attractions[sum][anchor] = static_cast<float>(slope / statistic(loss_, sum, kCount, anchor));
    }
  }

  void prepare_padding(int64_t anchor) const {
    for (int64_t sum = 0; sum < sum_count(loss_); ++sum) {
      shifts[sum][anchor] = FLT_MAX;
      factors[sum][anchor] = attractions[sum][anchor] = 0;
    }
  }

  void complete_gradient(const Tile&, int64_t, float*) const {}  // the slopes already include the positives

  const AnchorTable shifts;
  const AnchorTable factors;
  const AnchorTable attractions;

 private:
  // Saving one log-sum-exp, instead of the shift and the total, would round away a small 1 - probability.
  enum Statistic { kShift, kTotal, kCount };

  static float& statistic(const Loss& loss, int64_t sum, Statistic which, int64_t anchor) {
    return loss.statistics[(3 * sum + which) * loss.rows + anchor];
  }

  const Loss& loss_;
};

}  // namespace
}  // namespace gcfagg::cpu
