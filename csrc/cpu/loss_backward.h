// The losses' backward pass. It recomputes or restores each tile of products, turns it into its own gradient,
// the slopes, and multiplies those into the features' gradients.
#pragma once

#include "anchor_factors.h"
#include "pair_tiles.h"
#include "parallel.h"

namespace gcfagg::cpu {
namespace {

// One worker's part of the pass: S's gradient for its pairs, and its own partial gradients of the features.
class BackwardPass {
 public:
  static int64_t floats_per_worker(const Loss& loss, const Tiling& tiling, const AnchorFactors& factors,
                                   KeptProducts kept) {
    Arena arena;
    const BackwardPass measured(loss, {}, tiling, factors, arena, kept);
    return arena.used;
  }

  BackwardPass(const Loss& loss, const LossGradients& gradients, const Tiling& tiling,
               const AnchorFactors& factors, Arena& arena, KeptProducts kept)
      : loss_(loss),
        gradients_(gradients),
        tiling_(tiling),
        factors_(factors),
        tiles_(loss, tiling, arena, kept, true),
        sets_(loss.view_count + 1),
        padded_width_(round_up(loss.width, kStrip)),
        set_floats_(tiling.edge * padded_width_),
        row_structure_(take_tile(tiling, arena)),
        column_structure_(take_tile(tiling, arena)),
        transpose_(take_tile(tiling, arena)),
        row_strips_(arena.take(sets_ * set_floats_)),
        column_strips_(arena.take(sets_ * set_floats_)),
        touched_(arena.take(tiling.tiles * sets_)),
        partials_(arena.take(tiling.tiles * sets_ * set_floats_)) {}

  template <bool Spectral>
  void run(int worker) {
    fill(touched_, tiling_.tiles * sets_, 0.0f);
    int64_t packed_columns = -1;
    tiling_.for_each_pair_of(worker, [&](const TilePair& pair, const TilePair* next) {
      tiles_.load(pair, next);
      prefetch_blocks(gradients_.structure, loss_, pair, tiles_.prefetcher);
      pack_features(pair.rows, first_row_set(loss_), loss_.view_count, row_strips_);
      if (pair.columns.index != packed_columns)
        pack_features(pair.columns, 0, last_column_set(loss_), column_strips_);
      packed_columns = pair.columns.index;
      const auto zero = [](Floats) { return Floats{}; };
      map_in_place(row_structure_, tiles_.rows, tiles_.columns, zero);
      if (pair.mirrored) map_in_place(column_structure_, tiles_.rows, tiles_.columns, zero);
      for_each_term(loss_, pair, [&](const Term& term) { add_term<Spectral>(pair, term); });
      if (gradients_.structure.data) store_structure_gradient(pair);
    });
  }

  bool wanted(int64_t set) const {
    return (set == loss_.view_count ? gradients_.consensus : gradients_.views).data;
  }

  // Adds this worker's partial gradient of a tile to `result`, or overwrites it. False if it has none.
  bool contribute(const Tile& tile, int64_t set, float* result, bool accumulate) const {
    if (touched_[tile.index * sets_ + set] == 0) return false;
    const float* part = partial(tile, set).data;
    const int64_t width = loss_.width;
    for (int64_t i = 0; i < tile.size; ++i, part += padded_width_, result += width) {
      for_each_vector(width, [&](int64_t at, int count) {
        store_first(result + at,
                    accumulate ? load_first(result + at, count) + load(part + at) : load(part + at), count);
      });
    }
    return true;
  }

 private:
  Rows partial(const Tile& tile, int64_t set) const {
    return {partials_ + (tile.index * sets_ + set) * set_floats_, padded_width_};
  }

  void pack_features(const Tile& tile, int64_t first_set, int64_t last_set, float* strips) const {
    for (int64_t set = first_set; set <= last_set; ++set) {
      pack_strips(features(loss_, set, tile), tile.size, loss_.width, strips + set * set_floats_);
    }
  }

