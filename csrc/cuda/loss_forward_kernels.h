// The losses' forward pass: every term's row sums in one launch, then the losses from those sums.
#pragma once

#include "log_sum.h"
#include "tile_stream.h"

namespace gcfagg::cuda {

struct LossForwardArguments {
  Contrast loss;
  Packed packed;
  int jobs;
  int shares;        // of the columns; at most kLanes
  LogSum* sums;      // [term][own sample][share]
  float* positives;  // [view][own sample]: the score of <c_i, h_i>
  float* losses;

  GCFAGG_DEVICE LogSum* sums_of(int term, int sample) const {
    return sums + (int64_t{term} * loss.own.size() + (sample - loss.own.begin)) * shares;
  }
  GCFAGG_DEVICE float& positive(int view, int sample) const {
    return positives[int64_t{view} * loss.own.size() + (sample - loss.own.begin)];
  }
};

template <int kColumns>
GCFAGG_DEVICE void record_positives(const LossForwardArguments& p, int view, Corner<kColumns> corner,
                                    const Patch<kColumns>& scores) {
  float values[kPatchRows] = {};
  Patch<kColumns>::for_each(
      [&](int r, int k) { values[r] = corner.is_diagonal(r, k) ? scores[r][k] : values[r]; });
#pragma unroll
  for (int r = 0; r < kPatchRows; ++r) {
    const float value = sum_over_lanes<4>(values[r]);  // of which three are zero
    const int sample = corner.row + patch_row(r);
    if (p.loss.own.contains(sample) && lane_index() % 4 == 0) p.positive(view, sample) = value;
  }
}

template <int kColumns>
GCFAGG_DEVICE void add_to_rows(const Contrast& loss, Pair pair, Corner<kColumns> corner,
                               Patch<kColumns> values, const Patch<kColumns>& weights,
                               LogSum (&sums)[kPatchRows]) {
  using Entries = Patch<kColumns>;
  if (loss.is_spectral()) {
    Entries::for_each([&](int r, int k) { values[r][k] *= weights[r][k] * values[r][k]; });
  } else {
    Entries::for_each([&](int r, int k) { values[r][k] = logit(weights[r][k], values[r][k]); });
  }
  const float nothing = loss.is_spectral() ? 0 : -INFINITY;
  if (loss.leaves_out_diagonal(pair)) corner.fill_diagonal(values, nothing);
  corner.fill_columns_from(loss.samples, values, nothing);

  if (loss.is_spectral()) {
    float added[kPatchRows] = {};
    Entries::for_each([&](int r, int k) { added[r] += values[r][k]; });
#pragma unroll
    for (int r = 0; r < kPatchRows; ++r)
      sums[r].sum += added[r];  // no shift moves, so these merge as plain sums
  } else {
#pragma unroll
    for (int r = 0; r < kPatchRows; ++r) sums[r].add(values[r]);
  }
}

// A block sums one job over its rows and a share of the columns. The jobs are neighbours in the grid, so that
// they find their part of S in the cache. Two planes leave too few registers for two blocks at once.
template <int kPlanes>
__global__ void __launch_bounds__(kThreads, kPlanes == 1 ? 2 : 1)
    loss_row_sums(const LossForwardArguments p) {
  using Stream = TileStream<kPlanes, false>;
  const Contrast& loss = p.loss;
  BlockNumber block;
  const Job job = loss.job(block.take(p.jobs));
  const int share = block.take(p.shares);
  const int row = warp_row(loss.own.begin / kBlockRows + block.rest());
  const bool idle = !loss.own.meets(row, kWarpRows);
  const Range tiles = Range{0, p.packed.tiles}.share(share, p.shares);

  Stream stream(p.packed, job.anchor, row, idle, first_slab(loss, p.packed, job.pair(0), tiles.begin, true));
  LogSum sums[kPatchRows], waiting[kPatchRows];  // of the current pair, and of the other
#pragma unroll 1
  for (int tile = tiles.begin; tile < tiles.end; ++tile) {
    const Corner<Stream::kColumns> corner{ptx::opaque(row), tile * Stream::kColumns};
    typename Stream::Entries weights;
    if (!idle) loss.fetch_structure<false>(corner, weights);
#pragma unroll 1
    for (int which = 0; which < job.pairs; ++which) {
      const Pair pair = job.pair(which);
      const Slab next = next_slab(loss, p.packed, job, which, tile, tiles.end);
      const auto scores = stream.scores(pair, tile, loss.logit_scale, next, job.anchor);
      if (idle) continue;
      if (which == 0) loss.to_weights<false>(corner, weights);
      if (corner.is_on_diagonal() && loss.number(pair) < loss.view_count) {
        record_positives(p, pair.other, corner, scores);
      }
      add_to_rows(loss, pair, corner, scores, weights, sums);
      if (job.pairs == 1) continue;
#pragma unroll
      for (int r = 0; r < kPatchRows; ++r) {
        const LogSum sum = sums[r];
        sums[r] = waiting[r];
        waiting[r] = sum;
      }
    }
  }

#pragma unroll
  for (int r = 0; r < kPatchRows; ++r) {
    const LogSum first = sums[r].over_lanes<4>(), second = waiting[r].over_lanes<4>();
    const int sample = row + patch_row(r), which = lane_index() % 4;
    if (loss.own.contains(sample) && which < job.pairs) {
      p.sums_of(loss.number(job.pair(which)), sample)[share] = which ? second : first;
    }
  }
}

// A warp for each sample.
__global__ void __launch_bounds__(kThreads) loss_from_sums(const LossForwardArguments p) {
  const Contrast& loss = p.loss;
  const int row = BlockNumber().rest() * kWarps + warp_index();
  if (row >= loss.own.size()) return;
  const int sample = loss.own.begin + row;
  const auto term = [&](int number) {
    LogSum part;
    if (lane_index() < p.shares) part = p.sums_of(number, sample)[lane_index()];
    return part.over_lanes<kLanes>();
  };
  const LogSum within_consensus = loss.is_symmetric() ? term(loss.pair_count() - 1) : LogSum{};

  float total = 0;
  for (int view = 0; view < loss.view_count; ++view) {
    const float positive = p.positive(view, sample);
    const auto logarithm = [](const LogSum& sum) { return sum.shift + log2f(sum.sum); };
    // The two large numbers are subtracted first, which is exact when the positive leads.
    const auto cross_entropy = [&](const LogSum& sum) {
      return (sum.shift - positive) * kLn2 + logf(sum.sum);
    };

    const LogSum against_view = term(view);
    float first = 0, second = 0;
    if (loss.is_symmetric()) {
      const LogSum from_view = term(loss.number({view, loss.view_count})) + term(loss.number({view, view}));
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
