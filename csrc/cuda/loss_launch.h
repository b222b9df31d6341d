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

// Launches loss_pack, which also prepares the anchors if `loss` has an incoming gradient. `views_as_rows`
// says whether any block of this pass takes its rows from a view.
Operands pack(const Context& context, const Loss& problem, const Backward& loss, bool views_as_rows);

// Chooses a split factor, as in split-K: each of `blocks` loops of `steps` steps is divided among this many
// blocks. It minimises the run time, assuming one block per multiprocessor at a time and two steps of
// overhead per block. A split never makes more than eight waves, which bounds the memory for partial results.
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
