// Online log-sum-exp. It works in base 2, as the hardware's exponential does.
#pragma once

#include <cfloat>
#include <cmath>

#include "tiling.h"

namespace gcfagg::cuda {

constexpr double kLog2E = 1.4426950408889634;
constexpr float kLn2 = 0.6931471805599453f;

// Represents sum * 2^(shift * unit), where `shift` is the running maximum of the values, and a logit is a
// value times the positive `unit`. Applying `unit` after the maximum is subtracted avoids rounding large
// logits. The maximum ignores a NaN, and the sum propagates it.
struct alignas(8) LogSum {
  float shift = -FLT_MAX;  // finite, so that a masked logit of -infinity adds zero even to an empty sum
  float sum = 0;

  GCFAGG_DEVICE LogSum shifted(float larger, float unit) const {
    return {larger, sum * ptx::exp2((shift - larger) * unit)};
  }

  template <int kCount>
  GCFAGG_DEVICE void add(const float (&values)[kCount], float unit = 1) {
    float largest = shift;
#pragma unroll
    for (float value : values) largest = fmaxf(largest, value);
    float added = 0;
#pragma unroll
    for (float value : values) added += ptx::exp2((value - largest) * unit);
    *this = {largest, shifted(largest, unit).sum + added};
  }

  GCFAGG_DEVICE LogSum plus(const LogSum& other, float unit) const {
    const float larger = fmaxf(shift, other.shift);
    return {larger, shifted(larger, unit).sum + other.shifted(larger, unit).sum};
  }

  GCFAGG_DEVICE LogSum operator+(const LogSum& other) const { return plus(other, 1); }

  // In nats. The two large numbers are subtracted first, which is exact when the positive is the maximum.
  GCFAGG_DEVICE float cross_entropy(float positive, float unit = 1) const {
    return (shift - positive) * (unit * kLn2) + logf(sum);
  }

  template <int kGroup>
  GCFAGG_DEVICE LogSum over_lanes(float unit = 1) const {
    const float largest = maximum_over_lanes<kGroup>(shift);
    return {largest, sum_over_lanes<kGroup>(shifted(largest, unit).sum)};
  }
};

}  // namespace gcfagg::cuda
