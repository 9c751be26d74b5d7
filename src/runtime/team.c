#include "runtime/team.h"

#include <omp.h>
#include <sched.h>
#include <stdlib.h>

#include "base/integer.h"
#include "runtime/forks.h"
#include "runtime/quota.h"

// Then a waiting thread gives way, in case the one that it waits for has no core.
enum { SPINS_BEFORE_YIELDING = 2000 };

enum { ALL_NEWS = TEAM_STOPS | TEAM_REGROUPS, GENERATION_SHIFT = 32 };

// OpenMP's own count may have been lowered by omp_set_num_threads, and knows nothing of quotas.
int team_default_size(void) {
  const char *text = getenv("OMP_NUM_THREADS");
  int64_t asked = text ? strtoll(text, NULL, 10) : 0, most = omp_get_max_threads();
  if (asked > 0) return (int)min_i64(asked, most);
  int quota = quota_processors("");
  return (int)min_i64(min_i64(most, omp_get_num_procs()), quota ? quota : most);
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

// libgomp's barrier makes a system call each time, which costs more than a small level does.
unsigned team_meet(Member *member, unsigned news) {
  if (member->team_size == 1) return news;
  Barrier *barrier = member->barrier;
  unsigned awaited = (ALL_NEWS + 1) * (unsigned)++member->barriers_passed, signal = 0;
  if (news) atomic_fetch_or(&barrier->news, news);
  if (atomic_fetch_add(&barrier->arrivals, 1) == member->team_size - 1) {
    atomic_store_explicit(&barrier->arrivals, 0, memory_order_relaxed);
    atomic_store_explicit(&barrier->signal, awaited | barrier->news, memory_order_release);
  }
  for (int spins = 0;
       ((signal = atomic_load_explicit(&barrier->signal, memory_order_acquire)) & ~ALL_NEWS) != awaited;) {
    if (spins < SPINS_BEFORE_YIELDING) {
      spins++;
      relax();
    } else {
      sched_yield();
    }
  }
  return signal & ALL_NEWS;
}

bool team_is_crowded(const ThreadBudget *budget) {
  return (int)(uint32_t)atomic_load_explicit(&budget->busy, memory_order_relaxed) > budget->size;
}

// The caller's own thread is always granted. Those that were at work in a parent process do not count.
static int take_threads(ThreadBudget *budget, int wanted) {
  uint64_t idle = (uint64_t)forks_generation() << GENERATION_SHIFT, seen = atomic_load(&budget->busy);
  int64_t busy = 0, taken = 0;
  do {
    busy = (seen ^ idle) >> GENERATION_SHIFT ? 0 : (uint32_t)seen;
    taken = clamp_i64(budget->size - busy, 1, wanted);
  } while (!atomic_compare_exchange_weak(&budget->busy, &seen, idle + (uint64_t)(busy + taken)));
  return (int)taken;
}

void team_run(ThreadBudget *budget, int wanted, void (*work)(Member *, void *), void *data) {
  Barrier barrier = {0};
  if (wanted > 1 && omp_get_active_level() >= omp_get_max_active_levels()) wanted = 1;
  int taken = take_threads(budget, wanted);
  if (taken == 1) {
    work(&(Member){&barrier, .team_size = 1}, data);
  } else {
#pragma omp parallel num_threads(taken)
    work(&(Member){&barrier, omp_get_thread_num(), omp_get_num_threads(), 0}, data);
  }
  atomic_fetch_sub(&budget->busy, taken);
}
