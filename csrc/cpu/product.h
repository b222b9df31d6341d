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

// The micro-kernel accumulates this many rows by one strip, in 24 of Arm's 32 vector registers or 12 of
// AVX2's 16, leaving room for operands. AVX-512 has 32 too, but six rows saturate its two FMA units.
#ifdef __aarch64__
constexpr int kBlockRows = 12;
#else
constexpr int kBlockRows = 6;
#endif
// Blocking the depth keeps a strip of B in the L1 cache, and bounds the rounding error.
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

template <int Count>
struct Block {
  static constexpr int kRows = Count;
};

// Calls visit(block, its first row) over [first, last). Blocks of 2/3 the full size still hide the FMA
// latency, so a remainder of 4/3 is split as 2/3 + 2/3 and not as 1 + 1/3.
template <typename Visit>
GCFAGG_INLINE void for_each_block(int64_t first, int64_t last, Visit visit) {
  constexpr int kSmaller = kBlockRows * 2 / 3;
  for (; last - first >= kBlockRows && last - first != 2 * kSmaller; first += kBlockRows)
    visit(Block<kBlockRows>{}, first);
  for (; last - first >= kSmaller; first += kSmaller) visit(Block<kSmaller>{}, first);
  if constexpr (kSmaller > 4) {
    for (; last - first >= 4; first += 4) visit(Block<4>{}, first);
  }
  for (; first < last; ++first) visit(Block<1>{}, first);
}

// The micro-kernel. Constant strides and unrolling leave little but loads and FMAs, which matters when
// another thread shares the core.
template <int Count, bool Transposed>
GCFAGG_INLINE void multiply_block(const float* a, int64_t a_stride, const float* b, Rows c, int64_t depth,
                                  bool accumulate) {
  constexpr int64_t kDepthStride = Transposed ? kTileStride : 1;
  Strip sums[Count];
#pragma GCC unroll 12
  for (int i = 0; i < Count; ++i) __builtin_prefetch(c[i], 1);
  const float* const end = b + depth * kStrip;
#pragma GCC unroll 4
  do {
    const Strip row_of_b = load_strip(b);
#pragma GCC unroll 12
    for (int i = 0; i < Count; ++i) {
      sums[i] = multiply_add(splat(a[Transposed ? i : i * a_stride]), row_of_b, sums[i]);
    }
    a += kDepthStride;
    b += kStrip;
  } while (b != end);
#pragma GCC unroll 12
  for (int i = 0; i < Count; ++i) {
    store(c[i], accumulate ? load_strip(c[i]) + sums[i] : sums[i]);
  }
}

// C = A B or, if Transposed, A^T B, for which A's stride must be kTileStride. B comes from pack_strips, and
// C's rows must have room for whole strips.
template <bool Transposed>
__attribute__((noinline)) void multiply(const Rows a, const float* b, const Rows c, int64_t rows,
                                        int64_t columns, int64_t depth, bool accumulate,
                                        Prefetcher& prefetcher) {
  for (int64_t k = 0; k < depth; k += kDepthPiece, accumulate = true) {
    const int64_t piece = smaller(kDepthPiece, depth - k);
    for (int64_t j = 0; j < columns; j += kStrip) {
      const float* strip = b + j * depth + k * kStrip;
      for_each_block(0, rows, [&](auto block, int64_t i) {
        prefetcher.fetch_a_row();
        multiply_block<decltype(block)::kRows, Transposed>(Transposed ? a[k] + i : a[i] + k, a.stride, strip,
                                                           {c[i] + j, c.stride}, piece, accumulate);
      });
    }
  }
}

// C = A A^T, with `b` the packed A^T. Entries below the diagonal blocks are copied from their mirror images.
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
