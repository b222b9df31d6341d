// The packed features that the tile kernels read: float16 planes (planes.h) in tensor-core fragment order,
// padded with zeros to whole tiles and groups. Reading them needs no bounds or alignment checks.
#pragma once

#include "contrast.h"
#include "planes.h"

namespace gcfagg::cuda {

constexpr int kGroupWidth = 32;  // features per group, the step of a product's inner loop
constexpr int kSlabGroups = 4;   // a slab is the groups that a block holds in shared memory at once
constexpr int kVectorBytes = 16;

// Two-plane tiles have half the columns, so they need the same shared memory and about as many registers.
GCFAGG_HOST_DEVICE constexpr int tile_columns(int planes) { return 64 / planes; }

// A fragment is one plane of one group for eight samples: four consecutive 8 x 8 matrices of 128 bytes.
constexpr int kMatrixBytes = 128;
constexpr int kFragmentBytes = 4 * kMatrixBytes;
constexpr int kTileGroupBytes = tile_columns(1) / kFragmentColumns * kFragmentBytes;
constexpr int kStripGroupBytes = kWarpRows / kFragmentColumns * kFragmentBytes;  // in each plane

// The softmax's shift and factor for one anchor sample of one term, in the backward pass. See responses.h.
struct alignas(8) Anchor {
  float shift;
  float factor;
};

struct Packed {
  int planes;
  int columns;  // in a tile
  int tiles;    // per matrix. A one-way loss's consensus, which comes last, may have more or fewer.
  int groups;
  int anchor_tiles;  // per pair: the tile count of the longest matrix
  char* as_columns;  // [matrix][tile][group][plane][fragment]
  char* as_rows;     // [matrix][strip of a warp's rows][group][plane][half of the group][lane]
  float* scales;     // [matrix][tile]: the power of two by which its packed values are to be multiplied
  Anchor* anchors;   // [pair][sample, padded]; null in the forward pass

  GCFAGG_HOST_DEVICE int slabs() const { return ceil_div(groups, kSlabGroups); }

  // Tiles and padded samples are numbered consecutively across all matrices.
  GCFAGG_DEVICE int tile_number(int matrix, int tile) const { return matrix * tiles + tile; }
  GCFAGG_DEVICE int sample_number(int matrix, int sample) const { return matrix * tiles * columns + sample; }
  GCFAGG_DEVICE char* group_at(int number) const { return as_columns + int64_t{number} * kTileGroupBytes; }
  GCFAGG_DEVICE char* strip_of(int matrix, int sample) const {
    const int strip = matrix * tiles * (columns / kWarpRows) + sample / kWarpRows;
    return as_rows + int64_t{strip} * groups * planes * kStripGroupBytes;
  }
  GCFAGG_DEVICE float& scale(int matrix, int tile) const { return scales[tile_number(matrix, tile)]; }
  GCFAGG_DEVICE int anchor_number(int pair, int sample) const {
    return pair * anchor_tiles * columns + sample;
  }
};

constexpr int kFactorPlanes = 2;  // S has float32's accuracy, whatever the features' dtype

// The packed features, and the rules' other per-sample inputs. Unused ones are null, or have no tiles.
struct Operands : Packed {
  Packed factors;  // of S. One matrix, with fragments laid out as [lane][word] to bypass shared memory.
  float affinity_scale;
  float affinity_shift;
  int32_t* labels;  // [matrix][sample, padded]
  int32_t* group_labels;
  float* attractions;  // cross-entropies only; indexed like `anchors`
};

}  // namespace gcfagg::cuda
