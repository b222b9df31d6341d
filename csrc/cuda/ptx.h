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

// Starts to copy 16 aligned bytes, or to write zeros without reading the source.
GCFAGG_DEVICE void copy_async(void* shared, const void* global, bool read) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
               "l"(global), "r"(read ? 16 : 0)
               : "memory");
}

// Waits for this thread's copies. Other threads see them only after a barrier.
GCFAGG_DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// A plain load and store by a whole warp, named so that the emulator can look for bank conflicts.
template <typename T>
GCFAGG_DEVICE T load_shared(const T* shared) {
  return *shared;
}
template <typename T>
GCFAGG_DEVICE void store_shared(T* shared, T value) {
  *shared = value;
}

// Lane 8m + r points to row r (16 bytes) of matrix m. Lane 4r + w receives word w of row r of each matrix.
GCFAGG_DEVICE void load_matrices(uint32_t (&words)[4], const void* shared_row) {
  asm volatile("ldmatrix.sync.aligned.x4.m8n8.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(shared_row))
               : "memory");
}

// sums[16 x 8] += a[16 x 32 bytes] b[8 x 32 bytes]^T, across a warp.
#define GCFAGG_MMA(name, shape_and_types)                                                       \
  GCFAGG_DEVICE void name(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) { \
    asm volatile("mma.sync.aligned." shape_and_types                                            \
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"             \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                   \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));               \
  }
GCFAGG_MMA(mma_tf32, "m16n8k8.row.col.f32.tf32.tf32.f32")
GCFAGG_MMA(mma_float16, "m16n8k16.row.col.f32.f16.f16.f32")
GCFAGG_MMA(mma_bfloat16, "m16n8k16.row.col.f32.bf16.bf16.f32")
#undef GCFAGG_MMA

GCFAGG_DEVICE uint32_t to_tf32(float x) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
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
