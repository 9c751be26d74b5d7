// The CPU as a device: a stage runs level by level, on a team of threads.
#include <inttypes.h>
#include <omp.h>
#include <string.h>

#include "base/integer.h"
#include "runtime/call.h"
#include "runtime/forks.h"

enum { NEIGHBOURS_HELPED = 3, PIECE_BITS = 8 };

// How far a stage has come.
typedef struct {
  int level;
  int64_t counters[MAX_LOOP_DEPTH];
  bool has_committed;
} Progress;

typedef struct {
  Call *call;
  int stage;
  bool profiles;
  Progress progress;
  Lease lease;
  atomic_flag has_fault;
  Fault fault;
  unsigned events;    // on which the last team ended
  tg_error *failure;  // of a callback
} Execution;

typedef struct {
  const Call *call;
  Member *member;
  size_t scratch_bytes;
  Task task;
  bool has_committed;
} Worker;

// Each thread's scratch begins with the claims on its parts.
static Claims *claims_of(const Call *call, size_t scratch_bytes, int thread) {
  return (Claims *)((char *)(uintptr_t)call->scratch.handle + (size_t)thread * scratch_bytes);
}

// The word says at which barrier it was written, so it never needs clearing.
static bool claim(const Worker *worker, int owner, int position, int piece) {
  _Atomic(uint64_t) *word = &claims_of(worker->call, worker->scratch_bytes, owner)->steps[position];
  uint64_t fresh = worker->member->barriers_passed << PIECE_BITS, seen = atomic_load(word), current = 0;
  do {
    current = seen >> PIECE_BITS == worker->member->barriers_passed ? seen : fresh;
    if (current & bit(piece)) return false;
  } while (!atomic_compare_exchange_weak(word, &seen, current | bit(piece)));
  return true;
}

static bool is_claimed_by_pieces(const Worker *worker, const Share *share, int position) {
  return share->partition.pieces > 1 && position < CLAIMED_STEPS &&
         partition_count(share->partition) <= worker->member->team_size;
}

// The owner of a part goes through its pieces from the first, and helpers from the last, until they meet.
static void run_pieces(Worker *worker, int index, int position, int owner) {
  const Step *step = &worker->call->plan->steps.items[index];
  const Share *share = &worker->call->shares[index];
  int part = (int)floor_mod(owner - share->first_thread, worker->member->team_size);
  for (int i = 0; part < partition_count(share->partition) && i < share->partition.pieces; i++) {
    int piece = owner == worker->member->number ? i : share->partition.pieces - 1 - i;
    if (!claim(worker, owner, position, piece)) return;
    partition_part(&share->grid, share->partition, part, &worker->task);
    if (partition_piece(&share->grid, share->partition, piece, &worker->task))
      step->run(worker->call->values, step->arguments, &worker->task);
  }
}

// OpenMP may grant a smaller team than was asked for.
static void run_whole_parts(Worker *worker, int index) {
  const Step *step = &worker->call->plan->steps.items[index];
  const Share *share = &worker->call->shares[index];
  int size = worker->member->team_size,
      first = (int)floor_mod(worker->member->number - share->first_thread, size);
  for (int part = first; part < partition_count(share->partition); part += size) {
    partition_part(&share->grid, share->partition, part, &worker->task);
    step->run(worker->call->values, step->arguments, &worker->task);
  }
}

static void run_steps(Worker *worker, int first, int count) {
  const Share *shares = &worker->call->shares[first];
  const Member *member = worker->member;
  for (int i = 0; i < count; i++) {
    if (is_claimed_by_pieces(worker, &shares[i], i)) {
      run_pieces(worker, first + i, i, member->number);
    } else {
      run_whole_parts(worker, first + i);
    }
  }
  for (int i = count - 1; i >= 0; i--) {
    if (!is_claimed_by_pieces(worker, &shares[i], i)) continue;
    for (int distance = 1; distance < member->team_size && distance <= NEIGHBOURS_HELPED; distance++)
      run_pieces(worker, first + i, i, (member->number + distance) % member->team_size);
  }
}

static void profile_step(Worker *worker, int index) {
  const Call *call = worker->call;
  double start = omp_get_wtime();
  run_steps(worker, index, 1);
  team_meet(worker->member, 0);
  if (worker->member->number != 0) return;
  tg_step_profile *profile = &call->profile[index];
  profile->seconds += omp_get_wtime() - start;
  profile->flops += (double)call->values[profile->step->flops];
  profile->bytes += (double)call->values[profile->step->bytes];
}

static void *address_in(const Call *call, Slot slot) { return (void *)(uintptr_t)call->values[slot]; }

// A callback can fail, so no variable has changed yet, and a fork finds them whole.
static tg_status run_callback(const Call *call, const PlanCallback *callback, tg_error *error) {
  tg_array arrays[MAX_CALLBACK_ARRAYS];
  for (int i = 0; i < callback->array_count; i++) {
    arrays[i] = port_array(call, &callback->arrays[i]);
    arrays[i].data = address_in(call, callback->arrays[i].address);
  }
  if (plan_assigns(call->plan)) forks_allow();
  if (callback_run(callback->function, arrays, callback->operand_count, error))
    prefix_error(error, "%s", callback->description);
  if (plan_assigns(call->plan)) forks_hold_off();
  return error->code;
}

