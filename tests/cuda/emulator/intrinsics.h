// CUDA's built-in functions and those of csrc/cuda/ptx.h. Every access to a kernel's memory happens here, in
// the calling fiber, where the sanitizers see it.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <vector>

#include "emulator.h"

namespace emulator {

template <typename To, typename From>
To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

struct Words {
  uint32_t values[4];
};

struct Copy {
  Words* target;
  Words words;
};
inline std::vector<Copy> copies_in_flight[kMostThreads];

// Lanes meet in memory that all warps reuse, which is the emulator's business and no race of the kernel's.
#define EMULATOR_UNWATCHED __attribute__((no_sanitize("thread", "address", "undefined"))) inline

EMULATOR_UNWATCHED uint32_t exchange(Instruction instruction, uint32_t mask, uint32_t word, int argument) {
  if (mask != 0xffffffffu) fail("only whole warps are emulated");
  Lane& lane = this_lane();
  lane.a[0] = word;
  lane.argument = argument;
  execute(instruction);
  return lane.b[0];
}

EMULATOR_UNWATCHED Words load_together(Instruction instruction, const void* address, int bytes, Words words) {
  Lane& lane = this_lane();
  for (int i = 0; i < 4; ++i) lane.a[i] = words.values[i];
  lane.address = address;
  lane.argument = bytes;
  execute(instruction);
  return {{lane.a[0], lane.a[1], lane.a[2], lane.a[3]}};
}

EMULATOR_UNWATCHED void multiply(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  Lane& lane = this_lane();
  for (int i = 0; i < 4; ++i) lane.a[i] = a[i];
  for (int i = 0; i < 4; ++i) lane.sums[i] = sums[i];
  lane.b[0] = b0;
  lane.b[1] = b1;
  execute(mma);
  for (int i = 0; i < 4; ++i) sums[i] = lane.sums[i];
}

}  // namespace emulator

using std::max;
using std::min;

inline float __uint_as_float(uint32_t bits) { return emulator::bit_cast<float>(bits); }
inline uint32_t __float_as_uint(float x) { return emulator::bit_cast<uint32_t>(x); }
inline void __syncthreads() { emulator::barrier(); }

// The build fuses other products with sums, as nvcc does.
inline float __fmul_rn(float a, float b) {
  float product = a * b;
  asm("" : "+x"(product));
  return product;
}

inline float __shfl_xor_sync(uint32_t mask, float value, int distance) {
  const int source = static_cast<int>(threadIdx.x) ^ distance;
  return __uint_as_float(emulator::exchange(emulator::shuffle, mask, __float_as_uint(value), source));
}

inline int __reduce_max_sync(uint32_t mask, int value) {
  return static_cast<int>(emulator::exchange(emulator::maximum, mask, 0, value));
}

inline bool __any_sync(uint32_t mask, bool value) { return __reduce_max_sync(mask, value); }

namespace gcfagg::cuda::ptx {

inline char* shared_memory() { return emulator::shared_memory; }

inline int opaque(int value) { return value; }

// A copy may land at any time until it is awaited. So its target is spoilt at once, and filled at the end.
inline void copy_async(void* shared, const void* global, bool wanted) {
  using emulator::Words;
  if (!wanted) return;
  if ((reinterpret_cast<uintptr_t>(shared) | reinterpret_cast<uintptr_t>(global)) % 16) {
    emulator::fail("an asynchronous copy is misaligned");
  }
  Words* target = static_cast<Words*>(shared);
  *target = {{~0u, ~0u, ~0u, ~0u}};
  emulator::copies_in_flight[threadIdx.x].push_back({target, *static_cast<const Words*>(global)});
}

inline void await_copies() {
  auto& copies = emulator::copies_in_flight[threadIdx.x];
  for (const auto& [target, words] : copies) *target = words;
  copies.clear();
}

template <typename T>
T load_shared(const T* shared) {
  emulator::load_together(emulator::check_banks, shared, sizeof(T), {});
  return *shared;
}

inline void load_matrices(uint32_t (&words)[4], const void* shared_row,
                          emulator::Instruction instruction = emulator::load_matrices) {
  const emulator::Words row = *static_cast<const emulator::Words*>(shared_row);
  const emulator::Words dealt = emulator::load_together(instruction, shared_row, sizeof row, row);
  for (int i = 0; i < 4; ++i) words[i] = dealt.values[i];
}

inline void load_transposed_matrices(uint32_t (&words)[4], const void* shared_row) {
  load_matrices(words, shared_row, emulator::load_transposed_matrices);
}

inline void mma(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  emulator::multiply(sums, a, b0, b1);
}

inline uint16_t to_float16(float x) { return emulator::bit_cast<uint16_t>(static_cast<_Float16>(x)); }
inline float from_float16(uint16_t bits) { return emulator::bit_cast<_Float16>(bits); }

inline uint32_t to_float16_pair(float first, float second) {
  return to_float16(first) | uint32_t{to_float16(second)} << 16;
}

inline uint16_t to_bfloat16(float x) {
  const uint32_t bits = __float_as_uint(x);
  return static_cast<uint16_t>(std::isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// As wrong as the hardware may be: up to 2 units in the last place, but exact at zero.
inline float exp2(float x) {
  const float power = std::exp2(x);
  if (power < FLT_MIN) return 0;
  if (x == 0 || !std::isfinite(power)) return power;
  return __uint_as_float(__float_as_uint(power) + (__float_as_uint(x) * 0x9e3779b1u >> 16) % 3 - 1);
}

}  // namespace gcfagg::cuda::ptx
