// The arguments of the forward kernels: loss_row_sums writes each term's partial row sums, and loss_from_sums
// turns them into losses. Each rule defines its own Sum type.
#pragma once

#include "packed.h"

namespace gcfagg::cuda {

struct LossForwardArguments {
  Contrast loss;
  Operands packed;
  int jobs;
  int shares;        // the columns are split among this many blocks
  void* sums;        // [term][own sample][share]
  float* positives;  // [view][own sample]: the score of <c_i, h_i>, for WeightedPairs only
  float* losses;

  template <typename Sum>
  GCFAGG_DEVICE Sum* sums_of(int term, int sample) const {
    return static_cast<Sum*>(sums) + (int64_t{term} * loss.own.size() + (sample - loss.own.begin)) * shares;
  }
  GCFAGG_DEVICE float& positive(int view, int sample) const {
    return positives[int64_t{view} * loss.own.size() + (sample - loss.own.begin)];
  }
};

}  // namespace gcfagg::cuda
