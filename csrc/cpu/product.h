// Matrix products of cache-sized tiles.
#pragma once

#include "copy.h"
#include "prefetch.h"
#include "strip.h"

namespace gcfagg::cpu {
namespace {

constexpr int64_t kLine = kLineBytes / sizeof(float);
constexpr int64_t kLargestTile = 128;
// An odd number of cache lines, so that a column's entries fall in different cache sets.
constexpr int64_t kTileStride = kLargestTile + kLine;

// A block of 6 rows by a strip fills 12 of 16 registers, and leaves room for its operands.
constexpr int kBlockRows = 6;
// Summing in pieces keeps a strip of B in the first-level cache, and bounds the rounding error.
constexpr int64_t kDepthPiece = 128;

// Lays out a product's right operand as [strip][depth][kStrip], with zeros past its last column.
inline void pack_strips(const Matrix& from, int64_t depth, int64_t columns, float* to) {
  for (int64_t j = 0; j < columns; j += kStrip, to += depth * kStrip) {
    if (from.column_stride == 1 && j + kStrip <= columns) {
      const float* source = static_cast<const float*>(from.data) + j;
      for (int64_t k = 0; k < depth; ++k) store(to + k * kStrip, load_strip(source + k * from.row_stride));
    } else {
      copy_padded(starting_at(from, 0, j), {to, kStrip}, depth, smaller<int64_t>(kStrip, columns - j),
                  kStrip);
    }
  }
}

// Constant steps and unrolling leave little but loads and multiplications, which pays on a shared core.
template <int Count, bool Transposed>
GCFAGG_INLINE void multiply_block(const float* a, int64_t a_stride, const float* b, Rows c, int64_t depth,
                                  bool accumulate) {
  constexpr int64_t kDepthStride = Transposed ? kTileStride : 1;
  Strip sums[Count];
#pragma GCC unroll 6
  for (int i = 0; i < Count; ++i) __builtin_prefetch(c[i], 1);
  const float* const end = b + depth * kStrip;
#pragma GCC unroll 4
  do {
    const Strip row_of_b = load_strip(b);
#pragma GCC unroll 6
    for (int i = 0; i < Count; ++i) {
      sums[i] = multiply_add(splat(a[Transposed ? i : i * a_stride]), row_of_b, sums[i]);
    }
    a += kDepthStride;
    b += kStrip;
  } while (b != end);
#pragma GCC unroll 6
  for (int i = 0; i < Count; ++i) {
    store(c[i], accumulate ? load_strip(c[i]) + sums[i] : sums[i]);
  }
}

// C = A B, or A^T B for an A of kTileStride. B is packed in strips, and C has room for whole ones.
template <bool Transposed>
__attribute__((noinline)) void multiply(const Rows a, const float* b, const Rows c, int64_t rows,
                                        int64_t columns, int64_t depth, bool accumulate,
                                        Prefetcher& prefetcher) {
  for (int64_t k = 0; k < depth; k += kDepthPiece, accumulate = true) {
    const int64_t piece = smaller(kDepthPiece, depth - k);
    for (int64_t j = 0; j < columns; j += kStrip) {
      const float* strip = b + j * depth + k * kStrip;
      for (int64_t i = 0; i < rows;) {
        const float* factors = Transposed ? a[k] + i : a[i] + k;
        const Rows block{c[i] + j, c.stride};
        const int64_t left = rows - i;
        prefetcher.fetch_a_row();
        // Four rows still hide the multiplier's latency, so 8 rows go as 4 + 4 rather than 6 + 2.
        if (left >= kBlockRows && left != 8) {
          multiply_block<kBlockRows, Transposed>(factors, a.stride, strip, block, piece, accumulate);
          i += kBlockRows;
        } else if (left >= 4) {
          multiply_block<4, Transposed>(factors, a.stride, strip, block, piece, accumulate);
          i += 4;
        } else {
          multiply_block<1, Transposed>(factors, a.stride, strip, block, piece, accumulate);
          i += 1;
        }
      }
    }
  }
}

// C = A A^T, given A^T as B. What lies below the diagonal's strips is copied from above.
inline void multiply_by_own_transpose(const Rows a, const float* b, const Rows c, int64_t rows, int64_t depth,
                                      Prefetcher& prefetcher) {
  for (int64_t j = 0; j < rows; j += kStrip) {
    const int64_t size = smaller<int64_t>(kStrip, rows - j);
    const Rows strip{c.data + j, c.stride};
    multiply<false>(a, b + j * depth, strip, j + size, kStrip, depth, false, prefetcher);
    copy_block(transposed(strip), Rows{c[j], c.stride}, size, j);
  }
}

}  // namespace
}  // namespace gcfagg::cpu
