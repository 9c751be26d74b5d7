// From fused groups and their kernels to a plan.
#pragma once

#include "jit/backend.h"

typedef LIST(Kernel) KernelList;

typedef struct {
  const Backend *backend;
  const Computation *computation;
  const Fusion *fusion;
  const KernelList *kernels;  // one a group, in order
  Weights *weights;
  const Plan *sibling;  // whose symbols keep their numbers; or NULL
} PlanSource;

// A value of the plan that is to be a routine's address.
typedef struct {
  Slot slot;
  const Code *code;
} RoutineUse;

typedef LIST(RoutineUse) RoutineUses;

// The plan lives in `owner`, and lacks only the addresses of its code. Its steps name theirs by number.
Plan *make_plan(Arena *owner, Arena *scratch, const PlanSource *source, RoutineUses *routines);
bool plan_has_assumptions(const Plan *plan);
// Raises TG_ERROR_INTERNAL unless the runtime can follow it.
void verify_plan(const Plan *plan);
