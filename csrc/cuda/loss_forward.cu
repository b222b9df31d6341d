#include "loss_forward_kernels.h"
#include "loss_launch.h"
#include "rules.h"

namespace gcfagg::cuda {
namespace {

template <typename Rule>
void launch_forward(const Context& context, const Contrast& loss, const Operands& packed, float* losses) {
  using Anchors = typename Rule::Anchors;
  constexpr int64_t kFloatsInSum = sizeof(typename Anchors::Sum) / sizeof(float);
  const int jobs = loss.consensus_jobs() + (loss.views_anchor_terms ? loss.view_count : 0);
  const int64_t blocks = int64_t{jobs} * loss.own.in_units(kBlockRows).size();
  const int shares = share_count(blocks, packed.tiles, Anchors::kMostShares), own = loss.own.size();
  const int64_t sum_floats = kFloatsInSum * loss.term_count() * own * shares;
  float* workspace = context.workspace(sum_floats + int64_t{Anchors::positives(loss)} * own);
  const LossForwardArguments arguments{loss, packed, jobs, shares, workspace, workspace + sum_floats, losses};
  launch(context, loss_row_sums<Rule>, {blocks * shares, kThreads, stream_bytes(Rule::kPlanes)}, arguments);
  launch(context, loss_from_sums<Anchors>, {ceil_div(own, kWarps), kThreads, 0}, arguments);
}

}  // namespace

void loss_forward(const Context& context, const Loss& problem, float* losses) {
  const Contrast loss = contrast(problem);
  const Operands packed = pack(context, problem, {loss, nullptr, 0, 0}, loss.views_anchor_terms);
  with_rule(loss, packed, [&](auto choice) {
    launch_forward<typename decltype(choice)::Rule>(context, loss, packed, losses);
  });
}

}  // namespace gcfagg::cuda
