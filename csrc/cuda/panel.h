// The backward pass takes the n x n entries a panel at a time. One kernel leaves a panel's slopes in a
// workspace small enough to stay in the cache, and the next multiplies them into the features' gradients.
#pragma once

#include "array.h"
#include "tiling.h"

namespace gcfagg::cuda {

struct Panel {
  Range rows;  // own samples
  Range columns;
  Array first_slopes;

  // The slope of the loss along each of a term's products <anchor_i, other_j>.
  GCFAGG_DEVICE Array slopes(int term) const { return first_slopes.layer(term); }
};

}  // namespace gcfagg::cuda
