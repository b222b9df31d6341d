// Sums of exponentials down a tile's columns. A column is spread over every warp, so the tile is turned over
// in shared memory.
#pragma once

#include "log_sum.h"

namespace gcfagg::cuda {

// Each column starts two banks after the last, which keeps the writes and the reads free of conflicts.
constexpr int kTurnedPitch = kTileRows + 2;
constexpr int kTurnedBytes = kTileColumns * kTurnedPitch * sizeof(float);

// Four neighbouring threads sum each column.
GCFAGG_DEVICE int summed_column() { return thread_index() / 4; }

// Called by the whole block. `scratch` may be in use until the call, and is until the next barrier.
GCFAGG_DEVICE LogSum column_sum(const Patch& logits, char* scratch) {
  using Two = Run<float, kPatchRows>;
  const auto at = [&](int row, int column) {
    return reinterpret_cast<Two*>(scratch) + (column * kTurnedPitch + row) / kPatchRows;
  };
  __syncthreads();
#pragma unroll
  for (int k = 0; k < kPatchColumns; ++k) {
    ptx::store_shared(at(patch_row(0), patch_column(k)), Two{{logits[0][k], logits[1][k]}});
  }
  __syncthreads();

  LogSum sum;
#pragma unroll
  for (int first = 0; first < kTileRows; first += 4 * kPatchColumns) {
    float values[kPatchColumns];
#pragma unroll
    for (int i = 0; i < kPatchColumns; i += kPatchRows) {
      const Two two = ptx::load_shared(at(first + lane_index() % 4 * kPatchColumns + i, summed_column()));
      values[i] = two.values[0];
      values[i + 1] = two.values[1];
    }
    sum.add(values);
  }
  return sum.over_lanes<4>();
}

}  // namespace gcfagg::cuda
