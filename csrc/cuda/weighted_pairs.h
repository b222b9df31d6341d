// The rule of SgCL and the spectral loss. An entry is a function of w y (of w y^2, in the spectral loss),
// where y is the score and w the weight: 1 - S_ij on the direct side, and 1 - S_ji on the opposite. Its
// response is u = factor * 2^(w y - shift), or factor * y in the spectral loss. Up to constants, the gradient
// of S_ij is -u y, and that of the dot product (the slope) is u w.
#pragma once

#include "weighted_anchors.h"

namespace gcfagg::cuda {

// Never contracted into an FMA with a later subtraction, so that both passes round the logit identically.
GCFAGG_DEVICE float logit(float weight, float score) { return __fmul_rn(weight, score); }

template <typename Weights>
class WeightedPairs {
 public:
  static constexpr int kPlanes = Weights::kPlanes;
  static constexpr int kColumns = Weights::kColumns;
  static constexpr int kMostPlanes = Weights::kMostPlanes;
  static constexpr int kMostPairs = 2;
  using Anchors = WeightedAnchors;
  using Entries = Patch<kColumns>;

  static GCFAGG_DEVICE float score_scale(const Contrast& loss) { return loss.logit_scale; }

  GCFAGG_DEVICE WeightedPairs(Corner<kColumns> corner, Sides sides) : corner_(corner), sides_(sides) {}

  GCFAGG_DEVICE void fetch(const Contrast& loss, const Operands& packed, Pair) {
    weights_.fetch(loss, packed, corner_, sides_);
  }

  GCFAGG_DEVICE void convert(const Contrast& loss) { weights_.convert(loss, corner_, sides_); }

  GCFAGG_DEVICE void add_to_sums(const LossForwardArguments& p, Pair pair, Entries values,
                                 LogSum (&sums)[kPatchRows]) const {
    const Contrast& loss = p.loss;
    if (corner_.is_on_diagonal() && loss.number(pair) < loss.view_count)
      record_positives(p, pair.other, values);
    if (loss.is_spectral()) {
      Entries::for_each([&](int r, int k) { values[r][k] *= weights_.direct(r, k) * values[r][k]; });
    } else {
      Entries::for_each([&](int r, int k) { values[r][k] = logit(weights_.direct(r, k), values[r][k]); });
    }
    const float nothing = loss.is_spectral() ? 0 : -INFINITY;
    if (loss.leaves_out_diagonal(pair)) corner_.fill_diagonal(values, nothing);
    corner_.fill_columns_from(loss.samples, values, nothing);

    if (loss.is_spectral()) {
      float added[kPatchRows] = {};
      Entries::for_each([&](int r, int k) { added[r] += values[r][k]; });
#pragma unroll
      for (int r = 0; r < kPatchRows; ++r)
        sums[r].sum += added[r];  // the shift stays constant, so the LogSum acts as a plain sum
    } else {
#pragma unroll
      for (int r = 0; r < kPatchRows; ++r) sums[r].add(values[r]);
    }
  }

  GCFAGG_DEVICE void to_slopes(const Backward& loss, const Operands&, Pair pair, const TileAnchors& anchors,
                               Entries& patch) const {
    for_each_response(loss, patch, anchors, [&](int r, int k, Sides sides, float u, float v) {
      patch[r][k] = sides.direct ? u * weights_.direct(r, k) : v * weights_.opposite(r, k);
      if (sides.direct && sides.opposite) patch[r][k] += v * weights_.opposite(r, k);
    });
    correct_diagonal(loss, pair, patch);
    corner_.fill_columns_from(loss.samples, patch, 0);
  }

  // Calls body(r, k, sides, the direct response, the opposite response) for each entry. Each case compiles to
  // branch-free code with constant sides, and the callback avoids holding a patch of responses in registers.
  template <typename Body>
  GCFAGG_DEVICE void for_each_response(const Contrast& loss, const Entries& scores,
                                       const TileAnchors& anchors, Body body) const {
    const auto run = [&](Sides sides, auto response) {
      anchors.for_each<kColumns>(sides, [&](int r, int k, Anchor of_row, Anchor of_column) {
        const float direct = sides.direct ? response(of_row, weights_.direct(r, k), scores[r][k]) : 0;
        const float opposite =
            sides.opposite ? response(of_column, weights_.opposite(r, k), scores[r][k]) : 0;
        body(r, k, sides, direct, opposite);
      });
    };
    const auto linear = [](Anchor anchor, float, float score) { return anchor.factor * score; };
    const auto exponential = [](Anchor anchor, float weight, float score) {
      return anchor.factor * ptx::exp2(logit(weight, score) - anchor.shift);
    };
    if (sides_.direct && sides_.opposite) {
      run({true, true}, exponential);  // only the symmetric form has both
    } else if (sides_.direct) {
      loss.is_spectral() ? run({true, false}, linear) : run({true, false}, exponential);
    } else {
      loss.is_spectral() ? run({false, true}, linear) : run({false, true}, exponential);
    }
  }

 private:
  GCFAGG_DEVICE void record_positives(const LossForwardArguments& p, int view, const Entries& scores) const {
    float values[kPatchRows] = {};
    Entries::for_each(
        [&](int r, int k) { values[r] = corner_.is_diagonal(r, k) ? scores[r][k] : values[r]; });
#pragma unroll
    for (int r = 0; r < kPatchRows; ++r) {
      const float value = sum_over_lanes<4>(values[r]);  // three of the four lanes hold zero
      const int sample = corner_.row + patch_row(r);
      if (p.loss.own.contains(sample) && lane_index() % 4 == 0) p.positive(view, sample) = value;
    }
  }

  GCFAGG_DEVICE void correct_diagonal(const Backward& loss, Pair pair, Entries& slopes) const {
    if (!corner_.is_on_diagonal()) return;
    // The number of terms that contain the positive <c_i, h_i>.
    const float terms = pair.anchor == pair.other ? 0 : loss.is_symmetric() ? 2 : 1;
    const float attractions[] = {terms * Anchors::attraction(loss, corner_.row + patch_row(0)),
                                 terms * Anchors::attraction(loss, corner_.row + patch_row(1))};
    const bool left_out = loss.leaves_out_diagonal(pair);
    Entries::for_each([&](int r, int k) {
      if (corner_.is_diagonal(r, k)) slopes[r][k] = (left_out ? 0 : slopes[r][k]) - attractions[r];
    });
  }

  const Corner<kColumns> corner_;
  const Sides sides_;
  Weights weights_;
};

}  // namespace gcfagg::cuda
