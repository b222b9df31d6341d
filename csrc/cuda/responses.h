// What every rule's backward pass has: the incoming gradient, a tile's two sides, and their samples' anchors.
// An anchor says how its sample's loss responds to one entry of a term.
#pragma once

#include "packed.h"

namespace gcfagg::cuda {

struct Backward : Contrast {
  const float* of_losses;
  int stride;   // zero for the gradient of the mean
  float share;  // of it that each sample gets

  // The gradient of an own sample's loss.
  GCFAGG_DEVICE float incoming(int sample) const { return of_losses[(sample - own.begin) * stride] * share; }

  GCFAGG_DEVICE bool responds(Pair pair, int sample) const {
    return own.contains(sample) && number(pair) < term_count();
  }
};

// No response, however large the logit.
GCFAGG_DEVICE Anchor silent_anchor() { return {INFINITY, 0}; }

// <a_i, b_j> stands in the term (a, b) at sample i, and in the term (b, a) at sample j. These are a tile's
// direct and opposite sides. At least one of them is wanted.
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

  // Calls body(r, k, the row's anchor, the column's anchor) for each entry. The columns' are loaded as they
  // are needed, and only for the opposite side.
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
