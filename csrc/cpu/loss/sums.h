// Each anchor's sums, and how the entries of a tile are added to them.
#pragma once

#include "terms.h"

namespace gcfagg::cpu {
namespace {

// Online log-sum-exp in base 2: a sum is total * 2^shift, so it cannot overflow. Plain sums never shift.
struct ShiftedSums {
  float* shifts;
  float* totals;

  ShiftedSums operator+(int64_t offset) const { return {shifts + offset, totals + offset}; }

  void clear(int64_t count) const {
    fill(shifts, count, -FLT_MAX);
    fill(totals, count, 0.0f);
  }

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

// One worker's sums for every anchor.
//
// A tile's entries are read a strip at a time. For sums of powers, logits(row, column) returns a strip. For
// plain sums, added(row, column, total) returns `total` plus a strip.
class AnchorSums {
 public:
  AnchorSums(int64_t sums, const Tiling& tiling, Arena& arena)
      : count(sums),
        shifts_(sums, tiling, arena),
        totals_(sums, tiling, arena),
        of_rows_{arena.take(tiling.edge), arena.take(tiling.edge)} {}

  ShiftedSums of(int64_t sum, const Tile& tile) const {
    return {shifts_.of(sum, tile), totals_.of(sum, tile)};
  }
  void clear() const { ShiftedSums{shifts_.data, totals_.data}.clear(shifts_.size); }

  template <typename Logits>
  __attribute__((noinline)) void add_powers_to_rows(int64_t sum, const TilePair& pair, Logits logits) const {
    const int64_t rows = pair.rows.size, columns = pair.padded_columns();
    float* const shifts = of_rows_.shifts;
    of_rows_.clear(round_up(rows, kLanes));
    // All maxima are found first, so that a row's exponentials do not stall on its horizontal reduction.
    for (int64_t i = 0; i < rows; ++i) {
      Strip largest = splat(-FLT_MAX);
#pragma GCC unroll 2
      for (int64_t j = 0; j < columns; j += kStrip) largest = larger(largest, logits(i, j));
      shifts[i] = largest_lane(larger(largest.left, largest.right));
    }
    finish_rows(sum, pair, [=](int64_t i, int64_t j, Strip total) {
      return power_of_two(logits(i, j) - splat(shifts[i]), total);
    });
  }

  template <typename Logits>
  __attribute__((noinline)) void add_powers_to_columns(int64_t sum, const TilePair& pair,
                                                       Logits logits) const {
    const int64_t rows = pair.rows.size;
    for (int64_t j = 0; j < pair.padded_columns(); j += kStrip) {
      Strip shift = splat(-FLT_MAX), total;
#pragma GCC unroll 2
      for (int64_t i = 0; i < rows; ++i) shift = larger(shift, logits(i, j));
      for (int64_t i = 0; i < rows; ++i) total = power_of_two(logits(i, j) - shift, total);
      finish_columns(of(sum, pair.columns) + j, shift, total);
    }
  }

  template <typename Added>
  __attribute__((noinline)) void add_to_rows(int64_t sum, const TilePair& pair, Added added) const {
    of_rows_.clear(round_up(pair.rows.size, kLanes));
    finish_rows(sum, pair, added);
  }

  template <typename Added>
  __attribute__((noinline)) void add_to_columns(int64_t sum, const TilePair& pair, Added added) const {
    const int64_t rows = pair.rows.size;
    for (int64_t j = 0; j < pair.padded_columns(); j += kStrip) {
      Strip total;
      for (int64_t i = 0; i < rows; ++i) total = added(i, j, total);
      finish_columns(of(sum, pair.columns) + j, splat(-FLT_MAX), total);
    }
  }

  const int64_t count;

 private:
  template <typename Added>
  GCFAGG_INLINE void finish_rows(int64_t sum, const TilePair& pair, Added added) const {
    const int64_t rows = pair.rows.size, columns = pair.padded_columns();
    for (int64_t i = 0; i < rows; ++i) {
      Strip total;
      for (int64_t j = 0; j < columns; j += kStrip) total = added(i, j, total);
      of_rows_.totals[i] = sum_of_lanes(total.left + total.right);
    }
    of(sum, pair.rows).add(of_rows_, rows);
  }

  static GCFAGG_INLINE void finish_columns(const ShiftedSums& sums, Strip shift, Strip total) {
    sums.add(shift.left, total.left);
    (sums + kLanes).add(shift.right, total.right);
  }

  const AnchorTable shifts_;
  const AnchorTable totals_;
  const ShiftedSums of_rows_;  // scratch for the row sums of one tile
};

}  // namespace
}  // namespace gcfagg::cpu
