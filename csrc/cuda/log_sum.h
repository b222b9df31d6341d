// Sums of exponentials that cannot overflow. Logits are kept in base 2, which is the hardware's.
#pragma once

#include <cfloat>
#include <cmath>

#include "tiling.h"

namespace gcfagg::cuda {

constexpr double kLog2E = 1.4426950408889634;
constexpr float kLn2 = 0.6931471805599453f;

// Stands for sum * 2^shift. A NaN is ignored by the shift and kept by the sum.
struct alignas(8) LogSum {
  float shift = -FLT_MAX;  // finite, so that a masked logit of -infinity adds zero even to an empty sum
  float sum = 0;

  GCFAGG_DEVICE LogSum shifted(float larger) const { return {larger, sum * ptx::exp2(shift - larger)}; }

  template <int kCount>
  GCFAGG_DEVICE void add(const float (&logits)[kCount]) {
    float largest = shift;
#pragma unroll
    for (float logit : logits) largest = fmaxf(largest, logit);
    float added = 0;
#pragma unroll
    for (float logit : logits) added += ptx::exp2(logit - largest);
    *this = {largest, shifted(largest).sum + added};
  }

  GCFAGG_DEVICE LogSum operator+(const LogSum& other) const {
    const float larger = fmaxf(shift, other.shift);
    return {larger, shifted(larger).sum + other.shifted(larger).sum};
  }

  // In nats. The two large numbers are subtracted first, which is exact when the positive leads.
  GCFAGG_DEVICE float cross_entropy(float positive) const { return (shift - positive) * kLn2 + logf(sum); }

  template <int kGroup>
  GCFAGG_DEVICE LogSum over_lanes() const {
    const float largest = maximum_over_lanes<kGroup>(shift);
    return {largest, sum_over_lanes<kGroup>(shifted(largest).sum)};
  }
};

}  // namespace gcfagg::cuda
