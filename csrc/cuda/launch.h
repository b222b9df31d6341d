// What every launcher needs: the choice of arithmetic, a plan that fills the card, and a checked launch.
#pragma once

#include <algorithm>
#include <climits>
#include <stdexcept>

#include "arithmetic.h"
#include "launchers.h"
#include "log_sum.h"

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

template <typename Body>
void with_math(const Context& context, Dtype dtype, Body body) {
  if (dtype == Dtype::float16) {
    body(HalfMath<Float16>{});
  } else if (dtype == Dtype::bfloat16) {
    body(HalfMath<BFloat16>{});
  } else if (context.allow_tf32) {
    body(Tf32Math{});
  } else {
    body(Float32Math{});
  }
}

inline int multiprocessors() {
  int device, count;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device));
  return count;
}

// Into at most `most` shares, or one, whose length is a multiple of `unit`.
inline Shares cut(Range whole, int unit, int most) {
  const int units = std::max(ceil_div(whole.size(), unit), 1);
  const int units_each = ceil_div(units, std::max(most, 1));
  return {whole, ceil_div(units, units_each), units_each * unit};
}

// Cuts `whole` into multiples of `unit`, until `blocks` times the shares come to four for each
// multiprocessor. Past that there is one share, so the partial results of several never take more than a
// bounded workspace.
inline Shares share_out(Range whole, int unit, int64_t blocks) {
  const int64_t wanted = 1 + (4 * multiprocessors() - 1) / std::max<int64_t>(blocks, 1);
  return cut(whole, unit, static_cast<int>(std::min<int64_t>(wanted, kLanes)));
}

inline PartialSums partial_sums(const Context& context, int sums, int rows, int shares) {
  return {reinterpret_cast<LogSum*>(context.workspace(int64_t{2} * sums * rows * shares)), rows, shares};
}

// The most that every card from sm_80 on gives to one block.
constexpr int kSharedBytesLimit = 99 * 1024;

template <typename Arguments>
void launch(const Context& context, void (*kernel)(Arguments), int64_t blocks, int shared_bytes,
            Arguments arguments) {
  if (blocks == 0) return;
  if (shared_bytes > 48 * 1024) {
    // Always the same value, so that threads launching at once cannot lower it for each other.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytesLimit));
  }
  void* pointers[] = {&arguments};
  check(cudaLaunchKernel(kernel, dim3(checked_size(blocks)), dim3(kThreads), pointers, shared_bytes,
                         static_cast<cudaStream_t>(context.stream)));
}

}  // namespace gcfagg::cuda
