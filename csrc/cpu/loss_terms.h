// Which products of features a pair of tiles needs, and which sums they go to.
//
// Feature sets 0 to V - 1 are the views, and set V is the consensus. Each anchor has several sums of
// negatives:
//   v        c against h^v   (the only sums of the printed and spectral losses)
//   V + v    h^v against h^v and c
//   2V       c against c, which all views share
#pragma once

#include "exponential.h"
#include "tiling.h"

namespace gcfagg::cpu {
namespace {

constexpr int64_t kNoSum = -1;

// The products of one feature set in the row tile with one in the column tile.
struct Term {
  int64_t row_set;
  int64_t column_set;
  int64_t row_sum;     // the sum that the row tile's anchors add them to
  int64_t column_sum;  // and the column tile's, or kNoSum
};

inline bool is_own_transpose(const TilePair& pair, const Term& term) {
  return pair.diagonal && term.row_set == term.column_set;
}

inline int64_t sum_count(const Loss& loss) {
  return loss.kind == LossKind::symmetric ? 2 * loss.view_count + 1 : loss.view_count;
}

inline int64_t terms_per_pair(const Loss& loss) {
  return loss.kind == LossKind::symmetric ? 3 * loss.view_count + 1 : loss.view_count;
}

template <typename Visit>
void for_each_term(const Loss& loss, const TilePair& pair, Visit visit) {
  const int64_t views = loss.view_count, consensus = views;
  const bool symmetric = loss.kind == LossKind::symmetric;
  const auto mirror = [&](int64_t sum) { return pair.mirrored && !pair.diagonal ? sum : kNoSum; };
  for (int64_t v = 0; v < views; ++v) {
    visit(Term{consensus, v, v, pair.mirrored ? views + v : kNoSum});
    if (symmetric) visit(Term{v, v, views + v, mirror(views + v)});
    // On the diagonal this term is the transpose of the first, which has served both sides.
    if (symmetric && !pair.diagonal) visit(Term{v, consensus, views + v, mirror(v)});
  }
  if (symmetric) visit(Term{consensus, consensus, 2 * views, mirror(2 * views)});
}

// The one-sided losses set only the consensus, in the rows, against only the views, in the columns.
inline int64_t first_row_set(const Loss& loss) {
  return loss.kind == LossKind::symmetric ? 0 : loss.view_count;
}
inline int64_t last_column_set(const Loss& loss) {
  return loss.view_count - (loss.kind != LossKind::symmetric);
}

inline float* features(const Loss& loss, int64_t set, int64_t sample) {
  if (set == loss.view_count) return static_cast<float*>(loss.consensus.data) + sample * loss.width;
  return static_cast<float*>(loss.views.data) + (set * loss.samples + sample) * loss.width;
}

inline Rows features(const Loss& loss, int64_t set, const Tile& tile) {
  return {features(loss, set, tile.first), loss.width};
}

inline double positive_product(const Loss& loss, int64_t view, int64_t anchor) {
  const int64_t sample = loss.first_row + anchor;
  return dot(features(loss, view, sample), features(loss, loss.view_count, sample), loss.width);
}

// A product's weight is (1 - S) times this. Logits are in base 2, which spares each exponential a step.
inline float weight_unit(const Loss& loss) {
  if (loss.kind == LossKind::spectral) return static_cast<float>(1.0 / static_cast<double>(loss.samples - 1));
  return static_cast<float>(kLog2E / loss.temperature);
}

}  // namespace
}  // namespace gcfagg::cpu
