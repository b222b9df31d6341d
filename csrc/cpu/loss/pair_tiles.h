// The dot products of a pair of tiles, computed or read back from those that the forward pass saved.
#pragma once

#include "terms.h"

namespace gcfagg::cpu {
namespace {

// The products that the forward pass saves for the backward pass. The first cache line holds the tile size,
// and the pairs follow in order. `kept_height` in _cpu.py decides whether to save them, and sizes the buffer.
// The layout must not depend on the address: autograd's hooks may move the memory between passes.
class KeptProducts {
 public:
  explicit KeptProducts(float* memory) : header_(memory) {}

  explicit operator bool() const { return header_; }
  int64_t edge() const { return header_ ? static_cast<int64_t>(*header_) : 0; }
  void set_edge(int64_t edge) const { *header_ = static_cast<float>(edge); }
  float* of(const Loss& loss, const TilePair& pair) const {
    return header_ + kLine + terms_per_pair(loss) * pair.earlier_entries;
  }

 private:
  float* header_;
};

// One worker's products. Tiles are indexed by [row, column].
class PairTiles {
 public:
  PairTiles(const Loss& loss, const Tiling& tiling, Arena& arena, KeptProducts kept, bool restoring)
      : scratch(take_tile(tiling, arena)),
        loss_(loss),
        kept_(kept),
        restoring_(kept && restoring),
        set_floats_(loss.width * tiling.edge),
        column_strips_(arena.take(restoring_ ? 0 : (last_column_set(loss) + 1) * set_floats_)) {}

  void load(const TilePair& pair, const TilePair* next) {
    if (kept_) next_kept_ = kept_.of(loss_, pair);
    for (int64_t set = 0; pair.has_new_columns && !restoring_ && set <= last_column_set(loss_); ++set) {
      pack_strips(transposed(features(loss_, set, pair.columns)), loss_.width, pair.columns.size,
                  column_strips_ + set * set_floats_);
    }
    prefetcher.forget_all();
    for (int64_t set = first_row_set(loss_); next && set <= loss_.view_count; ++set) {
      prefetcher.ask_for(features(loss_, set, next->rows), next->rows.size, loss_.width);
    }
  }

  // To be called for each of the pair's terms, in order. The result is `scratch`, unless products are kept.
  template <typename Rule>
  Rows products(const TilePair& pair, const Term& term, const Rule& rule) {
    const int64_t rows = pair.rows.size, columns = pair.padded_columns();
    const Rows tile = kept_ ? Rows{next_kept_, columns} : scratch;
    if (kept_) next_kept_ += rows * columns;
    if (restoring_) {
      prefetcher.ask_for(Rows{next_kept_, columns}, rows, columns);
      return tile;
    }
    const Rows row_features = features(loss_, term.row_set, pair.rows);
    const float* strips = column_strips_ + term.column_set * set_floats_;
    if (is_own_transpose(pair, term)) {
      multiply_by_own_transpose(row_features, strips, tile, rows, loss_.width, prefetcher);
    } else {
      multiply<false>(row_features, strips, tile, rows, columns, loss_.width, false, prefetcher);
    }
    rule.amend_products(pair, tile);
    return tile;
  }

  const Rows scratch;
  Prefetcher prefetcher;

 private:
  const Loss& loss_;
  const KeptProducts kept_;
  const bool restoring_;
  const int64_t set_floats_;
  float* const column_strips_;  // each set's features in the column tile, transposed
  float* next_kept_ = nullptr;
};

inline void fill_padding(const TilePair& pair, const Rows tile, float value) {
  const int64_t padding = pair.padded_columns() - pair.columns.size;
  for (int64_t i = 0; padding && i < pair.rows.size; ++i) fill(tile[i] + pair.columns.size, padding, value);
}

inline void fill_diagonal(const TilePair& pair, const Rows tile, float value) {
  for (int64_t i = 0; pair.diagonal && i < pair.rows.size; ++i) tile[i][i] = value;
}

// target += source^T. Only for a pair on the diagonal, whose tiles are square.
inline void add_transpose(const TilePair& pair, const Rows source, const Rows target, const Rows spare) {
  const int64_t rows = pair.rows.size, columns = pair.padded_columns();
  copy_padded(transposed(source), spare, rows, rows, columns);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; j += kLanes)
      store(target[i] + j, load(target[i] + j) + load(spare[i] + j));
  }
}

}  // namespace
}  // namespace gcfagg::cpu
