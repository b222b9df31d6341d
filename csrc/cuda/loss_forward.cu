#include "loss_forward_kernels.h"
#include "loss_launch.h"

namespace gcfagg::cuda {

void loss_forward(const Context& context, const Loss& problem, float* losses) {
  const Contrast loss = contrast(problem);
  const Packed packed = pack(context, problem, {loss, nullptr, 0, 0});
  const int jobs = loss.consensus_jobs() + (loss.is_symmetric() ? loss.view_count : 0);
  const int64_t blocks = int64_t{jobs} * loss.own.in_units(kBlockRows).size();
  const int shares = share_count(blocks, packed.tiles), own = loss.own.size();
  const int64_t sum_floats = int64_t{2} * loss.term_count() * own * shares;
  float* workspace = context.workspace(sum_floats + int64_t{loss.view_count} * own);
  const LossForwardArguments arguments{
      loss, packed, jobs, shares, reinterpret_cast<LogSum*>(workspace), workspace + sum_floats, losses};
  launch(context, packed.planes == 1 ? loss_row_sums<1> : loss_row_sums<2>,
         {blocks * shares, kThreads, stream_bytes(packed.planes)}, arguments);
  launch(context, loss_from_sums, {ceil_div(own, kWarps), kThreads, 0}, arguments);
}

}  // namespace gcfagg::cuda