  template <bool Spectral>
  void add_term(const TilePair& pair, const Term& term) {
    const Rows products = tiles_.products(term);
    term.column_sum == kNoSum ? differentiate<Spectral, false>(products, pair, term)
                              : differentiate<false, true>(products, pair, term);
    // Where both operands are the same rows, G x + G^T x is one product.
    const bool one_operand = is_own_transpose(pair, term);
    if (one_operand) add_transpose(tiles_.scratch, tiles_.scratch);
    add_to_partial<false>(pair.rows, term.row_set, column_strips_ + term.column_set * set_floats_,
                          pair.columns.size);
    if (one_operand) return;
    add_to_partial<true>(pair.columns, term.column_set, row_strips_ + term.row_set * set_floats_,
                         pair.rows.size);
  }

  // For a pair on the diagonal, whose tiles are square.
  void add_transpose(const Rows source, const Rows target) const {
    const int64_t rows = tiles_.rows, columns = tiles_.columns;
    const Rows transpose = transpose_;
    copy_padded(transposed(source), transpose, rows, rows, columns);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; j += kLanes)
        store(target[i] + j, load(target[i] + j) + load(transpose[i] + j));
    }
  }

  int64_t factor_index(int64_t sum, const Tile& tile) const {
    return sum * factors_.anchors + tile.index * tiling_.edge;
  }

  // Writes the slopes to the scratch tile, and adds to the tiles of S's gradient.
  template <bool Spectral, bool Mirrored>
  __attribute__((noinline)) void differentiate(const Rows products, const TilePair& pair,
                                               const Term& term) const {
    const int64_t row_at = factor_index(term.row_sum, pair.rows);
    const int64_t column_at = Mirrored ? factor_index(term.column_sum, pair.columns) : 0;
    const int64_t rows = tiles_.rows, columns = tiles_.columns;
    const float *shifts = factors_.shifts, *factors = factors_.factors;
    const float *row_weights = tiles_.row_weights.data, *column_weights = tiles_.column_weights.data;
    float *slopes = tiles_.scratch.data, *row_structure = row_structure_.data,
          *column_structure = column_structure_.data;
    for (int64_t i = 0; i < rows; ++i) {
      const Strip row_shift = splat(shifts[row_at + i]), row_factor = splat(factors[row_at + i]);
      for (int64_t j = 0, at = i * kTileStride; j < columns; j += kStrip, at += kStrip) {
        const Strip product = load_strip(products[i] + j);
        Strip slope{};
        const auto add_side = [&](const float* weights, Strip shift, Strip factor, float* structure) {
          const Strip weight = load_strip(weights + at);
          const Strip pull = factor * (Spectral ? product : power_of_two(weight * product - shift));
          slope = multiply_add(weight, pull, slope);
          store(structure + at, multiply_add(product, pull, load_strip(structure + at)));
        };
        add_side(row_weights, row_shift, row_factor, row_structure);
        if (Mirrored) {
          add_side(column_weights, load_strip(shifts + column_at + j), load_strip(factors + column_at + j),
                   column_structure);
        }
        store(slopes + at, slope);
      }
    }
  }

  // A partial is first written when it is first needed, so pages that a worker never uses cost no memory.
  template <bool Transposed>
  void add_to_partial(const Tile& tile, int64_t set, const float* others, int64_t depth) {
    if (!wanted(set)) return;
    float& touched = touched_[tile.index * sets_ + set];
    multiply<Transposed>(tiles_.scratch, others, partial(tile, set), tile.size, padded_width_, depth,
                         touched != 0, tiles_.prefetcher);
    touched = 1;
  }

