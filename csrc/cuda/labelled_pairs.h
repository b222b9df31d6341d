// The rule of the cross-entropies. Two samples with equal labels are a positive pair. A pair is left out if
// it is a sample with itself, or lies within a group and is not positive. Such entries are overwritten, not
// multiplied by zero, so that a NaN in them does not propagate.
#pragma once

#include "labelled_anchors.h"
#include "margins.h"

namespace gcfagg::cuda {

template <int kPlaneCount>
class LabelledPairs {
 public:
  static constexpr int kPlanes = kPlaneCount;
  static constexpr int kColumns = tile_columns(kPlanes);
  static constexpr int kMostPlanes = kPlanes;
  static constexpr int kMostPairs = 1;
  using Anchors = LabelledAnchors;
  using Entries = Patch<kColumns>;

  // The temperature is applied later, after the maximum score has been subtracted (see LogSum).
  static GCFAGG_DEVICE float score_scale(const Contrast&) { return 1; }

  GCFAGG_DEVICE LabelledPairs(Corner<kColumns> corner, Sides sides) : corner_(corner), sides_(sides) {}

  // Each lane loads a few of the tile's labels. That also caches them for a full comparison.
  GCFAGG_DEVICE void fetch(const Contrast&, const Operands& packed, Pair pair) {
    row_label_ = packed.labels[packed.sample_number(pair.anchor, corner_.row) + lane_index() % kWarpRows];
    column_labels_ = reinterpret_cast<const ColumnLabels*>(
        packed.labels + packed.sample_number(pair.other, corner_.column))[lane_index()];
  }

  // A warp-wide range test. Labels ascend in every loss but SupCon, so it rules out positives in most tiles.
  GCFAGG_DEVICE void convert(const Contrast&) {
    const int32_t highest = __reduce_max_sync(kAllLanes, row_label_);
    const int32_t lowest = ~__reduce_max_sync(kAllLanes, ~row_label_);
    bool is_within = false;
#pragma unroll
    for (int32_t label : column_labels_.values) is_within |= (lowest <= label) & (label <= highest);
    may_hold_positives_ = __any_sync(kAllLanes, is_within);
  }

  GCFAGG_DEVICE void add_to_sums(const LossForwardArguments& p, Pair pair, Entries scores,
                                 Anchors::Sum (&sums)[kPatchRows]) const {
    if (may_hold_positives_) add_positives(p.loss, p.packed, pair, scores, sums);
    fill_left_out(p.loss, p.packed, pair, scores, -INFINITY);
#pragma unroll
    for (int r = 0; r < kPatchRows; ++r) sums[r].powers.add(scores[r], p.loss.logit_scale);
  }

  GCFAGG_DEVICE void to_slopes(const Backward& loss, const Operands& packed, Pair pair,
                               const TileAnchors& anchors, Entries& patch) const {
    if (sides_.direct && sides_.opposite) {
      to_responses(loss, {true, true}, anchors, patch);
    } else if (sides_.direct) {
      to_responses(loss, {true, false}, anchors, patch);
    } else {
      to_responses(loss, {false, true}, anchors, patch);
    }
    if (may_hold_positives_) subtract_attractions(loss, packed, pair, patch);
    fill_left_out(loss, packed, pair, patch, 0);
  }

 private:
  using ColumnLabels = Run<int32_t, kColumns / kLanes>;
  using TileTags = Margins<int32_t, kColumns>;

  GCFAGG_DEVICE TileTags tags_of(const Packed& packed, const int32_t* tags, Pair pair) const {
    return {tags + packed.sample_number(pair.anchor, corner_.row),
            tags + packed.sample_number(pair.other, corner_.column)};
  }

  GCFAGG_DEVICE void add_positives(const Contrast& loss, const Operands& packed, Pair pair,
                                   const Entries& scores, Anchors::Sum (&sums)[kPatchRows]) const {
    const TileTags labels = tags_of(packed, packed.labels, pair);
    Entries is_positive;
    Entries::for_each([&](int r, int k) { is_positive[r][k] = labels.match(r, k) ? 1 : 0; });
    fill_non_pairs(loss, pair, is_positive, 0);
    float added[kPatchRows] = {};
    Entries::for_each([&](int r, int k) {
      if (is_positive[r][k] != 0) added[r] += scores[r][k];
      sums[r].positive_count += is_positive[r][k];
    });
#pragma unroll
    for (int r = 0; r < kPatchRows; ++r) sums[r].positive_scores += added[r];
  }

  static GCFAGG_DEVICE void to_responses(const Contrast& loss, Sides sides, const TileAnchors& anchors,
                                         Entries& patch) {
    anchors.for_each<kColumns>(sides, [&](int r, int k, Anchor of_row, Anchor of_column) {
      const auto response = [&, score = patch[r][k]](Anchor anchor) {
        return anchor.factor * ptx::exp2((score - anchor.shift) * loss.logit_scale);
      };
      patch[r][k] = response(sides.direct ? of_row : of_column);
      if (sides.direct && sides.opposite) patch[r][k] += response(of_column);
    });
  }

  // An anchor that has no loss has zero attraction, so this need not test `sides_`.
  GCFAGG_DEVICE void subtract_attractions(const Contrast& loss, const Operands& packed, Pair pair,
                                          Entries& slopes) const {
    const TileTags labels = tags_of(packed, packed.labels, pair);
    const Margins<float, kColumns> attractions(
        packed.attractions + packed.anchor_number(loss.number(pair), corner_.row),
        packed.attractions + packed.anchor_number(loss.number(pair.mirrored()), corner_.column));
    Entries::for_each([&](int r, int k) {
      if (labels.match(r, k)) slopes[r][k] -= attractions.of_row(r) + attractions.of_column(k);
    });
  }

  // Fills the padding columns, and the entries that pair a sample with itself.
  GCFAGG_DEVICE void fill_non_pairs(const Contrast& loss, Pair pair, Entries& patch, float value) const {
    if (pair.anchor == pair.other) corner_.fill_diagonal(patch, value);
    corner_.fill_columns_from(loss.rows_of(pair.other), patch, value);
  }

  GCFAGG_DEVICE void fill_left_out(const Contrast& loss, const Operands& packed, Pair pair, Entries& patch,
                                   float value) const {
    if (packed.group_labels) {
      const TileTags labels = tags_of(packed, packed.labels, pair);
      const TileTags groups = tags_of(packed, packed.group_labels, pair);
      Entries::for_each([&](int r, int k) {
        patch[r][k] = groups.match(r, k) && !labels.match(r, k) ? value : patch[r][k];
      });
    }
    fill_non_pairs(loss, pair, patch, value);
  }

  const Corner<kColumns> corner_;
  const Sides sides_;
  int32_t row_label_ = 0;
  ColumnLabels column_labels_ = {};
  bool may_hold_positives_ = false;
};

}  // namespace gcfagg::cuda
