// Cuts a loss's samples into tiles, and shares the pairs of tiles among workers.
#pragma once

#include "../problem.h"
#include "arena.h"

namespace gcfagg::cpu {
namespace {

constexpr int64_t kSmallestTile = 32;
static_assert(kSmallestTile % kStrip == 0);

struct Tile {
  int64_t index;
  int64_t first;  // sample
  int64_t size;
};

// The row tile always holds anchors. In the symmetric form, products of two tiles serve the anchors of both,
// which halves the work.
struct TilePair {
  Tile rows;
  Tile columns;
  bool diagonal;            // the two are one tile
  bool mirrored;            // the column tile's anchors are served too
  int64_t earlier_entries;  // in the pairs before it, with their columns padded to whole strips
};

// Anchors are the samples whose losses are asked for. Their tiles come first, then those of the other
// samples.
class Tiling {
 public:
  // Without an `edge`, takes the largest that keeps all threads about equally busy.
  Tiling(const Loss& loss, int threads, int64_t fixed_edge = 0) : loss_(loss) {
    cut(fixed_edge ? fixed_edge : kLargestTile, threads);
    while (!fixed_edge && edge > kSmallestTile && !is_even(threads)) cut(edge / 2, threads);
  }

  Tile tile(int64_t index) const {
    const auto within = [&](int64_t first_index, int64_t begin, int64_t end) {
      const int64_t first = begin + (index - first_index) * edge;
      return Tile{index, first, smaller(edge, end - first)};
    };
    const int64_t anchors_end = loss_.first_row + loss_.rows;
    if (index < anchor_tiles) return within(0, loss_.first_row, anchors_end);
    if (index < anchor_tiles + earlier_tiles_) return within(anchor_tiles, 0, loss_.first_row);
    return within(anchor_tiles + earlier_tiles_, anchors_end, loss_.samples);
  }

  // Calls visit(pair, next) over the worker's pairs; `next` is null for the last.
  template <typename Visit>
  void for_each_pair_of(int worker, Visit visit) const {
    TilePair waiting{};
    for_each_pair_with_worker([&](const TilePair& pair, int64_t its_worker) {
      if (its_worker != worker) return;
      if (waiting.rows.size) visit(waiting, &pair);
      waiting = pair;
    });
    if (waiting.rows.size) visit(waiting, static_cast<const TilePair*>(nullptr));
  }

  int64_t edge;
  int64_t anchor_tiles;
  int64_t tiles;
  int workers;

 private:
  void cut(int64_t new_edge, int threads) {
    edge = new_edge;
    anchor_tiles = divide_up(loss_.rows, edge);
    earlier_tiles_ = divide_up(loss_.first_row, edge);
    tiles = anchor_tiles + earlier_tiles_ + divide_up(loss_.samples - loss_.first_row - loss_.rows, edge);
    int64_t pairs = total_cost_ = 0;
    for_each_pair([&](const TilePair& pair) { ++pairs, total_cost_ += cost(pair); });
    workers = static_cast<int>(smaller<int64_t>(threads, pairs));
  }

  // Whether no share is over 9/8 of an equal one. Halving the edge would cost about as much.
  bool is_even(int threads) const {
    int64_t worker = 0, share = 0, largest = 0;
    for_each_pair_with_worker([&](const TilePair& pair, int64_t its_worker) {
      share = (its_worker == worker ? share : 0) + cost(pair);
      worker = its_worker;
      largest = larger(largest, share);
    });
    return 8 * largest * threads <= 9 * total_cost_;
  }

  // In the symmetric form a pair on the diagonal has about half the work, and an unmirrored one has all the
  // products but half the exponentials.
  int64_t cost(const TilePair& pair) const {
    int64_t tenths = 10;
    if (loss_.kind == LossKind::symmetric && !pair.mirrored) tenths = 9;
    if (pair.mirrored && pair.diagonal) tenths = 6;
    return tenths * pair.rows.size * round_up(pair.columns.size, kStrip);
  }

  // Each worker takes one run of pairs, of about equal cost. The split is fixed, so sums keep their order.
  template <typename Visit>
  void for_each_pair_with_worker(Visit visit) const {
    int64_t done = 0;
    for_each_pair([&](const TilePair& pair) {
      visit(pair, (done + cost(pair) / 2) * workers / total_cost_);
      done += cost(pair);
    });
  }

  // Column tiles change least often, because they are the dearer to load. Rows go upwards, which puts the two
  // cheap pairs of a 2 x 2 tiling side by side.
  template <typename Visit>
  void for_each_pair(Visit visit) const {
    int64_t entries = 0;
    for (int64_t j = 0; j < tiles; ++j) {
      const Tile columns = tile(j);
      const bool mirrored = loss_.kind == LossKind::symmetric && j < anchor_tiles;
      for (int64_t i = mirrored ? j : anchor_tiles - 1; i >= 0; --i) {
        const Tile rows = tile(i);
        visit(TilePair{rows, columns, i == j, mirrored, entries});
        entries += rows.size * round_up(columns.size, kStrip);
      }
    }
  }

  const Loss& loss_;
  int64_t earlier_tiles_;
  int64_t total_cost_;
};

}  // namespace
}  // namespace gcfagg::cpu
