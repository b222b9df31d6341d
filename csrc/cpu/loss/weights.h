// The weights 1 - S of a pair of tiles, from a stored S, from factors or from labels.
#pragma once

#include "pair_tiles.h"

namespace gcfagg::cpu {
namespace {

// A product's weight is (1 - S) times this. Base-2 logits save a multiplication per exponential.
inline float weight_unit(const Loss& loss) {
  if (loss.kind == LossKind::spectral) return static_cast<float>(1.0 / static_cast<double>(loss.samples - 1));
  return static_cast<float>(kLog2E / loss.temperature);
}

// The block of S, or of its gradient, with the rows of `anchors` and the columns of `others`.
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

class Weights {
 public:
  Weights(const Loss& loss, const Tiling& tiling, Arena& arena)
      : of_rows(take_tile(tiling, arena)),
        of_columns(loss.structure.data ? take_tile(tiling, arena) : of_rows),  // else S is symmetric
        loss_(loss),
        factor_strips_(arena.take(loss.affinity.rank * tiling.edge)) {}

  void load(const TilePair& pair, const TilePair* next, Prefetcher& prefetcher) const {
    const Matrix& stored = loss_.structure;
    if (stored.data) {
      from_block(pair, block_of(stored, loss_, pair.rows, pair.columns), of_rows);
      if (pair.mirrored)
        from_block(pair, transposed(block_of(stored, loss_, pair.columns, pair.rows)), of_columns);
      if (next) prefetch_blocks(stored, loss_, *next, prefetcher);
    } else if (loss_.affinity.factors) {
      from_factors(pair, prefetcher);
    } else if (loss_.tags.labels) {
      from_labels(pair);
    } else {
      fill(of_rows.data, pair.rows.size * kTileStride, weight_unit(loss_));
    }
    const float nothing = loss_.kind == LossKind::spectral ? 0.0f : -FLT_MAX;
    set_excluded(pair, of_rows, nothing);
    if (pair.mirrored && stored.data) set_excluded(pair, of_columns, nothing);
  }

  // Padding, and a sample paired with itself, get a product and a weight that add nothing to any sum. The
  // inner loops then need no masks. The weight stays finite because the backward pass multiplies it by zero.
  void set_excluded(const TilePair& pair, const Rows tile, float value) const {
    fill_padding(pair, tile, value);
    if (loss_.kind != LossKind::printed) fill_diagonal(pair, tile, value);
  }

  const Rows of_rows;     // for the row tile's anchors, from S[row, column]
  const Rows of_columns;  // for the column tile's anchors, from S[column, row]

 private:
  void from_block(const TilePair& pair, const Matrix& block, const Rows weights) const {
    const float unit = weight_unit(loss_);
    copy_padded(block, weights, pair.rows.size, pair.columns.size, pair.padded_columns());
    map_in_place(weights, pair.rows.size, pair.padded_columns(), [&](Floats s) { return (1.0f - s) * unit; });
  }

  void from_factors(const TilePair& pair, Prefetcher& prefetcher) const {
    const Affinity affinity = loss_.affinity;
    const int64_t rank = affinity.rank, rows = pair.rows.size, columns = pair.padded_columns();
    const float unit = weight_unit(loss_);
    const auto of = [&](const Tile& tile) {
      return Rows{const_cast<float*>(affinity.factors) + tile.first * rank, rank};
    };
    if (pair.has_new_columns)
      pack_strips(transposed(of(pair.columns)), rank, pair.columns.size, factor_strips_);
    multiply<false>(of(pair.rows), factor_strips_, of_rows, rows, columns, rank, false, prefetcher);
    map_in_place(of_rows, rows, columns, [&](Floats product) {
      const Floats s = product * affinity.scale + affinity.shift;
      return (1.0f - (s < 0.0f ? Floats{} : s)) * unit;  // NaN stays NaN
    });
  }

  void from_labels(const TilePair& pair) const {
    const float unit = weight_unit(loss_);
    const int32_t* labels = loss_.tags.labels + pair.columns.first;
    for (int64_t i = 0; i < pair.rows.size; ++i) {
      const int32_t label = loss_.tags.labels[pair.rows.first + i];
      float* weights = of_rows[i];
      for (int64_t j = 0; j < pair.columns.size; ++j) weights[j] = labels[j] == label ? 0.0f : unit;
    }
  }

  const Loss& loss_;
  float* const factor_strips_;  // the column tile's factors, transposed and packed
};

}  // namespace
}  // namespace gcfagg::cpu
