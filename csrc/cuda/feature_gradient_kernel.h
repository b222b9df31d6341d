// The gradients of the views and the consensus. A block owns 128 rows of a job's anchor and one slab of their
// gradient, so it needs no atomics. For each tile it recomputes the scores, turns them into slopes where they
// lie, and multiplies those by the features that gave the scores.
#pragma once

#include "gradient_rows.h"
#include "responses.h"

namespace gcfagg::cuda {

// Blocks of rows whose work is alike, and their partial gradients.
struct Sweep {
  int row_blocks;
  int shares;       // of the columns
  int first_block;  // of its partial gradients, which lie as [job][share][row]
};

// Blocks that hold an own sample meet every column. The others meet only the own samples' columns.
struct FeatureGradientPlan {
  Range jobs;  // of the matrices whose gradient is wanted
  Range own_blocks;
  Sweep of_own;
  Sweep of_others;
  int pitch;
  float* partials;

  GCFAGG_DEVICE Sweep sweep_of(int block) const { return own_blocks.contains(block) ? of_own : of_others; }

  // How many blocks before this one belong to the other sweep. It may be numbered within its sweep, or not.
  GCFAGG_DEVICE int skipped(bool is_own, int block) const {
    return is_own ? own_blocks.begin : block < own_blocks.begin ? 0 : own_blocks.size();
  }

  // The number of a row of `partials`.
  GCFAGG_DEVICE int partial_row(int job, int share, int sample) const {
    const int block = sample / kBlockRows;
    const Sweep sweep = sweep_of(block);
    const int part = (job - jobs.begin) * sweep.shares + share;
    const int first =
        sweep.first_block + part * sweep.row_blocks - skipped(own_blocks.contains(block), block);
    return first * kBlockRows + sample;
  }

  GCFAGG_DEVICE float* partial(int row) const { return partials + int64_t{row} * pitch; }
};

struct FeatureGradientArguments {
  Backward loss;
  Packed packed;
  FeatureGradientPlan plan;
};

template <int kColumns>
GCFAGG_DEVICE void correct_diagonal(const Backward& loss, Pair pair, Corner<kColumns> corner,
                                    Patch<kColumns>& slopes) {
  if (!corner.is_on_diagonal()) return;
  const float terms = pair.anchor == pair.other ? 0 : loss.is_symmetric() ? 2 : 1;  // that hold the positive
  const float attractions[] = {terms * loss.attraction(corner.row + patch_row(0)),
                               terms * loss.attraction(corner.row + patch_row(1))};
  const bool left_out = loss.leaves_out_diagonal(pair);
  Patch<kColumns>::for_each([&](int r, int k) {
    if (corner.is_diagonal(r, k)) slopes[r][k] = (left_out ? 0 : slopes[r][k]) - attractions[r];
  });
}

template <int kPlanes>
__global__ void __launch_bounds__(kThreads, 1) loss_feature_gradient(const FeatureGradientArguments p) {
  using Stream = TileStream<kPlanes>;
  constexpr int kColumns = Stream::kColumns;
  const Backward& loss = p.loss;
  const Packed& packed = p.packed;
  const FeatureGradientPlan& plan = p.plan;
  BlockNumber block;
  const int job_number = plan.jobs.begin + block.take(plan.jobs.size()), slab = block.take(packed.slabs());
  const bool is_own = block.is_among_first(plan.of_own.row_blocks * plan.of_own.shares);
  const int shares = is_own ? plan.of_own.shares : plan.of_others.shares, share = block.take(shares);
  const int row = warp_row(block.rest() + plan.skipped(is_own, block.rest()));
  const int partial_row = ptx::opaque(plan.partial_row(job_number, share, row));
  const bool idle = row >= loss.samples;

  const Job job = loss.job(job_number);
  const bool has_mirrors = loss.anchors_terms(job.first_other);
  const bool has_direct = is_own && loss.anchors_terms(job.anchor);
  const Range all_tiles = has_direct    ? Range{0, packed.tiles}
                          : has_mirrors ? loss.own.in_units(kColumns)
                                        : Range{};
  const Range tiles = all_tiles.share(share, shares);
  const int groups = packed.groups - slab * kSlabGroups;
  // The scores leave the last slab of a tile in shared memory. Any other must be copied again.
  const bool copies_again = groups > kSlabGroups;

  Stream stream(packed, job.anchor, row, idle,
                first_slab(loss, packed, job.pair(0), tiles.begin, tiles.size() > 0));
  GradientRows<kPlanes> gradient;
#pragma unroll 1
  for (int tile = tiles.begin; tile < tiles.end; ++tile) {
    const Corner<kColumns> corner{ptx::opaque(row), tile * kColumns};
    Sides<kColumns> sides;
    sides.has_direct = has_direct;
    sides.has_opposite = has_mirrors && loss.own.meets(corner.column, kColumns);
    if (!idle) sides.fetch(loss, corner);
#pragma unroll 1
    for (int which = 0; which < job.pairs; ++which) {
      const Pair pair = job.pair(which);
      const Slab next = next_slab(loss, packed, job, which, tile, tiles.end);
      auto patch = stream.scores(pair, tile, loss.logit_scale,
                                 copies_again ? first_slab(loss, packed, pair, tile, true).after(slab) : next,
                                 job.anchor);
      if (copies_again) stream.advance(next);
      if (idle) continue;

      if (which == 0) sides.to_weights(loss, corner);
      sides.to_slopes(loss, patch, sides.row_anchors(packed, loss.number(pair), corner.row),
                      stream.column_anchors());
      correct_diagonal(loss, pair, corner, patch);
      corner.fill_columns_from(loss.samples, patch, 0);
      gradient.add(patch, stream.stage(), packed.scale(pair.other, tile), groups);
    }
  }
  if (!idle) {
    gradient.store(plan.partial(partial_row) + slab * kSlabGroups * kGroupWidth, plan.pitch, groups);
  }
}

}  // namespace gcfagg::cuda
