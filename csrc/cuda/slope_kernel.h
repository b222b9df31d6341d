// The backward pass's one visit to each tile of products. A block leaves each term's slopes in the panel, and
// sums the tile of S's gradient over the terms in registers.
#pragma once

#include "panel.h"
#include "responses.h"

namespace gcfagg::cuda {

struct SlopeArguments {
  Backward loss;
  Panel panel;
  Shares terms;
  Array of_structure;  // a layer for each share of the terms
};

template <typename Math>
__global__ void __launch_bounds__(kThreads, 2) loss_slopes(const SlopeArguments p) {
  const Backward& loss = p.loss;
  const Panel& panel = p.panel;
  BlockNumber block;
  const int share = block.take(p.terms.count);
  const int column =
      panel.columns.begin + block.take(ceil_div(panel.columns.size(), kTileColumns)) * kTileColumns;
  const int row = panel.rows.begin + block.rest() * kTileRows;
  const bool two_sided = loss.is_two_sided();
  if (two_sided && column < row) return;
  const Range terms = p.terms[share];
  const auto tile_of = [&](int term) {
    return term < terms.end ? loss.tile(loss.pair(term), row, column) : Slab{};
  };

  LossEngine<Math> engine(loss.width, tile_of(terms.begin));
  Patch direct = loss.structure_at(row, column);
  Patch opposite = two_sided ? loss.structure_opposite(row, column) : Patch{};
  const auto clear_unused_diagonal = [&](Patch& patch) {
    if (loss.kind == LossKind::printed) return;
    for_each_diagonal_entry(row, column, [&](int r, int k) { patch[r][k] = 0; });
  };
  clear_unused_diagonal(direct);
  clear_unused_diagonal(opposite);

  Patch of_direct = {}, of_opposite = {};
  for (int term = terms.begin; term < terms.end; ++term) {
    const Pair pair = loss.pair(term);
    const Anchor row_anchors[] = {loss.anchor(pair, row + patch_row(0)),
                                  loss.anchor(pair, row + patch_row(1))};
    const Anchor column_anchor = two_sided ? loss.anchor(pair.mirrored(), column + lane_index()) : Anchor{};
    const Patch x = engine.products(tile_of(term), tile_of(term + 1));

    Patch slopes = {};
    const auto add_side = [&](const Patch& responses, const Patch& structure, Patch& of_structure) {
      const float power = loss.is_spectral() ? 2 : 1;
      for_each_entry([&](int r, int k) {
        slopes[r][k] += responses[r][k] * (power - power * structure[r][k]);
        of_structure[r][k] -= responses[r][k] * x[r][k];
      });
    };
    add_side(loss.row_responses(x, direct, row_anchors), direct, of_direct);
    if (two_sided) add_side(loss.column_responses(x, opposite, column_anchor), opposite, of_opposite);
    for_each_diagonal_entry(row, column, [&](int r, int k) {
      const int sample = row + patch_row(r);
      if (loss.diagonal(pair) == Diagonal::left_out) slopes[r][k] = 0;
      if (pair.anchor != pair.other && sample < loss.own.end) {
        slopes[r][k] -= (two_sided ? 2.0f : 1.0f) * loss.attraction(sample);
      }
    });
    DirectWindow{panel.slopes(term), row - panel.rows.begin, column - panel.columns.begin}.store(slopes);
  }

  clear_unused_diagonal(of_direct);
  const Array result = p.of_structure.layer(share);
  DirectWindow{result, row - loss.own.begin, column}.store(of_direct);
  // Around the diagonal, the mirror image is a tile that is visited too.
  if (two_sided && column >= row + kTileRows) MirroredWindow{result, column, row}.store(of_opposite);
}

}  // namespace gcfagg::cuda
