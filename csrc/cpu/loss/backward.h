// The losses' backward pass. It recomputes or reads back each tile of dot products, has the rule compute the
// tile's gradient (the slopes), and multiplies that by the features to get the features' gradients.
#pragma once

#include "../parallel.h"
#include "rules.h"

namespace gcfagg::cpu {
namespace {

inline bool is_wanted(const Loss& loss, const LossGradients& gradients, int64_t set) {
  return (set == loss.view_count ? gradients.consensus : gradients.views).data;
}

// One worker's part of the pass: S's gradient for its pairs, and its own partial gradients of the features.
template <typename Rule>
class BackwardWorker {
 public:
  BackwardWorker(const Loss& loss, const LossGradients& gradients, const Tiling& tiling, Arena& arena,
                 KeptProducts kept)
      : loss_(loss),
        gradients_(gradients),
        tiling_(tiling),
        tiles_(loss, tiling, arena, kept, true),
        rule_(loss, tiling, arena, gradients.structure),
        sets_(loss.view_count + 1),
        padded_width_(round_up(loss.width, kStrip)),
        set_floats_(tiling.edge * padded_width_),
        spare_(take_tile(tiling, arena)),
        row_strips_(arena.take(sets_ * set_floats_)),
        column_strips_(arena.take(sets_ * set_floats_)),
        touched_(arena.take(tiling.tiles * sets_)),
        partials_(arena.take(tiling.tiles * sets_ * set_floats_)) {}

  void run(int worker, const typename Rule::Anchors& anchors) {
    fill(touched_, tiling_.tiles * sets_, 0.0f);
    tiling_.for_each_pair_of(worker, [&](const TilePair& pair, const TilePair* next) {
      tiles_.load(pair, next);
      rule_.load(pair, next, tiles_.prefetcher);
      pack_features(pair.rows, first_row_set(loss_), loss_.view_count, row_strips_);
      if (pair.has_new_columns) pack_features(pair.columns, 0, last_column_set(loss_), column_strips_);
      for_each_term(loss_, pair, [&](const Term& term) {
        rule_.differentiate(pair, term, tiles_.products(pair, term, rule_), anchors, tiles_.scratch);
        add_slopes(pair, term);
      });
      rule_.finish_gradient(pair, spare_);
    });
  }

  // Adds this worker's partial gradient of a tile to `result`, or overwrites it. False if it has none.
  bool contribute(const Tile& tile, int64_t set, float* result, bool accumulate) const {
    if (touched_[number_of(tile, set)] == 0) return false;
    const float* part = partial(tile, set).data;
    const int64_t width = loss_.width;
    for (int64_t i = 0; i < tile.size; ++i, part += padded_width_, result += width) {
      for_each_vector(width, [&](int64_t at, int count) {
        store_first(result + at,
                    accumulate ? load_first(result + at, count) + load(part + at) : load(part + at), count);
      });
    }
    return true;
  }

 private:
  int64_t number_of(const Tile& tile, int64_t set) const { return set * tiling_.tiles + tile.index; }

  Rows partial(const Tile& tile, int64_t set) const {
    return {partials_ + number_of(tile, set) * set_floats_, padded_width_};
  }

  void pack_features(const Tile& tile, int64_t first_set, int64_t last_set, float* strips) const {
    for (int64_t set = first_set; set <= last_set; ++set) {
      pack_strips(features(loss_, set, tile), tile.size, loss_.width, strips + set * set_floats_);
    }
  }

  void add_slopes(const TilePair& pair, const Term& term) {
    // When the rows and columns are the same features x, G x + G^T x is the single product (G + G^T) x.
    const bool one_operand = is_own_transpose(pair, term);
    if (one_operand) add_transpose(pair, tiles_.scratch, tiles_.scratch, spare_);
    add_to_partial<false>(pair.rows, term.row_set, column_strips_ + term.column_set * set_floats_,
                          pair.columns.size);
    if (one_operand) return;
    add_to_partial<true>(pair.columns, term.column_set, row_strips_ + term.row_set * set_floats_,
                         pair.rows.size);
  }