  void store_structure_gradient(const TilePair& pair) const {
    const int64_t rows = tiles_.rows;
    const float unit = -weight_unit(loss_) * (loss_.kind == LossKind::spectral ? 0.5f : 1.0f);
    if (pair.diagonal && pair.mirrored) add_transpose(column_structure_, row_structure_);
    if (pair.diagonal && loss_.kind != LossKind::printed) {
      for (int64_t i = 0; i < rows; ++i) row_structure_[i][i] = 0;
    }
    const auto scaled = [&](const Rows tile) {
      map_in_place(tile, rows, tiles_.columns, [&](Floats sum) { return sum * unit; });
      return tile;
    };
    copy_block(scaled(row_structure_), block_of(gradients_.structure, loss_, pair.rows, pair.columns), rows,
               pair.columns.size);
    if (!pair.mirrored || pair.diagonal) return;
    copy_block(transposed(scaled(column_structure_)),
               block_of(gradients_.structure, loss_, pair.columns, pair.rows), pair.columns.size, rows);
  }

  const Loss& loss_;
  const LossGradients gradients_;
  const Tiling& tiling_;
  const AnchorFactors factors_;
  PairTiles tiles_;
  const int64_t sets_;
  const int64_t padded_width_;
  const int64_t set_floats_;  // of one set in one tile
  const Rows row_structure_;  // sums of product * pull, laid out as the two tiles of weights
  const Rows column_structure_;
  const Rows transpose_;
  float* const row_strips_;  // each set's features in the row tile
  float* const column_strips_;
  float* const touched_;  // per tile and set: nonzero once its partial holds something
  float* const partials_;
};

// The anchors' factors, then the workers' shares.
int64_t backward_workspace(const Loss& loss, float* kept_memory, int threads) {
  const KeptProducts kept(kept_memory);
  const Tiling tiling(loss, threads, kept.edge());
  Arena common;
  const AnchorFactors factors(loss, tiling, common);
  return common.used + BackwardPass::floats_per_worker(loss, tiling, factors, kept) * tiling.workers;
}

void backward_phases(const Loss& loss, const LossGradients& gradients, bool mean, float* kept_memory,
                     float* workspace, int threads, const Portion* portion) {
  const KeptProducts kept(kept_memory);
  const Tiling tiling(loss, threads, kept.edge());
  Arena common(workspace);
  const AnchorFactors factors(loss, tiling, common);
  const int64_t share = BackwardPass::floats_per_worker(loss, tiling, factors, kept);
  const auto pass_of = [&](int worker) {
    Arena arena(workspace + common.used + worker * share);
    return BackwardPass(loss, gradients, tiling, factors, arena, kept);
  };

  run_phase(0, portion, factors.anchors, tiling.workers,
            [&](int64_t anchor) { factors.compute(anchor, gradients.of_losses, mean); });

  run_phase(1, portion, tiling.workers, tiling.workers, [&](int worker) {
    loss.kind == LossKind::spectral ? pass_of(worker).run<true>(worker) : pass_of(worker).run<false>(worker);
  });

  Loss results = loss;
  results.views = gradients.views;
  results.consensus = gradients.consensus;
  run_phase(2, portion, tiling.tiles * (loss.view_count + 1), tiling.workers, [&](int64_t index) {
    const Tile tile = tiling.tile(index % tiling.tiles);
    const int64_t set = index / tiling.tiles;
    if (!pass_of(0).wanted(set)) return;
    float* result = features(results, set, tile.first);
    bool written = false;
    for (int worker = 0; worker < tiling.workers; ++worker) {
      written |= pass_of(worker).contribute(tile, set, result, written);
    }
    if (!written) fill(result, tile.size * loss.width, 0.0f);
    if (tile.index < tiling.anchor_tiles) factors.add_positives(tile, set, result);
  });
}

void loss_backward(const Loss& loss, const LossGradients& gradients, bool mean, float* kept_memory,
                   float* workspace, int threads) {
  backward_phases(loss, gradients, mean, kept_memory, workspace, threads, nullptr);
}

}  // namespace
}  // namespace gcfagg::cpu
