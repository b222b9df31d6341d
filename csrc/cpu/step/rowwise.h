// The elementwise and row-wise layers, and their derivatives.
#pragma once

#include <math.h>

#include "../structure.h"
#include "operand.h"

namespace gcfagg::cpu {
namespace {

enum class Function : int { identity, relu, exp, log, sqrt, reciprocal };

GCFAGG_INLINE Floats apply(Function function, Floats x, int count) {
  switch (function) {
    case Function::identity:
      return x;
    case Function::relu:
      return rectified(x);
    case Function::exp:
      return power_of_two(-larger(splat(-128.0f), x * static_cast<float>(-kLog2E)));
    case Function::sqrt:
      return square_root(x);
    case Function::reciprocal:
      return 1.0f / x;
    case Function::log:
      for (int lane = 0; lane < count; ++lane) x[lane] = logf(x[lane]);
  }
  return x;
}

// result = function(scale * x + shift) * factor + addend, or zero where gate <= 0. Inputs may be broadcast.
void run_map(const Operation& operation, int64_t first, int64_t last) {
  const Operand* operands = operation.operands;
  const Operand result = operands[0], x = operands[1], factor = operands[2], addend = operands[3],
                gate = operands[4];
  const auto function = static_cast<Function>(static_cast<int>(operation.numbers[0]));
  const auto scale = static_cast<float>(operation.numbers[1]),
             shift = static_cast<float>(operation.numbers[2]);
  for (int64_t i = first; i < last; ++i) {
    for (int64_t at = 0; at < result.columns; at += kLanes) {
      const int count = static_cast<int>(smaller<int64_t>(kLanes, result.columns - at));
      Floats y = apply(function, load_from(x, i, at, count) * scale + shift, count);
      if (factor.data) y *= load_from(factor, i, at, count);
      if (addend.data) y += load_from(addend, i, at, count);
      if (gate.data) y = gated(y, load_from(gate, i, at, count));
      store_first(row_of(result, i) + at, y, count);
    }
  }
}

inline float mean_of(const float* row, int64_t size) {
  Floats sum{};
  for_each_vector(size, [&](int64_t at, int count) { sum += load_first(row + at, count); });
  return sum_of_lanes(sum) / static_cast<float>(size);
}

// Divides each row, centred if asked, by sqrt(max(weight * its squared length + epsilon, least)). This covers
// layer norm, L2 normalisation and norm clipping.
void run_normalise(const Operation& operation, int64_t first, int64_t last) {
  const Operand result = operation.operands[0], statistics = operation.operands[1], x = operation.operands[2];
  const double* numbers = operation.numbers;
  const bool centres = numbers[0] != 0;
  const auto weight = static_cast<float>(numbers[1]), epsilon = static_cast<float>(numbers[2]),
             least = static_cast<float>(numbers[3]);
  for (int64_t i = first; i < last; ++i) {
    const float* row = row_of(x, i);
    const float mean = centres ? mean_of(row, x.columns) : 0.0f;
    Floats squares{};
    for_each_vector(x.columns, [&](int64_t at, int count) {
      const Floats centred = keep_first(load_first(row + at, count) - mean, count, 0.0f);
      squares = multiply_add(centred, centred, squares);
    });
    const float square = weight * sum_of_lanes(squares) + epsilon, factor = 1 / sqrtf(larger(least, square));
    for_each_vector(x.columns, [&](int64_t at, int count) {
      store_first(row_of(result, i) + at, (load_first(row + at, count) - mean) * factor, count);
    });
    row_of(statistics, i)[0] = factor;
    row_of(statistics, i)[1] = square < least ? 0.0f : weight;
  }
}

void run_normalise_backward(const Operation& operation, int64_t first, int64_t last) {
  const Operand* operands = operation.operands;
  const Operand result = operands[0], gradient = operands[1], output = operands[2], statistics = operands[3];
  const bool centres = operation.numbers[0] != 0;
  for (int64_t i = first; i < last; ++i) {
    const float *incoming = row_of(gradient, i), *y = row_of(output, i), factor = row_of(statistics, i)[0];
    const float mean = centres ? mean_of(incoming, result.columns) : 0.0f;
    const float along = row_of(statistics, i)[1] * dot(incoming, y, result.columns);
    for_each_vector(result.columns, [&](int64_t at, int count) {
      const Floats across = load_first(incoming + at, count) - mean - load_first(y + at, count) * along;
      store_first(row_of(result, i) + at, across * factor, count);
    });
  }
}

// In place.
void run_softmax(const Operation& operation, int64_t first, int64_t last) {
  const Operand logits = operation.operands[0];
  const auto scale = static_cast<float>(operation.numbers[0]);
  for (int64_t i = first; i < last; ++i) softmax_row(row_of(logits, i), logits.columns, scale);
}

void run_softmax_backward(const Operation& operation, int64_t first, int64_t last) {
  const Operand result = operation.operands[0], gradient = operation.operands[1],
                output = operation.operands[2];
  const auto scale = static_cast<float>(operation.numbers[0]);
  for (int64_t i = first; i < last; ++i) {
    const float *p = row_of(output, i), *incoming = row_of(gradient, i);
    subtract_shares(incoming, p, 1, dot(p, incoming, result.columns), result.columns, scale,
                    row_of(result, i));
  }
}

}  // namespace
}  // namespace gcfagg::cpu
