// A training step as a list of operations. gcfagg_ext/_program.py builds the list and owns the arrays.
#pragma once

#include <cstdint>

namespace gcfagg::cpu {

// A 2-D array of floats, or of int64 where an operation says so. A null `data` means "absent".
struct Operand {
  void* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

enum class Kind : int {
  draw,
  product,
  map,
  normalise,
  normalise_backward,
  softmax,
  softmax_backward,
  loss,
  loss_backward,
  adam,
  record
};

// The meaning of `operands` and `numbers` is defined by the operation's run_* function in step/.
struct Operation {
  Kind kind;
  int64_t units;  // of work, usually the result's rows. Results do not depend on how they are split.
  Operand operands[10];
  double numbers[6];
};

struct Piece {
  const Operation* operation;
  int64_t first;  // units [first, last) of the operation
  int64_t last;
};

// The task that one worker claims in a stage. A stage's shares are consecutive, and may run concurrently.
struct alignas(64) Share {
  const Piece* pieces;
  int64_t piece_count;
  int64_t stage_size;   // the number of shares in its stage
  int64_t times_taken;  // the steps of this call in which a worker has claimed it
};

struct Schedule {
  Share* shares;
  int64_t share_count;
  int workers;
};

struct StepNumber {
  int64_t overall;
  int64_t in_call;
};

}  // namespace gcfagg::cpu
