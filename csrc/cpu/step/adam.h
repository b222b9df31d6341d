// Adam's update of flat parameters.
#pragma once

#include <math.h>

#include "operand.h"

namespace gcfagg::cpu {
namespace {

// `updates` counts the updates before this call, and `rates` has a learning rate for each step of the call.
void run_adam(const Operation& operation, int64_t first, int64_t last, int64_t step_in_call) {
  const Operand* operands = operation.operands;
  float *values = row_of(operands[0], 0) + first, *first_moments = row_of(operands[1], 0) + first,
        *second_moments = row_of(operands[2], 0) + first;
  const float *gradients = row_of(operands[3], 0) + first, *updates = row_of(operands[4], 0),
              *rates = row_of(operands[5], 0);
  const double first_decay = operation.numbers[0], second_decay = operation.numbers[1];
  const double update = *updates + static_cast<double>(step_in_call + 1);
  const auto rounded = [](double x) { return splat(static_cast<float>(x)); };
  const Floats first_share = rounded(1 - first_decay), second_share = rounded(1 - second_decay),
               second_kept = rounded(second_decay), epsilon = rounded(operation.numbers[2]),
               rate = rounded(-rates[step_in_call] / (1 - pow(first_decay, update))),
               correction = rounded(1 / sqrt(1 - pow(second_decay, update)));
  for_each_vector(last - first, [&](int64_t at, int count) {
    const Floats gradient = load_first(gradients + at, count),
                 old_mean = load_first(first_moments + at, count);
    const Floats mean = multiply_add(first_share, gradient - old_mean, old_mean);
    const Floats square =
        multiply_add(second_share * gradient, gradient, second_kept * load_first(second_moments + at, count));
    const Floats direction = mean / multiply_add(square_root(square), correction, epsilon);
    store_first(first_moments + at, mean, count);
    store_first(second_moments + at, square, count);
    store_first(values + at, multiply_add(rate, direction, load_first(values + at, count)), count);
  });
}

}  // namespace
}  // namespace gcfagg::cpu
