// Shares a stage's steps among threads, and runs them level by level.
#include <inttypes.h>
#include <omp.h>

#include "base/integer.h"
#include "runtime/call.h"

// What waking a team costs. Sharing must save more.
enum { TEAM_CYCLES = 8000 };

static Grid grid_of(const Call *call, const Work *work) {
  const int64_t *values = call->values;
  double cycles = 1.0 / call->plan->operations_per_cycle;
  return (Grid){values[work->rows],
                values[work->columns],
                values[work->batch_rows],
                (double)values[work->element_cost] * cycles,
                (double)values[work->row_cost] * cycles,
                (double)values[work->column_cost] * cycles,
                work->row_grain,
                work->column_grain};
}

// Parts are dealt out in turn, so that small steps of one level run side by side. Returns the cycles saved.
static double share_level(const Call *call, const Level *level, int threads, int *busiest) {
  double alone = 0, together = 0, longest = 0;
  int dealt = 0;
  for (int i = level->first_step; i < level->first_step + level->step_count; i++) {
    Share *share = &call->shares[i];
    share->grid = grid_of(call, &call->plan->steps.items[i].work);
    share->partition = partition_grid(&share->grid, threads);
    share->first_thread = dealt % threads;
    dealt += partition_count(share->partition);
    alone += partition_grid(&share->grid, 1).cycles;
    together += share->partition.cycles * partition_count(share->partition);
    if (share->partition.cycles > longest) longest = share->partition.cycles;
  }
  *busiest = max_int(*busiest, (int)min_i64(dealt, threads));
  return alone - (together / threads > longest ? together / threads : longest);
}

static int share_levels(const Call *call, const Stage *stage, int threads) {
  double saved = 0, repeats[MAX_LOOP_DEPTH + 1] = {1};
  int busiest = 1;
  FOR_EACH (level, &stage->levels) {
    if (level->kind == LEVEL_LOOP)
      repeats[level->depth + 1] = repeats[level->depth] * (double)call->values[level->iterations];
    if (level->kind == LEVEL_STEPS)
      saved += repeats[level->depth] * share_level(call, level, threads, &busiest);
  }
  return saved > TEAM_CYCLES ? busiest : 1;
}

void share_steps(Call *call, int stage) {
  const Stage *plan = &call->plan->stages.items[stage];
  StageState *state = &call->stages[stage];
  state->threads = share_levels(call, plan, call->budget->size);
  if (state->threads == 1) share_levels(call, plan, 1);
  int64_t scratch = 0;
  for (int i = plan->first_step; i < plan->first_step + plan->step_count; i++)
    if (partition_count(call->shares[i].partition))
      scratch = max_i64(scratch, call->values[call->plan->steps.items[i].scratch_bytes]);
  state->scratch_bytes = (size_t)scratch;
}

// ---- Running ----

typedef struct {
  Call *call;
  int stage;
  bool profiles;
  atomic_flag has_fault;
  Fault fault;
  bool was_stopped;
} Execution;

static void run_step(const Call *call, const Member *member, int index, Task *task) {
  const Step *step = &call->plan->steps.items[index];
  const Share *share = &call->shares[index];
  int first = (int)floor_mod(member->number - share->first_thread, member->team_size);
  for (int part = first; part < partition_count(share->partition); part += member->team_size) {
    partition_part(&share->grid, share->partition, part, task);
    step->run(call->values, step->arguments, task);
  }
}

static void profile_step(const Call *call, Member *member, int index, Task *task) {
  double start = omp_get_wtime();
  run_step(call, member, index, task);
  team_meet(member, false);
  if (member->number != 0) return;
  tg_step_profile *profile = &call->profile[index];
  profile->seconds += omp_get_wtime() - start;
  profile->flops += (double)call->values[profile->step->flops];
  profile->bytes += (double)call->values[profile->step->bytes];
}

// False when the team is to stop.
static bool run_level(Execution *execution, Member *member, const Level *level, Task *task) {
  const Call *call = execution->call;
  for (int i = level->first_step; i < level->first_step + level->step_count; i++) {
    if (execution->profiles) {
      profile_step(call, member, i, task);
    } else {
      run_step(call, member, i, task);
    }
  }
  if (task->fault.site && !atomic_flag_test_and_set(&execution->has_fault)) execution->fault = task->fault;
  return !team_meet(member,
                    task->fault.site || atomic_load_explicit(&call->is_cancelled, memory_order_relaxed));
}

static void run_levels(Member *member, void *data) {
  Execution *execution = data;
  const Call *call = execution->call;
  const Stage *stage = &call->plan->stages.items[execution->stage];
  Task task = {.scratch = call->scratch.data +
                          (size_t)member->number * call->stages[execution->stage].scratch_bytes};
  if (execution->profiles) team_meet(member, false);
  for (int at = 0; at < stage->levels.count; at++) {
    const Level *level = &stage->levels.items[at];
    if (level->kind == LEVEL_LOOP) {
      task.counters[level->depth] = 0;
      if (call->values[level->iterations] <= 0) at = level->other_end;
    } else if (level->kind == LEVEL_LOOP_END) {
      if (++task.counters[level->depth] < call->values[level->iterations]) at = level->other_end;
    } else if (!run_level(execution, member, level, &task)) {
      if (member->number == 0) execution->was_stopped = true;
      return;
    }
  }
}

static tg_status run_stage(Call *call, int stage, bool profiles, tg_error *error) {
  Execution execution = {call, stage, profiles, .has_fault = ATOMIC_FLAG_INIT};
  execution.was_stopped = call->is_cancelled;
  if (!execution.was_stopped) team_run(call->budget, call->stages[stage].threads, run_levels, &execution);
  const Fault *fault = &execution.fault;
  if (fault->site)
    return set_error(error, TG_ERROR_INDEX,
                     "%s: index %" PRId64 " is out of range for an axis of size %" PRId64,
                     call->plan->fault_sites.items[fault->site - 1], fault->index, fault->size);
  if (!execution.was_stopped) return TG_OK;
  call->is_cancelled = false;
  return set_error(error, TG_ERROR_CANCELLED, "the call was cancelled");
}

static tg_status begin_later_stage(Call *call, int index, tg_error *error) {
  const Stage *stage = &call->plan->stages.items[index];
  call->values[stage->measured] = *(const int64_t *)(uintptr_t)call->values[stage->measured_address];
  return bind_stage(call, index, 0, error);
}

tg_status call_execute(Call *call, bool profiles, tg_error *error) {
  const Plan *plan = call->plan;
  for (int i = 0; profiles && i < plan->steps.count; i++)
    call->profile[i] = (tg_step_profile){.step = &plan->steps.items[i]};
  tg_status status = TG_OK;
  for (int stage = 0; !status && stage < plan->stages.count; stage++) {
    if (stage > 0) status = begin_later_stage(call, stage, error);
    if (!status) status = place_stage(call, stage, error);
    if (!status) status = run_stage(call, stage, profiles, error);
  }
  return status;
}
