// The features as the tile kernels read them: in planes of float16, padded with zeros to whole tiles and
// groups, in the order in which tensor cores take them. So those kernels check no bounds and no alignment.
#pragma once

#include "contrast.h"
#include "planes.h"

namespace gcfagg::cuda {

constexpr int kGroupWidth = 32;  // features that are multiplied or skipped together
constexpr int kSlabGroups = 4;   // a slab is as much of the width as a block holds at once
constexpr int kVectorBytes = 16;

// With half as many columns in two planes as in one, a tile takes the same room and about the same registers.
GCFAGG_HOST_DEVICE constexpr int tile_columns(int planes) { return 64 / planes; }

// One group of features, in one plane, for eight samples, is four 8 x 8 matrices of 128 bytes in a row.
constexpr int kMatrixBytes = 128;
constexpr int kFragmentBytes = 4 * kMatrixBytes;
constexpr int kTileGroupBytes = tile_columns(1) / kFragmentColumns * kFragmentBytes;
constexpr int kStripGroupBytes = kWarpRows / kFragmentColumns * kFragmentBytes;  // in each plane

// All that the backward pass needs to know of the sample that a term is anchored at. See rules.h.
struct alignas(8) Anchor {
  float shift;
  float factor;
};

struct Packed {
  int planes;
  int columns;  // in a tile
  int tiles;    // in each matrix but the last, which may have more or fewer
  int groups;
  int anchor_tiles;  // for each pair: as many as the longest matrix has
  char* as_columns;  // [matrix][tile][group][plane][fragment]
  char* as_rows;     // [matrix][strip of a warp's rows][group][plane][half of the group][lane]
  float* scales;     // [matrix][tile]: the power of two by which its packed values are to be multiplied
  Anchor* anchors;   // [pair][sample, padded]; null in the forward pass

  GCFAGG_HOST_DEVICE int slabs() const { return ceil_div(groups, kSlabGroups); }

  // Tiles are numbered through all matrices, and so are their samples, with the padding.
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

// The features, and whatever else of each sample a rule reads. What the loss lacks is null, or has no tiles.
struct Operands : Packed {
  Packed factors;  // one matrix, whose fragments lie as [lane][word], since they skip shared memory
  float affinity_scale;
  float affinity_shift;
  int32_t* labels;  // [matrix][sample, padded]
  int32_t* group_labels;
  float* attractions;  // beside the anchors of a cross-entropy
};

}  // namespace gcfagg::cuda
