// The threads that run one stage: a single OpenMP region, with a barrier of our own inside it.
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

// The threads that a program's calls share.
typedef struct {
  int size;
  atomic_int busy;
} ThreadBudget;

typedef struct {
  alignas(CACHE_LINE) atomic_int arrivals;
  atomic_bool should_stop;
  alignas(CACHE_LINE) atomic_uint signal;  // twice the barriers passed, plus 1 if the team is to stop
} Barrier;

typedef struct {
  Barrier *barrier;
  int number, team_size;
  uint64_t barriers_passed;
} Member;

// Runs `work` on up to `wanted` threads, the caller's among them.
void team_run(ThreadBudget *budget, int wanted, void (*work)(Member *, void *), void *data);
// Waits for all members. True for all of them if any passed `stops`.
bool team_meet(Member *member, bool stops);
int team_default_size(void);
