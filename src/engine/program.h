// What stands behind tg_program.
#pragma once

#include <pthread.h>

#include "jit/recipe.h"
#include "runtime/plan.h"
#include "runtime/team.h"
#include "tgjit/program.h"

struct tg_program {
  Arena arena;
  Target target;
  ThreadBudget budget;
  bool forbids_variants;
  Recipe recipe;
  const Plan *plan;  // for calls that meet the assumptions
  // For those that do not; compiled when the first of them comes.
  _Atomic(const Plan *) general_plan;
  Arena general_arena;
  pthread_mutex_t compiling;
};

// Fills `*plan` with the general variant. `error` holds why it is needed.
tg_status program_general_plan(tg_program *program, const Plan **plan, tg_error *error);
