// Portable conversions of the two 16-bit float formats, rounding to nearest even.
#pragma once

#include "vector.h"

namespace gcfagg::cpu {
namespace {

struct Bfloat16 {
  uint16_t bits;

  explicit Bfloat16(float x) {
    const uint32_t word = bits_as<uint32_t>(x);
    bits = x != x ? 0x7fc0 : static_cast<uint16_t>((word + 0x7fff + ((word >> 16) & 1)) >> 16);
  }

  explicit operator float() const { return bits_as<float>(static_cast<uint32_t>(bits) << 16); }
};

struct Float16 {
  static constexpr uint32_t kBiasGap = (127 - 15) << 23;
  uint16_t bits;

  explicit Float16(float x) {
    const uint32_t word = bits_as<uint32_t>(x) & 0x7fffffff;
    const float size = bits_as<float>(word);
    uint32_t result = (word - kBiasGap + 0xfff + ((word >> 13) & 1)) >> 13;
    // Adding 0.5 rounds to a multiple of 2^-24, which is the spacing of float16's denormals.
    if (size < 0x1p-14f) result = bits_as<uint32_t>(size + 0.5f) - bits_as<uint32_t>(0.5f);
    if (size >= 0x1p16f) result = 0x7c00;
    if (x != x) result = 0x7e00;
    bits = static_cast<uint16_t>(result | ((bits_as<uint32_t>(x) >> 16) & 0x8000));
  }

  explicit operator float() const {
    const uint32_t size = bits & 0x7fff;
    uint32_t word = (size << 13) + (size >= 0x7c00 ? 2 * kBiasGap : kBiasGap);
    if (size < 0x400) word = bits_as<uint32_t>(static_cast<float>(size) * 0x1p-24f);
    return bits_as<float>(word | (static_cast<uint32_t>(bits & 0x8000) << 16));
  }
};

}  // namespace
}  // namespace gcfagg::cpu
