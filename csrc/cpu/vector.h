// Float vectors of the instruction set's width, on the compiler's vector extensions.
#pragma once

#include <cfloat>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define GCFAGG_INLINE inline __attribute__((always_inline))

namespace gcfagg::cpu {
namespace {

constexpr int kLanes = GCFAGG_LANES;

typedef float Floats __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Words __attribute__((vector_size(4 * kLanes)));
typedef float Quad __attribute__((vector_size(16)));

template <typename T>
GCFAGG_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

// Gives `b` when either is NaN, as the x86 instruction does.
template <typename T>
GCFAGG_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}

// With a constant operand, GCC would compile the template to a compare and a blend. NEON keeps the template,
// because neither of its maximum instructions returns `b` for a NaN.
#if defined(__AVX__) && GCFAGG_LANES == 8
GCFAGG_INLINE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
#elif defined(__SSE__) && GCFAGG_LANES == 4
GCFAGG_INLINE Floats larger(Floats a, Floats b) { return _mm_max_ps(a, b); }
#endif

constexpr int64_t divide_up(int64_t size, int64_t step) { return (size + step - 1) / step; }
constexpr int64_t round_up(int64_t size, int64_t step) { return divide_up(size, step) * step; }

template <typename To, typename From>
GCFAGG_INLINE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

GCFAGG_INLINE Floats splat(float x) { return x - Floats{}; }

template <typename Vector = Floats>
GCFAGG_INLINE Vector load(const float* source) {
  Vector x;
  memcpy(&x, source, sizeof x);
  return x;
}

template <typename Vector>
GCFAGG_INLINE void store(float* target, Vector x) {
  memcpy(target, &x, sizeof x);
}

GCFAGG_INLINE Words lane_numbers() {
  Words numbers{};
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// Loads the first `count` lanes, and zeroes the rest.
GCFAGG_INLINE Floats load_first(const float* source, int count) {
  if (count == kLanes) return load(source);
#if defined(__AVX512F__) && GCFAGG_LANES == 16
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1u << count) - 1), source);
#elif defined(__AVX2__) && GCFAGG_LANES == 8
  return _mm256_maskload_ps(source, bits_as<__m256i>(lane_numbers() < static_cast<uint32_t>(count)));
#else
  Floats x{};
  memcpy(&x, source, sizeof(float) * count);
  return x;
#endif
}

GCFAGG_INLINE void store_first(float* target, Floats x, int count) {
  if (count == kLanes) return store(target, x);
#if defined(__AVX512F__) && GCFAGG_LANES == 16
  _mm512_mask_storeu_ps(target, static_cast<__mmask16>((1u << count) - 1), x);
#elif defined(__AVX2__) && GCFAGG_LANES == 8
  _mm256_maskstore_ps(target, bits_as<__m256i>(lane_numbers() < static_cast<uint32_t>(count)), x);
#else
  memcpy(target, &x, sizeof(float) * count);
#endif
}

GCFAGG_INLINE Floats keep_first(Floats x, int count, float filler) {
  return count == kLanes ? x : lane_numbers() < static_cast<uint32_t>(count) ? x : splat(filler);
}

// Calls visit(offset, count) over [0, size). The count is a constant in all but the last call.
template <typename Visit>
GCFAGG_INLINE void for_each_vector(int64_t size, Visit visit) {
  int64_t offset = 0;
  for (; offset + kLanes <= size; offset += kLanes) visit(offset, kLanes);
  if (offset < size) visit(offset, static_cast<int>(size - offset));
}

inline void fill(float* target, int64_t count, float value) {
  for (int64_t i = 0; i < count; ++i) target[i] = value;
}

// The build turns off FMA contraction, because a logit must round identically where its maximum is taken and
// where that maximum is subtracted. Code that wants an FMA calls this.
GCFAGG_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__) && GCFAGG_LANES == 16
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__FMA__) && GCFAGG_LANES == 8
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__) && GCFAGG_LANES == 4
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

GCFAGG_INLINE Floats square_root(Floats x) {
#if defined(__AVX512F__) && GCFAGG_LANES == 16
  return _mm512_maskz_sqrt_ps(0xffff, x);  // the unmasked intrinsic makes GCC 12 warn in its own header
#elif defined(__AVX__) && GCFAGG_LANES == 8
  return _mm256_sqrt_ps(x);
#elif defined(__SSE__) && GCFAGG_LANES == 4
  return _mm_sqrt_ps(x);
#elif defined(__aarch64__) && GCFAGG_LANES == 4
  return vsqrtq_f32(x);
#else
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
}

// A bit mask of the lanes in which a < b is false, which includes those where either is NaN.
GCFAGG_INLINE uint32_t lanes_not_below(Floats a, Floats b) {
#if defined(__AVX512F__) && GCFAGG_LANES == 16
  return _mm512_cmp_ps_mask(a, b, _CMP_NLT_UQ);
#elif defined(__AVX__) && GCFAGG_LANES == 8
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NLT_UQ));
#elif defined(__SSE__) && GCFAGG_LANES == 4
  return _mm_movemask_ps(_mm_cmpnlt_ps(a, b));
#elif defined(__aarch64__) && GCFAGG_LANES == 4
  return vaddvq_u32(vbicq_u32(uint32x4_t{1, 2, 4, 8}, vcltq_f32(a, b)));
#else
  uint32_t lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) lanes |= static_cast<uint32_t>(!(a[lane] < b[lane])) << lane;
  return lanes;
#endif
}

template <typename Combine>
GCFAGG_INLINE float reduce_lanes(Floats x, Combine combine) {
  Quad quads[kLanes / 4];
  memcpy(quads, &x, sizeof x);
  Quad q = quads[0];
  for (int i = 1; i < kLanes / 4; ++i) q = combine(q, quads[i]);
  q = combine(q, Quad{q[2], q[3], q[0], q[1]});
  return combine(q, Quad{q[1], q[0], q[3], q[2]})[0];
}

GCFAGG_INLINE float sum_of_lanes(Floats x) {
  return reduce_lanes(x, [](Quad a, Quad b) { return a + b; });
}

GCFAGG_INLINE float largest_lane(Floats x) {
  return reduce_lanes(x, [](Quad a, Quad b) { return larger(a, b); });
}

inline float dot(const float* a, const float* b, int64_t size) {
  Floats sum{};
  for_each_vector(size, [&](int64_t at, int count) {
    sum = multiply_add(load_first(a + at, count), load_first(b + at, count), sum);
  });
  return sum_of_lanes(sum);
}

}  // namespace
}  // namespace gcfagg::cpu
