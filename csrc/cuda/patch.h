// The entries of a warp's 16 rows of a tile that one thread holds in registers.
//
// Tensor cores give lane 4g + t rows g and g + 8, and columns 2t and 2t + 1 of every eight. Samples are
// packed in a shuffled order (the "slots"), so that these are really two neighbouring rows, and runs of four
// columns. S and its gradient then move as vectors, with no trip through shared memory.
#pragma once

#include "array.h"
#include "tiling.h"

namespace gcfagg::cuda {

constexpr int kPatchRows = 2;
constexpr int kFragmentColumns = 8;  // of one tensor-core instruction

GCFAGG_DEVICE int row_slot(int row) { return (row & 1) << 3 | (row & 14) >> 1; }

GCFAGG_DEVICE int column_slot(int column) { return (column & ~14) | (column & 2) << 2 | (column & 12) >> 1; }

// Where entry [r][k] of this thread's patch lies, from the warp's corner.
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

// A warp's part of a tile, by the samples at its corner. Both are multiples of the part's size.
template <int kTileColumns>
struct Corner {
  using Entries = Patch<kTileColumns>;
  int row;
  int column;

  GCFAGG_DEVICE bool is_on_diagonal() const { return Range{column, column + kTileColumns}.contains(row); }

  // Which entry of the patch's row r has j = i. It may be one that another lane holds.
  GCFAGG_DEVICE bool is_diagonal(int r, int k) const {
    return column_offset(k) - r == row + patch_row(0) - column - patch_column(0);
  }

  // Nearly every tile leaves these at the first test.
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
