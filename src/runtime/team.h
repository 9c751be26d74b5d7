// The threads that run one stage: a single OpenMP region, with a barrier of our own inside it.
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

typedef struct {
  alignas(CACHE_LINE) atomic_int arrivals;
  atomic_uint events;
  alignas(CACHE_LINE) atomic_uint signal;  // the barriers passed, above the bits of the events
} Barrier;

typedef struct {
  Barrier *barrier;
  int number, team_size;
  uint64_t barriers_passed;
} Member;

// Runs `work` on up to `size` threads, the caller's among them.
void team_run(int size, void (*work)(Member *, void *), void *data);
// False inside an OpenMP region of the caller's, unless nesting is on.
bool team_can_form(void);

enum { TEAM_STOPS = 1, TEAM_REGROUPS = 2 };
// Waits for all members, and tells each the events that any of them brought. A team ends on events.
unsigned team_meet(Member *member, unsigned events);
