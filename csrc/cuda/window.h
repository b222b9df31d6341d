// Moves a warp's part of a tile between an array in global memory and the threads' patches.
//
// Loading and converting are separate steps, so that a tile product in between can hide the load's latency.
// Until they are converted, 16-bit entries are packed two to a register, at the start of each run.
#pragma once

#include "patch.h"

namespace gcfagg::cuda {

// A mirrored window shows the transpose: the patch's rows run along the array's columns.
template <int kTileColumns, bool kMirrored>
struct Window {
  using Entries = Patch<kTileColumns>;
  const Array& array;
  int row;  // the window's first row in the array. Rows outside the array, on either side, read as zero.
  int column;

  GCFAGG_DEVICE void fetch(Entries& bits) const {
    if (array.data) {
      move<false>(bits);
    } else {
      bits = {};
    }
  }

  // Converts the raw bits that `fetch` loaded to floats, and replaces each entry x by 1 - x.
  GCFAGG_DEVICE void to_complements(Entries& patch) const {
    with_element(array.dtype, [&](auto element) {
      using T = decltype(element);
      for_each_run([&](int r, int k) {
#pragma unroll
        for (int i = kLength - 1; i >= 0; --i) {
          if constexpr (sizeof(T) == 4) {
            at(patch, r, k, i) = 1 - at(patch, r, k, i);
          } else {
            const uint32_t word = __float_as_uint(at(patch, r, k, i / 2));
            at(patch, r, k, i) = 1 - widen(T{static_cast<uint16_t>(word >> i % 2 * 16)});
          }
        }
      });
    });
  }

  GCFAGG_DEVICE void store(Entries patch) const {
    with_element(array.dtype, [&](auto element) {
      using T = decltype(element);
      if constexpr (sizeof(T) == 2) {
        for_each_run([&](int r, int k) {
#pragma unroll
          for (int i = 0; i < kLength; i += 2) {
            T first, second;
            narrow(at(patch, r, k, i), first);
            narrow(at(patch, r, k, i + 1), second);
            at(patch, r, k, i / 2) = __uint_as_float(first.bits | uint32_t{second.bits} << 16);
          }
        });
      }
    });
    move<true>(patch);
  }

 private:
  static constexpr int kLength = kMirrored ? kPatchRows : kRun;  // entries in a run along a row of the array

  // Entry i of the run that starts at [r][k].
  static GCFAGG_DEVICE float& at(Entries& patch, int r, int k, int i) {
    return kMirrored ? patch[r + i][k] : patch[r][k + i];
  }

  template <typename Body>
  static GCFAGG_DEVICE void for_each_run(Body body) {
    Entries::template for_each<kMirrored ? 1 : kRun>([&](int r, int k) {
      if (!kMirrored || r == 0) body(r, k);
    });
  }

  GCFAGG_DEVICE int row_of(int r, int k) const { return row + (kMirrored ? patch_column(k) : patch_row(r)); }
  GCFAGG_DEVICE int column_of(int r, int k) const {
    return column + (kMirrored ? patch_row(r) : patch_column(k));
  }

  template <bool kStore>
  GCFAGG_DEVICE void move(Entries& bits) const {
    const bool whole = array.aligned && row >= 0 &&
                       row + (kMirrored ? kTileColumns : kWarpRows) <= array.rows &&
                       column + (kMirrored ? kWarpRows : kTileColumns) <= array.columns;
    if (array.dtype == Dtype::float32) {
      whole ? move_runs<kStore, uint32_t>(bits) : move_entries<kStore, uint32_t>(bits);
    } else {
      whole ? move_runs<kStore, uint16_t>(bits) : move_entries<kStore, uint16_t>(bits);
    }
  }

  // Calls body(r, k, offset) for each run. Incrementing the offset takes fewer instructions and registers
  // than computing each from its row and column.
  template <typename Body>
  GCFAGG_DEVICE void for_each_offset(int64_t column_stride, Body body) const {
    const int64_t along_k = kMirrored ? array.row_stride : column_stride;
    int64_t offset = row_of(0, 0) * array.row_stride + column_of(0, 0) * column_stride;
    for_each_run([&](int r, int k) {
      if (r == 0 && k > 0) offset += (column_offset(k) - column_offset(k - (kMirrored ? 1 : kRun))) * along_k;
      body(r, k, offset + r * array.row_stride);
    });
  }

  template <bool kStore, typename Bits>
  GCFAGG_DEVICE void move_runs(Entries& bits) const {
    constexpr int kWords = kLength * sizeof(Bits) / 4;
    using Words = Run<uint32_t, kWords>;
    for_each_offset(1, [&](int r, int k, int64_t offset) {
      Words* run = reinterpret_cast<Words*>(static_cast<Bits*>(array.data) + offset);
      Words words;
      if constexpr (!kStore) words = *run;
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        if constexpr (kStore) {
          words.values[i] = __float_as_uint(at(bits, r, k, i));
        } else {
          at(bits, r, k, i) = __uint_as_float(words.values[i]);
        }
      }
      if constexpr (kStore) *run = words;
    });
  }

  // The scalar path with bounds checks, for the array's edges and for unaligned or strided arrays.
  template <bool kStore, typename Bits>
  GCFAGG_DEVICE void move_entries(Entries& bits) const {
    constexpr int kPacked = 4 / sizeof(Bits);
    Bits* data = static_cast<Bits*>(array.data);
    for_each_offset(array.column_stride, [&](int r, int k, int64_t offset) {
      const bool has_row = static_cast<uint32_t>(row_of(r, k)) < static_cast<uint32_t>(array.rows);
      const int inside = has_row ? array.columns - column_of(r, k) : 0;
#pragma unroll
      for (int i = 0; i < kLength; ++i, offset += array.column_stride) {
        float& word = at(bits, r, k, i / kPacked);
        const int shift = i % kPacked * 16;
        if constexpr (kStore) {
          if (i < inside) data[offset] = static_cast<Bits>(__float_as_uint(word) >> shift);
        } else {
          const uint32_t entry = i < inside ? data[offset] : 0;
          word = __uint_as_float(shift ? __float_as_uint(word) | entry << shift : entry);
        }
      }
    });
  }
};

}  // namespace gcfagg::cuda
