// A loss as the kernels see it. The views are matrices 0 to V - 1 and the consensus is matrix V. A loss is
// built from terms, one for each pair of matrices that it contrasts: a sum, over j, of a function of the
// weight 1 - S_ij and the product <anchor_i, other_j>.
#pragma once

#include "window.h"

namespace gcfagg::cuda {

struct Pair {
  int anchor;
  int other;

  GCFAGG_DEVICE Pair mirrored() const { return {other, anchor}; }
};

// One or two pairs with the same anchor. A block takes both on each tile, so that they share its reading of
// S.
struct Job {
  int anchor;
  int first_other;
  int second_other;
  int pairs;

  GCFAGG_DEVICE Pair pair(int which) const { return {anchor, which ? second_other : first_other}; }
};

struct Contrast {
  LossKind kind;
  int view_count;
  int samples;
  int width;
  Range own;          // the samples whose losses are wanted, and the rows that S holds
  float logit_scale;  // 1 / temperature in base 2, or 1 in the spectral loss
  Array structure;
  float* statistics;

  GCFAGG_HOST_DEVICE bool is_symmetric() const { return kind == LossKind::symmetric; }
  GCFAGG_HOST_DEVICE bool is_spectral() const { return kind == LossKind::spectral; }

  // Pairs are numbered: (c, h_v) for each view, (h_v, c) for each view, then each matrix with itself. In the
  // symmetric form all are terms. In the other losses only the first V are, and the next V carry the views'
  // gradients.
  GCFAGG_HOST_DEVICE int pair_count() const { return 3 * view_count + 1; }
  GCFAGG_HOST_DEVICE int term_count() const { return is_symmetric() ? pair_count() : view_count; }
  GCFAGG_DEVICE bool anchors_terms(int matrix) const { return is_symmetric() || matrix == view_count; }

  GCFAGG_DEVICE int number(Pair pair) const {
    const int of_two = pair.other + (pair.anchor == view_count ? 0 : pair.anchor);
    return pair.anchor == pair.other ? 2 * view_count + pair.other : of_two;
  }

  GCFAGG_DEVICE Pair pair(int number) const {
    const int rest = number - view_count, last = rest - view_count;
    return {rest < 0 ? view_count : last < 0 ? rest : last, rest < 0 ? number : last < 0 ? view_count : last};
  }

  // The jobs of the consensus come first, and then one for each view.
  GCFAGG_HOST_DEVICE int consensus_terms() const { return view_count + is_symmetric(); }
  GCFAGG_HOST_DEVICE int consensus_jobs() const { return ceil_div(consensus_terms(), 2); }
  GCFAGG_HOST_DEVICE Range jobs_of(int matrix) const {
    const int first = consensus_jobs() + matrix;
    return matrix == view_count ? Range{0, consensus_jobs()} : Range{first, first + 1};
  }

  GCFAGG_DEVICE Job job(int index) const {
    const int view = index - consensus_jobs();
    if (view >= 0) return {view, view_count, view, 1 + is_symmetric()};
    return {view_count, 2 * index, 2 * index + 1, min(2, consensus_terms() - 2 * index)};
  }

  // Only the printed form weighs j = i. In the symmetric form, a term of two matrices takes it unweighted, as
  // the positive's share of the denominator.
  GCFAGG_DEVICE bool weighs_diagonal() const { return kind == LossKind::printed; }
  GCFAGG_DEVICE bool leaves_out_diagonal(Pair pair) const {
    return is_spectral() || pair.anchor == pair.other;
  }

  // An array with a row for each own sample, at entries [i][j] of a tile or, mirrored, at [j][i].
  template <bool kMirrored, int kColumns>
  GCFAGG_DEVICE Window<kColumns, kMirrored> window(const Array& array, Corner<kColumns> corner) const {
    return {array, (kMirrored ? corner.column : corner.row) - own.begin,
            kMirrored ? corner.row : corner.column};
  }

  template <bool kMirrored, int kColumns>
  GCFAGG_DEVICE void fetch_structure(Corner<kColumns> corner, Patch<kColumns>& bits) const {
    window<kMirrored>(structure, corner).fetch(bits);
  }

  template <bool kMirrored, int kColumns>
  GCFAGG_DEVICE void to_weights(Corner<kColumns> corner, Patch<kColumns>& fetched) const {
    window<kMirrored>(structure, corner).to_complements(fetched);
    if (!weighs_diagonal()) corner.fill_diagonal(fetched, 1);
  }

  // Two for each view and own sample. Symmetric: the base-2 logarithms of the denominators anchored at the
  // view and at the consensus. Printed: that of the sum, and the ratio of the sum to the denominator.
  GCFAGG_DEVICE float& statistic(int view, int which, int sample) const {
    return statistics[int64_t{2 * view + which} * own.size() + (sample - own.begin)];
  }
};

// A rounded product, never fused with a later subtraction: both passes must get the very same logit.
GCFAGG_DEVICE float logit(float weight, float score) { return __fmul_rn(weight, score); }

}  // namespace gcfagg::cuda
