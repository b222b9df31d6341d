// S = dropout(softmax(scale * q k^T)), and the gradient of its logits.
#pragma once

#include "../dropout.h"
#include "log_sum.h"
#include "tile_engine.h"

namespace gcfagg::cuda {

// q and k are wide, so nothing could stay in shared memory: narrow slabs leave room for more blocks.
template <typename Math>
using StructureEngine = TileEngine<Math, 256 / sizeof(typename Math::Element)>;

struct LogitsArguments {
  Operand q;
  Operand k;
  int width;
  float logit_scale;
  Shares columns;
  Array logits;
  PartialSums sums;
};

// Products, scaling and the softmax's row sums. The logits are stored because at these widths, eight bytes of
// traffic cost far less than a second product.
template <typename Math>
__global__ void __launch_bounds__(kThreads, 3) structure_logits(const LogitsArguments p) {
  BlockNumber block;
  const int share = block.take(p.columns.count);
  const int row = block.rest() * kTileRows;
  const Range columns = p.columns[share];
  const auto tile_at = [&](int column) {
    return column < columns.end ? Slab{p.q.from(row), p.k.from(column), 0} : Slab{};
  };

  StructureEngine<Math> engine(p.width, tile_at(columns.begin));
  LogSum sums[kPatchRows];
  for (int column = columns.begin; column < columns.end; column += kTileColumns) {
    Patch logits =
        engine.template products</*kSumSlabsApart=*/true>(tile_at(column), tile_at(column + kTileColumns));
    for_each_entry([&](int r, int k) { logits[r][k] = __fmul_rn(logits[r][k], p.logit_scale); });
    fill_columns_from(columns.end - column, logits, -INFINITY);
    DirectWindow{p.logits, row, column}.store(logits);
#pragma unroll
    for (int r = 0; r < kPatchRows; ++r) sums[r].add(logits[r]);
  }
  p.sums.store(0, row, share, sums);
}

struct NormaliseArguments {
  Array logits;  // may be `structure` itself
  PartialSums sums;
  Shares columns;
  int64_t first_row;
  Dropout dropout;
  Array structure;
  Array probabilities;
};

// Exponentials, division and dropout in one pass. A warp takes a share of one row.
__global__ void __launch_bounds__(kThreads) structure_normalise(const NormaliseArguments p) {
  BlockNumber block;
  const Range columns = p.columns[block.take(p.columns.count)];
  const int row = block.rest() * kWarps + warp_index();
  if (row >= p.logits.rows) return;

  const LogSum total = p.sums.total(0, row);
  const float reciprocal = 1 / total.sum;
  const int64_t seed = p.dropout.seed ? *p.dropout.seed : 0;
  const uint32_t row_key = dropout_row_key(seed, p.first_row + row);
  for (int column = columns.begin + lane_index() * kRun; column < columns.end; column += kLanes * kRun) {
    float values[kRun];
    p.logits.get_run(row, column, values);
#pragma unroll
    for (float& value : values) value = ptx::exp2(value - total.shift) * reciprocal;
    if (p.dropout.seed) {
      p.probabilities.set_run(row, column, values);
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const bool kept =
            dropout_bits(seed, row_key, static_cast<uint32_t>(column + i)) >= p.dropout.threshold;
        values[i] *= kept ? p.dropout.kept_scale : 0;  // a product, so that a dropped NaN stays NaN
      }
    }
    p.structure.set_run(row, column, values);
  }
}

struct LogitGradientArguments {
  Array gradient;
  Array structure;
  Array probabilities;
  float scale;
  Array result;
};

// scale * (S * gradient - probabilities * sum of S * gradient), a block for each row.
__global__ void __launch_bounds__(kThreads) structure_logit_gradient(const LogitGradientArguments p) {
  const int row = BlockNumber().rest();
  const auto for_each_run = [&](auto body) {
    for (int column = thread_index() * kRun; column < p.result.columns; column += kThreads * kRun) {
      float weighted[kRun], gradient[kRun];
      p.structure.get_run(row, column, weighted);
      p.gradient.get_run(row, column, gradient);
#pragma unroll
      for (int i = 0; i < kRun; ++i) weighted[i] = __fmul_rn(weighted[i], gradient[i]);
      body(column, weighted);
    }
  };

  float sum = 0;
  for_each_run([&](int, const float (&weighted)[kRun]) {
    sum += (weighted[0] + weighted[1]) + (weighted[2] + weighted[3]);
  });
  sum = sum_over_lanes<kLanes>(sum);
  float* warp_sums = reinterpret_cast<float*>(ptx::shared_memory());
  if (lane_index() == 0) warp_sums[warp_index()] = sum;
  __syncthreads();
  const float total = sum_over_lanes<kWarps>(warp_sums[lane_index() % kWarps]);

  for_each_run([&](int column, const float (&weighted)[kRun]) {
    float values[kRun];
    p.probabilities.get_run(row, column, values);
#pragma unroll
    for (int i = 0; i < kRun; ++i) values[i] = p.scale * (weighted[i] - values[i] * total);
    p.result.set_run(row, column, values);
  });
}

}  // namespace gcfagg::cuda
