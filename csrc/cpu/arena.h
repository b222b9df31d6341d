// A bump allocator over a workspace that Python allocated.
#pragma once

#include "product.h"

namespace gcfagg::cpu {
namespace {

// Hands out pieces aligned to cache lines. With a null workspace, it only measures the size needed.
class Arena {
 public:
  explicit Arena(float* workspace = nullptr) : workspace_(workspace) {}

  float* take(int64_t floats) {
    float* piece = workspace_ ? workspace_ + used : nullptr;
    used += round_up(floats, kLine);
    return piece;
  }

  template <typename T>
  T* take_array(int64_t count) {
    return reinterpret_cast<T*>(take(count * static_cast<int64_t>(sizeof(T) / sizeof(float))));
  }

  int64_t used = 0;

 private:
  float* workspace_;
};

}  // namespace
}  // namespace gcfagg::cpu
