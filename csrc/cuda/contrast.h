// A loss as the kernels see it. The views are matrices 0 to V - 1 and the consensus is matrix V. A loss is
// built from terms, one for each pair of matrices that it contrasts: a sum, over j, of a function of (1 -
// S_ij) and <anchor_i, other_j>.
#pragma once

#include "log_sum.h"
#include "tile_engine.h"

namespace gcfagg::cuda {

// Features of up to this width stay in shared memory, and a block holds that many gradients in registers.
constexpr int kLossSlab = 128;

template <typename Math>
using LossEngine = TileEngine<Math, kLossSlab>;

struct Pair {
  int anchor;
  int other;

  GCFAGG_DEVICE Pair mirrored() const { return {other, anchor}; }
};

// What a term does with j = i.
enum class Diagonal { left_out, unweighted, weighted };

struct Contrast {
  LossKind kind;
  int view_count;
  int samples;
  int width;
  Range own;  // the samples whose losses are wanted, and the rows that S holds
  float inverse_temperature;
  float logit_scale;  // the same in base 2
  Operand views;
  Operand consensus;
  Array structure;
  float* statistics;

  GCFAGG_HOST_DEVICE bool is_symmetric() const { return kind == LossKind::symmetric; }
  GCFAGG_HOST_DEVICE bool is_spectral() const { return kind == LossKind::spectral; }

  // With every row of the symmetric form, <a_i, b_j> stands in two terms: (a, b) at sample i, and (b, a) at
  // sample j. A tile of products then serves both, and none below the diagonal is needed.
  GCFAGG_HOST_DEVICE bool is_two_sided() const { return is_symmetric() && own.size() == samples; }

  // Pairs are numbered by anchor: (c, h_0) ... (c, h_V-1), [(c, c)], then (h_v, c), [(h_v, h_v)] for each
  // view. Only the symmetric form has those in brackets, and there every pair is a term. In the other losses
  // the terms are the pairs anchored at c, and their mirrors carry the views' gradients.
  GCFAGG_HOST_DEVICE Range pairs_of(int anchor) const {
    const int each = is_symmetric() ? 2 : 1, of_consensus = view_count + each - 1;
    if (anchor == view_count) return {0, of_consensus};
    return {of_consensus + anchor * each, of_consensus + (anchor + 1) * each};
  }
  GCFAGG_HOST_DEVICE int pair_count() const { return pairs_of(view_count - 1).end; }
  GCFAGG_HOST_DEVICE int term_count() const { return is_symmetric() ? pair_count() : view_count; }

  GCFAGG_DEVICE Pair pair(int number) const {
    const int rest = number - pairs_of(view_count).end;
    if (rest < 0) return {view_count, number};
    if (!is_symmetric()) return {rest, view_count};
    return {rest / 2, rest % 2 ? rest / 2 : view_count};
  }

  GCFAGG_DEVICE int number(Pair pair) const {
    return pair.anchor == view_count ? pair.other : pairs_of(pair.anchor).begin + (pair.other == pair.anchor);
  }

  // In the symmetric form, the unweighted diagonal is the positive's share of the denominator.
  GCFAGG_DEVICE Diagonal diagonal(Pair pair) const {
    if (kind == LossKind::printed) return Diagonal::weighted;
    return is_symmetric() && pair.anchor != pair.other ? Diagonal::unweighted : Diagonal::left_out;
  }

  GCFAGG_DEVICE Operand matrix(int index) const {
    return index == view_count ? consensus : views.rows(int64_t{index} * samples, samples);
  }

  GCFAGG_DEVICE Slab tile(Pair pair, int row, int column) const {
    return {matrix(pair.anchor).from(row), matrix(pair.other).from(column), 0};
  }

  // S at the tile whose corner is at samples (row, column), and at its mirror image.
  GCFAGG_DEVICE Patch structure_at(int row, int column) const {
    return DirectWindow{structure, row - own.begin, column}.load();
  }
  GCFAGG_DEVICE Patch structure_opposite(int row, int column) const {
    return MirroredWindow{structure, column - own.begin, row}.load();
  }

  // Rounded products, never fused with a later subtraction: both passes must get the very same logit.
  GCFAGG_DEVICE float logit(float product, float structure_entry) const {
    return __fmul_rn(1 - structure_entry, __fmul_rn(product, logit_scale));
  }
  GCFAGG_DEVICE Patch logits(const Patch& products, const Patch& structure_entries) const {
    Patch patch;
    for_each_entry([&](int r, int k) { patch[r][k] = logit(products[r][k], structure_entries[r][k]); });
    return patch;
  }

  // Two for each view and own sample. Symmetric: the base-2 logarithms of the denominators anchored at the
  // view and at the consensus. Printed: that of the sum, and the ratio of the sum to the denominator.
  GCFAGG_DEVICE float& statistic(int view, int which, int sample) const {
    return statistics[int64_t{2 * view + which} * own.size() + (sample - own.begin)];
  }
};

// Calls body(r, k) for the entries with j = i. Nearly every tile leaves at the first test.
template <typename Body>
GCFAGG_DEVICE void for_each_diagonal_entry(int row, int column, Body body) {
  if (row >= column + kTileColumns || column >= row + kTileRows) return;
  const int distance = row + patch_row(0) - column - patch_column(0);
  for_each_entry([&](int r, int k) {
    if (column_offset(k) - r == distance) body(r, k);
  });
}

}  // namespace gcfagg::cuda
