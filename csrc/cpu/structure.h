// Scaling, softmax and dropout of S, a row at a time, so that each row crosses memory once.
#pragma once

#include "../dropout.h"
#include "../problem.h"
#include "exponential.h"
#include "parallel.h"

namespace gcfagg::cpu {
namespace {

int structure_workers(const Structure& structure, int threads) {
  constexpr int64_t kEntriesWorthAThread = 4096;
  return static_cast<int>(
      smaller<int64_t>(threads, divide_up(structure.rows * structure.columns, kEntriesWorthAThread)));
}

// Replaces logits by exp(scale * logit - maximum), and returns their sum.
GCFAGG_INLINE float exponentiate_row(float* row, int64_t columns, float scale) {
  const float lowest = -__builtin_inff();
  Floats largest = splat(lowest);
  for_each_vector(columns, [&](int64_t at, int count) {
    largest = larger(largest, keep_first(load_first(row + at, count) * scale, count, lowest));
  });
  const float maximum = largest_lane(largest);
  Floats sum{};
  for_each_vector(columns, [&](int64_t at, int count) {
    const Floats shifted = load_first(row + at, count) * scale - maximum;
    const Floats term = power_of_two(shifted * static_cast<float>(kLog2E));
    store_first(row + at, term, count);
    sum += keep_first(term, count, 0.0f);
  });
  return sum_of_lanes(sum);
}

GCFAGG_INLINE void softmax_row(float* row, int64_t columns, float scale) {
  const float normaliser = 1.0f / exponentiate_row(row, columns, scale);
  for_each_vector(columns, [&](int64_t at, int count) {
    store_first(row + at, load_first(row + at, count) * normaliser, count);
  });
}

// With P the probabilities, P * dP equals S * dS, so the mask is not needed again.
GCFAGG_INLINE void softmax_row_backward(const float* incoming, const float* s, const float* p,
                                        int64_t columns, float scale, float* result) {
  const float total = dot(s, incoming, columns);
  for_each_vector(columns, [&](int64_t at, int count) {
    const Floats direct = load_first(s + at, count) * load_first(incoming + at, count);
    store_first(result + at, (direct - load_first(p + at, count) * total) * scale, count);
  });
}

void structure_forward(const Structure& structure, float* logits, float* dropped, int threads) {
  for_each_index(structure.rows, structure_workers(structure, threads), [&](int64_t i) {
    const int64_t columns = structure.columns;
    const Dropout dropout = structure.dropout;
    float* row = logits + i * columns;
    softmax_row(row, columns, structure.scale);
    if (!dropout.seed) return;

    const int64_t seed = *dropout.seed;
    const uint32_t row_key = dropout_row_key(seed, structure.first_row + i);
    float* dropped_row = dropped + i * columns;
    for_each_vector(columns, [&](int64_t at, int count) {
      const Words bits = dropout_bits(seed, row_key, lane_numbers() + static_cast<uint32_t>(at));
      // A product, not a choice of value, so that a dropped NaN stays NaN.
      const Floats factor = bits >= dropout.threshold ? splat(dropout.kept_scale) : Floats{};
      store_first(dropped_row + at, load_first(row + at, count) * factor, count);
    });
  });
}

void structure_backward(const Structure& structure, const Matrix& gradient, const float* dropped,
                        const float* probabilities, float* logit_gradient, int threads) {
  for_each_index(structure.rows, structure_workers(structure, threads), [&](int64_t i) {
    const int64_t columns = structure.columns;
    const float* incoming = static_cast<const float*>(gradient.data) + i * gradient.row_stride;
    softmax_row_backward(incoming, dropped + i * columns, probabilities + i * columns, columns,
                         structure.scale, logit_gradient + i * columns);
  });
}

}  // namespace
}  // namespace gcfagg::cpu
