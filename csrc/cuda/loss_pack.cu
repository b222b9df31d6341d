// Packs the features and whatever else the rule reads, at the start of each pass.
#include "labelled_anchors.h"
#include "loss_launch.h"
#include "weighted_anchors.h"

namespace gcfagg::cuda {
namespace {

// Which packed layouts of a matrix to write.
struct Copies {
  bool as_rows;
  bool as_columns;
  bool skips_shared_memory;  // if so, fragments are laid out as [lane][word], for direct global loads
};

struct PackArguments {
  Backward loss;
  Matrix views;
  Matrix consensus;
  Affinity affinity;
  Tags tags;
  Copies of_views;
  Copies of_consensus;
  Operands packed;
};

// The e for which dividing by 2^e brings the largest finite magnitude to the top of float16's range.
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

// Each thread packs two adjacent features of every group, looping over the tile's samples.
template <typename T>
GCFAGG_DEVICE void pack_tile(const Packed& packed, Copies copies, int matrix, int tile, const T* values,
                             int rows, int width) {
  constexpr int kWords = kGroupWidth / 2;
  const int exponent = scale_exponent(values, int64_t{rows} * width);
  if (thread_index() == 0) packed.scale(matrix, tile) = power_of_two(exponent);
  const float multiplier = power_of_two(-exponent);

  const int word = thread_index() % kWords, octet = word / 4, t = word % 4;
  for (int row = thread_index() / kWords; row < packed.columns; row += kThreads / kWords) {
    const int column = column_slot(row), slot = row_slot(row);
    const int in_fragment = copies.skips_shared_memory
                                ? (column % 8 * 4 + t) * kVectorBytes + octet * 4
                                : octet * kMatrixBytes + column % 8 * kVectorBytes + t * 4;
    char* as_column = packed.group_at(packed.tile_number(matrix, tile) * packed.groups) +
                      column / 8 * kFragmentBytes + in_fragment;
    char* as_row = packed.strip_of(matrix, tile * packed.columns + row) +
                   (octet / 2 * kLanes + slot % 8 * 4 + t) * kVectorBytes + (octet % 2 * 2 + slot / 8) * 4;
    const auto write = [&](int group, int plane, uint32_t bits) {
      const int64_t part = group * packed.planes + plane;
      if (copies.as_columns) {
        *reinterpret_cast<uint32_t*>(as_column + part * (packed.columns / 8 * kFragmentBytes)) = bits;
      }
      if (copies.as_rows) *reinterpret_cast<uint32_t*>(as_row + part * kStripGroupBytes) = bits;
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

GCFAGG_DEVICE void pack_tags(const PackArguments& p, int matrix, int sample) {
  const Contrast& loss = p.loss;
  const int source = sample + (loss.is_one_way() && matrix == loss.view_count ? loss.samples : 0);
  const auto copy = [&](const int32_t* from, int32_t* to) {
    if (to) to[p.packed.sample_number(matrix, sample)] = sample < loss.rows_of(matrix) ? from[source] : 0;
  };
  copy(p.tags.labels, p.packed.labels);
  copy(p.tags.groups, p.packed.group_labels);
}

// Prepares the sample's Anchor in each pair that `matrix` anchors. A sample's threads split the pairs.
GCFAGG_DEVICE void pack_anchors(const Backward& loss, const Operands& packed, int matrix, int sample) {
  const bool is_view = matrix < loss.view_count;
  const int pairs = (is_view ? 1 : loss.view_count) + loss.has_own_terms;
  for (int i = thread_index() / packed.columns; i < pairs; i += kThreads / packed.columns) {
    const Pair pair = {matrix, !is_view ? i : i ? matrix : loss.view_count};
    loss.is_cross_entropy() ? LabelledAnchors::prepare(loss, packed, pair, sample)
                            : WeightedAnchors::prepare(loss, packed, pair, sample);
  }
}

// One block per tile: first the tiles of S's factors, then those of each matrix.
__global__ void __launch_bounds__(kThreads) loss_pack(const PackArguments p) {
  const Backward& loss = p.loss;
  BlockNumber block;
  const bool of_factors = block.is_among_first(p.packed.factors.tiles);
  const Packed packed = of_factors ? p.packed.factors : p.packed;
  const int matrix = min(block.rest() / packed.tiles, loss.view_count);
  const int tile = block.rest() - matrix * packed.tiles, first = tile * packed.columns;
  const bool is_view = matrix < loss.view_count;
  const void* source = of_factors ? p.affinity.factors : is_view ? p.views.data : p.consensus.data;
  const Copies copies = of_factors ? Copies{true, true, true} : is_view ? p.of_views : p.of_consensus;
  const int width = of_factors ? static_cast<int>(p.affinity.rank) : loss.width;
  with_element(of_factors ? Dtype::float32 : p.consensus.dtype, [&](auto element) {
    const auto* values = static_cast<const decltype(element)*>(source) +
                         int64_t{(is_view ? matrix * loss.samples : 0) + first} * width;
    pack_tile(packed, copies, matrix, tile, values, min(packed.columns, loss.rows_of(matrix) - first), width);
  });
  if (of_factors) return;

  const int sample = first + thread_index() % packed.columns;
  if (thread_index() < packed.columns) pack_tags(p, matrix, sample);
  if (packed.anchors) pack_anchors(loss, p.packed, matrix, sample);
}

Packed sized(int planes, int samples, int width) {
  Packed packed = {};
  packed.planes = planes;
  packed.columns = tile_columns(planes);
  packed.tiles = ceil_div(samples, packed.columns);
  packed.groups = ceil_div(width, kGroupWidth);
  return packed;
}

// A bump allocator over one workspace, since each workspace costs a call to Python. With no start, it only
// measures the size.
class Cutter {
 public:
  explicit Cutter(float* start = nullptr) : start_(start) {}

  template <typename T>
  T* take(int64_t count) {
    const int64_t first = floats_;
    floats_ += (count * int64_t{sizeof(T)} + kVectorBytes - 1) / kVectorBytes * kRun;
    return start_ && count ? reinterpret_cast<T*>(start_ + first) : nullptr;
  }

  int64_t floats() const { return floats_; }

 private:
  float* start_;
  int64_t floats_ = 0;
};

}  // namespace

Operands pack(const Context& context, const Loss& problem, const Backward& loss, bool views_as_rows) {
  const int planes = problem.consensus.dtype == Dtype::float32 && !context.allow_tf32 ? 2 : 1;
  Operands packed = {};
  static_cast<Packed&>(packed) = sized(planes, loss.samples, loss.width);
  const int consensus_tiles = ceil_div(loss.consensus_rows, packed.columns);
  packed.anchor_tiles = std::max(packed.tiles, consensus_tiles);
  Packed& factors = packed.factors;
  if (problem.affinity.factors) {
    factors = sized(kFactorPlanes, packed.tiles * packed.columns, checked_size(problem.affinity.rank));
    packed.affinity_scale = problem.affinity.scale;
    packed.affinity_shift = problem.affinity.shift;
  }
  // These two checks keep every 32-bit index of a tile, group, sample or anchor from overflowing.
  checked_size(int64_t{loss.view_count + 1} * packed.anchor_tiles *
               std::max(3 * packed.columns, packed.groups));
  const int64_t factor_bytes =
      int64_t{checked_size(int64_t{factors.tiles} * factors.groups)} * kTileGroupBytes;

  const Copies of_views = {views_as_rows, true, false};
  const Copies of_consensus = {true, views_as_rows || loss.has_own_terms, false};
  const int64_t view_tiles = int64_t{loss.view_count} * packed.tiles, tiles = view_tiles + consensus_tiles;
  const int64_t tile_bytes = int64_t{packed.groups} * kTileGroupBytes;
  const int64_t anchors =
      loss.of_losses ? int64_t{loss.pair_count()} * packed.anchor_tiles * packed.columns : 0;
  const int64_t column_tiles = of_consensus.as_columns ? tiles : view_tiles;
  const int64_t unmade_row_tiles = of_views.as_rows ? 0 : view_tiles;
  const auto cut = [&](Cutter cutter) {
    packed.as_columns = cutter.take<char>((column_tiles + tiles - unmade_row_tiles) * tile_bytes);
    packed.scales = cutter.take<float>(tiles);
    packed.anchors = cutter.take<Anchor>(anchors);
    packed.attractions = cutter.take<float>(loss.is_cross_entropy() ? anchors : 0);
    packed.labels = cutter.take<int32_t>(problem.tags.labels ? tiles * packed.columns : 0);
    packed.group_labels = cutter.take<int32_t>(problem.tags.groups ? tiles * packed.columns : 0);
    factors.as_columns = cutter.take<char>(factor_bytes);
    factors.as_rows = cutter.take<char>(factor_bytes);
    factors.scales = cutter.take<float>(factors.tiles);
    return cutter.floats();
  };
  cut(Cutter(context.workspace(cut(Cutter()))));
  // The row layout follows the column layout. If the views' rows are not packed, the base pointer moves back
  // by their size, so that the consensus's rows keep their indices.
  packed.as_rows = packed.as_columns + (column_tiles - unmade_row_tiles) * tile_bytes;

  launch(context, loss_pack, {factors.tiles + tiles, kThreads, kWarps * sizeof(float)},
         {loss, problem.views, problem.consensus, problem.affinity, problem.tags, of_views, of_consensus,
          packed});
  return packed;
}

}  // namespace gcfagg::cuda
