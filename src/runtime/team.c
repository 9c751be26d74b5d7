#include "runtime/team.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include "base/integer.h"

// Then a waiting thread gives way, in case the one that it waits for has no core.
enum { SPINS_BEFORE_YIELDING = 2000 };

// libgomp hangs in a child that waits for its parent's threads, so they are let go before a fork.
static void release_threads(void) { omp_pause_resource_all(omp_pause_soft); }
__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(release_threads, NULL, NULL);
}

int team_default_size(void) { return omp_get_max_threads(); }

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

// libgomp's barrier makes a system call each time, which costs more than a small level does.
bool team_meet(Member *member, bool stops) {
  if (member->team_size == 1) return stops;
  Barrier *barrier = member->barrier;
  unsigned awaited = 2 * (unsigned)++member->barriers_passed, signal = 0;
  if (stops) barrier->should_stop = true;
  if (atomic_fetch_add(&barrier->arrivals, 1) == member->team_size - 1) {
    atomic_store_explicit(&barrier->arrivals, 0, memory_order_relaxed);
    atomic_store_explicit(&barrier->signal, awaited + barrier->should_stop, memory_order_release);
  }
  for (int spins = 0;
       ((signal = atomic_load_explicit(&barrier->signal, memory_order_acquire)) & ~1U) != awaited;) {
    if (spins < SPINS_BEFORE_YIELDING) {
      spins++;
      relax();
    } else {
      sched_yield();
    }
  }
  return signal & 1;
}

// The caller's own thread is always granted.
static int take_threads(ThreadBudget *budget, int wanted) {
  int busy = atomic_load(&budget->busy), taken = 0;
  do {
    taken = (int)clamp_i64(budget->size - busy, 1, wanted);
  } while (!atomic_compare_exchange_weak(&budget->busy, &busy, busy + taken));
  return taken;
}

void team_run(ThreadBudget *budget, int wanted, void (*work)(Member *, void *), void *data) {
  Barrier barrier = {0};
  int taken = take_threads(budget, wanted);
  if (taken == 1) {
    work(&(Member){&barrier, .team_size = 1}, data);
  } else {
#pragma omp parallel num_threads(taken)
    work(&(Member){&barrier, omp_get_thread_num(), omp_get_num_threads(), 0}, data);
  }
  atomic_fetch_sub(&budget->busy, taken);
}
