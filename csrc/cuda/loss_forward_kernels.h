// The losses' forward pass: every term's row sums in one launch, then the losses from those sums.
#pragma once

#include "responses.h"
#include "row_sums.h"
#include "tile_stream.h"

namespace gcfagg::cuda {

// A block sums one job over its rows and a share of the columns. Jobs vary fastest in the grid, so blocks
// that read the same part of S run together and hit the cache. With two planes, the registers allow only one
// block per multiprocessor.
template <typename Rule>
__global__ void __launch_bounds__(kThreads, Rule::kMostPlanes == 1 ? 2 : 1)
    loss_row_sums(const LossForwardArguments p) {
  using Stream = TileStream<Rule::kPlanes, false>;
  using Anchors = typename Rule::Anchors;
  using Sum = typename Anchors::Sum;
  const Contrast& loss = p.loss;
  BlockNumber block;
  const Job job = loss.job<Rule::kMostPairs>(block.take(p.jobs));
  const int share = block.take(p.shares);
  const int row = warp_row(loss.own.begin / kBlockRows + block.rest());
  const bool idle = !loss.own.meets(row, kWarpRows);
  const Range tiles = Range{0, p.packed.tiles}.share(share, p.shares);

  Stream stream(p.packed, job.anchor, row, idle, first_slab(loss, p.packed, job.pair(0), tiles.begin, true));
  Sum sums[kPatchRows], waiting[kPatchRows];  // of the job's current pair, and of its other pair
#pragma unroll 1
  for (int tile = tiles.begin; tile < tiles.end; ++tile) {
    Rule rule({ptx::opaque(row), tile * Stream::kColumns}, {true, false});
    if (!idle) rule.fetch(loss, p.packed, job.pair(0));
#pragma unroll 1
    for (int which = 0; which < job.pairs; ++which) {
      const Pair pair = job.pair(which);
      const Slab next = next_slab(loss, p.packed, job, which, tile, tiles.end);
      const auto scores = stream.scores(pair, tile, Rule::score_scale(loss), next, job.anchor);
      if (idle) continue;
      if (which == 0) rule.convert(loss);
      rule.add_to_sums(p, pair, scores, sums);
      if (job.pairs == 1) continue;
#pragma unroll
      for (int r = 0; r < kPatchRows; ++r) {
        const Sum sum = sums[r];
        sums[r] = waiting[r];
        waiting[r] = sum;
      }
    }
  }

#pragma unroll
  for (int r = 0; r < kPatchRows; ++r) {
    const Sum first = Anchors::template over_lanes<4>(loss, sums[r]);
    const Sum second = Rule::kMostPairs == 1 ? first : Anchors::template over_lanes<4>(loss, waiting[r]);
    const int sample = row + patch_row(r), which = lane_index() % 4;
    if (loss.own.contains(sample) && which < job.pairs) {
      p.sums_of<Sum>(loss.number(job.pair(which)), sample)[share] = which ? second : first;
    }
  }
}

// A warp for each sample.
template <typename Anchors>
__global__ void __launch_bounds__(kThreads) loss_from_sums(const LossForwardArguments p) {
  const int row = BlockNumber().rest() * kWarps + warp_index();
  if (row >= p.loss.own.size()) return;
  const float total = Anchors::finish(p, p.loss.own.begin + row);
  if (lane_index() == 0) p.losses[row] = total;
}

}  // namespace gcfagg::cuda
