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

// The parameters of the dropout mask (dropout.h). A null `seed` turns dropout off.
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

enum class LossKind : int {
  // SgCL and its relatives, in which 1 - S weights each pair.
  symmetric,
  printed,
  spectral,
  // Cross-entropies, in which labels say which pairs are positive. An anchor's logits are its dot products
  // over the temperature. Its loss is their log-sum-exp, minus the mean logit of its positives: the samples
  // with its label. Without a positive, the loss and its gradient are zero.
  within,     // no views: the consensus against itself, with j = i left out
  both_ways,  // the mean of the consensus's loss against one view, and the view's against the consensus
  one_way     // the consensus against one view. The consensus has `rows` rows, which may exceed `samples`.
};

// S_ij = max(0, scale * <u_i, u_j> + shift), for the rows u of `factors`. A null `factors` turns it off.
struct Affinity {
  const float* factors;  // [samples, rank], contiguous
  int64_t rank;
  float scale;
  float shift;
};

// A label and a group for each sample. In a one-way loss, the anchors' tags follow those of the samples.
struct Tags {
  const int32_t* labels;  // or null. In SgCL and its relatives, S_ij is 1 for equal labels and otherwise 0.
  const int32_t* groups;  // or null. One-way only: a pair within a group is left out, unless it is positive.
};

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
  // S comes from at most one of the next three, and without any it is zero. Only a stored S has a gradient.
  Matrix structure;  // [rows, samples], of any dtype and strides
  Affinity affinity;
  Tags tags;
  // Saved by the forward pass for the backward pass: [2 * view_count, rows], or [6, rows] for a
  // cross-entropy. The CPU and CUDA kernels store different quantities in it.
  float* statistics;
};

// The gradients are contiguous and have their inputs' dtypes. Absent ones are not computed, and the others
// are overwritten in full.
struct LossGradients {
  const float* of_losses;  // the incoming gradient: [rows], or one number for their mean
  Matrix views;
  Matrix consensus;
  Matrix structure;
};

}  // namespace gcfagg
