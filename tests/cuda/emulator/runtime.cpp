// The few calls of the CUDA runtime that the launchers make. A launch beyond the card's limits is refused.
#include <climits>
#include <cstring>
#include <map>
#include <memory>

#include "cuda_runtime.h"

namespace emulator {

Device emulated_device;
char* shared_memory;

namespace {

constexpr size_t kDefaultSharedBytes = 48 * 1024;
std::map<const void*, size_t> granted_shared_bytes;

}  // namespace

cudaError_t grant_shared_bytes(const void* kernel, int bytes) {
  if (bytes > emulated_device.shared_bytes_limit) return cudaErrorInvalidValue;
  granted_shared_bytes[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const void* kernel, dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream,
                   const std::function<void()>& thread) {
  if (grid.x == 0 || grid.x > INT_MAX || block.x == 0 || block.x > 1024) return cudaErrorInvalidConfiguration;
  if (shared_bytes > std::max(kDefaultSharedBytes, granted_shared_bytes[kernel]))
    return cudaErrorInvalidValue;

  Device& device = emulated_device;
  if (device.launches < static_cast<int64_t>(std::size(device.blocks)))
    device.blocks[device.launches] = grid.x;
  ++device.launches;
  device.stream = stream;
  if (device.skip_blocks) return cudaSuccess;
  // On the heap and of the exact size, so that AddressSanitizer guards its ends.
  const std::unique_ptr<char[]> memory(new char[shared_bytes]);
  shared_memory = memory.get();
  for (unsigned index = 0; index < grid.x; ++index) {
    blockIdx.x = device.reverse_blocks ? grid.x - 1 - index : index;
    std::memset(shared_memory, 0xff, shared_bytes);  // NaN in every format
    run_block(block.x, thread);
    for (const auto& copies : copies_in_flight) {
      if (!copies.empty()) fail("a thread ended without waiting for its copies");
    }
  }
  return cudaSuccess;
}

}  // namespace emulator

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
    case cudaErrorInvalidValue:
      return "cudaErrorInvalidValue";
    case cudaErrorInvalidConfiguration:
      return "cudaErrorInvalidConfiguration";
    case cudaErrorInsufficientDriver:
      return "cudaErrorInsufficientDriver";
    case cudaErrorNoKernelImageForDevice:
      return "cudaErrorNoKernelImageForDevice";
    default:
      return "cudaErrorUnknown";
  }
}
