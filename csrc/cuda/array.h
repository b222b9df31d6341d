// A matrix in global memory that knows its size: reads outside it give zero, and writes are dropped.
#pragma once

#include "elements.h"

namespace gcfagg::cuda {

constexpr int kRun = 4;  // a run is the adjacent entries that a thread loads or stores as one vector

inline int element_bytes(Dtype dtype) { return dtype == Dtype::float32 ? 4 : 2; }

// Whether every row is contiguous and starts at a multiple of `bytes`.
inline bool rows_are_aligned(const Matrix& matrix, int bytes) {
  return matrix.column_stride == 1 && reinterpret_cast<uintptr_t>(matrix.data) % bytes == 0 &&
         matrix.row_stride * element_bytes(matrix.dtype) % bytes == 0;
}

struct Array : Matrix {
  int rows;  // zero for an absent matrix
  int columns;
  bool aligned;

  Array() = default;
  Array(const Matrix& matrix, int64_t row_count, int64_t column_count)
      : Matrix(matrix),
        rows(matrix.data ? static_cast<int>(row_count) : 0),
        columns(static_cast<int>(column_count)),
        aligned(rows_are_aligned(matrix, kRun * element_bytes(matrix.dtype))) {}

  GCFAGG_DEVICE bool holds(int row, int column) const { return row < rows && column < columns; }

  // Array number `index` in a contiguous stack of float32 arrays of this shape.
  GCFAGG_DEVICE Array layer(int index) const {
    Array array = *this;
    array.data = static_cast<float*>(data) + int64_t{index} * rows * row_stride;
    return array;
  }

  template <typename T>
  GCFAGG_DEVICE T* run_at(int row, int column) const {
    return static_cast<T*>(data) + row * row_stride + column;
  }

  GCFAGG_DEVICE float get(int row, int column) const {
    float value = 0;
    if (holds(row, column)) {
      const int64_t offset = row * row_stride + column * column_stride;
      with_element(dtype,
                   [&](auto element) { value = widen(static_cast<decltype(element)*>(data)[offset]); });
    }
    return value;
  }

  GCFAGG_DEVICE void set(int row, int column, float value) const {
    if (!holds(row, column)) return;
    const int64_t offset = row * row_stride + column * column_stride;
    with_element(dtype, [&](auto element) { narrow(value, static_cast<decltype(element)*>(data)[offset]); });
  }

  // `column` is a multiple of kRun.
  GCFAGG_DEVICE void get_run(int row, int column, float (&values)[kRun]) const {
    if (aligned && holds(row, column + kRun - 1)) {
      with_element(dtype,
                   [&](auto element) { load_run<kRun>(run_at<decltype(element)>(row, column), values); });
    } else {
#pragma unroll
      for (int i = 0; i < kRun; ++i) values[i] = get(row, column + i);
    }
  }

  GCFAGG_DEVICE void set_run(int row, int column, const float (&values)[kRun]) const {
    if (aligned && holds(row, column + kRun - 1)) {
      with_element(dtype,
                   [&](auto element) { store_run<kRun>(run_at<decltype(element)>(row, column), values); });
    } else {
#pragma unroll
      for (int i = 0; i < kRun; ++i) set(row, column + i, values[i]);
    }
  }
};

}  // namespace gcfagg::cuda
