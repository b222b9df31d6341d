// All matrix products take float16, which has TF32's 11 significant bits at twice its tensor-core rate. Exact
// scaling by powers of two makes up for its narrow range. A value is stored in one float16 "plane" or, for
// float32's accuracy, in two: the rounded value (high) and the rounded remainder (low).
#pragma once

#include "ptx.h"

namespace gcfagg::cuda {

constexpr int kTopExponent = 14;  // values below 2^15 cannot round to float16's infinity

// floor(log2(x)) for x >= 0. Zero and subnormal numbers give -127.
GCFAGG_DEVICE int exponent_of(float x) { return static_cast<int>(__float_as_uint(x) >> 23) - 127; }

// 2^exponent, for an exponent of up to 127. Below -126, it gives zero.
GCFAGG_DEVICE float power_of_two(int exponent) {
  return __uint_as_float(static_cast<uint32_t>(max(exponent + 127, 0)) << 23);
}

// The float16 remainders of two values, given `word`, their float16 roundings.
GCFAGG_DEVICE uint32_t second_plane(uint32_t word, float first, float second) {
  return ptx::to_float16_pair(first - ptx::from_float16(static_cast<uint16_t>(word)),
                              second - ptx::from_float16(static_cast<uint16_t>(word >> 16)));
}

}  // namespace gcfagg::cuda
