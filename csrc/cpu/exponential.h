// A vectorised exp2, for Floats or a Strip.
#pragma once

#include "strip.h"

namespace gcfagg::cpu {
namespace {

constexpr double kLog2E = 1.4426950408889634;
constexpr double kLn2 = 0.6931471805599453;

GCFAGG_INLINE Floats low_bits_as_exponent(Floats x) { return bits_as<Floats>(bits_as<Words>(x) << 23); }

GCFAGG_INLINE Strip low_bits_as_exponent(Strip x) {
  return {low_bits_as_exponent(x.left), low_bits_as_exponent(x.right)};
}

// addend + 2^x, within about one unit in the last place. x must not exceed 128. The power is infinite above
// 127.5 and zero below -126.5, and NaN stays NaN.
template <typename Vector>
GCFAGG_INLINE Vector power_of_two(Vector x, Vector addend = Vector{}) {
  // Adding 1.5 * 2^23 + 127 rounds x to an integer, and leaves its biased exponent in the low bits.
  const Vector rounder = splat(12582912.0f + 127.0f);
  x = larger(Vector(splat(-127.0f)), x);
  const Vector rounded = x + rounder;
  const Vector fraction = x - (rounded - rounder);
  Vector series = splat(1.535336009e-04f);
  series = multiply_add(series, fraction, splat(1.339887507e-03f));
  series = multiply_add(series, fraction, splat(9.618437370e-03f));
  series = multiply_add(series, fraction, splat(5.550332469e-02f));
  series = multiply_add(series, fraction, splat(2.402264791e-01f));
  series = multiply_add(series, fraction, splat(6.931472029e-01f));
  series = multiply_add(series, fraction, splat(1.0f));
  return multiply_add(series, low_bits_as_exponent(rounded), addend);
}

}  // namespace
}  // namespace gcfagg::cpu
