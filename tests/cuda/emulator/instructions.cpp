// The instructions that a warp executes together.
#include <cmath>

#include "cuda_runtime.h"
#include "fragments.h"

namespace emulator {
namespace {

// Shared memory serves 128 bytes at a time, so wide loads go in phases of a few lanes. Within a phase, two
// different words in one bank are a conflict.
void count_conflicts(const Warp& warp, int bytes) {
  const int phase = 128 / bytes;
  for (int first = 0; first < kLanes; first += phase) {
    uint32_t banks_taken = 0;
    for (int lane = first; lane < first + phase; ++lane) {
      const uintptr_t address = reinterpret_cast<uintptr_t>(warp[lane].address);
      if (address % bytes) fail("an access to shared memory is misaligned");
      const uint32_t banks = ((1u << bytes / 4) - 1) << address / 4 % 32;
      emulated_device.bank_conflicts += (banks_taken & banks) != 0;
      banks_taken |= banks;
    }
  }
}

// Tensor cores multiply exactly, and round their sums toward zero.
float toward_zero(double x) {
  return static_cast<float>(bit_cast<double>(bit_cast<uint64_t>(x) >> 29 << 29));
}

template <int kPacked, typename Decode>
void mma(Warp& warp, Decode decode) {
  constexpr int kDepth = 8 * kPacked;
  double a[16][kDepth], b[kDepth][8], sums[16][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto value = [&](const uint32_t* words, int i) {
      return decode(words[i / kPacked] >> i % kPacked * 16);
    };
    for (int i = 0; i < 4 * kPacked; ++i) {
      const auto [m, k] = a_position(lane, i, kPacked);
      a[m][k] = value(warp[lane].a, i);
    }
    for (int i = 0; i < 2 * kPacked; ++i) {
      const auto [n, k] = b_position(lane, i, kPacked);
      b[k][n] = value(warp[lane].b, i);
    }
  }
  for (int m = 0; m < 16; ++m) {
    for (int n = 0; n < 8; ++n) {
      double sum = 0;
      for (int k = 0; k < kDepth; ++k) sum += a[m][k] * b[k][n];
      sums[m][n] = sum;
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const auto [m, n] = sum_position(lane, i);
      warp[lane].sums[i] = toward_zero(sums[m][n] + warp[lane].sums[i]);
    }
  }
  ++emulated_device.tensor_instructions;
}

}  // namespace

void shuffle(Warp& warp) {
  for (Lane& lane : warp) lane.b[0] = warp[lane.argument % kLanes].a[0];
}

void check_banks(Warp& warp) { count_conflicts(warp, warp[0].argument); }

void load_matrices(Warp& warp) {
  count_conflicts(warp, 16);
  uint32_t rows[kLanes][4];
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int word = 0; word < 4; ++word) rows[lane][word] = warp[lane].a[word];
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int word = 0; word < 4; ++word) {
      const auto [row, column] = loaded_position(lane, word);
      warp[lane].a[word] = rows[row][column];
    }
  }
}

void mma_tf32(Warp& warp) {
  mma<1>(warp, [](uint32_t bits) { return bit_cast<float>(bits & 0xffffe000u); });
}

void mma_float16(Warp& warp) {
  mma<2>(warp, [](uint32_t bits) { return gcfagg::cuda::ptx::from_float16(static_cast<uint16_t>(bits)); });
}

void mma_bfloat16(Warp& warp) {
  mma<2>(warp, [](uint32_t bits) { return bit_cast<float>(bits << 16); });
}

}  // namespace emulator
