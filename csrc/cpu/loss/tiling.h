// Cuts a loss's samples into tiles, and shares the pairs of tiles among workers.
#pragma once

#include "../../problem.h"
#include "../arena.h"

namespace gcfagg::cpu {
namespace {

constexpr int64_t kSmallestTile = 32;
static_assert(kSmallestTile % kStrip == 0);

struct Tile {
  int64_t index;
  int64_t first;  // the index of its first sample
  int64_t size;
};

// Whether a tile of products also serves, transposed, the column tile's anchors. That halves the work.
inline bool has_mirrors(const Loss& loss) {
  return loss.kind == LossKind::symmetric || loss.kind == LossKind::within ||
         loss.kind == LossKind::both_ways;
}

// The row tile always holds anchors.
struct TilePair {
  Tile rows;
  Tile columns;
  bool diagonal;            // the two are one tile
  bool mirrored;            // the products also go to the sums of the column tile's anchors
  int64_t earlier_entries;  // the total size of all earlier pairs, with columns padded to whole strips
  bool has_new_columns;     // this worker's previous pair had a different column tile, or there was none

  int64_t padded_columns() const { return round_up(columns.size, kStrip); }
};

// Anchors are the samples whose losses are asked for. Their tiles come first, then those of the other
// samples. A one-way loss's anchors are a separate matrix, so there all samples count as others.
class Tiling {
 public:
  // Without a `fixed_edge`, picks the largest tile size that keeps all threads about equally busy.
  Tiling(const Loss& loss, int threads, int64_t fixed_edge = 0)
      : loss_(loss),
        is_one_way_(loss.kind == LossKind::one_way),
        earlier_end_(is_one_way_ ? loss.samples : loss.first_row),
        later_begin_(is_one_way_ ? loss.samples : loss.first_row + loss.rows) {
    cut(fixed_edge ? fixed_edge : kLargestTile, threads);
    while (!fixed_edge && edge > kSmallestTile && !is_even(threads)) cut(edge / 2, threads);
  }

  Tile tile(int64_t index) const {
    const auto within = [&](int64_t first_index, int64_t begin, int64_t end) {
      const int64_t first = begin + (index - first_index) * edge;
      return Tile{index, first, smaller(edge, end - first)};
    };
    if (index < anchor_tiles) return within(0, loss_.first_row, loss_.first_row + loss_.rows);
    if (index < anchor_tiles + earlier_tiles_) return within(anchor_tiles, 0, earlier_end_);
    return within(anchor_tiles + earlier_tiles_, later_begin_, loss_.samples);
  }

  bool has_features(const Tile& tile, bool of_consensus) const {
    return !is_one_way_ || of_consensus == (tile.index < anchor_tiles);
  }

  // The number of anchors, padded to whole tiles.
  int64_t anchors() const { return anchor_tiles * edge; }

  // Calls visit(pair, next) over the worker's pairs; `next` is null for the last.
  template <typename Visit>
  void for_each_pair_of(int worker, Visit visit) const {
    TilePair waiting{};
    for_each_pair_with_worker([&](const TilePair& pair, int64_t its_worker) {
      if (its_worker != worker) return;
      const bool has_new_columns = !waiting.rows.size || pair.columns.index != waiting.columns.index;
      if (waiting.rows.size) visit(waiting, &pair);
      waiting = pair;
      waiting.has_new_columns = has_new_columns;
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
    earlier_tiles_ = divide_up(earlier_end_, edge);
    tiles = anchor_tiles + earlier_tiles_ + divide_up(loss_.samples - later_begin_, edge);
    int64_t pairs = total_cost_ = 0;
    for_each_pair([&](const TilePair& pair) { ++pairs, total_cost_ += cost(pair); });
    workers = static_cast<int>(smaller<int64_t>(threads, pairs));
  }

  // Whether no worker has over 9/8 of the mean load. Halving the tile size would cost about as much as that.
  bool is_even(int threads) const {
    int64_t worker = 0, share = 0, largest = 0;
    for_each_pair_with_worker([&](const TilePair& pair, int64_t its_worker) {
      share = (its_worker == worker ? share : 0) + cost(pair);
      worker = its_worker;
      largest = larger(largest, share);
    });
    return 8 * largest * threads <= 9 * total_cost_;
  }

  // With mirrors, a pair on the diagonal has about half the work, and an unmirrored one has all the
  // products but half the exponentials.
  int64_t cost(const TilePair& pair) const {
    int64_t tenths = 10;
    if (has_mirrors(loss_) && !pair.mirrored) tenths = 9;
    if (pair.mirrored && pair.diagonal) tenths = 6;
    return tenths * pair.rows.size * pair.padded_columns();
  }

  // Each worker takes consecutive pairs, of about equal total cost. A static split fixes the sums' order.
  template <typename Visit>
  void for_each_pair_with_worker(Visit visit) const {
    int64_t done = 0;
    for_each_pair([&](const TilePair& pair) {
      visit(pair, (done + cost(pair) / 2) * workers / total_cost_);
      done += cost(pair);
    });
  }

  // Column tiles are the outer loop, because they cost more to load. Row tiles go in descending order, which
  // makes the two cheap diagonal pairs of a 2 x 2 tiling adjacent, so that one worker can take both.
  template <typename Visit>
  void for_each_pair(Visit visit) const {
    int64_t entries = 0;
    for (int64_t j = is_one_way_ ? anchor_tiles : 0; j < tiles; ++j) {
      const Tile columns = tile(j);
      const bool mirrored = has_mirrors(loss_) && j < anchor_tiles;
      for (int64_t i = mirrored ? j : anchor_tiles - 1; i >= 0; --i) {
        const Tile rows = tile(i);
        visit(TilePair{rows, columns, i == j, mirrored, entries, false});
        entries += rows.size * round_up(columns.size, kStrip);
      }
    }
  }

  const Loss& loss_;
  const bool is_one_way_;
  const int64_t earlier_end_;  // the non-anchor samples are [0, earlier_end_) and [later_begin_, samples)
  const int64_t later_begin_;
  int64_t earlier_tiles_;
  int64_t total_cost_;
};

inline Rows take_tile(const Tiling& tiling, Arena& arena) {
  return {arena.take(tiling.edge * kTileStride), kTileStride};
}

}  // namespace
}  // namespace gcfagg::cpu
