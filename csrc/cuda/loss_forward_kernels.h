// The losses' forward pass: every term's row sums in one launch, then the losses from those sums.
#pragma once

#include "column_sums.h"
#include "contrast.h"

namespace gcfagg::cuda {

struct LossForwardArguments {
  Contrast loss;
  Shares rows;
  Shares columns;
  // Rows and columns are then cut alike, and a block above the diagonal does the work of its mirror image
  // too.
  bool two_sided;
  PartialSums sums;  // one for each term
  float* positives;  // [view][own sample]: <c_i, h_i>
  float* losses;

  GCFAGG_DEVICE float& positive(int view, int sample) const {
    return positives[int64_t{view} * loss.own.size() + (sample - loss.own.begin)];
  }
};

// Adds a tile of a term to its rows' sums, and records the positives that it holds.
GCFAGG_DEVICE void add_to_rows(const LossForwardArguments& p, int term, int row, int column, const Patch& x,
                               const Patch& structure, LogSum (&sums)[kPatchRows]) {
  const Contrast& loss = p.loss;
  Patch values;
  if (loss.is_spectral()) {
    for_each_entry([&](int r, int k) { values[r][k] = (1 - structure[r][k]) * x[r][k] * x[r][k]; });
  } else {
    values = loss.logits(x, structure);
  }
  const float nothing = loss.is_spectral() ? 0 : -INFINITY;
  const Diagonal diagonal = loss.diagonal(loss.pair(term));
  for_each_diagonal_entry(row, column, [&](int r, int k) {
    const int sample = row + patch_row(r);
    if (term < loss.view_count && sample < loss.own.end) p.positive(term, sample) = x[r][k];
    if (diagonal == Diagonal::left_out) values[r][k] = nothing;
    if (diagonal == Diagonal::unweighted) values[r][k] = loss.logit(x[r][k], 0);
  });
  fill_columns_from(loss.samples - column, values, nothing);

#pragma unroll
  for (int r = 0; r < kPatchRows; ++r) {
    if (loss.is_spectral()) {
      float sum = 0;
#pragma unroll
      for (float value : values[r]) sum += value;
      sums[r].sum += sum;  // no shift ever moves, so these merge as plain sums
    } else {
      sums[r].add(values[r]);
    }
  }
}

// On a multiprocessor at once. The split products need too many registers for three.
template <typename Math>
constexpr int kRowSumBlocks = std::is_same_v<Math, Float32Math> ? 2 : 3;

// A block sums one term over a share of the rows and a share of the columns. The terms are neighbours in the
// grid, so that they find their part of S in the cache.
template <typename Math>
__global__ void __launch_bounds__(kThreads, kRowSumBlocks<Math>) loss_row_sums(const LossForwardArguments p) {
  static_assert(kTurnedBytes <= LossEngine<Math>::kSpareBytes);
  const Contrast& loss = p.loss;
  BlockNumber block;
  const int term = block.take(loss.term_count());
  const int column_share = block.take(p.columns.count), row_share = block.rest();
  if (p.two_sided && column_share < row_share) return;
  const bool mirrors = p.two_sided && column_share > row_share;
  const Range rows = p.rows[row_share], columns = p.columns[column_share];
  const Pair pair = loss.pair(term);

  for (int row = rows.begin; row < rows.end; row += kTileRows) {
    const auto tile_at = [&](int column) {
      return column < columns.end ? loss.tile(pair, row, column) : Slab{};
    };
    if (row > rows.begin) __syncthreads();  // no warp still reads the last engine's buffers
    LossEngine<Math> engine(loss.width, tile_at(columns.begin));
    LogSum sums[kPatchRows];
    for (int column = columns.begin; column < columns.end; column += kTileColumns) {
      // Asked for before the products, which hide the wait.
      const Patch direct = loss.structure_at(row, column);
      const Patch opposite = mirrors ? loss.structure_opposite(row, column) : Patch{};
      const Patch x = engine.products(tile_at(column), tile_at(column + kTileColumns));
      add_to_rows(p, term, row, column, x, direct, sums);
      if (!mirrors) continue;

      const LogSum part = column_sum(loss.logits(x, opposite), engine.spare());
      const int sample = column + summed_column();
      if (lane_index() % 4 == 0 && sample < columns.end) {
        LogSum& sum = p.sums.of(loss.number(pair.mirrored()), sample)[row_share];
        sum = row == rows.begin ? part : sum + part;
      }
    }
    p.sums.store(term, row - loss.own.begin, column_share, sums);
  }
}

// A warp for each sample.
__global__ void __launch_bounds__(kThreads) loss_from_sums(const LossForwardArguments p) {
  const Contrast& loss = p.loss;
  const int row = BlockNumber().rest() * kWarps + warp_index();
  if (row >= loss.own.size()) return;
  const int sample = loss.own.begin + row;
  const auto term = [&](int number) { return p.sums.total(number, row); };
  const LogSum within_consensus = loss.is_symmetric() ? term(loss.view_count) : LogSum{};

  float total = 0;
  for (int view = 0; view < loss.view_count; ++view) {
    const float positive = p.positive(view, sample);
    const float positive_logit = loss.logit(positive, 0);
    const auto logarithm = [](const LogSum& sum) { return sum.shift + log2f(sum.sum); };
    // The two large numbers are subtracted first, which is exact when the positive leads.
    const auto cross_entropy = [&](const LogSum& sum) {
      return (sum.shift - positive_logit) * kLn2 + logf(sum.sum);
    };

    const LogSum against_view = term(view);
    float first = 0, second = 0;
    if (loss.is_symmetric()) {
      const int number = loss.pairs_of(view).begin;
      const LogSum from_view = term(number) + term(number + 1);
      const LogSum from_consensus = against_view + within_consensus;
      total += (cross_entropy(from_view) + cross_entropy(from_consensus)) / 2;
      first = logarithm(from_view);
      second = logarithm(from_consensus);
    } else if (loss.is_spectral()) {
      total += against_view.sum / static_cast<float>(loss.samples - 1) - 2 * positive;
    } else {
      const float remainder =
          -expm1f((loss.logit_scale - against_view.shift) * kLn2 - logf(against_view.sum));
      total += (cross_entropy(against_view) + logf(remainder)) / 2;
      first = logarithm(against_view);
      second = 1 / remainder;
    }
    if (lane_index() < 2) loss.statistic(view, lane_index(), sample) = lane_index() == 0 ? first : second;
  }
  if (lane_index() == 0) p.losses[row] = total;
}

}  // namespace gcfagg::cuda
