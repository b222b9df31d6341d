// How a loss responds to one entry of a term. An entry is a function of w x (of w x^2, in the spectral loss),
// where x is the product and w = 1 - S_ij. With u its `response`, the gradient of S_ij is -u x, and the slope
// along x is u w (2 u w, in the spectral loss).
#pragma once

#include "contrast.h"

namespace gcfagg::cuda {

// All that a response needs to know about its anchor sample: u = factor * 2^(logit - shift), or factor * x.
struct Anchor {
  float shift;
  float factor;
};

struct Backward : Contrast {
  const float* of_losses;

  GCFAGG_DEVICE float incoming(int sample) const { return of_losses[sample - own.begin]; }

  // Minus the slope of the loss along the positive <c_i, h_i>, for each term that holds it.
  GCFAGG_DEVICE float attraction(int sample) const {
    return incoming(sample) * (is_spectral() ? 2 : inverse_temperature / 2);
  }

  GCFAGG_DEVICE Anchor anchor(Pair term, int sample) const {
    if (!own.contains(sample)) return {0, 0};
    if (is_spectral()) return {0, incoming(sample) / static_cast<float>(samples - 1)};
    const float factor = attraction(sample);
    if (!is_symmetric()) return {statistic(term.other, 0, sample), factor * statistic(term.other, 1, sample)};
    if (term.anchor < view_count) return {statistic(term.anchor, 0, sample), factor};
    if (term.other < view_count) return {statistic(term.other, 1, sample), factor};

    LogSum reciprocals;  // (c, c) stands in a denominator of every view
#pragma unroll 1
    for (int view = 0; view < view_count; ++view)
      reciprocals = reciprocals + LogSum{-statistic(view, 1, sample), 1};
    return {-reciprocals.shift, factor * reciprocals.sum};
  }

  // For a term anchored at the tile's rows.
  GCFAGG_DEVICE Patch row_responses(const Patch& x, const Patch& s,
                                    const Anchor (&anchors)[kPatchRows]) const {
    return responses(x, s, [&](int r, int) { return anchors[r]; });
  }

  // For the mirrored term, anchored at the tile's columns. Lane j brings the anchor of column j.
  GCFAGG_DEVICE Patch column_responses(const Patch& x, const Patch& s, Anchor of_lane) const {
    static_assert(kTileColumns == kLanes);
    Anchor anchors[kPatchColumns];
#pragma unroll
    for (int k = 0; k < kPatchColumns; ++k) {
      anchors[k] = {__shfl_sync(kAllLanes, of_lane.shift, patch_column(k)),
                    __shfl_sync(kAllLanes, of_lane.factor, patch_column(k))};
    }
    return responses(x, s, [&](int, int k) { return anchors[k]; });
  }

  template <typename AnchorAt>
  GCFAGG_DEVICE Patch responses(const Patch& x, const Patch& s, AnchorAt at) const {
    Patch u;
    if (is_spectral()) {
      for_each_entry([&](int r, int k) { u[r][k] = at(r, k).factor * x[r][k]; });
    } else {
      for_each_entry([&](int r, int k) {
        u[r][k] = at(r, k).factor * ptx::exp2(logit(x[r][k], s[r][k]) - at(r, k).shift);
      });
    }
    return u;
  }
};

}  // namespace gcfagg::cuda
