// Where the forward pass keeps each term's sums, between the kernel that makes them and the one that turns
// them into losses. A Sum is its rule's own type.
#pragma once

#include "packed.h"

namespace gcfagg::cuda {

struct LossForwardArguments {
  Contrast loss;
  Operands packed;
  int jobs;
  int shares;        // of the columns
  void* sums;        // [term][own sample][share]
  float* positives;  // [view][own sample]: the score of <c_i, h_i>, where S weights the pairs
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
