// The losses' forward pass.
#pragma once

#include "../parallel.h"
#include "rules.h"

namespace gcfagg::cpu {
namespace {

// One worker's part of the pass: its own sums for every anchor.
template <typename Rule>
struct ForwardWorker {
  ForwardWorker(const Loss& loss, const Tiling& tiling, Arena& arena, KeptProducts kept)
      : tiles(loss, tiling, arena, kept, false),
        rule(loss, tiling, arena, {}),
        sums(Rule::Anchors::sums(loss), tiling, arena) {}

  void run(const Loss& loss, const Tiling& tiling, int worker) {
    sums.clear();
    tiling.for_each_pair_of(worker, [&](const TilePair& pair, const TilePair* next) {
      tiles.load(pair, next);
      rule.load(pair, next, tiles.prefetcher);
      for_each_term(loss, pair, [&](const Term& term) {
        rule.add_to_sums(pair, term, tiles.products(pair, term, rule), sums);
      });
    });
  }

  PairTiles tiles;
  Rule rule;
  const AnchorSums sums;
};

template <typename Rule>
class ForwardPass {
 public:
  using Anchors = typename Rule::Anchors;

  ForwardPass(const Loss& loss, int threads) : loss_(loss), tiling_(loss, threads) {
    Arena arena;
    const ForwardWorker<Rule> measured(loss, tiling_, arena, KeptProducts(nullptr));
    share_ = arena.used;
  }

  // Each worker's scratch memory, then a buffer for the losses in case only their mean is wanted.
  int64_t workspace_floats() const { return share_ * tiling_.workers + loss_.rows; }

  void run(float* result, bool mean, KeptProducts kept, float* workspace) const {
    float* const losses = mean ? workspace + share_ * tiling_.workers : result;
    fill(loss_.statistics, Anchors::statistics(loss_) * loss_.rows, 0.0f);
    run_phases(losses, kept, workspace, nullptr);
    if (!mean) return;
    double total = 0;
    for (int64_t i = 0; i < loss_.rows; ++i) total += losses[i];
    *result = static_cast<float>(total / static_cast<double>(loss_.rows));
  }

  void run_phases(float* losses, KeptProducts kept, float* workspace, const Portion* portion) const {
    const auto part_of = [&](int64_t worker) {
      Arena arena(workspace + worker * share_);
      return ForwardWorker<Rule>(loss_, tiling_, arena, kept);
    };

    run_phase(0, portion, tiling_.workers, tiling_.workers, [&](int64_t worker) {
      if (kept && worker == 0) kept.set_edge(tiling_.edge);
      part_of(worker).run(loss_, tiling_, static_cast<int>(worker));
    });

    run_phase(1, portion, tiling_.anchor_tiles, tiling_.workers, [&](int64_t index) {
      const Tile tile = tiling_.tile(index);
      const AnchorSums all = part_of(0).sums;
      for (int worker = 1; worker < tiling_.workers; ++worker) {
        const AnchorSums part = part_of(worker).sums;
        for (int64_t sum = 0; sum < all.count; ++sum) all.of(sum, tile).add(part.of(sum, tile), tile.size);
      }
      Anchors::finish(loss_, all, tile, losses + (tile.first - loss_.first_row));
    });
  }

 private:
  const Loss& loss_;
  const Tiling tiling_;
  int64_t share_;  // floats of workspace per worker
};

int64_t forward_workspace(const Loss& loss, int threads) {
  return with_rule<ForwardPass>([](const auto& pass) { return pass.workspace_floats(); }, loss, threads);
}

void loss_forward(const Loss& loss, float* result, bool mean, float* kept, float* workspace, int threads) {
  with_rule<ForwardPass>([&](const auto& pass) { pass.run(result, mean, KeptProducts(kept), workspace); },
                         loss, threads);
}

}  // namespace
}  // namespace gcfagg::cpu