  // Partial gradients are not zeroed in advance, so pages that a worker never writes take no physical memory.
  template <bool Transposed>
  void add_to_partial(const Tile& tile, int64_t set, const float* others, int64_t depth) {
    if (!is_wanted(loss_, gradients_, set)) return;
    float& touched = touched_[number_of(tile, set)];
    multiply<Transposed>(tiles_.scratch, others, partial(tile, set), tile.size, padded_width_, depth,
                         touched != 0, tiles_.prefetcher);
    touched = 1;
  }

  const Loss& loss_;
  const LossGradients gradients_;
  const Tiling& tiling_;
  PairTiles tiles_;
  Rule rule_;
  const int64_t sets_;
  const int64_t padded_width_;
  const int64_t set_floats_;  // floats of one feature set in one tile
  const Rows spare_;
  float* const row_strips_;  // each set's features in the row tile
  float* const column_strips_;
  float* const touched_;  // per set and tile: nonzero once its partial gradient has been written
  float* const partials_;
};

template <typename Rule>
class BackwardPass {
 public:
  using Anchors = typename Rule::Anchors;

  BackwardPass(const Loss& loss, KeptProducts kept, int threads)
      : loss_(loss), kept_(kept), tiling_(loss, threads, kept.edge()) {
    Arena arena;
    const Anchors anchors(loss, tiling_, arena);
    common_ = arena.used;
    const BackwardWorker<Rule> measured(loss, {}, tiling_, arena, kept);
    share_ = arena.used - common_;
  }

  // The per-anchor tables that all workers read, then each worker's scratch memory.
  int64_t workspace_floats() const { return common_ + share_ * tiling_.workers; }

  void run_phases(const LossGradients& gradients, bool mean, float* workspace, const Portion* portion) const {
    Arena common(workspace);
    const Anchors anchors(loss_, tiling_, common);
    const auto part_of = [&](int64_t worker) {
      Arena arena(workspace + common_ + worker * share_);
      return BackwardWorker<Rule>(loss_, gradients, tiling_, arena, kept_);
    };

    run_phase(0, portion, tiling_.anchors(), tiling_.workers, [&](int64_t anchor) {
      if (anchor >= loss_.rows) return anchors.prepare_padding(anchor);
      const float* incoming = gradients.of_losses;
      anchors.prepare(anchor, mean ? *incoming / static_cast<double>(loss_.rows) : incoming[anchor]);
    });

    run_phase(1, portion, tiling_.workers, tiling_.workers,
              [&](int64_t worker) { part_of(worker).run(static_cast<int>(worker), anchors); });

    Loss results = loss_;
    results.views = gradients.views;
    results.consensus = gradients.consensus;
    run_phase(2, portion, tiling_.tiles * (loss_.view_count + 1), tiling_.workers, [&](int64_t index) {
      const Tile tile = tiling_.tile(index % tiling_.tiles);
      const int64_t set = index / tiling_.tiles;
      if (!is_wanted(loss_, gradients, set) || !tiling_.has_features(tile, set == loss_.view_count)) return;
      float* result = features(results, set, tile.first);
      bool written = false;
      for (int worker = 0; worker < tiling_.workers; ++worker) {
        written |= part_of(worker).contribute(tile, set, result, written);
      }
      if (!written) fill(result, tile.size * loss_.width, 0.0f);
      if (tile.index < tiling_.anchor_tiles) anchors.complete_gradient(tile, set, result);
    });
  }

 private:
  const Loss& loss_;
  const KeptProducts kept_;
  const Tiling tiling_;
  int64_t common_;  // floats of workspace that all workers share
  int64_t share_;   // floats of workspace per worker
};

int64_t backward_workspace(const Loss& loss, float* kept, int threads) {
  return with_rule<BackwardPass>([](const auto& pass) { return pass.workspace_floats(); }, loss,
                                 KeptProducts(kept), threads);
}

void loss_backward(const Loss& loss, const LossGradients& gradients, bool mean, float* kept, float* workspace,
                   int threads) {
  with_rule<BackwardPass>([&](const auto& pass) { pass.run_phases(gradients, mean, workspace, nullptr); },
                          loss, KeptProducts(kept), threads);
}

}  // namespace
}  // namespace gcfagg::cpu
