// result = a b + addend, through a ReLU or its derivative: a linear layer, and either of its gradients.
#pragma once

#include "../product.h"
#include "operand.h"

namespace gcfagg::cpu {
namespace {

// The arguments for one strip of the result's columns and one block of the depth.
struct ProductPass {
  Rows result;
  Rows addend;  // may be absent
  Rows gate;    // a ReLU's output: the result is zeroed where this is <= 0. May be absent.
  bool rectifies;
  const float* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const float* b;  // packed
  int64_t depth;
  int columns;

  template <bool Whole>
  GCFAGG_INLINE Strip read(const float* source) const {
    if (Whole) return load_strip(source);
    if (columns <= kLanes) return {load_first(source, columns), Floats{}};
    return {load(source), load_first(source + kLanes, columns - kLanes)};
  }

  template <bool Whole>
  GCFAGG_INLINE void write(float* target, Strip x) const {
    if (Whole) return store(target, x);
    store_first(target, x.left, smaller(columns, kLanes));
    if (columns > kLanes) store_first(target + kLanes, x.right, columns - kLanes);
  }

  template <int Count, bool Whole>
  GCFAGG_INLINE void multiply_rows(int64_t first) const {
    Strip sums[Count];
    const float *factors = a + first * a_row_stride, *strip = b, *const end = b + depth * kStrip;
    const int64_t down = a_row_stride, along = a_depth_stride;
#pragma GCC unroll 2
    do {
      const Strip row_of_b = load_strip(strip);
#pragma GCC unroll 12
      for (int i = 0; i < Count; ++i) sums[i] = multiply_add(splat(factors[i * down]), row_of_b, sums[i]);
      factors += along;
      strip += kStrip;
    } while (strip != end);
#pragma GCC unroll 12
    for (int i = 0; i < Count; ++i) {
      Strip sum = sums[i];
      if (addend.data) sum = sum + read<Whole>(addend[first + i]);
      if (rectifies) sum = {rectified(sum.left), rectified(sum.right)};
      if (gate.data) {
        const Strip output = read<Whole>(gate[first + i]);
        sum = {gated(sum.left, output.left), gated(sum.right, output.right)};
      }
      write<Whole>(result[first + i], sum);
    }
  }
};

template <bool Whole>
__attribute__((noinline)) void run_pass(const ProductPass pass, int64_t first, int64_t last) {
  for_each_block(first, last,
                 [&](auto block, int64_t row) { pass.multiply_rows<decltype(block)::kRows, Whole>(row); });
}

// `a` and `b` may have any strides. The other operands' rows are contiguous, and `addend` may alias `result`.
void run_product(const Operation& operation, int64_t first, int64_t last) {
  const Operand* operands = operation.operands;
  const Operand &result = operands[0], &a = operands[1], &b = operands[2], &addend = operands[3],
                &gate = operands[4];
  const bool rectifies = operation.numbers[0] != 0;
  alignas(64) float packed[kDepthPiece * kStrip];
  for (int64_t j = 0; j < result.columns; j += kStrip) {
    const int columns = static_cast<int>(smaller<int64_t>(kStrip, result.columns - j));
    const auto strip_of = [&](const Operand& whole) {
      return Rows{whole.data ? row_of(whole, 0) + j : nullptr, whole.row_stride};
    };
    for (int64_t k = 0; k < a.columns; k += kDepthPiece) {
      const int64_t depth = smaller(kDepthPiece, a.columns - k);
      const bool ends = k + depth == a.columns;
      pack_strips(starting_at(as_matrix(b), k, j), depth, columns, packed);
      const ProductPass pass{strip_of(result),
                             strip_of(k ? result : addend),
                             ends ? strip_of(gate) : Rows{},
                             ends && rectifies,
                             row_of(a, 0) + k * a.column_stride,
                             a.row_stride,
                             a.column_stride,
                             packed,
                             depth,
                             columns};
      columns == kStrip ? run_pass<true>(pass, first, last) : run_pass<false>(pass, first, last);
    }
  }
}

}  // namespace
}  // namespace gcfagg::cpu
