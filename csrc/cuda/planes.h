// Every product is of float16, which tensor cores multiply twice as fast as TF32, and to the same 11 bits.
// Its short range is made up for by powers of two, which round nothing. A value takes one "plane" of float16
// or, for float32's accuracy, two: its rounding, and the rounding of what that leaves.
#pragma once

#include "ptx.h"

namespace gcfagg::cuda {

constexpr int kTopExponent = 14;  // values below 2^15 cannot round to float16's infinity

// Of a number that is not negative. Zero and subnormal numbers give -127.
GCFAGG_DEVICE int exponent_of(float x) { return static_cast<int>(__float_as_uint(x) >> 23) - 127; }

// For an exponent of up to 127. Below -126, it gives zero.
GCFAGG_DEVICE float power_of_two(int exponent) {
  return __uint_as_float(static_cast<uint32_t>(max(exponent + 127, 0)) << 23);
}

// What the first plane's `word` leaves of two values.
GCFAGG_DEVICE uint32_t second_plane(uint32_t word, float first, float second) {
  return ptx::to_float16_pair(first - ptx::from_float16(static_cast<uint16_t>(word)),
                              second - ptx::from_float16(static_cast<uint16_t>(word >> 16)));
}

}  // namespace gcfagg::cuda
