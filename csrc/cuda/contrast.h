// A loss as the kernels see it. The views are matrices 0 to V - 1 and the consensus is matrix V. A loss is
// built from terms, one for each pair of matrices that it contrasts: a sum, over j, of a function of the
// product <anchor_i, other_j>. That function is the loss's rule (rules.h).
#pragma once

#include "window.h"

namespace gcfagg::cuda {

struct Pair {
  int anchor;
  int other;

  GCFAGG_DEVICE Pair mirrored() const { return {other, anchor}; }
};

// One or two pairs with the same anchor matrix. A block computes both on each tile, and reads S once.
struct Job {
  int anchor;
  int first_other;
  int second_other;
  int pairs;

  GCFAGG_DEVICE Pair pair(int which) const { return {anchor, which ? second_other : first_other}; }
};

struct Contrast {
  LossKind kind;
  bool views_anchor_terms;  // the views' rows are anchors too, not only the consensus's
  bool has_own_terms;       // each matrix is also contrasted with itself
  int view_count;
  int samples;
  int consensus_rows;  // as many as `samples`, except in a one-way loss
  int width;
  Range own;          // the "own" samples: those whose losses are wanted, and whose rows S holds
  float logit_scale;  // log2(e) / temperature, or 1 in the spectral loss
  Array structure;
  float* statistics;

  GCFAGG_HOST_DEVICE bool is_symmetric() const { return kind == LossKind::symmetric; }
  GCFAGG_HOST_DEVICE bool is_spectral() const { return kind == LossKind::spectral; }
  GCFAGG_HOST_DEVICE bool is_one_way() const { return kind == LossKind::one_way; }
  GCFAGG_HOST_DEVICE bool is_cross_entropy() const {
    return kind == LossKind::within || kind == LossKind::both_ways || is_one_way();
  }
  GCFAGG_HOST_DEVICE int rows_of(int matrix) const { return matrix == view_count ? consensus_rows : samples; }

  // Pairs are numbered: (c, h_v) for each view, (h_v, c) for each view, then any of a matrix with itself. All
  // are terms, except that without views_anchor_terms the (h_v, c) only yield the views' gradients.
  GCFAGG_HOST_DEVICE int pair_count() const { return has_own_terms ? 3 * view_count + 1 : 2 * view_count; }
  GCFAGG_HOST_DEVICE int term_count() const { return views_anchor_terms ? pair_count() : consensus_terms(); }
  GCFAGG_DEVICE bool anchors_terms(int matrix) const { return views_anchor_terms || matrix == view_count; }

  GCFAGG_DEVICE int number(Pair pair) const {
    const int of_two = pair.other + (pair.anchor == view_count ? 0 : pair.anchor);
    return pair.anchor == pair.other ? 2 * view_count + pair.other : of_two;
  }

  GCFAGG_DEVICE Pair pair(int number) const {
    const int rest = number - view_count, last = rest - view_count;
    return {rest < 0 ? view_count : last < 0 ? rest : last, rest < 0 ? number : last < 0 ? view_count : last};
  }

  // The jobs of the consensus come first, and then one for each view.
  GCFAGG_HOST_DEVICE int consensus_terms() const { return view_count + has_own_terms; }
  GCFAGG_HOST_DEVICE int consensus_jobs() const { return ceil_div(consensus_terms(), 2); }
  GCFAGG_HOST_DEVICE Range jobs_of(int matrix) const {
    const int first = consensus_jobs() + matrix;
    return matrix == view_count ? Range{0, consensus_jobs()} : Range{first, first + 1};
  }

  // With kMostPairs = 1 the pair count is a constant, so the compiler drops the code for a second pair.
  template <int kMostPairs>
  GCFAGG_DEVICE Job job(int index) const {
    const int view = index - consensus_jobs();
    if (view >= 0) return {view, view_count, view, kMostPairs == 1 ? 1 : 1 + has_own_terms};
    return {view_count, 2 * index, 2 * index + 1,
            kMostPairs == 1 ? 1 : min(2, consensus_terms() - 2 * index)};
  }

  // Only the printed form applies the weight 1 - S_ii at j = i. In the symmetric form, that entry of a term
  // of two different matrices has weight 1: it is the positive's part of the denominator.
  GCFAGG_DEVICE bool weighs_diagonal() const { return kind == LossKind::printed; }
  GCFAGG_DEVICE bool leaves_out_diagonal(Pair pair) const {
    return is_spectral() || pair.anchor == pair.other;
  }

  // The window at `corner` into an array with a row for each own sample: entries [i][j] or, mirrored, [j][i].
  template <bool kMirrored, int kColumns>
  GCFAGG_DEVICE Window<kColumns, kMirrored> window(const Array& array, Corner<kColumns> corner) const {
    return {array, (kMirrored ? corner.column : corner.row) - own.begin,
            kMirrored ? corner.row : corner.column};
  }

  // One value that the forward pass saves for an own sample. The rule's Anchors define what each line holds.
  GCFAGG_DEVICE float& statistic(int line, int sample) const {
    return statistics[int64_t{line} * own.size() + (sample - own.begin)];
  }
};

}  // namespace gcfagg::cuda
