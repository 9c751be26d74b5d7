// Decides how each step of a stage is shared among threads, and whether the stage is worth a team.
#include "base/float_mode.h"
#include "base/integer.h"
#include "runtime/call.h"

// What waking a team costs. Sharing must save more.
enum { TEAM_CYCLES = 8000 };
// What handing a seat to a helper costs. A level that takes less stays with the caller.
enum { SEAT_CYCLES = 300 };

// Short batches are cut between them, so that one thread fetches each. Parts of several tiles are cut evenly,
// since a kernel spreads their rows over its tiles.
static int row_grain_of(const Call *call, const Work *work, int threads) {
  int64_t rows = call->values[work->rows], batch_rows = call->values[work->batch_rows];
  int64_t two_tiles = 2 * (int64_t)work->row_grain;
  if (batch_rows > 0 && batch_rows < two_tiles && batch_rows < rows) return (int)batch_rows;
  return rows >= two_tiles * threads ? 1 : work->row_grain;
}

static Grid grid_of(const Call *call, const Work *work, int threads) {
  const int64_t *values = call->values;
  double cycles = 1.0 / call->plan->operations_per_cycle;
  int row_grain = row_grain_of(call, work, threads);
  return (Grid){values[work->rows],
                values[work->columns],
                values[work->batch_rows],
                (double)values[work->element_cost] * cycles,
                (double)values[work->row_cost] * cycles,
                (double)values[work->column_cost] * cycles,
                row_grain,
                work->column_grain,
                (int)round_up(work->row_grain, row_grain)};
}

// Parts are dealt out in turn, so that small steps of one level run side by side. Returns the cycles saved.
static double share_level(const Call *call, const Level *level, int threads, int *busiest) {
  double alone = 0, together = 0, longest = 0;
  int dealt = 0;
  for (int i = level->first_step; i < level->first_step + level->step_count; i++) {
    Share *share = &call->shares[i];
    share->grid = grid_of(call, &call->plan->steps.items[i].work, threads);
    share->partition = partition_grid(&share->grid, threads);
    // Where all threads take part, each gets the same part as in other levels, which is still in its cache.
    share->first_thread = partition_count(share->partition) == threads ? 0 : dealt % threads;
    dealt += partition_count(share->partition);
    alone += partition_grid(&share->grid, 1).cycles;
    together += share->partition.cycles * partition_count(share->partition);
    if (share->partition.cycles > longest) longest = share->partition.cycles;
  }
  if (alone < SEAT_CYCLES) {
    for (int i = 0; i < level->step_count; i++) call->shares[level->first_step + i].first_thread = 0;
    return 0;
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

// Whether a WHILE has come round to the same work, so that the last iteration's shares still hold.
static bool repeats_work(const Call *call, int stage) {
  const Stage *plan = &call->plan->stages.items[stage];
  if (!plan->loop || plan->loop->first_stage != stage || !call->values[plan->loop->iteration]) return false;
  for (int i = plan->first_step; i < plan->first_step + plan->step_count; i++) {
    const Work *work = &call->plan->steps.items[i].work;
    const Grid *grid = &call->shares[i].grid;
    if (grid->rows != call->values[work->rows] || grid->columns != call->values[work->columns] ||
        grid->batch_rows != call->values[work->batch_rows] ||
        2 * grid->element_cost * call->plan->operations_per_cycle < (double)call->values[work->element_cost])
      return false;
  }
  return true;
}

static void share_anew(const Call *call, int stage) {
  const Stage *plan = &call->plan->stages.items[stage];
  StageState *state = &call->stages[stage];
  int depth = float_mode_enter();
  state->threads = share_levels(call, plan, call->budget->size);
  if (state->threads == 1) share_levels(call, plan, 1);
  float_mode_leave(depth);
  state->team_size = state->threads;
}

void share_steps(Call *call, int stage) {
  const Stage *plan = &call->plan->stages.items[stage];
  if (!repeats_work(call, stage)) share_anew(call, stage);
  int64_t scratch = 0;
  for (int i = plan->first_step; i < plan->first_step + plan->step_count; i++)
    if (partition_count(call->shares[i].partition))
      scratch = max_i64(scratch, call->values[call->plan->steps.items[i].scratch_bytes]);
  call->stages[stage].scratch_bytes = sizeof(Claims) + (size_t)scratch;
}

void share_steps_among(const Call *call, int stage, int team_size) {
  StageState *state = &call->stages[stage];
  if (team_size == state->team_size) return;
  share_levels(call, &call->plan->stages.items[stage], team_size);
  state->team_size = team_size;
}
