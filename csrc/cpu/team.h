// Runs work on torch's OpenMP threads. Python passes in the runtime's entry points, so the compiler needs no
// OpenMP support (Apple's has none), and the module never loads a second runtime, which aborts on macOS.
#pragma once

#include <cstdint>

namespace gcfagg::cpu {

// Takes the addresses of GOMP_parallel, omp_get_thread_num and omp_get_num_threads, which GNU's, LLVM's and
// Intel's libraries all have. Until this is called, all workers run on the calling thread.
void use_openmp(uintptr_t parallel, uintptr_t thread_number, uintptr_t thread_count);

// Calls work(context, worker) for each worker, and returns when all are done.
void run_on_team(int workers, void (*work)(void* context, int worker), void* context);

}  // namespace gcfagg::cpu
