// What the rules share in the backward pass. An entry's "response" is its softmax probability times the
// incoming gradient: factor * 2^(logit - shift), with the factor and shift of its sample's Anchor.
#pragma once

#include "packed.h"

namespace gcfagg::cuda {

struct Backward : Contrast {
  const float* of_losses;
  int stride;   // of `of_losses`: 1, or 0 for the single gradient of the mean
  float share;  // 1, or 1 / rows for the gradient of the mean

  // The gradient of an own sample's loss.
  GCFAGG_DEVICE float incoming(int sample) const { return of_losses[(sample - own.begin) * stride] * share; }

  GCFAGG_DEVICE bool responds(Pair pair, int sample) const {
    return own.contains(sample) && number(pair) < term_count();
  }
};

// An anchor whose response is zero, however large the logit.
GCFAGG_DEVICE Anchor silent_anchor() { return {INFINITY, 0}; }

// <a_i, b_j> appears in the term (a, b) at anchor i, and in the term (b, a) at anchor j. These are a tile's
// direct and opposite sides. At least one of the flags is set.
struct Sides {
  bool direct;
  bool opposite;
};

// A tile's anchors on the direct side, in registers, and on the opposite side, in shared memory.
struct TileAnchors {
  using OfRows = Run<Anchor, kPatchRows>;
  OfRows of_rows;
  const Anchor* of_columns;

  static GCFAGG_DEVICE OfRows fetch_rows(const Packed& packed, int pair, int row) {
    return *reinterpret_cast<const OfRows*>(packed.anchors + packed.anchor_number(pair, row + patch_row(0)));
  }

  // Calls body(r, k, the row's anchor, the column's anchor) for each entry. Column anchors are loaded two at
  // a time, and only if `sides.opposite` is set.
  template <int kColumns, typename Body>
  GCFAGG_DEVICE void for_each(Sides sides, Body body) const {
    Run<Anchor, 2> two = {};
    Patch<kColumns>::for_each([&](int r, int k) {
      if (sides.opposite && r == 0 && k % 2 == 0) {
        two = ptx::load_shared(reinterpret_cast<const Run<Anchor, 2>*>(of_columns + patch_column(k)));
      }
      body(r, k, of_rows.values[r], two.values[k % 2]);
    });
  }
};

}  // namespace gcfagg::cuda
