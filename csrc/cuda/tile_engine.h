// The tile products behind S and every loss. The width is walked in slabs: while one is multiplied, the next
// is copied into the other half of shared memory, so there is one barrier for each slab.
#pragma once

#include "arithmetic.h"
#include "patch.h"

namespace gcfagg::cuda {

constexpr int kCopyBytes = 16;

// Rows of features in global memory, each contiguous. Rows from `count` on read as zero.
struct Operand {
  const char* data;
  int64_t row_bytes;
  int count;
  bool aligned;

  GCFAGG_HOST_DEVICE Operand rows(int64_t first, int row_count) const {
    return {data + first * row_bytes, row_bytes, row_count, aligned};
  }
  GCFAGG_DEVICE Operand from(int first) const { return rows(first, count - first); }
};

inline Operand operand(const Matrix& matrix, int64_t rows, int64_t width) {
  const int bytes = element_bytes(matrix.dtype);
  return {static_cast<const char*>(matrix.data), matrix.row_stride * bytes, static_cast<int>(rows),
          rows_are_aligned(matrix, kCopyBytes) && width * bytes % kCopyBytes == 0};
}

// One slab of the operands that give a tile's rows and columns. An operand with no rows is not copied.
struct Slab {
  Operand a;
  Operand b;
  int first_feature;
};

// A thread's part of a 64 x 32 block of gradients: eight neighbouring features of its two rows.
constexpr int kFeatureGroup = 32;
GCFAGG_DEVICE int group_feature() { return lane_index() % 4 * kPatchColumns; }

template <typename Math, int kSlabWidth>
class TileEngine {
  using T = typename Math::Element;
  static constexpr int kElementBytes = sizeof(T);
  static constexpr int kSlabBytes = kSlabWidth * kElementBytes;
  // Each row starts four banks after the last, which keeps both products' reads free of conflicts.
  static constexpr int kPitch = kSlabBytes + kCopyBytes;

 public:
  static constexpr int kGroups = kSlabWidth / kFeatureGroup;

  // `a` needs two buffers if it changes, one if it stays and is no wider than a slab, and none if unused.
  static constexpr int shared_bytes(int a_buffers) {
    return (a_buffers * kTileRows + 2 * kTileColumns) * kPitch;
  }

  GCFAGG_DEVICE TileEngine(int width, const Slab& first) : width_(width) { request(first); }

  // Makes the slab last requested the current one, and requests the next.
  GCFAGG_DEVICE void advance(const Slab& next) {
    ptx::await_copies();
    __syncthreads();  // the copies are visible, and no warp still reads the buffers about to be filled
    a_current_ = a_requested_;
    b_current_ ^= 1;
    request(next);
  }

  // <a_i, b_j> over the whole width. The first slab of `tile` must be the one last requested.
  // Summing each slab apart keeps float32's accuracy over thousands of features, for 16 more registers.
  template <bool kSumSlabsApart = false>
  GCFAGG_DEVICE Patch products(const Slab& tile, const Slab& next) {
    Patch patch = {};
    Math math;
    const auto collect = [&] {
      for_each_entry([&](int r, int k) { patch[r][k] += math.sum(k / 2, 2 * r + k % 2); });
      math = {};
    };
    for (int feature = 0; feature < width_; feature += kSlabWidth) {
      const int following = feature + kSlabWidth;
      advance(following < width_ ? Slab{tile.a, tile.b, following} : next);
      multiply(math, min(kSlabWidth, width_ - feature) * kElementBytes);
      if constexpr (kSumSlabsApart) collect();
    }
    if constexpr (!kSumSlabsApart) collect();
    return patch;
  }

  // The buffer that `products` has finished with. Nothing is copied there before the next `advance`.
  static constexpr int kSpareBytes = kTileColumns * kPitch;
  GCFAGG_DEVICE char* spare() const { return b_buffer(b_current_); }

  // gradients_i += sum over j of slopes_ij b_j, for the first `features` of the current slab.
  //
  // The slopes stay in their registers: a sum may take its terms in any order, so the slots 2t and 2t + 1
  // that a lane holds serve as its terms t and t + 4. Likewise column g of fragment f is feature 4g + f, so
  // that one load feeds all four fragments.
  GCFAGG_DEVICE void add_weighted_columns(const Patch& slopes, int features, Patch (&gradients)[kGroups]) {
    using Features = Run<T, kFragments>;
    const char* corner =
        b_buffer(b_current_) + lane_index() % 4 * 2 * kPitch + lane_index() / 4 * sizeof(Features);
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      if (group * kFeatureGroup >= features) break;
      typename Math::GradientMath math;
#pragma unroll
      for (int k = 0; k < kPatchColumns; k += 2) {
        const RowWords a = {__float_as_uint(slopes[0][k]), __float_as_uint(slopes[1][k]),
                            __float_as_uint(slopes[0][k + 1]), __float_as_uint(slopes[1][k + 1])};
        ColumnWords b;
#pragma unroll
        for (int odd = 0; odd < 2; ++odd) {
          const char* source = corner + (4 * k + odd) * kPitch + group * kFeatureGroup * kElementBytes;
          const Features run = ptx::load_shared(reinterpret_cast<const Features*>(source));
#pragma unroll
          for (int f = 0; f < kFragments; ++f) b[f][odd] = __float_as_uint(widen(run.values[f]));
        }
        math.add(a, b);
      }
      for_each_entry([&](int r, int k) { gradients[group][r][k] += math.sum(k % 4, 2 * r + k / 4); });
    }
  }

