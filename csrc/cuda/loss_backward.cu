#include "gradient_sum_kernel.h"
#include "loss_launch.h"
#include "rules.h"
#include "weight_gradient_kernel.h"

namespace gcfagg::cuda {
namespace {

template <typename Rule>
void launch_feature_gradient(const Context& context, const Backward& loss, const Operands& packed,
                             GradientSumArguments& sums) {
  const int first_of_views = loss.consensus_jobs();
  const Range jobs = {sums.consensus.data ? 0 : first_of_views,
                      first_of_views + (sums.views.data ? loss.view_count : 0)};
  if (jobs.size() == 0) return;
  FeatureGradientPlan& plan = sums.features;
  plan.own_blocks = loss.own.in_units(kBlockRows);
  plan.pitch = packed.groups * kGroupWidth;

  int64_t parts = 0;  // partial gradients so far, of kBlockRows rows each
  const auto sweep = [&](Range its_jobs, int end_block, Range gap, int tiles) -> Sweep {
    const int row_blocks = end_block - gap.size();
    const int64_t first = parts, unshared = int64_t{its_jobs.size()} * row_blocks;
    const int shares = share_count(unshared * packed.slabs(), tiles, Rule::Anchors::kMostShares);
    parts += unshared * shares;
    return {its_jobs, row_blocks, gap, shares, checked_size(first)};
  };
  // In a one-way loss, every row of the consensus is an own sample, and no row of the view is.
  const bool apart = loss.is_one_way();
  plan.of_own = sweep(apart ? Range{jobs.begin, first_of_views} : jobs, plan.own_blocks.end,
                      {0, plan.own_blocks.begin}, packed.tiles);
  plan.of_others = sweep(apart ? Range{first_of_views, jobs.end} : jobs, ceil_div(loss.samples, kBlockRows),
                         apart ? Range{} : plan.own_blocks, loss.own.in_units(packed.columns).size());
  plan.partials = context.workspace(int64_t{checked_size(parts * kBlockRows)} * plan.pitch);
  launch(context, loss_feature_gradient<Rule>,
         {parts * packed.slabs(), kThreads, stream_bytes(Rule::kPlanes)}, {loss, packed, plan});
}

void launch_weight_gradient(const Context& context, const Contrast& loss, const Operands& packed,
                            GradientSumArguments& sums) {
  if (!sums.structure.data) return;
  const bool two_sided = loss.is_symmetric() && loss.own.size() == loss.samples;
  const int row_blocks = loss.own.in_units(kBlockRows).size();
  const int64_t tiles = int64_t{row_blocks} * packed.tiles;
  const int shares = share_count(two_sided ? (tiles + packed.tiles) / 2 : tiles, loss.term_count(), kLanes);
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
  const bool views_as_rows = gradients.views.data || (gradients.structure.data && loss.views_anchor_terms);
  const Operands packed = pack(context, problem, loss, views_as_rows);
  GradientSumArguments sums = {};
  sums.loss = loss;
  sums.slope_constant = loss.is_spectral() ? 2 : 1 / problem.temperature;
  sums.views = Array(gradients.views, problem.view_count * loss.samples, loss.width);
  sums.consensus = Array(gradients.consensus, loss.consensus_rows, loss.width);
  sums.structure = Array(gradients.structure, loss.own.size(), loss.samples);
  with_rule(loss, packed, [&](auto choice) {
    launch_feature_gradient<typename decltype(choice)::Rule>(context, loss, packed, sums);
  });
  launch_weight_gradient(context, loss, packed, sums);
  const int64_t runs = sums.feature_runs() + sums.structure_runs();
  launch(context, loss_gradient_sums, {(runs + kThreads - 1) / kThreads, kThreads, 0}, sums);
}

}  // namespace gcfagg::cuda
