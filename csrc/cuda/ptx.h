// Every instruction that plain C++ cannot express, one thin wrapper each.
// The tests' emulator supplies the same functions to a host compiler.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#define GCFAGG_DEVICE __device__ __forceinline__
#define GCFAGG_HOST_DEVICE __host__ __device__ __forceinline__

#ifdef __CUDACC__
namespace gcfagg::cuda::ptx {

GCFAGG_DEVICE char* shared_memory() {
  extern __shared__ __align__(16) char bytes[];
  return bytes;
}

GCFAGG_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Returns `value` through an optimisation barrier. The compiler can then neither hoist computations that use
// the result, nor delay those that produce `value`. Either can keep many registers live across a loop.
GCFAGG_DEVICE int opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Starts an asynchronous copy of 16 aligned bytes, if `wanted`. The instruction is predicated because, inside
// a branch, each copy would recompute its addresses.
GCFAGG_DEVICE void copy_async(void* shared, const void* global, bool wanted) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0;"
      " @wanted cp.async.cg.shared.global.L2::128B [%0], [%1], 16; }" ::"r"(shared_address(shared)),
      "l"(global), "r"(int{wanted})
      : "memory");
}

// Waits for this thread's copies. Other threads see them only after a barrier.
GCFAGG_DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// A plain load by a whole warp, named so that the emulator can look for bank conflicts.
template <typename T>
GCFAGG_DEVICE T load_shared(const T* shared) {
  return *shared;
}

// Loads four 8 x 8 matrices of 16-bit entries. Lane 8m + r points to row r of matrix m. From each matrix,
// lane 4g + t receives entries 2t and 2t + 1 of row g or, transposed, of column g.
#define GCFAGG_LOAD_MATRICES(name, modifier)                                                    \
  GCFAGG_DEVICE void name(uint32_t (&words)[4], const void* shared_row) {                       \
    asm volatile("ldmatrix.sync.aligned.x4" modifier ".m8n8.shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])               \
                 : "r"(shared_address(shared_row))                                              \
                 : "memory");                                                                   \
  }
GCFAGG_LOAD_MATRICES(load_matrices, "")
GCFAGG_LOAD_MATRICES(load_transposed_matrices, ".trans")
#undef GCFAGG_LOAD_MATRICES

// A warp-wide tensor-core product of float16 fragments: sums[16 x 8] += a[16 x 16] b[8 x 16]^T.
GCFAGG_DEVICE void mma(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// `first` goes to the low half of the word.
GCFAGG_DEVICE uint32_t to_float16_pair(float first, float second) {
  uint32_t word;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  return word;
}

GCFAGG_DEVICE uint16_t to_float16(float x) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

GCFAGG_DEVICE uint16_t to_bfloat16(float x) {
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

GCFAGG_DEVICE float from_float16(uint16_t bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

// Within 2 units in the last place. Results below 2^-126 become zero.
GCFAGG_DEVICE float exp2(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

}  // namespace gcfagg::cuda::ptx
#endif
