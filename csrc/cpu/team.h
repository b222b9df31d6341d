// Borrows torch's OpenMP threads. Python passes in the library's entry points, so the compiler needs no
// OpenMP (Apple's has none), and the module can never bring a second one, which on macOS aborts the process.
#pragma once

#include <cstdint>

namespace gcfagg::cpu {

// Takes the addresses of GOMP_parallel, omp_get_thread_num and omp_get_num_threads, which GNU's, LLVM's and
// Intel's libraries all have. Until then, all workers run on the calling thread.
void use_openmp(uintptr_t parallel, uintptr_t thread_number, uintptr_t thread_count);

// Calls work(context, worker) for each worker, and returns when all are done.
void run_on_team(int workers, void (*work)(void* context, int worker), void* context);

}  // namespace gcfagg::cpu
