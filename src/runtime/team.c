#include "runtime/team.h"

#include <omp.h>
#include <sched.h>

#include "base/float_mode.h"
#include "runtime/forks.h"

// Then a waiting thread gives way, in case the one that it waits for has no core.
enum { SPINS_BEFORE_YIELDING = 2000 };

enum { ALL_EVENTS = TEAM_STOPS | TEAM_REGROUPS };

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

// libgomp's barrier makes a system call each time, which costs more than a small level does.
unsigned team_meet(Member *member, unsigned events) {
  if (member->team_size == 1) return events;
  Barrier *barrier = member->barrier;
  unsigned awaited = (ALL_EVENTS + 1) * (unsigned)++member->barriers_passed, signal = 0;
  if (events) atomic_fetch_or(&barrier->events, events);
  if (atomic_fetch_add(&barrier->arrivals, 1) == member->team_size - 1) {
    atomic_store_explicit(&barrier->arrivals, 0, memory_order_relaxed);
    atomic_store_explicit(&barrier->signal, awaited | barrier->events, memory_order_release);
  }
  for (int spins = 0;
       ((signal = atomic_load_explicit(&barrier->signal, memory_order_acquire)) & ~ALL_EVENTS) != awaited;) {
    if (spins < SPINS_BEFORE_YIELDING) {
      spins++;
      relax();
    } else {
      sched_yield();
    }
  }
  return signal & ALL_EVENTS;
}

bool team_can_form(void) { return omp_get_active_level() < omp_get_max_active_levels(); }

// OpenMP's threads serve the whole process, and each has a float mode of its own.
static void take_part(Member *member, void (*work)(Member *, void *), void *data) {
  int depth = float_mode_enter();
  work(member, data);
  float_mode_leave(depth);
}

void team_run(int size, void (*work)(Member *, void *), void *data) {
  Barrier barrier = {0};
  if (size == 1) {
    work(&(Member){&barrier, .team_size = 1}, data);
  } else if (forks_have_taken_threads() && omp_get_level() == 0) {
    // libgomp starts new threads for a region inside another, even if that has only one.
#pragma omp parallel num_threads(1)
    team_run(size, work, data);
  } else {
#pragma omp parallel num_threads(size)
    take_part(&(Member){&barrier, omp_get_thread_num(), omp_get_num_threads(), 0}, work, data);
  }
}
