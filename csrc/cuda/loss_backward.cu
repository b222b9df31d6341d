#include "gradient_sum_kernel.h"
#include "loss_launch.h"
#include "weight_gradient_kernel.h"

namespace gcfagg::cuda {
namespace {

void launch_feature_gradient(const Context& context, const Backward& loss, const Packed& packed,
                             GradientSumArguments& sums) {
  const bool of_views = sums.views.data, of_consensus = sums.consensus.data;
  if (!of_views && !of_consensus) return;
  sums.matrices = {of_views ? 0 : loss.view_count, loss.view_count + of_consensus};
  FeatureGradientPlan& plan = sums.features;
  plan.jobs = {of_consensus ? 0 : loss.consensus_jobs(),
               loss.consensus_jobs() + (of_views ? loss.view_count : 0)};
  plan.own_blocks = loss.own.in_units(kBlockRows);
  plan.pitch = packed.groups * kGroupWidth;

  int64_t parts = 0;  // of one block's rows each
  const auto sweep = [&](int row_blocks, int tiles) -> Sweep {
    const int64_t first = parts, unshared = int64_t{plan.jobs.size()} * row_blocks;
    const int shares = share_count(unshared * packed.slabs(), tiles);
    parts += unshared * shares;
    return {row_blocks, shares, checked_size(first)};
  };
  plan.of_own = sweep(plan.own_blocks.size(), packed.tiles);
  plan.of_others = sweep(ceil_div(loss.samples, kBlockRows) - plan.own_blocks.size(),
                         loss.own.in_units(packed.columns).size());
  plan.partials = context.workspace(int64_t{checked_size(parts * kBlockRows)} * plan.pitch);
  launch(context, packed.planes == 1 ? loss_feature_gradient<1> : loss_feature_gradient<2>,
         {parts * packed.slabs(), kThreads, stream_bytes(packed.planes)}, {loss, packed, plan});
}

void launch_weight_gradient(const Context& context, const Contrast& loss, const Packed& packed,
                            GradientSumArguments& sums) {
  if (!sums.structure.data) return;
  const bool two_sided = loss.is_symmetric() && loss.own.size() == loss.samples;
  const int row_blocks = loss.own.in_units(kBlockRows).size();
  const int64_t tiles = int64_t{row_blocks} * packed.tiles;
  const int shares = share_count(two_sided ? (tiles + packed.tiles) / 2 : tiles, loss.term_count());
  if (shares > 1) {
    const int pitch = ceil_div(loss.samples, kRun) * kRun;
    float* layers = context.workspace(int64_t{shares} * loss.own.size() * pitch);
    sums.structure_shares = shares;
    sums.structure_partials = Array({layers, Dtype::float32, pitch, 1}, loss.own.size(), loss.samples);
  }
  launch(context, packed.planes == 1 ? loss_weight_gradient<1> : loss_weight_gradient<2>,
         {tiles * shares, kThreads, stream_bytes(packed.planes)},
         {loss, packed, two_sided, shares, shares > 1 ? sums.structure_partials : sums.structure});
}

}  // namespace

void loss_backward(const Context& context, const Loss& problem, const LossGradients& gradients,
                   bool of_mean) {
  const Backward loss = {contrast(problem), gradients.of_losses, of_mean ? 0 : 1,
                         of_mean ? 1 / static_cast<float>(problem.rows) : 1};
  const Packed packed = pack(context, problem, loss);
  GradientSumArguments sums = {};
  sums.loss = loss;
  sums.slope_constant = loss.is_spectral() ? 2 : 1 / problem.temperature;
  sums.views = Array(gradients.views, problem.view_count * loss.samples, loss.width);
  sums.consensus = Array(gradients.consensus, loss.samples, loss.width);
  sums.structure = Array(gradients.structure, loss.own.size(), loss.samples);
  launch_feature_gradient(context, loss, packed, sums);
  launch_weight_gradient(context, loss, packed, sums);
  const int64_t runs = sums.feature_runs() + sums.structure_runs();
  launch(context, loss_gradient_sums, {(runs + kThreads - 1) / kThreads, kThreads, 0}, sums);
}

}  // namespace gcfagg::cuda
