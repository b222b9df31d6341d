#include "launch.h"
#include "structure_kernels.h"

namespace gcfagg::cuda {

void structure_forward(const Context& context, const Structure& problem, Matrix products, Matrix structure,
                       Matrix probabilities) {
  const auto array = [&](const Matrix& matrix) {
    return Array(matrix, problem.rows, checked_size(problem.columns));
  };
  launch(context, row::structure_softmax, {problem.rows, row::kThreads, row::kSharedBytes},
         {array(products), problem.scale, problem.first_row, problem.dropout, array(structure),
          array(probabilities)});
}

void structure_backward(const Context& context, int64_t rows, int64_t columns, float scale, Matrix gradient,
                        Matrix structure, Matrix probabilities, Matrix logit_gradient) {
  const auto array = [&](const Matrix& matrix) { return Array(matrix, rows, checked_size(columns)); };
  launch(context, row::structure_logit_gradient, {rows, row::kThreads, row::kSharedBytes},
         {array(gradient), array(structure), array(probabilities), scale, array(logit_gradient)});
}

std::string load_error() {
  cudaFuncAttributes attributes;
  const cudaError_t error = cudaFuncGetAttributes(&attributes, row::structure_softmax);
  cudaGetLastError();
  return error == cudaSuccess ? "" : cudaGetErrorName(error);
}

}  // namespace gcfagg::cuda
