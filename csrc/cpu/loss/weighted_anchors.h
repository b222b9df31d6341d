// The per-anchor steps of SgCL and the spectral loss: the loss from the sums, and the coefficients that the
// backward pass uses in every tile. Row k of the statistics holds log2 of sum k (terms.h), after sum 2V, c
// against c, has been added to each of the first V.
#pragma once

#include <math.h>

#include "sums.h"

namespace gcfagg::cpu {
namespace {

inline double positive_product(const Loss& loss, int64_t view, int64_t anchor) {
  const int64_t sample = loss.first_row + anchor;
  return dot(features(loss, view, sample), features(loss, loss.view_count, sample), loss.width);
}

// log(1 + e^x)
inline double softplus(double x) { return (x > 0 ? x : 0) + log1pf(expf(static_cast<float>(-fabs(x)))); }

// What view v adds to the loss of the i-th anchor of a tile.
inline double weighted_loss_of_view(const Loss& loss, const AnchorSums& all, const Tile& tile, int64_t i,
                                    int64_t v) {
  const int64_t anchor = tile.first + i - loss.first_row;
  const double product = positive_product(loss, v, anchor), positive = product / loss.temperature;
  const auto record_logarithm = [&](int64_t sum) {
    const ShiftedSums sums = all.of(sum, tile);
    const double base_two = static_cast<double>(sums.shifts[i]) + log2f(sums.totals[i]);
    loss.statistics[sum * loss.rows + anchor] = static_cast<float>(base_two);
    return base_two * kLn2;
  };
  if (loss.kind == LossKind::spectral) return all.of(v, tile).totals[i] - 2 * product;
  const double log_sum = record_logarithm(v);
  if (loss.kind == LossKind::printed) {
    return (log_sum + log(-expm1(1.0 / loss.temperature - log_sum)) - positive) / 2;
  }
  return (softplus(log_sum - positive) + softplus(record_logarithm(loss.view_count + v) - positive)) / 2;
}

// A negative pair's "pull" is the loss's derivative with respect to (weight * product). For SgCL it is factor
// * 2^(logit - shift), with a factor and a shift per anchor. The spectral loss uses factor * product.
class WeightedAnchors {
 public:
  static int64_t sums(const Loss& loss) { return sum_count(loss); }
  static int64_t statistics(const Loss& loss) { return 2 * loss.view_count; }

  // Writes a tile's losses and statistics, once `all` holds its complete sums.
  static void finish(const Loss& loss, const AnchorSums& all, const Tile& tile, float* losses) {
    for (int64_t v = 0; loss.kind == LossKind::symmetric && v < loss.view_count; ++v) {
      all.of(v, tile).add(all.of(2 * loss.view_count, tile), tile.size);
    }
    for (int64_t i = 0; i < tile.size; ++i) {
      double total = 0;
      for (int64_t v = 0; v < loss.view_count; ++v) total += weighted_loss_of_view(loss, all, tile, i, v);
      losses[i] = static_cast<float>(total);
    }
  }

  WeightedAnchors(const Loss& loss, const Tiling& tiling, Arena& arena)
      : shifts(sum_count(loss), tiling, arena),
        factors(sum_count(loss), tiling, arena),
        positives_(loss.view_count, tiling, arena),
        loss_(loss) {}

  void prepare(int64_t anchor, double incoming) const {
    for (int64_t v = 0; v < loss_.view_count; ++v) {
      positives_[v][anchor] = static_cast<float>(prepare_view(v, anchor, incoming));
    }
    if (loss_.kind == LossKind::symmetric) prepare_shared(anchor);
  }

  void prepare_padding(int64_t anchor) const {
    for (int64_t sum = 0; sum < sum_count(loss_); ++sum) set(sum, anchor, 0, 0);
  }

  // Adds the positives' gradients last, since these large terms would round away the negatives' low bits.
  void complete_gradient(const Tile& tile, int64_t set, float* result) const {
    const int64_t consensus = loss_.view_count, width = loss_.width;
    for (int64_t sample = tile.first; sample < tile.first + tile.size; ++sample, result += width) {
      for (int64_t v = 0; v < loss_.view_count; ++v) {
        if (set != consensus && set != v) continue;
        const Floats factor = splat(positives_[v][sample - loss_.first_row]);
        const float* partner = features(loss_, set == consensus ? v : consensus, sample);
        for_each_vector(width, [&](int64_t at, int count) {
          store_first(result + at,
                      multiply_add(factor, load_first(partner + at, count), load_first(result + at, count)),
                      count);
        });
      }
    }
  }

  const AnchorTable shifts;
  const AnchorTable factors;

 private:
  void set(int64_t sum, int64_t anchor, float shift, double factor) const {
    shifts[sum][anchor] = shift;
    factors[sum][anchor] = static_cast<float>(factor);
  }

  // Sets view v's shifts and factors. Returns the derivative with respect to the positive product.
  double prepare_view(int64_t v, int64_t anchor, double incoming) const {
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
    // The negatives' fraction of a denominator. Computing it as one minus the positive's fraction would lose
    // precision to cancellation when the loss is small.
    const auto set_from_share = [&](int64_t sum) {
      const double share = 1.0 / (1.0 + expf(static_cast<float>(positive - log_sum(sum) * kLn2)));
      set(sum, anchor, log_sum(sum), half * share * kLn2);
      return share;
    };
    return -half * (set_from_share(v) + set_from_share(loss_.view_count + v)) / temperature;
  }

  // c against c is in every view's denominator; one exponential serves all, at the lowest of their shifts.
  void prepare_shared(int64_t anchor) const {
    float lowest = shifts[0][anchor];
    for (int64_t v = 1; v < loss_.view_count; ++v) lowest = smaller(lowest, shifts[v][anchor]);
    double factor = 0;
    for (int64_t v = 0; v < loss_.view_count; ++v)
      factor += factors[v][anchor] * exp2f(lowest - shifts[v][anchor]);
    set(2 * loss_.view_count, anchor, lowest, factor);
  }

  const AnchorTable positives_;  // the derivative with respect to each view's positive product
  const Loss& loss_;
};

}  // namespace
}  // namespace gcfagg::cpu
