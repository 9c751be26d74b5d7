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
  _Atomic(uint64_t) busy;  // threads at work; the upper half says in which generation of forks
} ThreadBudget;

typedef struct {
  alignas(CACHE_LINE) atomic_int arrivals;
  atomic_uint news;
  alignas(CACHE_LINE) atomic_uint signal;  // the barriers passed, above the bits of the news
} Barrier;

typedef struct {
  Barrier *barrier;
  int number, team_size;
  uint64_t barriers_passed;
} Member;

// Runs `work` on up to `wanted` threads, the caller's among them.
void team_run(ThreadBudget *budget, int wanted, void (*work)(Member *, void *), void *data);
// Whether more threads are at work than the budget has, since further callers have come.
bool team_is_crowded(const ThreadBudget *budget);

enum { TEAM_STOPS = 1, TEAM_REGROUPS = 2 };
// Waits for all members, and tells each the news that any of them brought. A team ends on news.
unsigned team_meet(Member *member, unsigned news);

// $OMP_NUM_THREADS, else the processors that affinity and quotas allow.
int team_default_size(void);
