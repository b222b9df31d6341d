// The fused losses as operations, one for each phase of a pass. A unit of work is one of the pass's workers.
#pragma once

#include "../loss/backward.h"
#include "../loss/forward.h"
#include "operand.h"

namespace gcfagg::cpu {
namespace {

void run_loss(const Operation& operation, int64_t first, int64_t last) {
  const Operand* operands = operation.operands;
  const Operand &workspace = operands[0], &statistics = operands[1], &kept = operands[2],
                &views = operands[3], &consensus = operands[4], &pairs = operands[5], &losses = operands[6];
  const double* numbers = operation.numbers;
  const int64_t samples = consensus.rows;
  const auto scale = static_cast<float>(numbers[3]), shift = static_cast<float>(numbers[4]);
  const bool has_factors = scale != 0;  // `pairs` then holds S's factors, not S
  const Loss loss{static_cast<LossKind>(static_cast<int>(numbers[0])),
                  views.rows / samples,
                  samples,
                  consensus.columns,
                  0,
                  samples,
                  static_cast<float>(numbers[1]),
                  as_matrix(views),
                  as_matrix(consensus),
                  has_factors ? Matrix{} : as_matrix(pairs),
                  has_factors ? Affinity{row_of(pairs, 0), pairs.columns, scale, shift} : Affinity{},
                  {},
                  row_of(statistics, 0)};
  const Portion portion{static_cast<int>(numbers[2]), first, last, operation.units};
  const int workers = static_cast<int>(operation.units);
  const KeptProducts products(row_of(kept, 0));
  if (operation.kind == Kind::loss) {
    ForwardPass<WeightedPairs>(loss, workers)
        .run_phases(row_of(losses, 0), products, row_of(workspace, 0), &portion);
  } else {  // in the backward pass, `losses` holds the incoming gradient
    const LossGradients gradients{row_of(losses, 0), as_matrix(operands[7]), as_matrix(operands[8]),
                                  as_matrix(operands[9])};
    BackwardPass<WeightedPairs>(loss, products, workers)
        .run_phases(gradients, false, row_of(workspace, 0), &portion);
  }
}

}  // namespace
}  // namespace gcfagg::cpu