// Returns the events that the team has raised.
static unsigned run_level(Execution *execution, Worker *worker, const Level *level) {
  for (int i = 0; execution->profiles && i < level->step_count; i++)
    profile_step(worker, level->first_step + i);
  if (!execution->profiles) run_steps(worker, level->first_step, level->step_count);
  const Fault *fault = &worker->task.fault;
  if (fault->site && !atomic_flag_test_and_set(&execution->has_fault)) execution->fault = *fault;
  bool fails = fault->site || (level->callback && worker->member->number == 0 &&
                               run_callback(worker->call, level->callback, execution->failure));
  worker->has_committed |= level->commits;
  bool is_cancelled = atomic_load_explicit(worker->call->is_cancelled, memory_order_relaxed);
  unsigned events = fails || (is_cancelled && !worker->has_committed) ? TEAM_STOPS : 0;
  if (worker->member->number == 0 && !execution->profiles && lease_is_outdated(&execution->lease))
    events |= TEAM_REGROUPS;
  return team_meet(worker->member, events);
}

static void run_levels(Member *member, void *data) {
  Execution *execution = data;
  const Call *call = execution->call;
  const Stage *stage = &call->plan->stages.items[execution->stage];
  Worker worker = {call, member, call->stages[execution->stage].scratch_bytes,
                   .has_committed = execution->progress.has_committed};
  worker.task.scratch = (char *)(claims_of(call, worker.scratch_bytes, member->number) + 1);
  int64_t *counters = memcpy(worker.task.counters, execution->progress.counters, sizeof worker.task.counters);
  if (execution->profiles) team_meet(member, 0);
  unsigned events = 0;
  int at = execution->progress.level;
  for (; !events && at < stage->levels.count; at++) {
    const Level *level = &stage->levels.items[at];
    if (level->kind == LEVEL_LOOP) {
      counters[level->depth] = 0;
      if (call->values[level->iterations] <= 0) at = level->other_end;
    } else if (level->kind == LEVEL_LOOP_END) {
      if (++counters[level->depth] < call->values[level->iterations]) at = level->other_end;
    } else {
      events = run_level(execution, &worker, level);
    }
  }
  if (!events || member->number != 0) return;
  execution->events = events;
  execution->progress = (Progress){at, .has_committed = worker.has_committed};
  memcpy(execution->progress.counters, counters, sizeof worker.task.counters);
}

// False if it was stopped.
static bool run_teams(Execution *execution) {
  const Call *call = execution->call;
  const StageState *state = &call->stages[execution->stage];
  int wanted = state->threads > 1 && team_can_form() ? state->threads : 1;
  do {
    int size = lease_renew(&execution->lease, wanted);
    share_steps_among(call, execution->stage, size);
    for (int i = 0; i < size; i++) memset(claims_of(call, state->scratch_bytes, i), 0, sizeof(Claims));
    execution->events = 0;
    team_run(size, run_levels, execution);
  } while (execution->events == TEAM_REGROUPS &&
           execution->progress.level < call->plan->stages.items[execution->stage].levels.count);
  lease_renew(&execution->lease, 0);
  return !(execution->events & TEAM_STOPS);
}

static tg_status run_stage(Call *call, int stage, bool profiles, tg_error *error) {
  tg_error failure;
  failure.code = TG_OK;
  Execution execution = {call,
                         stage,
                         profiles,
                         .lease = {.budget = call->budget},
                         .has_fault = ATOMIC_FLAG_INIT,
                         .failure = &failure};
  bool has_finished = !*call->is_cancelled && run_teams(&execution);
  const Fault *fault = &execution.fault;
  if (fault->site)
    return set_error(error, TG_ERROR_INDEX,
                     "%s: index %" PRId64 " is out of range for an axis of size %" PRId64,
                     call->plan->fault_sites.items[fault->site - 1], fault->index, fault->size);
  if (failure.code) return copy_error(error, &failure);
  if (has_finished) return TG_OK;
  *call->is_cancelled = false;
  return set_error(error, TG_ERROR_CANCELLED, "the call was cancelled");
}

// ---- Memory ----

static Pages pages_of(const DeviceMemory *memory) {
  return (Pages){(char *)(uintptr_t)memory->handle, memory->bytes};
}

static bool reserve(DeviceMemory *memory, size_t bytes) {
  Pages pages = pages_of(memory);
  bool succeeded = pages_reserve(&pages, bytes);
  *memory = (DeviceMemory){(DeviceAddress)(uintptr_t)pages.data, pages.bytes};
  return succeeded;
}

static void release(DeviceMemory *memory) {
  Pages pages = pages_of(memory);
  pages_free(&pages);
  *memory = (DeviceMemory){0};
}

static bool map(Call *call, const void *host, size_t bytes, DeviceAddress *address) {
  (void)call, (void)bytes;
  *address = (DeviceAddress)(uintptr_t)host;
  return true;
}

static void read_out(void *to, DeviceAddress from, size_t bytes) {
  if (bytes && (uintptr_t)to != (uintptr_t)from) memcpy(to, (const void *)(uintptr_t)from, bytes);
}

static void copy(DeviceAddress to, DeviceAddress from, size_t bytes) {
  read_out((void *)(uintptr_t)to, from, bytes);
}

const Device cpu_device = {reserve, release, map, copy, read_out, share_steps, run_stage};
