// A checked launch.
#pragma once

#include <cuda_runtime.h>

#include <climits>
#include <stdexcept>

#include "launchers.h"

namespace gcfagg::cuda {

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // reported now, so not again by a later call
  throw std::runtime_error(std::string("a gcfagg CUDA kernel could not start: ") + cudaGetErrorString(error));
}

// Rows and columns are numbered in 32 bits, with room to step past the end. Offsets take 64.
inline int checked_size(int64_t size) {
  if (size > INT_MAX / 2) throw std::length_error("a size is too large for gcfagg's CUDA kernels");
  return static_cast<int>(size);
}

struct Grid {
  int64_t blocks;
  int threads;
  int shared_bytes;  // always the same for one kernel, so that threads launching at once cannot lower its
                     // grant
};

template <typename Arguments>
void launch(const Context& context, void (*kernel)(Arguments), Grid grid, Arguments arguments) {
  if (grid.blocks == 0) return;
  if (grid.shared_bytes > 48 * 1024) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, grid.shared_bytes));
  }
  void* pointers[] = {&arguments};
  check(cudaLaunchKernel(kernel, dim3(checked_size(grid.blocks)), dim3(grid.threads), pointers,
                         grid.shared_bytes, static_cast<cudaStream_t>(context.stream)));
}

}  // namespace gcfagg::cuda
