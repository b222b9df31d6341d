// The rule of SgCL and the spectral loss: a pair's product is weighted by 1 - S.
#pragma once

#include "weighted_anchors.h"
#include "weights.h"

namespace gcfagg::cpu {
namespace {

class WeightedPairs {
 public:
  using Anchors = WeightedAnchors;

  WeightedPairs(const Loss& loss, const Tiling& tiling, Arena& arena, const Matrix& structure_gradient)
      : loss_(loss),
        structure_gradient_(structure_gradient),
        weights_(loss, tiling, arena),
        row_structure_(take_tile(tiling, arena)),
        column_structure_(take_tile(tiling, arena)) {}

  void load(const TilePair& pair, const TilePair* next, Prefetcher& prefetcher) const {
    weights_.load(pair, next, prefetcher);
    if (!structure_gradient_.data) return;
    prefetch_blocks(structure_gradient_, loss_, pair, prefetcher);
    const auto zero = [](Floats) { return Floats{}; };
    map_in_place(row_structure_, pair.rows.size, pair.padded_columns(), zero);
    if (pair.mirrored) map_in_place(column_structure_, pair.rows.size, pair.padded_columns(), zero);
  }

  void amend_products(const TilePair& pair, const Rows products) const {
    weights_.set_excluded(pair, products, 1.0f);
  }

  void add_to_sums(const TilePair& pair, const Term& term, const Rows products,
                   const AnchorSums& sums) const {
    const auto logits = [products](const float* weights) {
      return [=](int64_t i, int64_t j) {
        return load_strip(weights + i * kTileStride + j) * load_strip(products[i] + j);
      };
    };
    const auto of_rows = logits(weights_.of_rows.data);
    if (loss_.kind == LossKind::spectral) {
      return sums.add_to_rows(term.row_sum, pair, [=](int64_t i, int64_t j, Strip total) {
        return multiply_add(of_rows(i, j), load_strip(products[i] + j), total);
      });
    }
    sums.add_powers_to_rows(term.row_sum, pair, of_rows);
    if (term.column_sum == kNoSum) return;
    sums.add_powers_to_columns(term.column_sum, pair, logits(weights_.of_columns.data));
  }

  void differentiate(const TilePair& pair, const Term& term, const Rows products, const Anchors& anchors,
                     const Rows slopes) const {
    structure_gradient_.data ? differentiate<true>(pair, term, products, anchors, slopes)
                             : differentiate<false>(pair, term, products, anchors, slopes);
  }

  // Writes the pair's blocks of S's gradient.
  void finish_gradient(const TilePair& pair, const Rows spare) const {
    if (!structure_gradient_.data) return;
    const int64_t rows = pair.rows.size;
    const float unit = -weight_unit(loss_) * (loss_.kind == LossKind::spectral ? 0.5f : 1.0f);
    if (pair.diagonal && pair.mirrored) add_transpose(pair, column_structure_, row_structure_, spare);
    weights_.set_excluded(pair, row_structure_, 0.0f);
    const auto scaled = [&](const Rows tile) {
      map_in_place(tile, rows, pair.padded_columns(), [&](Floats sum) { return sum * unit; });
      return tile;
    };
    copy_block(scaled(row_structure_), block_of(structure_gradient_, loss_, pair.rows, pair.columns), rows,
               pair.columns.size);
    if (!pair.mirrored || pair.diagonal) return;
    copy_block(transposed(scaled(column_structure_)),
               block_of(structure_gradient_, loss_, pair.columns, pair.rows), pair.columns.size, rows);
  }

 private:
  template <bool OfStructure>
  void differentiate(const TilePair& pair, const Term& term, const Rows products, const Anchors& anchors,
                     const Rows slopes) const {
    if (term.column_sum != kNoSum) {
      write_slopes<false, true, OfStructure>(pair, term, products, anchors, slopes.data);
    } else if (loss_.kind == LossKind::spectral) {
      write_slopes<true, false, OfStructure>(pair, term, products, anchors, slopes.data);
    } else {
      write_slopes<false, false, OfStructure>(pair, term, products, anchors, slopes.data);
    }
  }

  template <bool Spectral, bool Mirrored, bool OfStructure>
  __attribute__((noinline)) void write_slopes(const TilePair& pair, const Term& term, const Rows products,
                                              const Anchors& anchors, float* slopes) const {
    const int64_t rows = pair.rows.size, columns = pair.padded_columns();
    const float *row_shifts = anchors.shifts.of(term.row_sum, pair.rows),
                *row_factors = anchors.factors.of(term.row_sum, pair.rows);
    const float *column_shifts = Mirrored ? anchors.shifts.of(term.column_sum, pair.columns) : nullptr,
                *column_factors = Mirrored ? anchors.factors.of(term.column_sum, pair.columns) : nullptr;
    const float *row_weights = weights_.of_rows.data, *column_weights = weights_.of_columns.data;
    float *row_structure = row_structure_.data, *column_structure = column_structure_.data;
    for (int64_t i = 0; i < rows; ++i) {
      const Strip row_shift = splat(row_shifts[i]), row_factor = splat(row_factors[i]);
      for (int64_t j = 0, at = i * kTileStride; j < columns; j += kStrip, at += kStrip) {
        const Strip product = load_strip(products[i] + j);
        Strip slope{};
        const auto add_side = [&](const float* weights, Strip shift, Strip factor, float* structure) {
          const Strip weight = load_strip(weights + at);
          const Strip pull = factor * (Spectral ? product : power_of_two(weight * product - shift));
          slope = multiply_add(weight, pull, slope);
          if (OfStructure) store(structure + at, multiply_add(product, pull, load_strip(structure + at)));
        };
        add_side(row_weights, row_shift, row_factor, row_structure);
        if constexpr (Mirrored) {
          add_side(column_weights, load_strip(column_shifts + j), load_strip(column_factors + j),
                   column_structure);
        }
        store(slopes + at, slope);
      }
    }
  }

  const Loss& loss_;
  const Matrix structure_gradient_;
  const Weights weights_;
  const Rows row_structure_;  // sums of product * pull for S's gradient, laid out like the weights
  const Rows column_structure_;
};

}  // namespace
}  // namespace gcfagg::cpu
