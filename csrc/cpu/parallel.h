// Runs work on torch's OpenMP threads.
#pragma once

#include "team.h"
#include "vector.h"

namespace gcfagg::cpu {
namespace {

// Sharp softmaxes give many denormals, which are very slow on x86 and far below any sum's rounding error.
// Arm flushes them too, so that the same values count as zero on both.
class FlushDenormals {
#if defined(__x86_64__)
  static constexpr unsigned kFlushResultsAndInputs = 0x8040;
  const unsigned saved_ = _mm_getcsr();

 public:
  FlushDenormals() { _mm_setcsr(saved_ | kFlushResultsAndInputs); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlushResultsAndInputs = 1 << 24;
  uint64_t saved_;

  static void set(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }

 public:
  FlushDenormals() {
    asm volatile("mrs %0, fpcr" : "=r"(saved_));
    set(saved_ | kFlushResultsAndInputs);
  }
  ~FlushDenormals() { set(saved_); }
#endif
};

// Calls work(worker) for each worker. Work is divided by worker, not by thread, so results are the same
// however many threads OpenMP grants.
template <typename Work>
void for_each_worker(int workers, Work work) {
  const auto run = [](void* context, int worker) {
    [[maybe_unused]] const FlushDenormals guard;
    (*static_cast<Work*>(context))(worker);
  };
  run_on_team(workers, run, &work);
}

template <typename Work>
void for_each_index(int64_t count, int workers, Work work) {
  for_each_worker(workers, [&](int worker) {
    for (int64_t i = count * worker / workers; i < count * (worker + 1) / workers; ++i) work(i);
  });
}

// Selects parts [first, last), out of `parts`, of one phase of a pass, for callers with their own threads.
struct Portion {
  int phase;
  int64_t first;
  int64_t last;
  int64_t parts;
};

// Like for_each_index. Given a portion, it runs only that portion's indices, on the calling thread.
template <typename Work>
void run_phase(int phase, const Portion* portion, int64_t count, int workers, Work work) {
  if (portion && portion->phase != phase) return;
  for_each_worker(portion ? 1 : workers, [&](int worker) {
    const Portion own = portion ? *portion : Portion{phase, worker, worker + 1, workers};
    for (int64_t i = count * own.first / own.parts; i < count * own.last / own.parts; ++i) work(i);
  });
}

}  // namespace
}  // namespace gcfagg::cpu
