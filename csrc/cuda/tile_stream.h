// The main loop of every loss. A block keeps its rows' features in shared memory, and streams tiles of the
// other matrix through a double buffer: one stage is multiplied while the other is being filled.
#pragma once

#include "product.h"

namespace gcfagg::cuda {

constexpr int kStageFeatureBytes = kSlabGroups * kTileGroupBytes;
constexpr int kStageBytes = kStageFeatureBytes + tile_columns(1) * sizeof(Anchor);

// Shared memory holds the two stages, and then one slab of each warp's rows.
constexpr int stream_bytes(int planes) {
  return 2 * kStageBytes + kWarps * kSlabGroups * planes * kStripGroupBytes;
}

// Describes one copy into a stage: up to kSlabGroups groups of a tile's features, from `first_group` on.
struct Slab {
  int first_group;  // an index into all groups of Packed::as_columns
  int groups;       // left in the tile, including this slab's. Zero ends the stream.
  int anchor_tile;  // the tile of Packed::anchors that is copied with it, in the backward pass

  GCFAGG_DEVICE Slab after(int slabs) const {
    return {first_group + slabs * kSlabGroups, groups - slabs * kSlabGroups, anchor_tile};
  }
};

// The first slab of a tile of `pair.other`, with the anchors of the mirrored pair. Empty unless `exists`.
GCFAGG_DEVICE Slab first_slab(const Contrast& loss, const Packed& packed, Pair pair, int tile, bool exists) {
  return {packed.tile_number(pair.other, tile) * packed.groups, exists ? packed.groups : 0,
          loss.number(pair.mirrored()) * packed.anchor_tiles + tile};
}

// The slab to prefetch during pair `which` of a job: that of its second pair, or else of the next tile.
GCFAGG_DEVICE Slab next_slab(const Contrast& loss, const Packed& packed, Job job, int which, int tile,
                             int end) {
  const bool stays = which + 1 < job.pairs;
  return first_slab(loss, packed, job.pair(stays), tile + !stays, tile + !stays < end);
}

template <int kPlanes, bool kWithAnchors = true>
class TileStream {
 public:
  static constexpr int kColumns = tile_columns(kPlanes);
  static constexpr int kFragments = TileProduct<kPlanes>::kFragments;
  static constexpr int kPlaneBytes = TileProduct<kPlanes>::kPlaneBytes;
  using Entries = Patch<kColumns>;

  // The warp's rows start at the sample `row` of the matrix `anchor`. An idle warp only helps to copy.
  GCFAGG_DEVICE TileStream(const Packed& packed, int anchor, int row, bool idle, const Slab& first)
      : packed_(packed), row_(row), idle_(idle) {
    request(first);
    if (!idle && first.groups > 0) request_rows(anchor, 0);
  }

  // Makes the slab last requested the current one, and requests the next.
  GCFAGG_DEVICE void advance(const Slab& next) {
    ptx::await_copies();
    __syncthreads();  // the copies are visible, and no warp still reads the stage about to be filled
    current_ = kStageBytes - current_;
    request(next);
  }

  GCFAGG_DEVICE const char* stage() const { return ptx::shared_memory() + current_; }
  GCFAGG_DEVICE const Anchor* column_anchors() const {
    return reinterpret_cast<const Anchor*>(stage() + kStageFeatureBytes);
  }

  // The scores, score_scale <anchor_i, other_j>, of the tile that was requested last. They are bit-identical
  // to the mirrored pair's: the backward pass uses one in place of the other inside an exponential, which
  // would magnify any difference.
  GCFAGG_DEVICE Entries scores(Pair pair, int tile, float score_scale, const Slab& next, int next_anchor) {
    TileProduct<kPlanes> product;
    int first_group = 0;
#pragma unroll 1
    do {
      const int groups = requested_.groups;
      const bool is_last = groups <= kSlabGroups;
      advance(is_last ? next : requested_.after(1));
      first_group = is_last ? 0 : first_group + kSlabGroups;
      if (idle_) continue;
#pragma unroll 1
      for (int group = 0; group < min(groups, kSlabGroups); ++group) multiply(group, product);
      if (requested_.groups > 0 && (packed_.groups > kSlabGroups || next_anchor != pair.anchor)) {
        request_rows(is_last ? next_anchor : pair.anchor, first_group);
      }
    } while (first_group > 0);

    const float row_scale = packed_.scale(pair.anchor, idle_ ? 0 : static_cast<uint32_t>(row_) / kColumns);
    const float scale = row_scale * packed_.scale(pair.other, tile) * score_scale;
    Entries patch;
    Entries::for_each([&](int r, int k) { patch[r][k] = __fmul_rn(product.at(r, k), scale); });
    return patch;
  }

 private:
  static constexpr int kRowGroupBytes = kPlanes * kStripGroupBytes;

  GCFAGG_DEVICE void request(const Slab& slab) {
    static_assert(kTileGroupBytes == kThreads * kVectorBytes);
    requested_ = slab;
    const int byte = thread_index() * kVectorBytes;
    char* target = ptx::shared_memory() + (kStageBytes - current_) + byte;
    const char* source = packed_.group_at(slab.first_group) + byte;
#pragma unroll
    for (int group = 0; group < kSlabGroups; ++group) {
      const int offset = group * kTileGroupBytes;
      ptx::copy_async(target + offset, source + offset, group < slab.groups);
    }
    if constexpr (kWithAnchors) {
      constexpr int kAnchorBytes = kColumns * sizeof(Anchor);
      const char* anchors =
          reinterpret_cast<const char*>(packed_.anchors) + int64_t{slab.anchor_tile} * kAnchorBytes;
      ptx::copy_async(target + kStageFeatureBytes, anchors + byte, slab.groups > 0 && byte < kAnchorBytes);
    }
  }

  // Each thread copies exactly the row vectors that it will read, so they need no barrier.
  GCFAGG_DEVICE char* row_vector(int group, int index) const {
    constexpr int kWarpBytes = kSlabGroups * kRowGroupBytes;
    return ptx::shared_memory() + 2 * kStageBytes + warp_index() * kWarpBytes + group * kRowGroupBytes +
           (index * kLanes + lane_index()) * kVectorBytes;
  }

  GCFAGG_DEVICE void request_rows(int matrix, int first_group) const {
    const char* source =
        packed_.strip_of(matrix, row_) + int64_t{first_group} * kRowGroupBytes + lane_index() * kVectorBytes;
#pragma unroll 1
    for (int group = 0; group < min(packed_.groups - first_group, kSlabGroups); ++group) {
#pragma unroll
      for (int i = 0; i < 2 * kPlanes; ++i) {
        ptx::copy_async(row_vector(group, i), source + group * kRowGroupBytes + i * kLanes * kVectorBytes,
                        true);
      }
    }
  }

  GCFAGG_DEVICE void multiply(int group, TileProduct<kPlanes>& product) const {
    const char* source = stage() + group * kTileGroupBytes + lane_index() * kVectorBytes;
    product.add_group(
        [&](int index) { return ptx::load_shared(reinterpret_cast<Words*>(row_vector(group, index))); },
        [&](Words& words, int offset) { ptx::load_matrices(words.values, source + offset); });
  }

  const Packed& packed_;
  int row_;
  bool idle_;
  int current_ = kStageBytes;  // the current stage's offset
  Slab requested_;
};

}  // namespace gcfagg::cuda
