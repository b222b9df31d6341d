// The gradients of the views and the consensus: a panel's slopes times the features. A block owns 64 rows of
// a pair's first matrix, so it needs no atomics.
#pragma once

#include "contrast.h"
#include "panel.h"

namespace gcfagg::cuda {

// Sums that panel after panel adds to, as [pair][share][sample][feature].
struct PartialGradients {
  Range pairs;
  Range samples;
  int shares;
  int pitch;
  float* data;

  GCFAGG_DEVICE float* of(int pair, int share, int sample) const {
    const int64_t part = int64_t{pair - pairs.begin} * shares + share;
    return data + (part * samples.size() + (sample - samples.begin)) * pitch;
  }
};

// Carries a panel's slopes to the samples on one of its sides, from the `others` on its other side.
struct Sweep {
  Range samples;
  Shares others;
  bool continues;  // an earlier panel has begun these samples' sums
  PartialGradients partials;

  GCFAGG_HOST_DEVICE int64_t blocks(int width) const {
    return int64_t{partials.pairs.size()} * ceil_div(width, kLossSlab) * others.count *
           ceil_div(samples.size(), kTileRows);
  }
};

struct FeatureGradientArguments {
  Contrast loss;
  Panel panel;
  Sweep to_rows;  // takes the first blocks
  Sweep to_columns;
};

template <typename Math>
__global__ void __launch_bounds__(kThreads, 2) loss_feature_gradient(const FeatureGradientArguments p) {
  const Contrast& loss = p.loss;
  const Panel& panel = p.panel;
  BlockNumber block;
  const bool to_rows = block.is_among_first(static_cast<int>(p.to_rows.blocks(loss.width)));
  const Sweep sweep = to_rows ? p.to_rows : p.to_columns;
  const int number = sweep.partials.pairs.begin + block.take(sweep.partials.pairs.size());
  const int first_feature = block.take(ceil_div(loss.width, kLossSlab)) * kLossSlab;
  const int share = block.take(sweep.others.count);
  const int first_sample = sweep.samples.begin + block.rest() * kTileRows;
  const Range others = sweep.others[share];
  const Pair pair = loss.pair(number);
  const int features = min(kLossSlab, loss.width - first_feature);

  const auto features_at = [&](int other) {
    return other < others.end ? Slab{{}, loss.matrix(pair.other).from(other), first_feature} : Slab{};
  };
  const auto slopes_at = [&](int other) {
    if (other >= others.end) return Patch{};
    const int i = first_sample - sweep.samples.begin, j = other - sweep.others.whole.begin;
    // A two-sided panel holds nothing below the diagonal: those slopes are the mirrored term's.
    if (loss.is_two_sided() ? other >= first_sample : to_rows) {
      return DirectWindow{panel.slopes(number), i, j}.load();
    }
    return MirroredWindow{panel.slopes(loss.number(pair.mirrored())), j, i}.load();
  };
  Patch gradients[LossEngine<Math>::kGroups] = {};
  const auto for_each_run = [&](auto move) {
#pragma unroll
    for (int group = 0; group < LossEngine<Math>::kGroups; ++group) {
      for_each_entry([&](int r, int k) {
        const int sample = first_sample + patch_row(r), feature = group * kFeatureGroup + group_feature() + k;
        if (k % kRun != 0 || feature >= features || sample >= sweep.samples.end) return;
        move(sweep.partials.of(number, share, sample) + first_feature + feature, &gradients[group][r][k]);
      });
    }
  };

  LossEngine<Math> engine(loss.width, features_at(others.begin));
  if (sweep.continues) for_each_run([](float* partial, float* run) { load_run<kRun>(partial, run); });
  Patch next = slopes_at(others.begin);
  for (int other = others.begin; other < others.end; other += kTileColumns) {
    const Patch slopes = next;
    next = slopes_at(other + kTileColumns);  // the product hides the wait
    engine.advance(features_at(other + kTileColumns));
    engine.add_weighted_columns(slopes, features, gradients);
  }
  for_each_run([](float* partial, float* run) { store_run<kRun>(partial, run); });
}

}  // namespace gcfagg::cuda
