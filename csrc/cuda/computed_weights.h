// The weights 1 - S of a warp's part of a tile, from its samples' factors or labels. Such an S is symmetric
// to the last bit, so one patch serves both sides.
#pragma once

#include "margins.h"
#include "product.h"
#include "responses.h"

namespace gcfagg::cuda {

template <int kPlaneCount>
class ComputedWeights {
 public:
  static constexpr int kPlanes = kPlaneCount;
  static constexpr int kColumns = tile_columns(kPlanes);
  static constexpr int kMostPlanes = kFactorPlanes;

  // Computes the weights here, before the tile's main product takes its accumulator registers.
  GCFAGG_DEVICE void fetch(const Contrast&, const Operands& packed, Corner<kColumns> corner, Sides) {
    if (packed.labels) {
      const Margins<int32_t, kColumns> labels(packed.labels + corner.row, packed.labels + corner.column);
      Patch<kColumns>::for_each([&](int r, int k) { weights_[r][k] = labels.match(r, k) ? 0 : 1; });
    } else {
#pragma unroll
      for (int part = 0; part < kColumns / kFactorColumns; ++part) from_factors(packed, corner, part);
    }
  }

  GCFAGG_DEVICE void convert(const Contrast& loss, Corner<kColumns> corner, Sides) {
    if (!loss.weighs_diagonal()) corner.fill_diagonal(weights_, 1);
  }

  GCFAGG_DEVICE float direct(int r, int k) const { return weights_[r][k]; }
  GCFAGG_DEVICE float opposite(int r, int k) const { return weights_[r][k]; }

 private:
  static constexpr int kFactorColumns = tile_columns(kFactorPlanes);
  using FactorEntries = Patch<kFactorColumns>;

  // Shared memory has no room for the factors. Warps read them from global memory, through the cache.
  GCFAGG_DEVICE void from_factors(const Operands& packed, Corner<kColumns> corner, int part) {
    const Packed& factors = packed.factors;
    const int tile = static_cast<uint32_t>(corner.column) / kFactorColumns + part;
    const char* rows = factors.strip_of(0, corner.row) + lane_index() * kVectorBytes;
    const char* columns = factors.group_at(tile * factors.groups) + lane_index() * kVectorBytes;
    const auto words_at = [](const char* source) { return *reinterpret_cast<const Words*>(source); };
    const float scale = factors.scale(0, static_cast<uint32_t>(corner.row) / kFactorColumns) *
                        factors.scale(0, tile) * packed.affinity_scale;
    TileProduct<kFactorPlanes> product;
#pragma unroll 1
    for (int group = 0; group < factors.groups; ++group) {
      product.add_group([&](int index) { return words_at(rows + index * kLanes * kVectorBytes); },
                        [&](Words& words, int offset) { words = words_at(columns + offset); });
      rows += kFactorPlanes * kStripGroupBytes;
      columns += kTileGroupBytes;
    }
    FactorEntries::for_each([&](int r, int k) {
      const float s = fmaf(product.at(r, k), scale, packed.affinity_shift);
      weights_[r][part * FactorEntries::kLength + k] = s < 0 ? 1 : 1 - s;  // unlike fmaxf, this keeps a NaN
    });
  }

  Patch<kColumns> weights_;
};

}  // namespace gcfagg::cuda
