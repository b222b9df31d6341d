// The gradients of the views and the consensus. A block owns 128 rows of a job's anchor matrix and one slab
// of their gradient, so it needs no atomics. For each tile it recomputes the scores, turns them into slopes
// in place, and multiplies the slopes by the tile's features.
#pragma once

#include "gradient_rows.h"
#include "responses.h"

namespace gcfagg::cuda {

// A part of the grid: the jobs and row blocks that loop over the same columns, and so share one split factor.
struct Sweep {
  Range jobs;
  int row_blocks;
  Range gap;        // the row blocks that are not part of this sweep
  int shares;       // the columns are split among this many blocks
  int first_block;  // where its partial gradients start, in row blocks. Their layout is [job][share][row].

  GCFAGG_HOST_DEVICE int parts() const { return jobs.size() * shares * row_blocks; }

  // The number of skipped row blocks before `block`, which may be an index with or without the gap.
  GCFAGG_DEVICE int skipped(int block) const { return block < gap.begin ? 0 : gap.size(); }

  // The row of FeatureGradientPlan::partials that holds this job's and share's gradient of `sample`.
  GCFAGG_DEVICE int partial_row(int job, int share, int sample) const {
    const int part = (job - jobs.begin) * shares + share;
    return (first_block + part * row_blocks - skipped(sample / kBlockRows)) * kBlockRows + sample;
  }
};

// Row blocks that hold an own sample loop over every column. The rest visit only the own samples' columns.
struct FeatureGradientPlan {
  Range own_blocks;
  Sweep of_own;
  Sweep of_others;
  int pitch;
  float* partials;

  GCFAGG_DEVICE Sweep sweep_of(int job, int block) const {
    return of_own.jobs.contains(job) && own_blocks.contains(block) ? of_own : of_others;
  }

  GCFAGG_DEVICE float* partial(int row) const { return partials + int64_t{row} * pitch; }
};

struct FeatureGradientArguments {
  Backward loss;
  Operands packed;
  FeatureGradientPlan plan;
};

template <typename Rule>
__global__ void __launch_bounds__(kThreads, 1) loss_feature_gradient(const FeatureGradientArguments p) {
  using Stream = TileStream<Rule::kPlanes>;
  constexpr int kColumns = Stream::kColumns;
  const Backward& loss = p.loss;
  const Operands& packed = p.packed;
  const FeatureGradientPlan& plan = p.plan;
  BlockNumber block;
  const int slab = block.take(packed.slabs());
  const bool is_own = block.is_among_first(plan.of_own.parts());
  const Sweep sweep = is_own ? plan.of_own : plan.of_others;
  const int job_number = sweep.jobs.begin + block.take(sweep.jobs.size()), share = block.take(sweep.shares);
  const int row = warp_row(block.rest() + sweep.skipped(block.rest()));
  const int partial_row = ptx::opaque(sweep.partial_row(job_number, share, row));

  const Job job = loss.job<Rule::kMostPairs>(job_number);
  const bool idle = row >= loss.rows_of(job.anchor);
  const bool has_mirrors = loss.anchors_terms(job.first_other);
  const bool has_direct = is_own && loss.anchors_terms(job.anchor);
  const Range all_tiles = has_direct    ? Range{0, packed.tiles}
                          : has_mirrors ? loss.own.in_units(kColumns)
                                        : Range{};
  const Range tiles = all_tiles.share(share, sweep.shares);
  const int groups = packed.groups - slab * kSlabGroups;
  // `scores` leaves only a tile's last slab in shared memory. A block that owns another must copy it again.
  const bool copies_again = groups > kSlabGroups;

  Stream stream(packed, job.anchor, row, idle,
                first_slab(loss, packed, job.pair(0), tiles.begin, tiles.size() > 0));
  GradientRows<Rule::kPlanes> gradient;
#pragma unroll 1
  for (int tile = tiles.begin; tile < tiles.end; ++tile) {
    const Corner<kColumns> corner{ptx::opaque(row), tile * kColumns};
    Rule rule(corner, {has_direct, has_mirrors && loss.own.meets(corner.column, kColumns)});
    if (!idle) rule.fetch(loss, packed, job.pair(0));
#pragma unroll 1
    for (int which = 0; which < job.pairs; ++which) {
      const Pair pair = job.pair(which);
      const Slab next = next_slab(loss, packed, job, which, tile, tiles.end);
      auto patch = stream.scores(pair, tile, Rule::score_scale(loss),
                                 copies_again ? first_slab(loss, packed, pair, tile, true).after(slab) : next,
                                 job.anchor);
      if (copies_again) stream.advance(next);
      if (idle) continue;

      if (which == 0) rule.convert(loss);
      const auto row_anchors = TileAnchors::fetch_rows(packed, loss.number(pair), corner.row);
      rule.to_slopes(loss, packed, pair, {row_anchors, stream.column_anchors()}, patch);
      gradient.add(patch, stream.stage(), packed.scale(pair.other, tile), groups);
    }
  }
  if (!idle) {
    gradient.store(plan.partial(partial_row) + slab * kSlabGroups * kGroupWidth, plan.pitch, groups);
  }
}

}  // namespace gcfagg::cuda
