// What the kernels are asked to compute, on any device. Python checks every size and owns all memory.
#pragma once

#include <cstdint>

namespace gcfagg {

enum class Dtype : int { float32, float16, bfloat16 };

// A borrowed 2-D array. Strides count elements and may be zero; a null `data` means "absent".
struct Matrix {
  void* data;
  Dtype dtype;
  int64_t row_stride;
  int64_t column_stride;
};

// The mask of dropout.h. A null `seed` turns it off.
struct Dropout {
  const int64_t* seed;  // on the inputs' device, so that a replayed CUDA graph draws a new mask
  uint32_t threshold;   // an entry is kept when its random bits are at least this
  float kept_scale;     // 1 / (1 - p)
};

// Rows [first_row, first_row + rows) of S = dropout(softmax(scale * q k^T)).
struct Structure {
  int64_t rows;
  int64_t columns;
  int64_t first_row;
  float scale;
  Dropout dropout;
};

enum class LossKind : int { symmetric, printed, spectral };

// The losses of samples [first_row, first_row + rows), each contrasted with all `samples`.
struct Loss {
  LossKind kind;
  int64_t view_count;
  int64_t samples;
  int64_t width;
  int64_t first_row;
  int64_t rows;
  float temperature;
  Matrix views;      // [view_count * samples, width], contiguous
  Matrix consensus;  // [samples, width], contiguous, of the views' dtype
  Matrix structure;  // [rows, samples], of any dtype and strides; absent means zero
  // [2 * view_count, rows]: whatever a device's forward pass leaves for its backward pass.
  float* statistics;
};

// Results are contiguous and have their input's dtype. An absent one is not wanted; the others are
// overwritten in full.
struct LossGradients {
  const float* of_losses;  // the incoming gradient: [rows], or one number for their mean
  Matrix views;
  Matrix consensus;
  Matrix structure;
};

}  // namespace gcfagg
