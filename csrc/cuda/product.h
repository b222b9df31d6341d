// The dot products of a warp's 16 rows with a tile's columns, accumulated on the tensor cores one group of
// features at a time. Swapping the rows and the columns gives bit-identical results.
#pragma once

#include "packed.h"

namespace gcfagg::cuda {

using Words = Run<uint32_t, 4>;

template <int kPlanes>
class TileProduct {
 public:
  static constexpr int kFragments = tile_columns(kPlanes) / kFragmentColumns;
  static constexpr int kPlaneBytes = kFragments * kFragmentBytes;
  static constexpr int kRowVectors = 2 * kPlanes;  // 16-byte vectors of row features per thread and group

  // load_rows(index) returns one of the kRowVectors. load_columns(words, offset) loads the column fragment
  // that starts `offset` bytes into the group.
  template <typename LoadRows, typename LoadColumns>
  GCFAGG_DEVICE void add_group(LoadRows load_rows, LoadColumns load_columns) {
    Words rows[kRowVectors];
#pragma unroll
    for (int i = 0; i < kRowVectors; ++i) rows[i] = load_rows(i);
    const auto add = [&](float (&to)[4], int row_plane, const Words& columns) {
      ptx::mma(to, rows[2 * row_plane].values, columns.values[0], columns.values[1]);
      ptx::mma(to, rows[2 * row_plane + 1].values, columns.values[2], columns.values[3]);
    };
#pragma unroll
    for (int f = 0; f < kFragments; ++f) {
      Words high;
      load_columns(high, f * kFragmentBytes);
      if constexpr (kPlanes == 1) {
        add(leading_[f], 0, high);
      } else {
        Words low;
        load_columns(low, kPlaneBytes + f * kFragmentBytes);
        // Tensor cores round their accumulators toward zero, a bias that would grow with the width. So each
        // group's high x high product starts from zero, and an ordinary float addition accumulates it.
        float leading[4] = {};
        add(leading, 0, high);
        add(corrections_[0][f], 1, high);
        add(corrections_[1][f], 0, low);
#pragma unroll
        for (int i = 0; i < 4; ++i) leading_[f][i] += leading[i];
      }
    }
  }

  // Entry [r][k] of this thread's patch, before the tiles' scales are applied.
  GCFAGG_DEVICE float at(int r, int k) const {
    const int f = k / 2, i = 2 * r + k % 2;
    return kPlanes == 1 ? leading_[f][i] : leading_[f][i] + (corrections_[0][f][i] + corrections_[1][f][i]);
  }

 private:
  float leading_[kFragments][4] = {};
  float corrections_[2][kFragments][4] = {};  // low x high and high x low, kept apart for symmetry
};

}  // namespace gcfagg::cuda
