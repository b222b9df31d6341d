// The losses' forward pass. Statistics row k receives the base-2 logarithm of sum k, with the sum that all
// views share added into each of the consensus's.
#pragma once

#include <math.h>

#include "pair_tiles.h"
#include "parallel.h"

namespace gcfagg::cpu {
namespace {

// Sums of powers of two, each held as total * 2^shift so that none overflows. Plain sums keep one shift.
struct ShiftedSums {
  float* shifts;
  float* totals;

  ShiftedSums operator+(int64_t offset) const { return {shifts + offset, totals + offset}; }

  void add(Floats shift, Floats total) const {
    const Floats old_shift = load(shifts), new_shift = larger(old_shift, shift);
    store(totals,
          load(totals) * power_of_two(old_shift - new_shift) + total * power_of_two(shift - new_shift));
    store(shifts, new_shift);
  }

  void add(const ShiftedSums& others, int64_t count) const {
    for (int64_t i = 0; i < count; i += kLanes)
      (*this + i).add(load(others.shifts + i), load(others.totals + i));
  }
};

// One worker's part of the pass: its own sums for every anchor.
class ForwardPass {
 public:
  static int64_t floats_per_worker(const Loss& loss, const Tiling& tiling) {
    Arena arena;
    const ForwardPass measured(loss, tiling, arena, KeptProducts(nullptr));
    return arena.used;
  }

  ForwardPass(const Loss& loss, const Tiling& tiling, Arena& arena, KeptProducts kept)
      : loss_(loss),
        tiling_(tiling),
        tiles_(loss, tiling, arena, kept, false),
        anchors_(tiling.anchor_tiles * tiling.edge),
        sums_{arena.take(sum_count(loss) * anchors_), arena.take(sum_count(loss) * anchors_)},
        row_sums_{arena.take(tiling.edge), arena.take(tiling.edge)} {}

  ShiftedSums sums(int64_t sum, const Tile& tile) const {
    return sums_ + (sum * anchors_ + tile.index * tiling_.edge);
  }

  template <bool Spectral>
  void run(int worker) {
    clear(sums_, sum_count(loss_) * anchors_);
    tiling_.for_each_pair_of(worker, [&](const TilePair& pair, const TilePair* next) {
      tiles_.load(pair, next);
      for_each_term(loss_, pair, [&](const Term& term) {
        const Rows products = tiles_.products(term);
        add_along_rows<Spectral>(products, sums(term.row_sum, pair.rows));
        if (term.column_sum != kNoSum) add_along_columns(products, sums(term.column_sum, pair.columns));
      });
    });
  }

 private:
  static void clear(const ShiftedSums& sums, int64_t count) {
    fill(sums.shifts, count, -FLT_MAX);
    fill(sums.totals, count, 0.0f);
  }

  // `count` strips of a tile, one after another along a row or down a column.
  struct Run {
    Rows weights;
    Rows products;
    int64_t count;

    GCFAGG_INLINE Strip logits(int64_t k) const { return load_strip(weights[k]) * load_strip(products[k]); }

    GCFAGG_INLINE Strip largest_logits() const {
      Strip largest = splat(-FLT_MAX);
#pragma GCC unroll 2
      for (int64_t k = 0; k < count; ++k) largest = larger(largest, logits(k));
      return largest;
    }

    template <bool Spectral>
    GCFAGG_INLINE Strip totals(Strip shift) const {
      Strip total;
      for (int64_t k = 0; k < count; ++k) {
        total = Spectral ? multiply_add(logits(k), load_strip(products[k]), total)
                         : power_of_two(logits(k) - shift, total);
      }
      return total;
    }
  };

  template <bool Spectral>
  void add_along_rows(const Rows products, const ShiftedSums& sums) const {
    const int64_t rows = tiles_.rows, strips = tiles_.columns / kStrip;
    const Rows weights = tiles_.row_weights;
    const auto row = [&](int64_t i) { return Run{{weights[i], kStrip}, {products[i], kStrip}, strips}; };
    const ShiftedSums part = row_sums_;
    clear(part, round_up(rows, kLanes));
    // Two loops, so that no row's exponentials wait for its maximum.
    for (int64_t i = 0; !Spectral && i < rows; ++i) {
      const Strip largest = row(i).largest_logits();
      part.shifts[i] = largest_lane(larger(largest.left, largest.right));
    }
    for (int64_t i = 0; i < rows; ++i) {
      const Strip total = row(i).template totals<Spectral>(splat(part.shifts[i]));
      part.totals[i] = sum_of_lanes(total.left + total.right);
    }
    sums.add(part, rows);
  }

