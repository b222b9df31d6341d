// Scaling, softmax and dropout of S, a row at a time, so that each row crosses memory once.
#pragma once

#include "dropped_row.h"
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

// The softmax's backward pass for one row: scale * (S * dS - P * total). P is the probabilities before
// dropout, and `total` is the row's sum of S * dS, which equals that of P * dP. P is recovered from S, so
// this writes zero at dropped columns, which DroppedRow::put_back then fills in.
GCFAGG_INLINE void subtract_shares(const float* incoming, const float* s, float kept_scale, float total,
                                   int64_t columns, float scale, float* result) {
  for_each_vector(columns, [&](int64_t at, int count) {
    const Floats entry = load_first(s + at, count),
                 probability = kept_scale == 1 ? entry : entry / kept_scale;
    store_first(result + at, (entry * load_first(incoming + at, count) - probability * total) * scale, count);
  });
}

void structure_forward(const Structure& structure, float* logits, const Dropped& dropped, int threads) {
  for_each_index(structure.rows, structure_workers(structure, threads), [&](int64_t i) {
    float* row = logits + i * structure.columns;
    softmax_row(row, structure.columns, structure.scale);
    if (!structure.dropout.seed) return;
    DroppedRow(dropped, i, structure.columns).take_from(row, structure.dropout, structure.first_row + i);
  });
}

void structure_backward(const Structure& structure, const Matrix& gradient, const float* entries,
                        const Dropped& dropped, float* logit_gradient, int threads) {
  for_each_index(structure.rows, structure_workers(structure, threads), [&](int64_t i) {
    const int64_t columns = structure.columns;
    const float *incoming = static_cast<const float*>(gradient.data) + i * gradient.row_stride,
                *s = entries + i * columns;
    const float total = dot(s, incoming, columns);
    float* result = logit_gradient + i * columns;
    if (!dropped.data) return subtract_shares(incoming, s, 1, total, columns, structure.scale, result);
    const DroppedRow of_row(dropped, i, columns);
    subtract_shares(incoming, s, of_row.kept_scale(), total, columns, structure.scale, result);
    of_row.put_back(result, -total * structure.scale);
  });
}

}  // namespace
}  // namespace gcfagg::cpu
