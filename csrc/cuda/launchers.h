// What the bindings call. Each launcher queues its kernels on the current device and returns at once.
#pragma once

#include <functional>
#include <string>

#include "../problem.h"

namespace gcfagg::cuda {

struct Context {
  void* stream;
  bool allow_tf32;
  // Allocates that many uninitialised floats, 16-byte aligned, for work that this call queues on `stream`.
  std::function<float*(int64_t)> workspace;
};

// `products` is q k^T, and may be `structure` itself. `probabilities`, the softmax before dropout, may be
// absent.
void structure_forward(const Context& context, const Structure& problem, Matrix products, Matrix structure,
                       Matrix probabilities);
void structure_backward(const Context& context, int64_t rows, int64_t columns, float scale, Matrix gradient,
                        Matrix structure, Matrix probabilities, Matrix logit_gradient);
void loss_forward(const Context& context, const Loss& loss, float* losses);
// With `of_mean`, the incoming gradient is one number: that of the losses' mean.
void loss_backward(const Context& context, const Loss& loss, const LossGradients& gradients, bool of_mean);

// The name of the CUDA error that keeps the kernels from loading on the current device, or "".
std::string load_error();

}  // namespace gcfagg::cuda
