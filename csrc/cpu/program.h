// A training step as a list of operations on borrowed arrays. gcfagg_ext/_program.py writes it and owns them.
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

// Each kernel in step/ names its own operands and numbers.
struct Operation {
  Kind kind;
  int64_t units;  // of work, most often the result's rows. No bit depends on how they are cut into pieces.
  Operand operands[10];
  double numbers[6];
};

struct Piece {
  const Operation* operation;
  int64_t first;  // unit
  int64_t last;
};

// What one worker does between two waits. The shares of a stage are consecutive, and may run at once.
struct alignas(64) Share {
  const Piece* pieces;
  int64_t piece_count;
  int64_t stage_size;   // in shares
  int64_t times_taken;  // in this call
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
