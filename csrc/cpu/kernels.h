// The CPU kernels' entry points. kernels.cpp is compiled once per instruction set, each time into one table.
#pragma once

#include "../problem.h"
#include "program.h"

namespace gcfagg::cpu {

// Each query's k nearest points, nearest first. All arrays are contiguous, and all values finite.
struct Search {
  int64_t query_count;
  int64_t point_count;
  int64_t width;
  int64_t k;
  const float* queries;
  const float* points;
  const float* centre;  // subtracted from all rows. Any value works, but one near the points is fastest.
  float* distances;
  int64_t* indices;
};

// The dropout mask and the dropped probabilities of S (see DroppedRow). A null `data` means no dropout.
struct Dropped {
  float* data;  // [rows, width], contiguous
  int64_t width;
};

// Features and their gradients are float32 here; only the losses' S and its gradient may be narrower.
struct Kernels {
  // Turns `logits` into S, in place.
  void (*structure_forward)(const Structure&, float* logits, const Dropped&, int threads);
  void (*structure_backward)(const Structure&, const Matrix& gradient, const float* entries, const Dropped&,
                             float* logit_gradient, int threads);
  // The number of floats that either pass of a loss needs as `workspace`, aligned to 64 bytes.
  int64_t (*forward_workspace)(const Loss&, int threads);
  int64_t (*backward_workspace)(const Loss&, float* kept, int threads);
  // Given `kept` (see KeptProducts), the forward pass saves its products there, and the backward pass reads
  // them. Given null, the backward pass recomputes them. With `mean`, the result and its incoming gradient
  // are one number each.
  void (*loss_forward)(const Loss&, float* result, bool mean, float* kept, float* workspace, int threads);
  void (*loss_backward)(const Loss&, const LossGradients&, bool mean, float* kept, float* workspace,
                        int threads);
  int64_t (*neighbours_workspace)(const Search&, int threads);
  void (*neighbours)(const Search&, float* workspace, int threads);
  void (*take_steps)(const Schedule&, int64_t first_step, int64_t steps);
};

extern const Kernels baseline, avx2, avx512;
// AVX-512's vector width in AVX2 instructions, built only for tests.
extern const Kernels avx2_wide;

}  // namespace gcfagg::cpu
