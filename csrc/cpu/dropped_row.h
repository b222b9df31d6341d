// Applies dropout to a row of S, and saves the dropped probabilities for the backward pass.
#pragma once

#include "../dropout.h"
#include "kernels.h"
#include "vector.h"

namespace gcfagg::cpu {
namespace {

// One row of `Dropped`: the kept entries' scale, a bit mask of the dropped columns, and their probabilities.
class DroppedRow {
 public:
  DroppedRow(const Dropped& dropped, int64_t row, int64_t columns)
      : start_(dropped.data + row * dropped.width),
        words_(divide_up(columns, kWordBits)),
        room_(dropped.width - 1 - words_),
        columns_(columns) {}

  float kept_scale() const { return *start_; }

  // Applies dropout to a row of probabilities.
  void take_from(float* row, const Dropout& dropout, int64_t row_number) const {
    const int64_t seed = *dropout.seed;
    const uint32_t row_key = dropout_row_key(seed, row_number);
    for (int64_t word = 0; word < words_; ++word) {
      uint32_t dropped = 0;
      for (int lane = 0; lane < kWordBits; lane += kLanes) {
        const Words bits =
            dropout_bits(seed, row_key, lane_numbers() + static_cast<uint32_t>(word * kWordBits + lane));
        dropped |= lanes_not_below(Floats{}, bits >= dropout.threshold ? splat(1.0f) : Floats{}) << lane;
      }
      const int64_t left = columns_ - word * kWordBits;
      if (left < kWordBits) dropped &= (1u << left) - 1;
      memcpy(start_ + 1 + word, &dropped, sizeof dropped);
    }
    float* const probabilities = start_ + 1 + words_;
    const int64_t count = for_each_column([&](int64_t column, int64_t place) {
      if (place < room_) probabilities[place] = row[column];
      row[column] *= 0;  // a product, so that a dropped NaN stays NaN
    });
    fill(probabilities + smaller(count, room_), room_ - smaller(count, room_), 0.0f);
    // Under one row in 10^27 overflows its buffer. Its gradient is then NaN instead of silently wrong.
    *start_ = count <= room_ ? dropout.kept_scale : __builtin_nanf("");
    for_each_vector(columns_, [&](int64_t at, int size) {
      store_first(row + at, load_first(row + at, size) * dropout.kept_scale, size);
    });
  }

  // Writes factor * probability at the dropped columns.
  void put_back(float* row, float factor) const {
    const float* probabilities = start_ + 1 + words_;
    for_each_column([&](int64_t column, int64_t place) {
      if (place < room_) row[column] = probabilities[place] * factor;
    });
  }

 private:
  static constexpr int kWordBits = 32;

  // Calls visit(column, its index among the dropped columns) for each one, and returns their count.
  template <typename Visit>
  GCFAGG_INLINE int64_t for_each_column(Visit visit) const {
    int64_t count = 0;
    for (int64_t word = 0; word < words_; ++word) {
      uint32_t left;
      memcpy(&left, start_ + 1 + word, sizeof left);
      for (; left; left &= left - 1) visit(word * kWordBits + __builtin_ctz(left), count++);
    }
    return count;
  }

  float* const start_;
  const int64_t words_;
  const int64_t room_;
  const int64_t columns_;
};

}  // namespace
}  // namespace gcfagg::cpu