  void add_along_columns(const Rows products, const ShiftedSums& sums) const {
    for (int64_t j = 0; j < tiles_.columns; j += kStrip) {
      const Run column{
          {tiles_.column_weights.data + j, kTileStride}, {products.data + j, products.stride}, tiles_.rows};
      const Strip shift = column.largest_logits(), total = column.totals<false>(shift);
      (sums + j).add(shift.left, total.left);
      (sums + j + kLanes).add(shift.right, total.right);
    }
  }

  const Loss& loss_;
  const Tiling& tiling_;
  PairTiles tiles_;
  const int64_t anchors_;  // padded to whole tiles
  const ShiftedSums sums_;
  const ShiftedSums row_sums_;
};

// log(1 + e^x)
inline double softplus(double x) { return (x > 0 ? x : 0) + log1pf(expf(static_cast<float>(-fabs(x)))); }

// What view v adds to the loss of the i-th anchor of a tile, once `pass` holds the complete sums.
inline double finish_view(const Loss& loss, const ForwardPass& pass, const Tile& tile, int64_t i, int64_t v) {
  const int64_t anchor = tile.first + i - loss.first_row;
  const double product = positive_product(loss, v, anchor), positive = product / loss.temperature;
  const auto record_logarithm = [&](int64_t sum) {
    const ShiftedSums sums = pass.sums(sum, tile);
    const double base_two = static_cast<double>(sums.shifts[i]) + log2f(sums.totals[i]);
    loss.statistics[sum * loss.rows + anchor] = static_cast<float>(base_two);
    return base_two * kLn2;
  };
  if (loss.kind == LossKind::spectral) return pass.sums(v, tile).totals[i] - 2 * product;
  const double log_sum = record_logarithm(v);
  if (loss.kind == LossKind::printed) {
    return (log_sum + log(-expm1(1.0 / loss.temperature - log_sum)) - positive) / 2;
  }
  return (softplus(log_sum - positive) + softplus(record_logarithm(loss.view_count + v) - positive)) / 2;
}

// The workers' shares, then room for the losses in case only their mean is wanted.
int64_t forward_workspace(const Loss& loss, int threads) {
  const Tiling tiling(loss, threads);
  return ForwardPass::floats_per_worker(loss, tiling) * tiling.workers + loss.rows;
}

void forward_phases(const Loss& loss, float* losses, float* kept_memory, float* workspace, int threads,
                    const Portion* portion) {
  const Tiling tiling(loss, threads);
  const KeptProducts kept(kept_memory);
  const int64_t share = ForwardPass::floats_per_worker(loss, tiling);
  const auto pass_of = [&](int worker) {
    Arena arena(workspace + worker * share);
    return ForwardPass(loss, tiling, arena, kept);
  };

  run_phase(0, portion, tiling.workers, tiling.workers, [&](int worker) {
    if (kept && worker == 0) kept.set_edge(tiling.edge);
    loss.kind == LossKind::spectral ? pass_of(worker).run<true>(worker) : pass_of(worker).run<false>(worker);
  });

  run_phase(1, portion, tiling.anchor_tiles, tiling.workers, [&](int64_t index) {
    const Tile tile = tiling.tile(index);
    const ForwardPass all = pass_of(0);
    for (int worker = 1; worker < tiling.workers; ++worker) {
      const ForwardPass part = pass_of(worker);
      for (int64_t sum = 0; sum < sum_count(loss); ++sum)
        all.sums(sum, tile).add(part.sums(sum, tile), tile.size);
    }
    for (int64_t v = 0; loss.kind == LossKind::symmetric && v < loss.view_count; ++v) {
      all.sums(v, tile).add(all.sums(2 * loss.view_count, tile), tile.size);
    }
    for (int64_t i = 0; i < tile.size; ++i) {
      double total = 0;
      for (int64_t v = 0; v < loss.view_count; ++v) total += finish_view(loss, all, tile, i, v);
      losses[tile.first + i - loss.first_row] = static_cast<float>(total);
    }
  });
}

void loss_forward(const Loss& loss, float* result, bool mean, float* kept_memory, float* workspace,
                  int threads) {
  float* const losses = mean ? workspace + forward_workspace(loss, threads) - loss.rows : result;
  fill(loss.statistics, 2 * loss.view_count * loss.rows, 0.0f);
  forward_phases(loss, losses, kept_memory, workspace, threads, nullptr);
  if (!mean) return;
  double total = 0;
  for (int64_t i = 0; i < loss.rows; ++i) total += losses[i];
  *result = static_cast<float>(total / static_cast<double>(loss.rows));
}

}  // namespace
}  // namespace gcfagg::cpu
