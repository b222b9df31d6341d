// The 2 x 8 entries of a tile that one thread holds in registers.
//
// Tensor cores give lane 4g + t rows g and g + 8, and columns 2t and 2t + 1 of every eight. Operand rows are
// put into shared memory in a shuffled order (the "slots"), so that these are really two neighbouring rows
// and two runs of four columns. S and its gradient then move as vectors, with no trip through shared memory.
#pragma once

#include "array.h"
#include "tiling.h"

namespace gcfagg::cuda {

constexpr int kPatchRows = 2;
constexpr int kPatchColumns = 2 * kRun;

GCFAGG_DEVICE int row_slot(int row) { return (row & ~15) | (row & 1) << 3 | (row & 14) >> 1; }

GCFAGG_DEVICE int column_slot(int column) { return (column & ~14) | (column & 2) << 2 | (column & 12) >> 1; }

// Where entry [r][k] of this thread's patch lies in the tile.
GCFAGG_DEVICE int patch_row(int r) { return warp_index() * kWarpRows + lane_index() / 4 * kPatchRows + r; }
GCFAGG_DEVICE int column_offset(int k) { return k / kRun * 16 + k % kRun; }
GCFAGG_DEVICE int patch_column(int k) { return lane_index() % 4 * kRun + column_offset(k); }

struct Patch {
  float values[kPatchRows][kPatchColumns];

  GCFAGG_DEVICE auto& operator[](int r) { return values[r]; }
  GCFAGG_DEVICE const auto& operator[](int r) const { return values[r]; }
};

template <typename Body>
GCFAGG_DEVICE void for_each_entry(Body body) {
#pragma unroll
  for (int r = 0; r < kPatchRows; ++r) {
#pragma unroll
    for (int k = 0; k < kPatchColumns; ++k) body(r, k);
  }
}

GCFAGG_DEVICE void fill_columns_from(int first_outside, Patch& patch, float value) {
  if (first_outside >= kTileColumns) return;
  for_each_entry([&](int r, int k) {
    if (column_offset(k) >= first_outside - patch_column(0)) patch[r][k] = value;
  });
}

// A tile of an array, with its corner at [row][column]. A mirrored window shows the transpose: its rows run
// along the array's columns, from `column`.
template <bool kMirrored>
struct Window {
  const Array& array;
  int row;
  int column;

  GCFAGG_DEVICE Patch load() const {
    Patch patch;
    if (moves_in_runs()) {
      for_each_run([&](const auto* run, int r, int k) {
        float values[kLength];
        load_run<kLength>(run, values);
#pragma unroll
        for (int i = 0; i < kLength; ++i) (kMirrored ? patch[r + i][k] : patch[r][k + i]) = values[i];
      });
    } else {
      for_each_entry([&](int r, int k) { patch[r][k] = array.get(row_of(r, k), column_of(r, k)); });
    }
    return patch;
  }

  GCFAGG_DEVICE void store(const Patch& patch) const {
    if (moves_in_runs()) {
      for_each_run([&](auto* run, int r, int k) {
        float values[kLength];
#pragma unroll
        for (int i = 0; i < kLength; ++i) values[i] = kMirrored ? patch[r + i][k] : patch[r][k + i];
        store_run<kLength>(run, values);
      });
    } else if (array.data) {
      for_each_entry([&](int r, int k) { array.set(row_of(r, k), column_of(r, k), patch[r][k]); });
    }
  }

 private:
  static constexpr int kLength = kMirrored ? kPatchRows : kRun;

  GCFAGG_DEVICE int row_of(int r, int k) const { return row + (kMirrored ? patch_column(k) : patch_row(r)); }

  GCFAGG_DEVICE int column_of(int r, int k) const {
    return column + (kMirrored ? patch_row(r) : patch_column(k));
  }

  GCFAGG_DEVICE bool moves_in_runs() const {
    constexpr int r = kPatchRows - 1, k = kPatchColumns - 1;
    return array.aligned && array.holds(row_of(r, k), column_of(r, k));
  }

  template <typename Body>
  GCFAGG_DEVICE void for_each_run(Body body) const {
    with_element(array.dtype, [&](auto element) {
      auto* corner = array.run_at<decltype(element)>(row_of(0, 0), column_of(0, 0));
      for_each_entry([&](int r, int k) {
        if ((kMirrored ? r : k) % kLength != 0) return;
        const int64_t stride = array.row_stride;
        body(corner + (kMirrored ? column_offset(k) * stride + r : r * stride + column_offset(k)), r, k);
      });
    });
  }
};

using DirectWindow = Window<false>;
using MirroredWindow = Window<true>;

}  // namespace gcfagg::cuda
