// What both passes of a loss do with a pair of tiles: load its weights, and compute or restore its products.
#pragma once

#include "loss_terms.h"

namespace gcfagg::cpu {
namespace {

// The products that the forward pass leaves for the backward pass, when all samples are anchors. The first
// cache line holds the tiles' edge, and the pairs follow in order. `_cpu.py` bounds their size. The layout
// must not depend on the address, because autograd's hooks may move the memory between the passes.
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

// The block of S, or of its gradient, in which `anchors` meet `others`.
inline Matrix block_of(const Matrix& structure, const Loss& loss, const Tile& anchors, const Tile& others) {
  return starting_at(structure, anchors.first - loss.first_row, others.first);
}

inline void prefetch_blocks(const Matrix& structure, const Loss& loss, const TilePair& pair,
                            Prefetcher& prefetcher) {
  if (!structure.data) return;
  prefetcher.ask_for(block_of(structure, loss, pair.rows, pair.columns), pair.rows.size, pair.columns.size);
  if (!pair.mirrored || pair.diagonal) return;
  prefetcher.ask_for(block_of(structure, loss, pair.columns, pair.rows), pair.columns.size, pair.rows.size);
}

inline Rows take_tile(const Tiling& tiling, Arena& arena) {
  return {arena.take(tiling.edge * kTileStride), kTileStride};
}

// One worker's copy of a pair of tiles. Each is indexed by [row, column].
class PairTiles {
 public:
  PairTiles(const Loss& loss, const Tiling& tiling, Arena& arena, KeptProducts kept, bool restoring)
      : scratch(take_tile(tiling, arena)),
        row_weights(take_tile(tiling, arena)),
        column_weights(take_tile(tiling, arena)),
        loss_(loss),
        kept_(kept),
        restoring_(kept && restoring),
        set_floats_(loss.width * tiling.edge),
        column_strips_(arena.take(restoring_ ? 0 : (last_column_set(loss) + 1) * set_floats_)) {}

  void load(const TilePair& pair, const TilePair* next) {
    const bool new_columns = !rows || pair.columns.index != pair_.columns.index;
    pair_ = pair;
    rows = pair.rows.size;
    columns = round_up(pair.columns.size, kStrip);
    if (kept_) next_kept_ = kept_.of(loss_, pair);
    for (int64_t set = 0; new_columns && !restoring_ && set <= last_column_set(loss_); ++set) {
      pack_strips(transposed(features(loss_, set, pair.columns)), loss_.width, pair.columns.size,
                  column_strips_ + set * set_floats_);
    }
    load_weights(row_weights, false);
    if (pair.mirrored) load_weights(column_weights, true);

    prefetcher.forget_all();
    if (next) prefetch_blocks(loss_.structure, loss_, *next, prefetcher);
  }

  // To be called for each of the pair's terms, in order. The result is `scratch`, unless products are kept.
  Rows products(const Term& term) {
    const Rows tile = kept_ ? Rows{next_kept_, columns} : scratch;
    if (kept_) next_kept_ += rows * columns;
    if (restoring_) {
      prefetcher.ask_for(Rows{next_kept_, columns}, rows, columns);
      return tile;
    }
    const Rows row_features = features(loss_, term.row_set, pair_.rows);
    const float* strips = column_strips_ + term.column_set * set_floats_;
    if (is_own_transpose(pair_, term)) {
      multiply_by_own_transpose(row_features, strips, tile, rows, loss_.width, prefetcher);
    } else {
      multiply<false>(row_features, strips, tile, rows, columns, loss_.width, false, prefetcher);
    }
    set_excluded(tile, 1.0f);
    return tile;
  }

  const Rows scratch;
  const Rows row_weights;     // for the row tile's anchors, from S[row, column]
  const Rows column_weights;  // for the column tile's anchors, from S[column, row]
  int64_t rows = 0;
  int64_t columns = 0;  // padded to whole strips
  Prefetcher prefetcher;

 private:
  void load_weights(const Rows weights, bool for_columns) const {
    const float unit = weight_unit(loss_);
    if (loss_.structure.data) {
      const Matrix block = for_columns
                               ? transposed(block_of(loss_.structure, loss_, pair_.columns, pair_.rows))
                               : block_of(loss_.structure, loss_, pair_.rows, pair_.columns);
      copy_padded(block, weights, rows, pair_.columns.size, columns);
      map_in_place(weights, rows, columns, [&](Floats s) { return (1.0f - s) * unit; });
    } else {
      fill(weights.data, rows * weights.stride, unit);
    }
    set_excluded(weights, loss_.kind == LossKind::spectral ? 0.0f : -FLT_MAX);
  }

  // Padding, and a sample paired with itself, get a product and a weight that add nothing to any sum. The
  // inner loops then need no masks. The weight stays finite because the backward pass multiplies it by zero.
  void set_excluded(const Rows tile, float value) const {
    const int64_t padding = columns - pair_.columns.size;
    for (int64_t i = 0; padding && i < rows; ++i) fill(tile[i] + pair_.columns.size, padding, value);
    if (!pair_.diagonal || loss_.kind == LossKind::printed) return;
    for (int64_t i = 0; i < rows; ++i) tile[i][i] = value;
  }

  const Loss& loss_;
  const KeptProducts kept_;
  const bool restoring_;
  const int64_t set_floats_;
  float* const column_strips_;  // each set's features in the column tile, transposed
  TilePair pair_{};
  float* next_kept_ = nullptr;
};

}  // namespace
}  // namespace gcfagg::cpu
