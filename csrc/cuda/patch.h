// A patch is one thread's accumulator fragment: the entries that it holds of its warp's 16 rows of a tile.
//
// Tensor cores give lane 4g + t rows g and g + 8, and columns 2t and 2t + 1 of every eight. Samples are
// packed in a permuted order (row_slot, column_slot), so that a thread gets two adjacent rows, and runs of
// four adjacent columns. S and its gradient then use vector accesses, with no trip through shared memory.
#pragma once

#include "array.h"
#include "tiling.h"

namespace gcfagg::cuda {

constexpr int kPatchRows = 2;
constexpr int kFragmentColumns = 8;  // of one tensor-core instruction

GCFAGG_DEVICE int row_slot(int row) { return (row & 1) << 3 | (row & 14) >> 1; }

GCFAGG_DEVICE int column_slot(int column) { return (column & ~14) | (column & 2) << 2 | (column & 12) >> 1; }

// The position of entry [r][k] of this thread's patch, relative to the warp's Corner.
GCFAGG_DEVICE int patch_row(int r) { return lane_index() / 4 * kPatchRows + r; }
GCFAGG_DEVICE int column_offset(int k) { return k / kRun * 16 + k % kRun; }
GCFAGG_DEVICE int patch_column(int k) { return lane_index() % 4 * kRun + column_offset(k); }

template <int kTileColumns>
struct Patch {
  static constexpr int kLength = kTileColumns / 4;
  float values[kPatchRows][kLength];

  GCFAGG_DEVICE auto& operator[](int r) { return values[r]; }
  GCFAGG_DEVICE const auto& operator[](int r) const { return values[r]; }

  // Calls body(r, k) for each entry, or for the first of every kStep in a row.
  template <int kStep = 1, typename Body>
  static GCFAGG_DEVICE void for_each(Body body) {
#pragma unroll
    for (int k = 0; k < kLength; k += kStep) {
#pragma unroll
      for (int r = 0; r < kPatchRows; ++r) body(r, k);
    }
  }
};

// The first row and column of a warp's part of a tile. They are multiples of kWarpRows and kTileColumns.
template <int kTileColumns>
struct Corner {
  using Entries = Patch<kTileColumns>;
  int row;
  int column;

  GCFAGG_DEVICE bool is_on_diagonal() const { return Range{column, column + kTileColumns}.contains(row); }

  // Whether entry [r][k] of this thread's patch pairs a sample with itself (j = i).
  GCFAGG_DEVICE bool is_diagonal(int r, int k) const {
    return column_offset(k) - r == row + patch_row(0) - column - patch_column(0);
  }

  // The two fills return at once for most tiles, which touch neither the diagonal nor the padding.
  GCFAGG_DEVICE void fill_diagonal(Entries& patch, float value) const {
    if (!is_on_diagonal()) return;
    Entries::for_each([&](int r, int k) { patch[r][k] = is_diagonal(r, k) ? value : patch[r][k]; });
  }

  GCFAGG_DEVICE void fill_columns_from(int end, Entries& patch, float value) const {
    if (end - column >= kTileColumns) return;
    const int left = end - column - patch_column(0);
    Entries::for_each([&](int r, int k) { patch[r][k] = column_offset(k) < left ? patch[r][k] : value; });
  }
};

}  // namespace gcfagg::cuda
