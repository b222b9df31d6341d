// Which products of features a pair of tiles needs, and which sums they go to.
//
// Feature sets 0 to V - 1 are the views, and set V is the consensus. Each anchor has several sums:
//   v        c against h^v
//   V + v    h^v against c and, in the symmetric form, against h^v
//   2V       c against c, which all views share
// A loss without mirrors (see has_mirrors) has only the first kind.
#pragma once

#include "../exponential.h"
#include "tiling.h"

namespace gcfagg::cpu {
namespace {

constexpr int64_t kNoSum = -1;

// The products of one feature set in the row tile with one in the column tile.
struct Term {
  int64_t row_set;
  int64_t column_set;
  int64_t row_sum;     // which of the row anchors' sums receives the products
  int64_t column_sum;  // likewise for the column anchors, or kNoSum
};

inline bool is_own_transpose(const TilePair& pair, const Term& term) {
  return pair.diagonal && term.row_set == term.column_set;
}

// Whether each set is also contrasted with itself.
inline bool has_own_terms(const Loss& loss) {
  return loss.kind == LossKind::symmetric || loss.kind == LossKind::within;
}

inline int64_t sum_count(const Loss& loss) {
  return (1 + has_mirrors(loss)) * loss.view_count + has_own_terms(loss);
}

inline int64_t terms_per_pair(const Loss& loss) {
  return sum_count(loss) + has_own_terms(loss) * loss.view_count;
}

template <typename Visit>
void for_each_term(const Loss& loss, const TilePair& pair, Visit visit) {
  const int64_t views = loss.view_count, consensus = views;
  const auto mirror = [&](int64_t sum) { return pair.mirrored && !pair.diagonal ? sum : kNoSum; };
  for (int64_t v = 0; v < views; ++v) {
    visit(Term{consensus, v, v, pair.mirrored ? views + v : kNoSum});
    if (has_own_terms(loss)) visit(Term{v, v, views + v, mirror(views + v)});
    // On a diagonal pair this term is the transpose of (c, h^v), which has already updated both sums.
    if (has_mirrors(loss) && !pair.diagonal) visit(Term{v, consensus, views + v, mirror(v)});
  }
  if (has_own_terms(loss)) visit(Term{consensus, consensus, 2 * views, mirror(2 * views)});
}

// Without mirrors, the rows come only from the consensus, and the columns only from the views.
inline int64_t first_row_set(const Loss& loss) { return has_mirrors(loss) ? 0 : loss.view_count; }
inline int64_t last_column_set(const Loss& loss) { return loss.view_count - !has_mirrors(loss); }

inline float* features(const Loss& loss, int64_t set, int64_t sample) {
  if (set == loss.view_count) return static_cast<float*>(loss.consensus.data) + sample * loss.width;
  return static_cast<float*>(loss.views.data) + (set * loss.samples + sample) * loss.width;
}

inline Rows features(const Loss& loss, int64_t set, const Tile& tile) {
  return {features(loss, set, tile.first), loss.width};
}

// A [sum][anchor] table of floats, with the anchors padded to whole tiles.
class AnchorTable {
 public:
  AnchorTable(int64_t sums, const Tiling& tiling, Arena& arena)
      : size(sums * tiling.anchors()),
        data(arena.take(size)),
        anchors_(tiling.anchors()),
        edge_(tiling.edge) {}

  float* operator[](int64_t sum) const { return data + sum * anchors_; }
  float* of(int64_t sum, const Tile& tile) const { return (*this)[sum] + tile.index * edge_; }

  const int64_t size;
  float* const data;

 private:
  const int64_t anchors_;
  const int64_t edge_;
};

}  // namespace
}  // namespace gcfagg::cpu
