// The fused losses as operations, one for each phase of a pass. A unit is one of the pass's workers.
#pragma once

#include "../loss_backward.h"
#include "../loss_forward.h"
#include "operand.h"

namespace gcfagg::cpu {
namespace {

void run_loss(const Operation& operation, int64_t first, int64_t last) {
  const Operand* operands = operation.operands;
  const Operand &workspace = operands[0], &statistics = operands[1], &kept = operands[2],
                &views = operands[3], &consensus = operands[4], &structure = operands[5],
                &losses = operands[6];
  const double* numbers = operation.numbers;
  const int64_t samples = consensus.rows;
  const Loss loss{static_cast<LossKind>(static_cast<int>(numbers[0])),
                  views.rows / samples,
                  samples,
                  consensus.columns,
                  0,
                  samples,
                  static_cast<float>(numbers[1]),
                  as_matrix(views),
                  as_matrix(consensus),
                  as_matrix(structure),
                  row_of(statistics, 0)};
  const Portion portion{static_cast<int>(numbers[2]), first, last, operation.units};
  const int workers = static_cast<int>(operation.units);
  if (operation.kind == Kind::loss) {
    forward_phases(loss, row_of(losses, 0), row_of(kept, 0), row_of(workspace, 0), workers, &portion);
  } else {  // where `losses` holds their gradient
    const LossGradients gradients{row_of(losses, 0), as_matrix(operands[7]), as_matrix(operands[8]),
                                  as_matrix(operands[9])};
    backward_phases(loss, gradients, false, row_of(kept, 0), row_of(workspace, 0), workers, &portion);
  }
}

}  // namespace
}  // namespace gcfagg::cpu
