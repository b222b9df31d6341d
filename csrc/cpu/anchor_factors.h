// The part of the losses' derivatives that belongs to one anchor, whatever the tile.
#pragma once

#include <math.h>

#include "loss_terms.h"

namespace gcfagg::cpu {
namespace {

// Per anchor, what turns a negative into its pull: the loss's derivative by (weight * product). For SgCL the
// pull is factor * 2^(logit - shift); for the spectral loss, factor * product stands in for it.
class AnchorFactors {
 public:
  AnchorFactors(const Loss& loss, const Tiling& tiling, Arena& arena)
      : anchors(tiling.anchor_tiles * tiling.edge),
        shifts(arena.take(sum_count(loss) * anchors)),
        factors(arena.take(sum_count(loss) * anchors)),
        positives(arena.take(loss.view_count * anchors)),
        loss_(loss) {}

  void compute(int64_t anchor, const float* of_result, bool mean) const {
    if (anchor >= loss_.rows) {
      for (int64_t sum = 0; sum < sum_count(loss_); ++sum) set(sum, anchor, 0, 0);
      return;
    }
    const double incoming = mean ? *of_result / static_cast<double>(loss_.rows) : of_result[anchor];
    for (int64_t v = 0; v < loss_.view_count; ++v) {
      positives[v * anchors + anchor] = static_cast<float>(compute_view(v, anchor, incoming));
    }
    if (loss_.kind == LossKind::symmetric) compute_shared(anchor);
  }

  // Added last: in the running sums, a term this large would round away the negatives' low bits.
  void add_positives(const Tile& tile, int64_t set, float* result) const {
    const int64_t consensus = loss_.view_count, width = loss_.width;
    for (int64_t sample = tile.first; sample < tile.first + tile.size; ++sample, result += width) {
      for (int64_t v = 0; v < loss_.view_count; ++v) {
        if (set != consensus && set != v) continue;
        const Floats factor = splat(positives[v * anchors + sample - loss_.first_row]);
        const float* partner = features(loss_, set == consensus ? v : consensus, sample);
        for_each_vector(width, [&](int64_t at, int count) {
          store_first(result + at,
                      multiply_add(factor, load_first(partner + at, count), load_first(result + at, count)),
                      count);
        });
      }
    }
  }

  const int64_t anchors;  // padded to whole tiles
  float* const shifts;
  float* const factors;
  float* const positives;  // the derivative by each view's positive product

 private:
  void set(int64_t sum, int64_t anchor, float shift, double factor) const {
    shifts[sum * anchors + anchor] = shift;
    factors[sum * anchors + anchor] = static_cast<float>(factor);
  }

  // Returns the derivative by the positive product.
  double compute_view(int64_t v, int64_t anchor, double incoming) const {
    const double temperature = loss_.temperature, half = incoming / 2;
    const auto log_sum = [&](int64_t sum) { return loss_.statistics[sum * loss_.rows + anchor]; };
    if (loss_.kind == LossKind::spectral) {
      set(v, anchor, 0, 2 * incoming);
      return -2 * incoming;
    }
    if (loss_.kind == LossKind::printed) {
      set(v, anchor, log_sum(v), half * kLn2 / -expm1(1 / temperature - log_sum(v) * kLn2));
      return -half / temperature;
    }
    const double positive = positive_product(loss_, v, anchor) / temperature;
    // The negatives' share of a denominator. One minus the positive's share would cancel when the loss is
    // small.
    const auto set_from_share = [&](int64_t sum) {
      const double share = 1.0 / (1.0 + expf(static_cast<float>(positive - log_sum(sum) * kLn2)));
      set(sum, anchor, log_sum(sum), half * share * kLn2);
      return share;
    };
    return -half * (set_from_share(v) + set_from_share(loss_.view_count + v)) / temperature;
  }

  // c against c is in every view's denominator; one exponential serves all, at the lowest of their shifts.
  void compute_shared(int64_t anchor) const {
    float lowest = shifts[anchor];
    for (int64_t v = 1; v < loss_.view_count; ++v) lowest = smaller(lowest, shifts[v * anchors + anchor]);
    double factor = 0;
    for (int64_t v = 0; v < loss_.view_count; ++v) {
      factor += factors[v * anchors + anchor] * exp2f(lowest - shifts[v * anchors + anchor]);
    }
    set(2 * loss_.view_count, anchor, lowest, factor);
  }

  const Loss& loss_;
};

}  // namespace
}  // namespace gcfagg::cpu
