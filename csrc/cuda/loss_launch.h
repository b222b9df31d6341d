// What the losses' launchers share.
#pragma once

#include <algorithm>

#include "launch.h"
#include "log_sum.h"
#include "responses.h"

namespace gcfagg::cuda {

inline Contrast contrast(const Loss& loss) {
  const bool is_symmetric = loss.kind == LossKind::symmetric;
  return {loss.kind,
          is_symmetric || loss.kind == LossKind::both_ways,
          is_symmetric || loss.kind == LossKind::within,
          checked_size(loss.view_count),
          checked_size(loss.samples),
          checked_size(loss.kind == LossKind::one_way ? loss.rows : loss.samples),
          checked_size(loss.width),
          {checked_size(loss.first_row), checked_size(loss.first_row + loss.rows)},
          loss.kind == LossKind::spectral ? 1 : static_cast<float>(kLog2E / loss.temperature),
          Array(loss.structure, loss.rows, loss.samples),
          loss.statistics};
}

// Queues the packing. It includes the anchors if `loss` has an incoming gradient. `views_as_rows` says
// whether any block of this pass will hold a view's rows.
Operands pack(const Context& context, const Loss& problem, const Backward& loss, bool views_as_rows);

// Into how many shares, each a block of its own, to cut `blocks` loops of `steps` steps. It takes the count
// that ends soonest if a multiprocessor runs one block at a time, and a block's start and end cost two steps.
// Several shares never make more than eight waves of blocks, which bounds their partial results.
inline int share_count(int64_t blocks, int steps, int most_shares) {
  int device, multiprocessors;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
  const auto waves = [&](int shares) { return (blocks * shares + multiprocessors - 1) / multiprocessors; };
  const auto cost = [&](int shares) { return waves(shares) * (ceil_div(steps, shares) + 2); };
  int best = 1;
  for (int shares = 2; shares <= std::min(steps, most_shares) && waves(shares) <= 8; ++shares) {
    if (cost(shares) < cost(best)) best = shares;
  }
  return best;
}

}  // namespace gcfagg::cuda
