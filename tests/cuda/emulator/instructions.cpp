// The instructions that a warp executes together.
#include <immintrin.h>

#include <cmath>
#include <cstring>

#include "cuda_runtime.h"
#include "fragments.h"

namespace emulator {
namespace {

// Shared memory serves 128 bytes at a time, so wide loads go in phases of a few lanes. Within a phase, two
// different words in one bank are a conflict.
void count_conflicts(const Warp& warp, int bytes) {
  const int phase = 128 / bytes;
  for (int first = 0; first < kLanes; first += phase) {
    uintptr_t taken[kLanes] = {};  // by the first bank of each access, as all are aligned
    for (int lane = first; lane < first + phase; ++lane) {
      const uintptr_t address = reinterpret_cast<uintptr_t>(warp[lane].address);
      if (address & (bytes - 1)) fail("an access to shared memory is misaligned");
      uintptr_t& other = taken[address / 4 % 32];
      emulated_device.bank_conflicts += other && other != address;
      other = address;
    }
  }
}

// Tensor cores multiply exactly, and round their sums toward zero.
float toward_zero(double x) {
  return static_cast<float>(bit_cast<double>(bit_cast<uint64_t>(x) >> 29 << 29));
}

template <bool kTransposed>
void deal_matrices(Warp& warp) {
  count_conflicts(warp, 16);
  uint16_t rows[kLanes][8];
  for (int lane = 0; lane < kLanes; ++lane) std::memcpy(rows[lane], warp[lane].a, sizeof rows[lane]);
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto element = [&](int i) -> uint32_t {
      const auto [row, column] = loaded_position(lane, i, kTransposed);
      return rows[row][column];
    };
    for (int word = 0; word < 4; ++word) warp[lane].a[word] = element(2 * word) | element(2 * word + 1) << 16;
  }
}

// Eight float16 at once.
__m256 widened(const uint32_t* words) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(words)));
}

}  // namespace

void shuffle(Warp& warp) {
  for (Lane& lane : warp) lane.b[0] = warp[lane.argument % kLanes].a[0];
}

void maximum(Warp& warp) {
  int largest = warp[0].argument;
  for (const Lane& lane : warp) largest = std::max(largest, lane.argument);
  for (Lane& lane : warp) lane.b[0] = largest;
}

void check_banks(Warp& warp) { count_conflicts(warp, warp[0].argument); }
void load_matrices(Warp& warp) { deal_matrices<false>(warp); }
void load_transposed_matrices(Warp& warp) { deal_matrices<true>(warp); }

void mma(Warp& warp) {
  double a[16][16], b[16][8], sums[16][8];
#pragma GCC unroll 32
  for (int lane = 0; lane < kLanes; ++lane) {
    const uint32_t b_words[4] = {warp[lane].b[0], warp[lane].b[1]};
    const __m256 of_a = widened(warp[lane].a), of_b = widened(b_words);
    for (int i = 0; i < 8; ++i) a[a_position(lane, i).row][a_position(lane, i).column] = of_a[i];
    for (int i = 0; i < 4; ++i) b[b_position(lane, i).column][b_position(lane, i).row] = of_b[i];
  }
  for (int m = 0; m < 16; ++m) {
    using Row = double __attribute__((vector_size(32), aligned(8), may_alias));
    Row left = {}, right = {};
    for (int k = 0; k < 16; ++k) {
      left += a[m][k] * *reinterpret_cast<Row*>(b[k]);
      right += a[m][k] * *reinterpret_cast<Row*>(b[k] + 4);
    }
    *reinterpret_cast<Row*>(sums[m]) = left;
    *reinterpret_cast<Row*>(sums[m] + 4) = right;
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const auto [m, n] = sum_position(lane, i);
      warp[lane].sums[i] = toward_zero(sums[m][n] + warp[lane].sums[i]);
    }
  }
  ++emulated_device.tensor_instructions;
}

}  // namespace emulator
