// How a loss responds to one entry of a term. An entry is a function of w y (of w y^2, in the spectral loss),
// where y is the score and w the weight. Its response is u = factor * 2^(w y - shift), or factor * y, from
// the Anchor of its sample. Up to constants, the gradient of S_ij is -u y, and the slope along the product is
// u w.
#pragma once

#include "log_sum.h"
#include "packed.h"

namespace gcfagg::cuda {

struct Backward : Contrast {
  const float* of_losses;
  int stride;   // zero for the gradient of the mean
  float share;  // of it that each sample gets

  // Minus the slope along the positive <c_i, h_i>, for each term that holds it.
  GCFAGG_DEVICE float attraction(int sample) const {
    return own.contains(sample)
               ? of_losses[(sample - own.begin) * stride] * share * (is_spectral() ? 1 : 0.5f)
               : 0;
  }

  GCFAGG_DEVICE Anchor anchor(Pair term, int sample) const {
    // No response, however large the logit.
    if (!own.contains(sample) || number(term) >= term_count()) return {INFINITY, 0};
    const float factor = attraction(sample);
    if (is_spectral()) return {0, factor / static_cast<float>(samples - 1)};
    if (!is_symmetric()) return {statistic(term.other, 0, sample), factor * statistic(term.other, 1, sample)};
    if (term.anchor < view_count) return {statistic(term.anchor, 0, sample), factor};
    if (term.other < view_count) return {statistic(term.other, 1, sample), factor};

    LogSum reciprocals;  // (c, c) stands in a denominator of every view
#pragma unroll 1
    for (int view = 0; view < view_count; ++view)
      reciprocals = reciprocals + LogSum{-statistic(view, 1, sample), 1};
    return {-reciprocals.shift, factor * reciprocals.sum};
  }
};

// <a_i, b_j> stands in the term (a, b) at sample i, weighted by S_ij, and in the term (b, a) at sample j,
// weighted by S_ji. These are a tile's direct and opposite sides. At least one of them is wanted.
template <int kColumns>
struct Sides {
  using Entries = Patch<kColumns>;
  using RowAnchors = Run<Anchor, kPatchRows>;
  bool has_direct;
  bool has_opposite;
  Entries direct;  // S's bits, and then the weights
  Entries opposite;

  GCFAGG_DEVICE void fetch(const Contrast& loss, Corner<kColumns> corner) {
    if (has_direct) loss.fetch_structure<false>(corner, direct);
    if (has_opposite) loss.fetch_structure<true>(corner, opposite);
  }

  GCFAGG_DEVICE void to_weights(const Contrast& loss, Corner<kColumns> corner) {
    if (has_direct) loss.to_weights<false>(corner, direct);
    if (has_opposite) loss.to_weights<true>(corner, opposite);
  }

  static GCFAGG_DEVICE RowAnchors row_anchors(const Packed& packed, int pair, int row) {
    return *reinterpret_cast<const RowAnchors*>(packed.anchors_at(pair, row + patch_row(0)));
  }

  GCFAGG_DEVICE void to_slopes(const Contrast& loss, Entries& scores, const RowAnchors& of_rows,
                               const Anchor* of_columns) const {
    for_each_response(loss, scores, of_rows, of_columns,
                      [&](int r, int k, bool with_direct, float u, bool with_opposite, float v) {
                        scores[r][k] = with_direct ? u * direct[r][k] : v * opposite[r][k];
                        if (with_direct && with_opposite) scores[r][k] += v * opposite[r][k];
                      });
  }

  // Calls body(r, k, has_direct, its response, has_opposite, its response) for each entry. Each case has
  // straight code of its own, in which both flags are constants, and no patch of responses is ever held.
  template <typename Body>
  GCFAGG_DEVICE void for_each_response(const Contrast& loss, const Entries& scores, const RowAnchors& of_rows,
                                       const Anchor* of_columns, Body body) const {
    const auto run = [&](bool with_direct, bool with_opposite, auto response) {
      Run<Anchor, 2> two = {};
      Entries::for_each([&](int r, int k) {
        float of_direct = 0, of_opposite = 0;
        if (with_direct) of_direct = response(of_rows.values[r], direct[r][k], scores[r][k]);
        if (with_opposite) {
          if (r == 0 && k % 2 == 0) {
            two = ptx::load_shared(reinterpret_cast<const Run<Anchor, 2>*>(of_columns + patch_column(k)));
          }
          of_opposite = response(two.values[k % 2], opposite[r][k], scores[r][k]);
        }
        body(r, k, with_direct, of_direct, with_opposite, of_opposite);
      });
    };
    const auto linear = [](Anchor anchor, float, float score) { return anchor.factor * score; };
    const auto exponential = [](Anchor anchor, float weight, float score) {
      return anchor.factor * ptx::exp2(logit(weight, score) - anchor.shift);
    };
    if (has_direct && has_opposite) {
      run(true, true, exponential);  // only the symmetric form has both
    } else if (has_direct) {
      loss.is_spectral() ? run(true, false, linear) : run(true, false, exponential);
    } else {
      loss.is_spectral() ? run(false, true, linear) : run(false, true, exponential);
    }
  }
};

}  // namespace gcfagg::cuda
