// S = dropout(softmax(scale * products)), and the gradient of the products. Each block takes one row.
#pragma once

#include <cfloat>
#include <cmath>

#include "../dropout.h"
#include "array.h"

namespace gcfagg::cuda::row {

constexpr int kLanes = 32;
constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kLanes;
constexpr int kSharedBytes = 2 * kWarps * sizeof(float);

// A block-wide all-reduce. It has no trailing barrier, so a kernel may use each `slot`, 0 or 1, only once.
template <typename Combine>
GCFAGG_DEVICE float over_block(int slot, float value, Combine combine) {
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2)
    value = combine(value, __shfl_xor_sync(0xffffffffu, value, distance));
  float* of_warps = reinterpret_cast<float*>(ptx::shared_memory()) + slot * kWarps;
  if (threadIdx.x % kLanes == 0) of_warps[threadIdx.x / kLanes] = value;
  __syncthreads();
  return combine(combine(of_warps[0], of_warps[1]), combine(of_warps[2], of_warps[3]));
}

GCFAGG_DEVICE float block_sum(float value) {
  return over_block(0, value, [](float a, float b) { return a + b; });
}

GCFAGG_DEVICE float block_maximum(float value) {
  return over_block(1, value, [](float a, float b) { return fmaxf(a, b); });
}

GCFAGG_DEVICE int first_column() { return static_cast<int>(threadIdx.x) * kRun; }

// exp(logit - largest). Changing base after the subtraction rounds large logits no more than torch does.
GCFAGG_DEVICE float exp_below(float largest, float logit) {
  return ptx::exp2((logit - largest) * 1.4426950408889634f);
}

struct SoftmaxArguments {
  Array products;  // may be `structure` itself: a thread writes only what it has read
  float scale;
  int64_t first_row;
  Dropout dropout;
  Array structure;
  Array probabilities;
};

// An online softmax: one pass over the row finds its maximum and sum, and a second writes the result.
__global__ void __launch_bounds__(kThreads) structure_softmax(const SoftmaxArguments p) {
  const int row = static_cast<int>(blockIdx.x), columns = p.products.columns;
  const auto for_each_run = [&](auto body) {
    for (int column = first_column(); column < columns; column += kThreads * kRun) {
      float logits[kRun];
      p.products.get_run(row, column, logits);
#pragma unroll
      for (int i = 0; i < kRun; ++i)
        logits[i] = column + i < columns ? __fmul_rn(logits[i], p.scale) : -INFINITY;
      body(column, logits);
    }
  };

  // The maximum ignores a NaN, and the sum propagates it. A finite start makes padding (-infinity) add zero.
  float own_largest = -FLT_MAX, own_sum = 0;
  for_each_run([&](int, const float (&logits)[kRun]) {
    const float larger = fmaxf(own_largest, fmaxf(fmaxf(logits[0], logits[1]), fmaxf(logits[2], logits[3])));
    float added = 0;
#pragma unroll
    for (float logit : logits) added += exp_below(larger, logit);
    own_sum = own_sum * exp_below(larger, own_largest) + added;
    own_largest = larger;
  });
  const float largest = block_maximum(own_largest);
  const float reciprocal = 1 / block_sum(own_sum * exp_below(largest, own_largest));

  const int64_t seed = p.dropout.seed ? *p.dropout.seed : 0;
  const uint32_t row_key = dropout_row_key(seed, p.first_row + row);
  for_each_run([&](int column, float (&values)[kRun]) {
#pragma unroll
    for (float& value : values) value = exp_below(largest, value) * reciprocal;
    if (p.dropout.seed) {
      p.probabilities.set_run(row, column, values);
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const bool kept =
            dropout_bits(seed, row_key, static_cast<uint32_t>(column + i)) >= p.dropout.threshold;
        values[i] *= kept ? p.dropout.kept_scale : 0;  // a product, so that a dropped NaN stays NaN
      }
    }
    p.structure.set_run(row, column, values);
  });
}

struct LogitGradientArguments {
  Array gradient;
  Array structure;
  Array probabilities;
  float scale;
  Array result;
};

// scale * (S * gradient - probabilities * sum of S * gradient).
__global__ void __launch_bounds__(kThreads) structure_logit_gradient(const LogitGradientArguments p) {
  const int row = static_cast<int>(blockIdx.x);
  const auto for_each_run = [&](auto body) {
    for (int column = first_column(); column < p.result.columns; column += kThreads * kRun) {
      float weighted[kRun], gradient[kRun];
      p.structure.get_run(row, column, weighted);
      p.gradient.get_run(row, column, gradient);
#pragma unroll
      for (int i = 0; i < kRun; ++i) weighted[i] = __fmul_rn(weighted[i], gradient[i]);
      body(column, weighted);
    }
  };

  float sum = 0;
  for_each_run([&](int, const float (&weighted)[kRun]) {
    sum += (weighted[0] + weighted[1]) + (weighted[2] + weighted[3]);
  });
  const float total = block_sum(sum);

  for_each_run([&](int column, const float (&weighted)[kRun]) {
    float values[kRun];
    p.probabilities.get_run(row, column, values);
#pragma unroll
    for (int i = 0; i < kRun; ++i) values[i] = p.scale * (weighted[i] - values[i] * total);
    p.result.set_run(row, column, values);
  });
}

}  // namespace gcfagg::cuda::row
