// Software prefetching of the blocks that a worker needs next, one row between calls of the micro-kernel.
#pragma once

#include "copy.h"

namespace gcfagg::cpu {
namespace {

constexpr int64_t kLineBytes = 64;

class Prefetcher {
 public:
  // Pushes a block on the stack to fetch. It is ignored if the stack is full or its rows are not contiguous.
  void ask_for(const Matrix& block, int64_t rows, int64_t columns) {
    if (count_ == kCapacity || block.column_stride != 1) return;
    const int64_t bytes = element_bytes(block);
    blocks_[count_++] = {reinterpret_cast<uintptr_t>(block.data), rows, columns * bytes,
                         block.row_stride * bytes};
  }

  void forget_all() { count_ = 0; }

  GCFAGG_INLINE void fetch_a_row() {
    if (count_ == 0) return;
    Block& block = blocks_[count_ - 1];
    for (int64_t at = 0; at < block.row_bytes; at += kLineBytes) {
      __builtin_prefetch(reinterpret_cast<const void*>(block.next + at), 0, 2);
    }
    block.next += block.stride_bytes;
    if (--block.rows == 0) --count_;
  }

 private:
  struct Block {
    uintptr_t next;
    int64_t rows;
    int64_t row_bytes;
    int64_t stride_bytes;
  };
  static constexpr int kCapacity = 16;

  Block blocks_[kCapacity] = {};
  int count_ = 0;
};

}  // namespace
}  // namespace gcfagg::cpu
