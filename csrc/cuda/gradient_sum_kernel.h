// Adds the blocks' partial gradients in a fixed order, and rounds them to their tensors' types.
#pragma once

#include "feature_gradient_kernel.h"

namespace gcfagg::cuda {

struct GradientSumArguments {
  Contrast loss;
  FeatureGradientPlan features;
  float slope_constant;  // the constant factor that the rules leave out of the slopes
  Array views;
  Array consensus;
  int structure_shares;  // zero when S's gradient was written directly
  Array structure_partials;
  Array structure;

  // Each thread sums one run of kRun entries. The features' runs come first in the grid, then those of S.
  GCFAGG_HOST_DEVICE int64_t feature_runs() const {
    return (int64_t{views.rows} + consensus.rows) * ceil_div(loss.width, kRun);
  }
  GCFAGG_HOST_DEVICE int64_t structure_runs() const {
    return structure_shares ? int64_t{loss.own.size()} * ceil_div(loss.samples, kRun) : 0;
  }
};

GCFAGG_DEVICE void add_run(const float* source, float (&sums)[kRun]) {
  float values[kRun];
  load_run<kRun>(source, values);
#pragma unroll
  for (int i = 0; i < kRun; ++i) sums[i] += values[i];
}

__global__ void __launch_bounds__(kThreads, 4) loss_gradient_sums(const GradientSumArguments p) {
  const Contrast& loss = p.loss;
  int64_t run = int64_t{BlockNumber().rest()} * kThreads + thread_index();
  float sums[kRun] = {};
  if (run < p.feature_runs()) {
    const int runs_in_row = ceil_div(loss.width, kRun);
    const int feature = static_cast<int>(run % runs_in_row) * kRun, row = static_cast<int>(run / runs_in_row);
    const bool is_view = row < p.views.rows;
    const int matrix = is_view ? row / loss.samples : loss.view_count;
    const int sample = is_view ? row % loss.samples : row - p.views.rows;
    const Range jobs = loss.jobs_of(matrix);
    const Sweep sweep = p.features.sweep_of(jobs.begin, sample / kBlockRows);
    for (int job = jobs.begin; job < jobs.end; ++job) {
      for (int share = 0; share < sweep.shares; ++share)
        add_run(p.features.partial(sweep.partial_row(job, share, sample)) + feature, sums);
    }
#pragma unroll
    for (float& sum : sums) sum *= p.slope_constant;
    if (is_view) {
      p.views.set_run(row, feature, sums);
    } else {
      p.consensus.set_run(sample, feature, sums);
    }
  } else if (run -= p.feature_runs(); run < p.structure_runs()) {
    const int runs_in_row = ceil_div(loss.samples, kRun);
    const int column = static_cast<int>(run) % runs_in_row * kRun, row = static_cast<int>(run) / runs_in_row;
    for (int share = 0; share < p.structure_shares; ++share) {
      add_run(p.structure_partials.layer(share).run_at<float>(row, column), sums);
    }
    p.structure.set_run(row, column, sums);
  }
}

}  // namespace gcfagg::cuda
