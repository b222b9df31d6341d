// The three element types, and vector loads and stores that convert them to and from float registers.
#pragma once

#include "../problem.h"
#include "ptx.h"

namespace gcfagg::cuda {

struct Float16 {
  uint16_t bits;
};

struct BFloat16 {
  uint16_t bits;
};

GCFAGG_DEVICE float widen(float x) { return x; }
GCFAGG_DEVICE float widen(Float16 x) { return ptx::from_float16(x.bits); }
GCFAGG_DEVICE float widen(BFloat16 x) { return __uint_as_float(uint32_t{x.bits} << 16); }

GCFAGG_DEVICE void narrow(float x, float& out) { out = x; }
GCFAGG_DEVICE void narrow(float x, Float16& out) { out.bits = ptx::to_float16(x); }
GCFAGG_DEVICE void narrow(float x, BFloat16& out) { out.bits = ptx::to_bfloat16(x); }

// Calls `body` with a value of the element type. Every thread takes the same branch, so this is cheaper than
// a kernel for each combination of types.
template <typename Body>
GCFAGG_DEVICE void with_element(Dtype dtype, Body body) {
  if (dtype == Dtype::float32) {
    body(float{});
  } else if (dtype == Dtype::float16) {
    body(Float16{});
  } else {
    body(BFloat16{});
  }
}

// Aligned to its size, so that copying it is one vector load or store.
template <typename T, int kLength>
struct alignas(sizeof(T) * kLength) Run {
  T values[kLength];
};

template <int kLength, typename T>
GCFAGG_DEVICE void load_run(const T* source, float* values) {
  const auto run = *reinterpret_cast<const Run<T, kLength>*>(source);
#pragma unroll
  for (int i = 0; i < kLength; ++i) values[i] = widen(run.values[i]);
}

template <int kLength, typename T>
GCFAGG_DEVICE void store_run(T* target, const float* values) {
  Run<T, kLength> run;
#pragma unroll
  for (int i = 0; i < kLength; ++i) narrow(values[i], run.values[i]);
  *reinterpret_cast<Run<T, kLength>*>(target) = run;
}

}  // namespace gcfagg::cuda
