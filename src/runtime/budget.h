// The threads that a program's calls share. Nobody waits for them: a call always has its caller's thread, and
// between levels it gives up or takes on others, so that calls which overlap get fair parts.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int size;
  _Atomic(uint64_t) load;
} ThreadBudget;

// One call's part of a budget. It begins with only the first member set.
typedef struct {
  ThreadBudget *budget;
  int wanted, held;
  unsigned generation;  // of forks
  double spare_since;   // when more threads were first on offer; 0 if none are
} Lease;

// Returns the threads now held, from 1 to `wanted`. Wanting 0 ends the lease.
int lease_renew(Lease *lease, int wanted);
// Whether the call holds more than its part, or has held less for a while.
bool lease_is_outdated(Lease *lease);

// $OMP_NUM_THREADS, else the processors that affinity and quotas allow.
int budget_default_size(void);
