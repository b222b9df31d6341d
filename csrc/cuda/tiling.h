// How work is cut up. A block of four warps takes a 64 x 32 tile, and each warp 16 of its rows.
#pragma once

#include "ptx.h"

namespace gcfagg::cuda {

constexpr int kLanes = 32;
constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kLanes;
constexpr int kWarpRows = 16;
constexpr int kTileRows = kWarps * kWarpRows;
constexpr int kTileColumns = 32;
constexpr uint32_t kAllLanes = 0xffffffffu;

GCFAGG_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
GCFAGG_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % kLanes); }
GCFAGG_DEVICE int warp_index() { return static_cast<int>(threadIdx.x / kLanes); }

GCFAGG_HOST_DEVICE int ceil_div(int count, int size) { return (count + size - 1) / size; }

struct Range {
  int begin;
  int end;

  GCFAGG_HOST_DEVICE int size() const { return end - begin; }
  GCFAGG_HOST_DEVICE bool contains(int index) const { return begin <= index && index < end; }
};

// A range dealt out in equal shares, so that a small problem still has blocks for every multiprocessor.
struct Shares {
  Range whole;
  int count;
  int length;

  GCFAGG_HOST_DEVICE Range operator[](int share) const {
    const int begin = whole.begin + share * length;
    return {begin, whole.end - begin < length ? whole.end : begin + length};
  }
};

// Grids are one-dimensional, since only that dimension may pass 65,535. This reads a block's number as
// digits of mixed bases, fastest first.
class BlockNumber {
 public:
  GCFAGG_DEVICE int take(int base) {
    const int digit = rest_ % base;
    rest_ /= base;
    return digit;
  }
  // If it is not, the block is numbered from the end of those.
  GCFAGG_DEVICE bool is_among_first(int count) {
    if (rest_ < count) return true;
    rest_ -= count;
    return false;
  }
  GCFAGG_DEVICE int rest() const { return rest_; }

 private:
  int rest_ = static_cast<int>(blockIdx.x);
};

}  // namespace gcfagg::cuda
