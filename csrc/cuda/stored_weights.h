// The weights 1 - S of a warp's part of a tile, from an S in global memory. An absent S reads as zero.
#pragma once

#include "responses.h"

namespace gcfagg::cuda {

template <int kPlaneCount>
class StoredWeights {
 public:
  static constexpr int kPlanes = kPlaneCount;
  static constexpr int kColumns = tile_columns(kPlanes);
  static constexpr int kMostPlanes = kPlanes;

  GCFAGG_DEVICE void fetch(const Contrast& loss, const Operands&, Corner<kColumns> corner, Sides sides) {
    if (sides.direct) loss.window<false>(loss.structure, corner).fetch(direct_);
    if (sides.opposite) loss.window<true>(loss.structure, corner).fetch(opposite_);
  }

  GCFAGG_DEVICE void convert(const Contrast& loss, Corner<kColumns> corner, Sides sides) {
    if (sides.direct) to_weights<false>(loss, corner, direct_);
    if (sides.opposite) to_weights<true>(loss, corner, opposite_);
  }

  GCFAGG_DEVICE float direct(int r, int k) const { return direct_[r][k]; }
  GCFAGG_DEVICE float opposite(int r, int k) const { return opposite_[r][k]; }

 private:
  template <bool kMirrored>
  static GCFAGG_DEVICE void to_weights(const Contrast& loss, Corner<kColumns> corner, Patch<kColumns>& bits) {
    loss.window<kMirrored>(loss.structure, corner).to_complements(bits);
    if (!loss.weighs_diagonal()) corner.fill_diagonal(bits, 1);
  }

  Patch<kColumns> direct_;  // S's raw bits after `fetch`, and the weights after `convert`
  Patch<kColumns> opposite_;
};

}  // namespace gcfagg::cuda
