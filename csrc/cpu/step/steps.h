// Runs a program for several steps, with work stealing, since the OS may deschedule a worker at any time.
#pragma once

#include <sched.h>

#include "adam.h"
#include "contrast.h"
#include "draw.h"
#include "linear.h"
#include "rowwise.h"

namespace gcfagg::cpu {
namespace {

void run_piece(const Piece& piece, StepNumber step) {
  const Operation& operation = *piece.operation;
  const int64_t first = piece.first, last = piece.last;
  switch (operation.kind) {
    case Kind::draw:
      return run_draw(operation, first, last, step.overall);
    case Kind::product:
      return run_product(operation, first, last);
    case Kind::map:
      return run_map(operation, first, last);
    case Kind::normalise:
      return run_normalise(operation, first, last);
    case Kind::normalise_backward:
      return run_normalise_backward(operation, first, last);
    case Kind::softmax:
      return run_softmax(operation, first, last);
    case Kind::softmax_backward:
      return run_softmax_backward(operation, first, last);
    case Kind::loss:
    case Kind::loss_backward:
      return run_loss(operation, first, last);
    case Kind::adam:
      return run_adam(operation, first, last, step.in_call);
    case Kind::record:
      *row_of(operation.operands[0], step.in_call) = *row_of(operation.operands[1], 0);
  }
}

// Spins, then yields: a long wait means that another worker was descheduled and may need this core.
inline void wait_until(const int64_t& counter, int64_t least) {
  constexpr int kSpins = 1000;
  for (int spins = 0; __atomic_load_n(&counter, __ATOMIC_ACQUIRE) < least;) {
    if (spins == kSpins) {
      sched_yield();
    } else {
      ++spins;
#if defined(__x86_64__)
      _mm_pause();
#elif defined(__aarch64__)
      asm volatile("isb");  // the `yield` instruction is a no-op on most cores
#endif
    }
  }
}

inline bool claim(Share& share, int64_t step) {
  return __atomic_load_n(&share.times_taken, __ATOMIC_RELAXED) == step &&
         __atomic_compare_exchange_n(&share.times_taken, &step, step + 1, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED);
}

// In each stage a worker runs its own share, and then steals any that is unclaimed. So it waits only for work
// to finish, never for another worker to arrive as at a barrier.
void take_steps(const Schedule& schedule, int64_t first_step, int64_t steps) {
  for (int64_t i = 0; i < schedule.share_count; ++i) schedule.shares[i].times_taken = 0;
  struct alignas(64) {
    int64_t shares = 0;
  } finished;
  for_each_worker(schedule.workers, [&, schedule](int worker) {
    for (int64_t step = 0; step < steps; ++step) {
      for (int64_t stage = 0, size; stage < schedule.share_count; stage += size) {
        size = schedule.shares[stage].stage_size;
        if (worker >= size) continue;
        wait_until(finished.shares, step * schedule.share_count + stage);
        for (int64_t i = 0; i < size; ++i) {
          Share& share = schedule.shares[stage + (worker + i) % size];
          if (!claim(share, step)) continue;
          for (int64_t j = 0; j < share.piece_count; ++j)
            run_piece(share.pieces[j], {first_step + step, step});
          __atomic_fetch_add(&finished.shares, 1, __ATOMIC_RELEASE);
        }
      }
    }
  });
}

}  // namespace
}  // namespace gcfagg::cpu
