// Counter-based dropout: a mask depends only on the seed, global row and column.
// gcfagg_ext/_formulas.py computes the same bits in torch.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define GCFAGG_ANY_DEVICE __host__ __device__
#else
#define GCFAGG_ANY_DEVICE
#endif

namespace gcfagg {

// A bijective 32-bit hash, on one word or a vector of them. Both multipliers are below 2^31, so that the
// torch version's signed 64-bit products cannot overflow.
template <typename Bits>
GCFAGG_ANY_DEVICE static inline Bits mix_bits(Bits x) {
  x = (x ^ (x >> 16)) * 0x21f0aaadu;
  x = (x ^ (x >> 15)) * 0x735a2d97u;
  return x ^ (x >> 15);
}

GCFAGG_ANY_DEVICE static inline uint32_t dropout_row_key(int64_t seed, int64_t row) {
  return mix_bits(mix_bits(static_cast<uint32_t>(row ^ seed)) + static_cast<uint32_t>(seed >> 32));
}

template <typename Bits>
GCFAGG_ANY_DEVICE static inline Bits dropout_bits(int64_t seed, uint32_t row_key, Bits column) {
  return mix_bits(mix_bits(column ^ static_cast<uint32_t>(seed >> 32)) + row_key);
}

}  // namespace gcfagg
