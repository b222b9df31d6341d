// The gradient of S, which is a sum over the terms. A block keeps one tile of it in registers and recomputes
// each term's scores there, so that S is read once and its gradient written once.
#pragma once

#include "stored_weights.h"
#include "tile_stream.h"
#include "weighted_pairs.h"

namespace gcfagg::cuda {

struct WeightGradientArguments {
  Contrast loss;
  Operands packed;
  // In the symmetric form with all rows of S, a tile above the diagonal also computes its mirror image.
  bool two_sided;
  int shares;    // the terms are split among this many blocks
  Array result;  // the gradient, or a stack of partial gradients with one for each share
};

template <int kPlanes>
__global__ void __launch_bounds__(kThreads, 1) loss_weight_gradient(const WeightGradientArguments p) {
  using Stream = TileStream<kPlanes>;
  using Entries = typename Stream::Entries;
  constexpr int kColumns = Stream::kColumns;
  const Contrast& loss = p.loss;
  const Operands& packed = p.packed;
  BlockNumber block;
  const int share = block.take(p.shares), tile = block.take(packed.tiles);
  const int row_block = loss.own.begin / kBlockRows + block.rest();
  const Corner<kColumns> corner{warp_row(row_block), tile * kColumns};
  if (p.two_sided && corner.column / kBlockRows < row_block) return;
  const bool idle = !loss.own.meets(corner.row, kWarpRows);

  const Sides sides = {true, p.two_sided && corner.column / kBlockRows > row_block};
  WeightedPairs<StoredWeights<kPlanes>> rule(corner, sides);
  const Range terms = Range{0, loss.term_count()}.share(share, p.shares);
  const auto slab_at = [&](int term) {
    return first_slab(loss, packed, loss.pair(term), tile, term < terms.end);
  };

  Stream stream(packed, loss.pair(terms.begin).anchor, corner.row, idle, slab_at(terms.begin));
  if (!idle) rule.fetch(loss, packed, loss.pair(terms.begin));
  Entries of_direct = {}, of_opposite = {};
#pragma unroll 1
  for (int term = terms.begin; term < terms.end; ++term) {
    const auto row_anchors = TileAnchors::fetch_rows(packed, term, idle ? 0 : corner.row);
    const Entries scores = stream.scores(loss.pair(term), tile, rule.score_scale(loss), slab_at(term + 1),
                                         loss.pair(min(term + 1, terms.end - 1)).anchor);
    if (idle) continue;
    if (term == terms.begin) rule.convert(loss);
    rule.for_each_response(loss, scores, {row_anchors, stream.column_anchors()},
                           [&](int r, int k, Sides wanted, float direct, float opposite) {
                             of_direct[r][k] += direct * scores[r][k];
                             if (wanted.opposite) of_opposite[r][k] += opposite * scores[r][k];
                           });
  }
  if (idle) return;

  const float constant = loss.is_spectral() ? -1 : -kLn2;
  Entries::for_each([&](int r, int k) {
    of_direct[r][k] *= constant;
    of_opposite[r][k] *= constant;
  });
  if (!loss.weighs_diagonal()) corner.fill_diagonal(of_direct, 0);
  const Array result = p.result.layer(share);
  loss.window<false>(result, corner).store(of_direct);
  if (sides.opposite) loss.window<true>(result, corner).store(of_opposite);
}

}  // namespace gcfagg::cuda
