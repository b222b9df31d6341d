// Runs work on torch's OpenMP threads.
#pragma once

#include "vector.h"

namespace gcfagg::cpu {
namespace {

// Sharp softmaxes give many denormals, which are very slow on x86 and far below any sum's rounding error.
class FlushDenormals {
#if defined(__x86_64__)
  static constexpr unsigned kFlushResultsAndInputs = 0x8040;
  const unsigned saved_ = _mm_getcsr();

 public:
  FlushDenormals() { _mm_setcsr(saved_ | kFlushResultsAndInputs); }
  ~FlushDenormals() { _mm_setcsr(saved_); }
#endif
};

// Calls work(worker) for each worker. Shares belong to workers, not threads, so results are the same
// however many threads OpenMP grants.
template <typename Work>
void for_each_worker(int workers, Work work) {
#ifdef _OPENMP
  // No num_threads below torch's count: changing a team's size makes OpenMP end and restart threads.
#pragma omp parallel for schedule(static, 1) if (workers > 1)
#endif
  for (int worker = 0; worker < workers; ++worker) {
    [[maybe_unused]] const FlushDenormals guard;
    work(worker);
  }
}

template <typename Work>
void for_each_index(int64_t count, int workers, Work work) {
  for_each_worker(workers, [&](int worker) {
    for (int64_t i = count * worker / workers; i < count * (worker + 1) / workers; ++i) work(i);
  });
}

// Parts [first, last) of `parts` of one phase of a pass, for a caller that has its own threads.
struct Portion {
  int phase;
  int64_t first;
  int64_t last;
  int64_t parts;
};

// As for_each_index or, given a portion, only what lies within that.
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
