// Runs CUDA kernels on the host, a block at a time, with one fiber for each thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace emulator {

constexpr int kLanes = 32;

// What one lane brings to an instruction that its whole warp executes together, and takes from it.
struct Lane {
  uint32_t a[4];
  uint32_t b[2];
  float sums[4];
  const void* address;
  int argument;
};
using Warp = Lane[kLanes];
using Instruction = void (*)(Warp&);

// instructions.cpp
void shuffle(Warp& warp);                   // a[0] of lane `argument`
void maximum(Warp& warp);                   // of all lanes' `argument`
void load_matrices(Warp& warp);             // deals out the rows in a[], which were read from `address`
void load_transposed_matrices(Warp& warp);  // likewise
void check_banks(Warp& warp);               // of an access to `argument` bytes at `address`
void mma(Warp& warp);

// threads.cpp
constexpr int kMostThreads = 256;
void run_block(unsigned threads, const std::function<void()>& kernel);
Lane& this_lane();
void execute(Instruction instruction);
void barrier();
[[noreturn]] void fail(const char* message);

// Python reads and sets this through ctypes.
struct Device {
  int multiprocessors;
  int shared_bytes_limit;
  int load_error;
  int reverse_blocks;
  int skip_blocks;  // launches are then only checked and counted
  int64_t launches;
  int64_t bank_conflicts;
  int64_t tensor_instructions;
  int64_t blocks[8];  // of the first launches counted
  void* stream;       // of the last launch
};
extern "C" __attribute__((visibility("default"))) Device emulated_device;

extern char* shared_memory;

}  // namespace emulator
