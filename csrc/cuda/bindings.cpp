#include "../bindings.h"

#include "launchers.h"

namespace gcfagg::cuda {
namespace {

// The stream's handle, whether TF32 is allowed, and an allocator from a float count to an address.
using ContextTuple = std::tuple<Address, bool, pybind11::function>;

Context unpack_context(const ContextTuple& fields) {
  const auto& [stream, allow_tf32, lend] = fields;
  return {pointer<void>(stream), allow_tf32,
          [lend = lend](int64_t floats) { return pointer<float>(lend(floats).cast<Address>()); }};
}

}  // namespace

PYBIND11_MODULE(_cuda_kernels, module) {
  module.def("load_error", load_error);
  module.def("structure_forward",
             [](const ContextTuple& context, const StructureTuple& problem, const MatrixTuple& products,
                const MatrixTuple& structure, const MatrixTuple& probabilities) {
               structure_forward(unpack_context(context), unpack(problem), unpack(products),
                                 unpack(structure), unpack(probabilities));
             });
  module.def("structure_backward", [](const ContextTuple& context, int64_t rows, int64_t columns, float scale,
                                      const MatrixTuple& gradient, const MatrixTuple& structure,
                                      const MatrixTuple& probabilities, const MatrixTuple& logit_gradient) {
    structure_backward(unpack_context(context), rows, columns, scale, unpack(gradient), unpack(structure),
                       unpack(probabilities), unpack(logit_gradient));
  });
  module.def("loss_forward", [](const ContextTuple& context, const LossTuple& loss, Address losses) {
    loss_forward(unpack_context(context), unpack(loss), pointer<float>(losses));
  });
  module.def("loss_backward", [](const ContextTuple& context, const LossTuple& loss,
                                 const LossGradientsTuple& gradients, bool of_mean) {
    loss_backward(unpack_context(context), unpack(loss), unpack(gradients), of_mean);
  });
}

}  // namespace gcfagg::cuda
