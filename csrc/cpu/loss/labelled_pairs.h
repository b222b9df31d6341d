// The rule of the cross-entropies: by its labels and groups, a pair is a positive, a negative, or left out.
#pragma once

#include "labelled_anchors.h"
#include "pair_tiles.h"

namespace gcfagg::cpu {
namespace {

class LabelledPairs {
 public:
  using Anchors = LabelledAnchors;

  LabelledPairs(const Loss& loss, const Tiling& tiling, Arena& arena, const Matrix&)
      : loss_(loss),
        unit_(static_cast<float>(kLog2E / loss.temperature)),
        anchors_tags_(loss.kind == LossKind::one_way ? loss.samples : 0),
        roles_(take_tile(tiling, arena)) {}

  void load(const TilePair& pair, const TilePair*, Prefetcher&) {
    const Tags tags = loss_.tags;
    has_roles_ = pair.padded_columns() != pair.columns.size || may_match(pair, tags.labels) ||
                 (tags.groups && may_match(pair, tags.groups));
    if (!has_roles_) return;
    const int64_t columns = pair.columns.size;
    for (int64_t i = 0; i < pair.rows.size; ++i) {
      float* roles = roles_[i];
      const auto mark = [&](const int32_t* of_all, float role, auto otherwise) {
        const int32_t own = of_all[anchors_tags_ + pair.rows.first + i],
                      *others = of_all + pair.columns.first;
        for (int64_t j = 0; j < columns; ++j) {
          const float other_role = otherwise(j);
          roles[j] = others[j] == own ? role : other_role;
        }
      };
      const auto negative = [](int64_t) { return kNegative; };
      if (tags.groups) {
        mark(tags.groups, kLeftOut, negative);
        mark(tags.labels, kPositive, [&](int64_t j) { return roles[j]; });
      } else {
        mark(tags.labels, kPositive, negative);
      }
    }
    fill_padding(pair, roles_, kLeftOut);
    if (loss_.kind == LossKind::within) fill_diagonal(pair, roles_, kLeftOut);
  }

  void amend_products(const TilePair&, const Rows) const {}

  void add_to_sums(const TilePair& pair, const Term& term, const Rows products,
                   const AnchorSums& sums) const {
    if (!has_roles_) return add_powers(pair, term, Entries<false>{products, roles_.data, unit_}, sums);
    const Entries<true> entries{products, roles_.data, unit_};
    add_powers(pair, term, entries, sums);
    const auto add_of_positives = [&](auto sum_beside, auto value) {
      const auto added = [=](int64_t i, int64_t j, Strip total) {
        return total + entries.of_positives(i, j, value(i, j));
      };
      sums.add_to_rows(sum_beside(loss_, term.row_sum), pair, added);
      if (term.column_sum != kNoSum) sums.add_to_columns(sum_beside(loss_, term.column_sum), pair, added);
    };
    add_of_positives(Anchors::positive_logits, entries);
    add_of_positives(Anchors::positive_count, [](int64_t, int64_t) { return Strip(splat(1.0f)); });
  }

  void differentiate(const TilePair& pair, const Term& term, const Rows products, const Anchors& anchors,
                     const Rows slopes) const {
    const auto with = [&](auto entries) {
      term.column_sum == kNoSum ? write_slopes<false>(pair, term, entries, anchors, slopes)
                                : write_slopes<true>(pair, term, entries, anchors, slopes);
    };
    has_roles_ ? with(Entries<true>{products, roles_.data, unit_})
               : with(Entries<false>{products, roles_.data, unit_});
  }

  void finish_gradient(const TilePair&, const Rows) const {}

 private:
  static constexpr float kLeftOut = -1, kNegative = 0, kPositive = 1;

  // A tile's logits, in base 2. Without roles, all its pairs are negatives.
  template <bool HasRoles>
  struct Entries {
    Rows products;
    const float* roles;
    float unit;

    GCFAGG_INLINE Strip operator()(int64_t i, int64_t j) const {
      const Strip logits = load_strip(products[i] + j) * splat(unit);
      return HasRoles ? where_equal(roles_at(i, j), kLeftOut, splat(-__builtin_inff()), logits) : logits;
    }

    GCFAGG_INLINE Strip of_positives(int64_t i, int64_t j, Strip value) const {
      return HasRoles ? where_equal(roles_at(i, j), kPositive, value, Strip{}) : Strip{};
    }

    GCFAGG_INLINE Strip roles_at(int64_t i, int64_t j) const {
      return load_strip(roles + i * kTileStride + j);
    }
  };

  // Whether the two tiles' ranges of tags overlap. With ascending labels, that is rare off the diagonal.
  bool may_match(const TilePair& pair, const int32_t* tags) const {
    struct Range {
      int32_t lowest, highest;
    };
    const auto range = [](const int32_t* values, int64_t count) {
      int32_t lowest = values[0], highest = values[0];
      for (int64_t i = 0; i < count; ++i) {
        lowest = smaller(lowest, values[i]);
        highest = larger(highest, values[i]);
      }
      return Range{lowest, highest};
    };
    const Range rows = range(tags + anchors_tags_ + pair.rows.first, pair.rows.size);
    const Range columns = range(tags + pair.columns.first, pair.columns.size);
    return rows.lowest <= columns.highest && columns.lowest <= rows.highest;
  }

  template <typename Logits>
  static void add_powers(const TilePair& pair, const Term& term, Logits logits, const AnchorSums& sums) {
    sums.add_powers_to_rows(term.row_sum, pair, logits);
    if (term.column_sum != kNoSum) sums.add_powers_to_columns(term.column_sum, pair, logits);
  }

  template <bool Mirrored, typename Logits>
  __attribute__((noinline)) static void write_slopes(const TilePair& pair, const Term& term,
                                                     const Logits logits, const Anchors& anchors,
                                                     const Rows slopes) {
    struct Side {
      const float *shifts, *factors, *attractions;
    };
    const auto side = [&](int64_t sum, const Tile& tile) {
      return Side{anchors.shifts.of(sum, tile), anchors.factors.of(sum, tile),
                  anchors.attractions.of(sum, tile)};
    };
    const Side of_rows = side(term.row_sum, pair.rows);
    const Side of_columns = Mirrored ? side(term.column_sum, pair.columns) : Side{};
    const int64_t rows = pair.rows.size, columns = pair.padded_columns();
    for (int64_t i = 0; i < rows; ++i) {
      const Strip row_shift = splat(of_rows.shifts[i]), row_factor = splat(of_rows.factors[i]),
                  row_attraction = splat(of_rows.attractions[i]);
      for (int64_t j = 0; j < columns; j += kStrip) {
        const Strip logit = logits(i, j);
        const auto slope_of = [&](Strip shift, Strip factor, Strip attraction) {
          return factor * power_of_two(logit - shift) - logits.of_positives(i, j, attraction);
        };
        Strip slope = slope_of(row_shift, row_factor, row_attraction);
        if constexpr (Mirrored) {
          slope = slope + slope_of(load_strip(of_columns.shifts + j), load_strip(of_columns.factors + j),
                                   load_strip(of_columns.attractions + j));
        }
        store(slopes[i] + j, slope);
      }
    }
  }

  const Loss& loss_;
  const float unit_;
  const int64_t anchors_tags_;  // the offset of the anchors' labels and groups in Tags
  const Rows roles_;
  bool has_roles_ = false;
};

}  // namespace
}  // namespace gcfagg::cpu
