// Packs the features, at the start of each pass.
#include "loss_launch.h"

namespace gcfagg::cuda {
namespace {

struct PackArguments {
  Backward loss;
  Matrix views;
  Matrix consensus;
  Packed packed;
};

// The exponent of the power of two that brings the largest finite value to the top of float16's range.
template <typename T>
GCFAGG_DEVICE int scale_exponent(const T* values, int64_t count) {
  float largest = 0;
#pragma unroll 8
  for (int64_t i = thread_index(); i < count; i += kThreads) {
    const float size = fabsf(widen(values[i]));
    largest = fmaxf(largest, size <= FLT_MAX ? size : 0);
  }
  largest = maximum_over_lanes<kLanes>(largest);
  float* of_warps = reinterpret_cast<float*>(ptx::shared_memory());
  if (lane_index() == 0) of_warps[warp_index()] = largest;
  __syncthreads();
  largest = maximum_over_lanes<kWarps>(ptx::load_shared(of_warps + lane_index() % kWarps));
  return max(exponent_of(largest) - kTopExponent, -126);
}

// A thread takes two neighbouring features of each group, for one sample after another.
template <typename T>
GCFAGG_DEVICE void pack_tile(const Packed& packed, int matrix, int tile, const T* values, int rows,
                             int width) {
  constexpr int kWords = kGroupWidth / 2;
  const int exponent = scale_exponent(values, int64_t{rows} * width);
  if (thread_index() == 0) packed.scale(matrix, tile) = power_of_two(exponent);
  const float multiplier = power_of_two(-exponent);

  const int word = thread_index() % kWords, octet = word / 4, t = word % 4;
  for (int row = thread_index() / kWords; row < packed.columns; row += kThreads / kWords) {
    const int column = column_slot(row), slot = row_slot(row);
    char* as_column = packed.group_at(packed.tile_number(matrix, tile) * packed.groups) +
                      column / 8 * kFragmentBytes + octet * kMatrixBytes + column % 8 * kVectorBytes + t * 4;
    char* as_row = packed.strip_of(matrix, tile * packed.columns + row) +
                   (octet / 2 * kLanes + slot % 8 * 4 + t) * kVectorBytes + (octet % 2 * 2 + slot / 8) * 4;
    const auto write = [&](int group, int plane, uint32_t bits) {
      const int64_t part = group * packed.planes + plane;
      *reinterpret_cast<uint32_t*>(as_column + part * (packed.columns / 8 * kFragmentBytes)) = bits;
      *reinterpret_cast<uint32_t*>(as_row + part * kStripGroupBytes) = bits;
    };
    const auto read = [&](int feature) {
      return row < rows && feature < width ? widen(values[int64_t{row} * width + feature]) * multiplier : 0;
    };
    for (int group = 0; group < packed.groups; ++group) {
      const int feature = group * kGroupWidth + 2 * word;
      const float first = read(feature), second = read(feature + 1);
      const uint32_t bits = ptx::to_float16_pair(first, second);
      write(group, 0, bits);
      if (packed.planes == 2) write(group, 1, second_plane(bits, first, second));
    }
  }
}

// A block for each tile of each matrix. In the backward pass, it also leaves those samples' anchors.
__global__ void __launch_bounds__(kThreads) loss_pack(const PackArguments p) {
  const Backward& loss = p.loss;
  const Packed& packed = p.packed;
  BlockNumber block;
  const int tile = block.take(packed.tiles), matrix = block.rest(), first = tile * packed.columns;
  const bool is_view = matrix < loss.view_count;
  with_element(p.views.dtype, [&](auto element) {
    const auto* values = static_cast<const decltype(element)*>(is_view ? p.views.data : p.consensus.data) +
                         int64_t{(is_view ? matrix * loss.samples : 0) + first} * loss.width;
    pack_tile(packed, matrix, tile, values, min(packed.columns, loss.samples - first), loss.width);
  });

  if (!packed.anchors) return;
  const int sample = first + thread_index() % packed.columns, pairs = is_view ? 2 : loss.view_count + 1;
  for (int i = thread_index() / packed.columns; i < pairs; i += kThreads / packed.columns) {
    const Pair pair = {matrix, !is_view ? i : i ? matrix : loss.view_count};
    *packed.anchors_at(loss.number(pair), sample) = loss.anchor(pair, sample);
  }
}

}  // namespace

Packed pack(const Context& context, const Loss& problem, const Backward& loss) {
  Packed packed = {};
  packed.planes = problem.views.dtype == Dtype::float32 && !context.allow_tf32 ? 2 : 1;
  packed.columns = tile_columns(packed.planes);
  packed.tiles = ceil_div(loss.samples, packed.columns);
  packed.groups = ceil_div(loss.width, kGroupWidth);
  const int64_t tiles = int64_t{loss.view_count + 1} * packed.tiles;
  checked_size(tiles * std::max(3 * packed.columns, packed.groups));  // which bounds every number of a part
  const int64_t copy_bytes = tiles * packed.groups * kTileGroupBytes;
  const int64_t anchors = loss.of_losses ? int64_t{loss.pair_count()} * packed.tiles * packed.columns : 0;

  // One workspace, as each costs a call to Python.
  packed.as_columns = reinterpret_cast<char*>(context.workspace(2 * copy_bytes / 4 + 2 * anchors + tiles));
  packed.as_rows = packed.as_columns + copy_bytes;
  Anchor* rest = reinterpret_cast<Anchor*>(packed.as_rows + copy_bytes);
  packed.anchors = anchors ? rest : nullptr;
  packed.scales = reinterpret_cast<float*>(rest + anchors);
  launch(context, loss_pack, {tiles, kThreads, kWarps * sizeof(float)},
         {loss, problem.views, problem.consensus, packed});
  return packed;
}

}  // namespace gcfagg::cuda