 private:
  static GCFAGG_DEVICE char* b_buffer(int half) {
    return ptx::shared_memory() + half * kTileColumns * kPitch;
  }
  static GCFAGG_DEVICE char* a_buffer(int half) { return b_buffer(2) + half * kTileRows * kPitch; }

  GCFAGG_DEVICE void request(const Slab& slab) {
    if (slab.a.count > 0) {
      const char* source = slab.a.data + slab.first_feature * int64_t{kElementBytes};
      if (source != a_source_) {
        a_source_ = source;
        a_requested_ ^= 1;
        copy<kTileRows>(slab.a, slab.first_feature, a_buffer(a_requested_),
                        [](int i) { return row_slot(i); });
      }
    }
    if (slab.b.count > 0) {
      copy<kTileColumns>(slab.b, slab.first_feature, b_buffer(b_current_ ^ 1),
                         [](int j) { return column_slot(j); });
    }
  }

  template <int kRows, typename Slot>
  GCFAGG_DEVICE void copy(const Operand& source, int first_feature, char* buffer, Slot slot) const {
    if (source.aligned) {
      for_each_piece<kRows, kCopyBytes, kRows>(
          source, first_feature, buffer, slot,
          [](char* target, const char* piece, bool inside) { ptx::copy_async(target, piece, inside); });
    } else {
      for_each_piece<kRows, kElementBytes, 4>(
          source, first_feature, buffer, slot, [](char* target, const char* piece, bool inside) {
            *reinterpret_cast<T*>(target) = inside ? *reinterpret_cast<const T*>(piece) : T{};
          });
    }
  }

  // Neighbouring threads take neighbouring pieces of a row. Past the width, a row is filled with zeros to the
  // end of its group of features, and nothing reads further.
  template <int kRows, int kPieceBytes, int kUnroll, typename Slot, typename Move>
  GCFAGG_DEVICE void for_each_piece(const Operand& source, int first_feature, char* buffer, Slot slot,
                                    Move move) const {
    constexpr int kPieces = kSlabBytes / kPieceBytes, kRowsAtOnce = kThreads / kPieces;
    static_assert(kThreads % kPieces == 0);
    const int features = min(kSlabWidth, width_ - first_feature);
    const int row = thread_index() / kPieces, byte = thread_index() % kPieces * kPieceBytes;
    if (byte >= ceil_div(features, kFeatureGroup) * kFeatureGroup * kElementBytes) return;

    const int rows_left = byte < features * kElementBytes ? source.count - row : 0;
    const char* piece = source.data + row * source.row_bytes + first_feature * int64_t{kElementBytes} + byte;
    // A slot is a shuffle of a row's bits, so slot(row + pass) = slot(row) + slot(pass).
    char* target = buffer + slot(row) * kPitch + byte;
#pragma unroll kUnroll
    for (int pass = 0; pass < kRows; pass += kRowsAtOnce) {
      move(target + slot(pass) * kPitch, piece, pass < rows_left);
      piece += kRowsAtOnce * source.row_bytes;
    }
  }

  GCFAGG_DEVICE void multiply(Math& math, int bytes) const {
    const int lane = lane_index();
    const char* a_row =
        a_buffer(a_current_) + (warp_index() * kWarpRows + lane % 16) * kPitch + lane / 16 * 16;
    const char* b_row = b_buffer(b_current_) + (lane / 16 * 8 + lane % 8) * kPitch + lane / 8 % 2 * 16;
    // Two steps at a time, so that one's loads overlap the other's products. The padding covers both.
    static_assert(kFeatureGroup * kElementBytes % (2 * kStepBytes) == 0);
#pragma unroll 1
    for (int first = 0; first < bytes; first += 2 * kStepBytes) {
#pragma unroll
      for (int step = 0; step < 2; ++step) {
        const int byte = first + step * kStepBytes;
        uint32_t a[4], left[4], right[4];
        ptx::load_matrices(a, a_row + byte);
        ptx::load_matrices(left, b_row + byte);
        ptx::load_matrices(right, b_row + 16 * kPitch + byte);
        const ColumnWords b = {
            {left[0], left[1]}, {left[2], left[3]}, {right[0], right[1]}, {right[2], right[3]}};
        math.add(a, b);
      }
    }
  }

  int width_;
  int a_current_ = 1;
  int a_requested_ = 1;
  int b_current_ = 1;
  const char* a_source_ = nullptr;  // a slab of `a` that is asked for twice running stays where it is
};

}  // namespace gcfagg::cuda
