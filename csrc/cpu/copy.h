// Copies blocks between matrices of any strides, converting to or from float32.
#pragma once

#include "../problem.h"
#include "half.h"

namespace gcfagg::cpu {
namespace {

// A float32 matrix whose rows are contiguous.
struct Rows {
  float* data;
  int64_t stride;

  float* operator[](int64_t row) const { return data + row * stride; }
  operator Matrix() const { return {data, Dtype::float32, stride, 1}; }
};

inline int64_t element_bytes(const Matrix& m) { return m.dtype == Dtype::float32 ? 4 : 2; }

inline Matrix transposed(const Matrix& m) { return {m.data, m.dtype, m.column_stride, m.row_stride}; }

inline Matrix starting_at(const Matrix& m, int64_t row, int64_t column) {
  const int64_t bytes = (row * m.row_stride + column * m.column_stride) * element_bytes(m);
  return {static_cast<char*>(m.data) + bytes, m.dtype, m.row_stride, m.column_stride};
}

template <typename From, typename To>
void copy_elements(const Matrix from, const Matrix to, int64_t rows, int64_t columns) {
  for (int64_t i = 0; i < rows; ++i) {
    const From* source = static_cast<const From*>(from.data) + i * from.row_stride;
    To* target = static_cast<To*>(to.data) + i * to.row_stride;
    for (int64_t j = 0; j < columns; ++j) {
      target[j * to.column_stride] = static_cast<To>(source[j * from.column_stride]);
    }
  }
}

// target[j][i] = source[i][j], for sizes that are multiples of four.
inline void transpose_quads(const float* source, int64_t source_stride, float* target, int64_t target_stride,
                            int64_t rows, int64_t columns) {
  const auto low = [](Quad a, Quad b) { return Quad{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Quad a, Quad b) { return Quad{a[2], b[2], a[3], b[3]}; };
  const auto move = [&](int64_t i, int64_t j) {
    const float* from = source + i * source_stride + j;
    float* to = target + j * target_stride + i;
    const Quad a = load<Quad>(from), b = load<Quad>(from + source_stride);
    const Quad c = load<Quad>(from + 2 * source_stride), d = load<Quad>(from + 3 * source_stride);
    store(to, low(low(a, c), low(b, d)));
    store(to + target_stride, high(low(a, c), low(b, d)));
    store(to + 2 * target_stride, low(high(a, c), high(b, d)));
    store(to + 3 * target_stride, high(high(a, c), high(b, d)));
  };
  // Walk along the rows of the matrix with the larger stride: its columns may each map to a single cache set.
  if (source_stride >= target_stride) {
    for (int64_t i = 0; i < rows; i += 4)
      for (int64_t j = 0; j < columns; j += 4) move(i, j);
  } else {
    for (int64_t j = 0; j < columns; j += 4)
      for (int64_t i = 0; i < rows; i += 4) move(i, j);
  }
}

// At least one of the matrices must be float32, and `to` must have unit column stride.
inline void copy_block(const Matrix from, const Matrix to, int64_t rows, int64_t columns) {
  if (from.dtype == Dtype::float16) return copy_elements<Float16, float>(from, to, rows, columns);
  if (from.dtype == Dtype::bfloat16) return copy_elements<Bfloat16, float>(from, to, rows, columns);
  if (to.dtype == Dtype::float16) return copy_elements<float, Float16>(from, to, rows, columns);
  if (to.dtype == Dtype::bfloat16) return copy_elements<float, Bfloat16>(from, to, rows, columns);

  const float* source = static_cast<const float*>(from.data);
  float* target = static_cast<float*>(to.data);
  if (from.column_stride == 1) {
    for (int64_t i = 0; i < rows; ++i, source += from.row_stride, target += to.row_stride) {
      for_each_vector(columns, [&](int64_t at, int count) {
        store_first(target + at, load_first(source + at, count), count);
      });
    }
  } else if (from.row_stride == 1) {
    const int64_t even_rows = rows / 4 * 4, even_columns = columns / 4 * 4;
    transpose_quads(source, from.column_stride, target, to.row_stride, even_columns, even_rows);
    copy_elements<float, float>(starting_at(from, 0, even_columns), starting_at(to, 0, even_columns),
                                even_rows, columns - even_columns);
    copy_elements<float, float>(starting_at(from, even_rows, 0), starting_at(to, even_rows, 0),
                                rows - even_rows, columns);
  } else {
    copy_elements<float, float>(from, to, rows, columns);
  }
}

// Copies into a float32 buffer, and fills each row with zeros up to `padded_columns`.
inline void copy_padded(const Matrix& from, const Rows to, int64_t rows, int64_t columns,
                        int64_t padded_columns) {
  copy_block(from, to, rows, columns);
  if (padded_columns == columns) return;
  for (int64_t i = 0; i < rows; ++i) fill(to[i] + columns, padded_columns - columns, 0.0f);
}

// `columns` is a multiple of kLanes.
template <typename Map>
GCFAGG_INLINE void map_in_place(const Rows tile, int64_t rows, int64_t columns, Map map) {
  for (int64_t i = 0; i < rows; ++i) {
    for (float* at = tile[i]; at < tile[i] + columns; at += kLanes) store(at, map(load(at)));
  }
}

}  // namespace
}  // namespace gcfagg::cpu
