// The per-anchor steps of SgCL and the spectral loss: the loss from the sums, and the backward pass's Anchor.
#pragma once

#include "log_sum.h"
#include "responses.h"
#include "row_sums.h"

namespace gcfagg::cuda {

struct WeightedAnchors {
  static constexpr int kMostShares = kLanes;  // `finish` reads one partial sum per lane
  using Sum = LogSum;

  template <int kGroup>
  static GCFAGG_DEVICE Sum over_lanes(const Contrast&, const Sum& sum) {
    return sum.over_lanes<kGroup>();
  }

  static int positives(const Contrast& loss) { return loss.view_count; }

  // Returns a sample's loss and saves its statistics. All lanes of the warp must call it.
  static GCFAGG_DEVICE float finish(const LossForwardArguments& p, int sample) {
    const Contrast& loss = p.loss;
    const auto term = [&](int number) {
      LogSum part;
      if (lane_index() < p.shares) part = p.sums_of<Sum>(number, sample)[lane_index()];
      return part.over_lanes<kLanes>();
    };
    const LogSum within_consensus = loss.is_symmetric() ? term(loss.term_count() - 1) : LogSum{};

    float total = 0;
    for (int view = 0; view < loss.view_count; ++view) {
      const float positive = p.positive(view, sample);
      const auto logarithm = [](const LogSum& sum) { return sum.shift + log2f(sum.sum); };

      const LogSum against_view = term(view);
      float first = 0, second = 0;
      if (loss.is_symmetric()) {
        const LogSum from_view = term(loss.number({view, loss.view_count})) + term(loss.number({view, view}));
        const LogSum from_consensus = against_view + within_consensus;
        total += (from_view.cross_entropy(positive) + from_consensus.cross_entropy(positive)) / 2;
        first = logarithm(from_view);
        second = logarithm(from_consensus);
      } else if (loss.is_spectral()) {
        total += against_view.sum / static_cast<float>(loss.samples - 1) - 2 * positive;
      } else {
        const float remainder =
            -expm1f((loss.logit_scale - against_view.shift) * kLn2 - logf(against_view.sum));
        total += (against_view.cross_entropy(positive) + logf(remainder)) / 2;
        first = logarithm(against_view);
        second = 1 / remainder;
      }
      if (lane_index() < 2) statistic(loss, view, lane_index(), sample) = lane_index() == 0 ? first : second;
    }
    return total;
  }

  static GCFAGG_DEVICE void prepare(const Backward& loss, const Operands& packed, Pair pair, int sample) {
    packed.anchors[packed.anchor_number(loss.number(pair), sample)] =
        loss.responds(pair, sample) ? anchor(loss, pair, sample) : silent_anchor();
  }

  // What each term that contains the positive <c_i, h_i> subtracts from the positive's slope.
  static GCFAGG_DEVICE float attraction(const Backward& loss, int sample) {
    return loss.own.contains(sample) ? loss.incoming(sample) * (loss.is_spectral() ? 1 : 0.5f) : 0;
  }

 private:
  // Two for each view and own sample. Symmetric form: log2 of the denominators anchored at the view and at
  // the consensus. Printed form: log2 of the row's sum, and that sum divided by the denominator.
  static GCFAGG_DEVICE float& statistic(const Contrast& loss, int view, int which, int sample) {
    return loss.statistic(2 * view + which, sample);
  }

  static GCFAGG_DEVICE Anchor anchor(const Backward& loss, Pair term, int sample) {
    const auto of = [&](int view, int which) { return statistic(loss, view, which, sample); };
    const float factor = attraction(loss, sample);
    if (loss.is_spectral()) return {0, factor / static_cast<float>(loss.samples - 1)};
    if (!loss.is_symmetric()) return {of(term.other, 0), factor * of(term.other, 1)};
    if (term.anchor < loss.view_count) return {of(term.anchor, 0), factor};
    if (term.other < loss.view_count) return {of(term.other, 1), factor};

    LogSum reciprocals;  // the term (c, c) is part of every view's denominator
#pragma unroll 1
    for (int view = 0; view < loss.view_count; ++view) reciprocals = reciprocals + LogSum{-of(view, 1), 1};
    return {-reciprocals.shift, factor * reciprocals.sum};
  }
};

}  // namespace gcfagg::cuda
