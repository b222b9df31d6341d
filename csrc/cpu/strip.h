// A strip is two adjacent vectors. Interleaving their dependency chains hides instruction latency.
#pragma once

#include "vector.h"

namespace gcfagg::cpu {
namespace {

constexpr int kStrip = 2 * kLanes;

struct Strip {
  Floats left{};
  Floats right{};

  Strip() = default;
  GCFAGG_INLINE Strip(Floats first, Floats second) : left(first), right(second) {}
  GCFAGG_INLINE Strip(Floats both) : Strip(both, both) {}
};

GCFAGG_INLINE Strip load_strip(const float* source) { return {load(source), load(source + kLanes)}; }

GCFAGG_INLINE void store(float* target, Strip x) {
  store(target, x.left);
  store(target + kLanes, x.right);
}

GCFAGG_INLINE Strip operator+(Strip a, Strip b) { return {a.left + b.left, a.right + b.right}; }
GCFAGG_INLINE Strip operator-(Strip a, Strip b) { return {a.left - b.left, a.right - b.right}; }
GCFAGG_INLINE Strip operator*(Strip a, Strip b) { return {a.left * b.left, a.right * b.right}; }
GCFAGG_INLINE Strip larger(Strip a, Strip b) { return {larger(a.left, b.left), larger(a.right, b.right)}; }

// `chosen` in the lanes where x is the given value, and elsewhere `other`.
GCFAGG_INLINE Strip where_equal(Strip x, float value, Strip chosen, Strip other) {
  return {x.left == value ? chosen.left : other.left, x.right == value ? chosen.right : other.right};
}

GCFAGG_INLINE Strip multiply_add(Strip a, Strip b, Strip c) {
  return {multiply_add(a.left, b.left, c.left), multiply_add(a.right, b.right, c.right)};
}

}  // namespace
}  // namespace gcfagg::cpu
