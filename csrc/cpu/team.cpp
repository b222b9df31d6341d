#include "team.h"

namespace gcfagg::cpu {
namespace {

struct OpenMp {
  void (*parallel)(void (*body)(void*), void* argument, unsigned threads, unsigned flags);
  int (*thread_number)();
  int (*thread_count)();
} openmp;

struct Job {
  int workers;
  void (*work)(void*, int);
  void* context;

  void run_every(int step, int first) const {
    for (int worker = first; worker < workers; worker += step) work(context, worker);
  }
};

void run_own_workers(void* job) {
  static_cast<const Job*>(job)->run_every(openmp.thread_count(), openmp.thread_number());
}

}  // namespace

void use_openmp(uintptr_t parallel, uintptr_t thread_number, uintptr_t thread_count) {
  openmp = {reinterpret_cast<decltype(OpenMp::parallel)>(parallel),
            reinterpret_cast<int (*)()>(thread_number), reinterpret_cast<int (*)()>(thread_count)};
}

void run_on_team(int workers, void (*work)(void*, int), void* context) {
  // Keep the default team size even with fewer workers: resizing makes OpenMP end and restart threads.
  constexpr unsigned kAsManyThreadsAsTorch = 0;
  Job job{workers, work, context};
  if (workers > 1 && openmp.parallel) {
    openmp.parallel(run_own_workers, &job, kAsManyThreadsAsTorch, 0);
  } else {
    job.run_every(1, 0);
  }
}

}  // namespace gcfagg::cpu
