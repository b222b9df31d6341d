// Accessors for an Operand, and the ReLU that several operations share.
#pragma once

#include "../copy.h"
#include "../program.h"

namespace gcfagg::cpu {
namespace {

GCFAGG_INLINE float* row_of(const Operand& operand, int64_t row) {
  return static_cast<float*>(operand.data) + row * operand.row_stride;
}

inline int64_t integer_at(const Operand& operand, int64_t row, int64_t column) {
  return static_cast<const int64_t*>(operand.data)[row * operand.row_stride + column * operand.column_stride];
}

inline Matrix as_matrix(const Operand& operand) {
  return {operand.data, Dtype::float32, operand.row_stride, operand.column_stride};
}

// The operand's rows must be contiguous, or broadcast one number (a column stride of zero).
GCFAGG_INLINE Floats load_from(const Operand& operand, int64_t row, int64_t column, int count) {
  const float* source = row_of(operand, row);
  return operand.column_stride ? load_first(source + column, count) : splat(*source);
}

// A ReLU and its derivative. Both keep a NaN, as torch's do.
GCFAGG_INLINE Floats rectified(Floats x) { return larger(Floats{}, x); }
GCFAGG_INLINE Floats gated(Floats gradient, Floats output) { return output <= 0 ? Floats{} : gradient; }

}  // namespace
}  // namespace gcfagg::cpu
