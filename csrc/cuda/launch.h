// Launches a kernel, and turns CUDA errors into exceptions.
#pragma once

#include <cuda_runtime.h>

#include <climits>
#include <stdexcept>

#include "launchers.h"

namespace gcfagg::cuda {

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // clears the error, so that a later call does not report it again
  throw std::runtime_error(std::string("a gcfagg CUDA kernel could not start: ") + cudaGetErrorString(error));
}

// Row and column indices are 32-bit, with headroom for loops to step past the end. Offsets are 64-bit.
inline int checked_size(int64_t size) {
  if (size > INT_MAX / 2) throw std::length_error("a size is too large for gcfagg's CUDA kernels");
  return static_cast<int>(size);
}

struct Grid {
  int64_t blocks;
  int threads;
  // Must be the same in every launch of a kernel. The opt-in limit is per kernel, so one host thread could
  // otherwise lower it just before another's launch.
  int shared_bytes;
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
