// A warp's accumulators for the second product, slopes times features, over 16 rows and one slab. They stay
// in registers until the end, and the slopes go from the first product's registers straight into this one.
//
// Slopes shrink as 1 / n^2, and would underflow float16. So each row has its own scale, or "unit": a power of
// two that rises with the row's largest slope, as the running maximum does in an online softmax.
#pragma once

#include "tile_stream.h"

namespace gcfagg::cuda {

template <int kPlanes>
class GradientRows {
  using Stream = TileStream<kPlanes>;
  using Entries = typename Stream::Entries;
  static constexpr int kDepth = Stream::kFragments / 2;  // mma steps, of 16 columns each, in a tile
  static constexpr int kOctets = kGroupWidth / kFragmentColumns;
  using SlopeWords = uint32_t[kPlanes][kDepth][4];

 public:
  // sums_i += sum over j of slopes_ij other_j, for the `groups` in `stage`, whose values have that `scale`.
  GCFAGG_DEVICE void add(const Entries& slopes, const char* stage, float scale, int groups) {
    const int scale_exponent = exponent_of(scale);
    make_room(slopes, scale_exponent);
    SlopeWords words;
    Entries::template for_each<2>([&](int r, int k) {
      const float multiplier = power_of_two(scale_exponent - units_[r]);
      const float first = slopes[r][k] * multiplier, second = slopes[r][k + 1] * multiplier;
      const int depth = k / 4, word = k % 4 + r;
      words[0][depth][word] = ptx::to_float16_pair(first, second);
      if constexpr (kPlanes == 2) words[1][depth][word] = second_plane(words[0][depth][word], first, second);
    });
    // One ldmatrix loads 16 samples (two fragments) by 16 features (two octets).
    const int lane = lane_index();
    const char* source =
        stage + lane / 8 % 2 * kFragmentBytes + lane / 16 * kMatrixBytes + lane % 8 * kVectorBytes;
#pragma unroll
    for (int group = 0; group < kSlabGroups; ++group) {
      if (group > 0 && group >= groups) break;
      multiply(words, source + group * kTileGroupBytes, sums_[group]);
    }
  }

  // `corner` points to the slab's first feature in the warp's first row.
  GCFAGG_DEVICE void store(float* corner, int pitch, int groups) const {
#pragma unroll
    for (int r = 0; r < kPatchRows; ++r) {
      // The unit is applied as two factors, since 2^units_ may lie outside float32's range.
      const float first = power_of_two(units_[r] / 2), second = power_of_two(units_[r] - units_[r] / 2);
      float* target = corner + int64_t{patch_row(r)} * pitch + lane_index() % 4 * 2;
#pragma unroll
      for (int i = 0; i < kSlabGroups * kOctets; ++i) {
        const float* sums = sums_[i / kOctets][i % kOctets] + 2 * r;
        const float values[] = {sums[0] * first * second, sums[1] * first * second};
        if (i / kOctets < groups) store_run<2>(target + i * kFragmentColumns, values);
      }
    }
  }

 private:
  // Raises a row's unit and rescales its sums if a slope would overflow float16. Spare bits keep this rare.
  GCFAGG_DEVICE void make_room(const Entries& slopes, int scale_exponent) {
    constexpr int kSpareBits = 3;
    float largest[kPatchRows] = {0x1p-100f, 0x1p-100f};  // a floor that keeps the multipliers finite
    Entries::for_each([&](int r, int k) { largest[r] = fmaxf(largest[r], fabsf(slopes[r][k])); });
    const auto needed = [&](float slope) { return exponent_of(slope) + scale_exponent - kTopExponent; };
    if (!__any_sync(kAllLanes, needed(largest[0]) > units_[0] || needed(largest[1]) > units_[1])) return;
#pragma unroll
    for (int r = 0; r < kPatchRows; ++r) {
      const int unit = max(units_[r], needed(maximum_over_lanes<4>(largest[r])) + kSpareBits);
      const float shrink = power_of_two(units_[r] - unit);
      units_[r] = unit;
#pragma unroll
      for (int i = 0; i < kSlabGroups * kOctets * 2; ++i) {
        sums_[i / 2 / kOctets][i / 2 % kOctets][2 * r + i % 2] *= shrink;
      }
    }
  }

  static GCFAGG_DEVICE void multiply(const SlopeWords& slopes, const char* source,
                                     float (&sums)[kOctets][4]) {
    const auto for_each_load = [&](int plane, int octet, auto body) {
#pragma unroll
      for (int depth = 0; depth < kDepth; ++depth) {
        uint32_t features[4];
        ptx::load_transposed_matrices(features, source + plane * Stream::kPlaneBytes +
                                                    2 * depth * kFragmentBytes + octet * kMatrixBytes);
        body(depth, features);
      }
    };
    const auto add = [](float (*to)[4], const uint32_t (&words)[4], const uint32_t (&features)[4]) {
      ptx::mma(to[0], words, features[0], features[1]);
      ptx::mma(to[1], words, features[2], features[3]);
    };
#pragma unroll
    for (int octet = 0; octet < kOctets; octet += 2) {
      if constexpr (kPlanes == 1) {
        for_each_load(0, octet, [&](int depth, auto& high) { add(sums + octet, slopes[0][depth], high); });
      } else {
        // Tensor cores round their accumulators toward zero, so start from zero and add small products first.
        float part[2][4] = {};
        for_each_load(1, octet, [&](int depth, auto& low) { add(part, slopes[0][depth], low); });
        for_each_load(0, octet, [&](int depth, auto& high) {
          add(part, slopes[1][depth], high);
          add(part, slopes[0][depth], high);
        });
#pragma unroll
        for (int i = 0; i < 8; ++i) sums[octet + i / 4][i % 4] += part[i / 4][i % 4];
      }
    }
  }

  static constexpr int kBelowAnyUnit = -1000;
  float sums_[kSlabGroups][kOctets][4] = {};
  int units_[kPatchRows] = {kBelowAnyUnit, kBelowAnyUnit};  // base-2 exponents
};

}  // namespace gcfagg::cuda
