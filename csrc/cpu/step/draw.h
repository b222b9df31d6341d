// Draws one view of a batch, with neighbour swaps and noise. It must match gcfagg/_engine/batches.py.
#pragma once

#include "../../dropout.h"
#include "operand.h"

namespace gcfagg::cpu {
namespace {

// `order`, `strides`, `neighbours`, and the generator's offsets `epoch_lanes` and `lanes` are int64. If
// `neighbours` is absent, no row is swapped. `windows` holds the rows of noise to choose from, or is absent.
void run_draw(const Operation& operation, int64_t first, int64_t last, int64_t step) {
  const Operand* operands = operation.operands;
  const Operand &result = operands[0], &source = operands[1], &order = operands[2], &strides = operands[3],
                &epoch_lanes = operands[4], &lanes = operands[5], &neighbours = operands[6],
                &windows = operands[7];
  const double* numbers = operation.numbers;
  const auto epoch_key = static_cast<int64_t>(numbers[0]), key = static_cast<int64_t>(numbers[1]),
             swap_below = static_cast<int64_t>(numbers[2]);
  const Floats deviation = splat(static_cast<float>(numbers[3]));
  const auto word = [](int64_t counter, int64_t lane) -> int64_t {
    return mix_bits(mix_bits(static_cast<uint32_t>(counter)) + static_cast<uint32_t>(lane));
  };

  const int64_t per_epoch = order.columns / result.rows, epoch = step / per_epoch;
  const auto epoch_word = [&](int64_t which) {
    return word(epoch + epoch_key, integer_at(epoch_lanes, which, 0));
  };
  const int64_t stride = integer_at(strides, 0, epoch_word(0) % strides.columns), offset = epoch_word(1);
  for (int64_t i = first; i < last; ++i) {
    const auto own_word = [&](int64_t which) { return word(step + key, integer_at(lanes, which, i)); };
    int64_t row =
        integer_at(order, 0, (stride * (step % per_epoch * result.rows + i) + offset) % order.columns);
    if (neighbours.data && own_word(0) < swap_below)
      row = integer_at(neighbours, row, own_word(1) % neighbours.columns);
    const float* noise = windows.data ? row_of(windows, own_word(2) % windows.rows) : nullptr;
    for_each_vector(result.columns, [&](int64_t at, int count) {
      const Floats x = load_first(row_of(source, row) + at, count);
      store_first(row_of(result, i) + at,
                  noise ? multiply_add(load_first(noise + at, count), deviation, x) : x, count);
    });
  }
}

}  // namespace
}  // namespace gcfagg::cpu
