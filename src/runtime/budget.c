#include "runtime/budget.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "runtime/forks.h"
#include "runtime/quota.h"

// Longer than a busy caller leaves between two calls, whose thread would only have to be given back.
static const double seconds_before_growing = 200e-6;

// Sums over the leases.
typedef struct {
  uint64_t wanted : 30, held : 20, generation : 14;
} Load;

// OpenMP's own count may have been lowered by omp_set_num_threads, and knows nothing of quotas.
int budget_default_size(void) {
  const char *text = getenv("OMP_NUM_THREADS");
  int64_t asked = text ? strtoll(text, NULL, 10) : 0, most = omp_get_max_threads();
  if (asked > 0) return (int)min_i64(asked, most);
  int quota = quota_processors("");
  return (int)min_i64(min_i64(most, omp_get_num_procs()), quota ? quota : most);
}

// The leases of a parent process do not count.
static Load load_of_others(const Lease *lease, uint64_t word) {
  unsigned generation = forks_generation();
  Load load, none = {.generation = generation};
  memcpy(&load, &word, sizeof load);
  if (load.generation != none.generation) return none;
  if (lease->generation != generation) return load;
  return (Load){load.wanted - lease->wanted, load.held - lease->held, generation};
}

// In proportion to what each wants, as far as the others have made room.
static int threads_due(int64_t size, Load others, int wanted) {
  if (!wanted) return 0;
  if (!others.wanted) return wanted;
  int64_t demand = others.wanted + wanted, part = (size * wanted + demand / 2) / demand;
  return (int)clamp_i64(min_i64(part, size - others.held), 1, wanted);
}

int lease_renew(Lease *lease, int wanted) {
  ThreadBudget *budget = lease->budget;
  uint64_t seen = atomic_load(&budget->load), next = 0;
  int held = 0;
  do {
    Load others = load_of_others(lease, seen);
    held = threads_due(budget->size, others, wanted);
    memcpy(&next, &(Load){others.wanted + wanted, others.held + held, others.generation}, sizeof next);
  } while (!atomic_compare_exchange_weak(&budget->load, &seen, next));
  *lease = (Lease){budget, wanted, held, forks_generation(), 0};
  return held;
}

bool lease_is_outdated(Lease *lease) {
  if (lease->wanted == 1) return false;
  uint64_t word = atomic_load_explicit(&lease->budget->load, memory_order_relaxed);
  int due = threads_due(lease->budget->size, load_of_others(lease, word), lease->wanted);
  if (due <= lease->held) {
    lease->spare_since = 0;
    return due < lease->held;
  }
  double now = omp_get_wtime();
  if (lease->spare_since == 0) lease->spare_since = now;
  return now - lease->spare_since > seconds_before_growing;
}
