// Block shape, warp reductions and index ranges. A block of eight warps owns 128 rows, 16 per warp.
#pragma once

#include "ptx.h"

namespace gcfagg::cuda {

constexpr int kLanes = 32;
constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kLanes;
constexpr int kWarpRows = 16;
constexpr int kBlockRows = kWarps * kWarpRows;
constexpr uint32_t kAllLanes = 0xffffffffu;

GCFAGG_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
GCFAGG_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % kLanes); }
GCFAGG_DEVICE int warp_index() { return static_cast<int>(threadIdx.x / kLanes); }

// The first of this warp's rows. The reduction tells the compiler that the value is warp-uniform, so that it
// does not treat branches on it as divergent.
GCFAGG_DEVICE int warp_row(int row_block) {
  return __reduce_max_sync(kAllLanes, row_block * kBlockRows + warp_index() * kWarpRows);
}

// A butterfly reduction within each group of kGroup adjacent lanes. All lanes of a group get the result.
template <int kGroup>
GCFAGG_DEVICE float sum_over_lanes(float value) {
#pragma unroll
  for (int distance = 1; distance < kGroup; distance *= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

template <int kGroup>
GCFAGG_DEVICE float maximum_over_lanes(float value) {
#pragma unroll
  for (int distance = 1; distance < kGroup; distance *= 2)
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
}

GCFAGG_HOST_DEVICE int ceil_div(int count, int size) { return (count + size - 1) / size; }

struct Range {
  int begin;
  int end;

  GCFAGG_HOST_DEVICE int size() const { return end - begin; }
  GCFAGG_HOST_DEVICE bool contains(int index) const { return begin <= index && index < end; }
  GCFAGG_HOST_DEVICE bool meets(int first, int count) const { return first < end && begin < first + count; }
  // The indices of the chunks of size `length` that overlap this range.
  GCFAGG_HOST_DEVICE Range in_units(int length) const { return {begin / length, ceil_div(end, length)}; }

  // Part `index` of `count` nearly equal parts. Some are empty if there are more parts than entries.
  GCFAGG_DEVICE Range share(int index, int count) const {
    const int each = size() / count, longer = size() % count;
    const int first = begin + index * each + min(index, longer);
    return {first, first + each + (index < longer)};
  }
};

// Grids are one-dimensional, since only gridDim.x may exceed 65,535. This decodes blockIdx.x as a mixed-radix
// number, fastest-varying digit first.
class BlockNumber {
 public:
  GCFAGG_DEVICE int take(int base) {
    const int digit = rest_ % base;
    rest_ /= base;
    return digit;
  }
  // Whether the remaining index is below `count`. If not, subtracts `count` from it.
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
