#include "launch.h"
#include "structure_kernels.h"

namespace gcfagg::cuda {

void structure_forward(const Context& context, const Structure& problem, int64_t width, Matrix q, Matrix k,
                       Matrix structure, Matrix probabilities) {
  const int rows = checked_size(problem.rows), columns = checked_size(problem.columns);
  const Matrix logit_storage =
      structure.dtype == Dtype::float32
          ? structure
          : Matrix{context.workspace(int64_t{rows} * columns), Dtype::float32, columns, 1};
  const Array logits(logit_storage, rows, columns);

  const int64_t row_tiles = ceil_div(rows, kTileRows);
  const Shares tiles = share_out({0, columns}, kTileColumns, row_tiles);
  const PartialSums sums = partial_sums(context, 1, rows, tiles.count);
  with_math(context, q.dtype, [&](auto math) {
    using Math = decltype(math);
    launch(context, structure_logits<Math>, row_tiles * tiles.count, StructureEngine<Math>::shared_bytes(2),
           {operand(q, rows, width), operand(k, columns, width), checked_size(width),
            static_cast<float>(problem.scale * kLog2E), tiles, logits, sums});
  });

  // Rows are cut four times finer than tiles are: a pass over memory needs more warps to hide its latency.
  const int64_t row_groups = ceil_div(rows, kWarps);
  const Shares runs = share_out({0, columns}, kLanes * kRun, row_groups / 4);
  launch(context, structure_normalise, row_groups * runs.count, 0,
         {logits, sums, runs, problem.first_row, problem.dropout, Array(structure, rows, columns),
          Array(probabilities, rows, columns)});
}

void structure_backward(const Context& context, int64_t rows, int64_t columns, float scale, Matrix gradient,
                        Matrix structure, Matrix probabilities, Matrix logit_gradient) {
  const auto array = [&](const Matrix& matrix) { return Array(matrix, rows, checked_size(columns)); };
  launch(context, structure_logit_gradient, rows, kWarps * sizeof(float),
         {array(gradient), array(structure), array(probabilities), scale, array(logit_gradient)});
}

std::string load_error() {
  cudaFuncAttributes attributes;
  const cudaError_t error = cudaFuncGetAttributes(&attributes, structure_normalise);
  cudaGetLastError();
  return error == cudaSuccess ? "" : cudaGetErrorName(error);
}

}  // namespace gcfagg::cuda
