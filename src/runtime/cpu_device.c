// The CPU as a device: a stage runs level by level, on a team of threads.
#include <omp.h>
#include <stdalign.h>
#include <string.h>

#include "base/integer.h"
#include "runtime/call.h"
#include "runtime/team.h"

enum { NEIGHBOURS_HELPED = 3, PIECE_BITS = 8 };

// Steps that the team runs side by side. Helpers read it, so it shares no line with what only the caller
// does.
typedef struct {
  alignas(CACHE_LINE) const Call *call;
  size_t scratch_bytes;
  uint64_t number;  // of rounds so far
  int first_step, step_count, team_size;
  int64_t counters[MAX_LOOP_DEPTH];
  atomic_flag has_fault;
  Fault fault;
} Round;

typedef struct {
  Round round;
  int stage;
  bool profiles, has_committed;
  Lease lease;
  Call *call;
  tg_error *failure;  // of a callback
  Task own;           // has the loops' counters, and serves the steps that the caller runs alone
} Execution;

typedef struct {
  const Round *round;
  int seat;
  Task task;
} Worker;

// Each seat's scratch begins with the claims on its parts.
static Claims *claims_of(const Round *round, int seat) {
  return (Claims *)((char *)(uintptr_t)round->call->scratch.handle + (size_t)seat * round->scratch_bytes);
}

// The word says in which round it was written, so it never needs clearing.
static bool claim(const Round *round, int owner, int position, int piece) {
  _Atomic(uint64_t) *word = &claims_of(round, owner)->steps[position];
  uint64_t fresh = round->number << PIECE_BITS, seen = atomic_load(word), current = 0;
  do {
    current = seen >> PIECE_BITS == round->number ? seen : fresh;
    if (current & bit(piece)) return false;
  } while (!atomic_compare_exchange_weak(word, &seen, current | bit(piece)));
  return true;
}

static const Share *share_at(const Round *round, int position) {
  return &round->call->shares[round->first_step + position];
}

static bool is_claimed_by_pieces(const Round *round, int position) {
  return share_at(round, position)->partition.pieces > 1 && position < CLAIMED_STEPS;
}

// The owner of a part goes through its pieces from the first, and others from the last, until they meet.
static void run_pieces(Worker *worker, int position, int owner) {
  const Round *round = worker->round;
  const Share *share = share_at(round, position);
  const Step *step = &round->call->plan->steps.items[round->first_step + position];
  int part = owner - share->first_thread + (owner < share->first_thread ? round->team_size : 0);
  for (int i = 0; i < share->partition.pieces && part < partition_count(share->partition); i++) {
    int piece = owner == worker->seat ? i : share->partition.pieces - 1 - i;
    if (is_claimed_by_pieces(round, position) && !claim(round, owner, position, piece)) return;
    if (partition_piece(&share->grid, share->partition, part, piece, &worker->task))
      step->run(round->call->values, step->arguments, &worker->task);
  }
}

static void run_seat(void *data, int seat) {
  Round *round = data;
  Worker worker = {round, seat, {.scratch = (char *)(claims_of(round, seat) + 1)}};
  memcpy(worker.task.counters, round->counters, sizeof round->counters);
  for (int i = 0; i < round->step_count; i++) run_pieces(&worker, i, seat);
  for (int i = round->step_count - 1; i >= 0; i--) {
    if (!is_claimed_by_pieces(round, i)) continue;
    for (int distance = 1; distance < round->team_size && distance <= NEIGHBOURS_HELPED; distance++)
      run_pieces(&worker, i, (seat + distance) % round->team_size);
  }
  if (worker.task.fault.site && !atomic_flag_test_and_set(&round->has_fault))
    round->fault = worker.task.fault;
}

// A loop may come here millions of times, for kernels that take nanoseconds.
static void run_alone(Execution *execution, int first, int count) {
  const Call *call = execution->call;
  Task *task = &execution->own;
  task->scratch = (char *)(claims_of(&execution->round, 0) + 1);
  for (int i = first; i < first + count; i++) {
    const Step *step = &call->plan->steps.items[i];
    task->row_end = call->shares[i].grid.rows;
    task->column_end = call->shares[i].grid.columns;
    if (partition_count(call->shares[i].partition)) step->run(call->values, step->arguments, task);
  }
  if (task->fault.site) execution->round.fault = task->fault;
}

// Helpers hear nothing of a round in which they have no part.
static void run_steps(Execution *execution, int first, int count) {
  Round *round = &execution->round;
  const Share *shares = execution->call->shares;
  int seats = 1;
  for (int i = first; i < first + count; i++)
    seats = max_int(seats, shares[i].first_thread + partition_count(shares[i].partition));
  if (seats == 1) {
    run_alone(execution, first, count);
    return;
  }
  round->number++;
  round->first_step = first;
  round->step_count = count;
  memcpy(round->counters, execution->own.counters, sizeof round->counters);
  team_run((int)min_i64(seats, round->team_size), run_seat, round);
}

static void profile_step(Execution *execution, int index) {
  const Call *call = execution->call;
  double start = omp_get_wtime();
  run_steps(execution, index, 1);
  tg_step_profile *profile = &call->profile[index];
  profile->seconds += omp_get_wtime() - start;
  profile->flops += (double)call->values[profile->step->flops];
  profile->bytes += (double)call->values[profile->step->bytes];
}

// Takes the threads that are now due to the call, and cuts the steps for them.
static void form_team(Execution *execution, int wanted) {
  Round *round = &execution->round;
  round->team_size = team_gather(lease_renew(&execution->lease, wanted));
  share_steps_among(round->call, execution->stage, round->team_size);
  for (int i = 0; i < round->team_size; i++) memset(claims_of(round, i), 0, sizeof(Claims));
}

// False if the call stops here.
static bool run_level(Execution *execution, const Level *level) {
  Round *round = &execution->round;
  if (execution->profiles) {
    for (int i = 0; i < level->step_count; i++) profile_step(execution, level->first_step + i);
  } else {
    if (lease_is_outdated(&execution->lease)) form_team(execution, execution->lease.wanted);
    run_steps(execution, level->first_step, level->step_count);
  }
  if (round->fault.site) return false;
  if (level->callback && run_callback(execution->call, level->callback, execution->failure)) return false;
  execution->has_committed |= level->commits;
  return execution->has_committed || !atomic_load_explicit(round->call->is_cancelled, memory_order_relaxed);
}

static bool run_levels(Execution *execution) {
  const Call *call = execution->round.call;
  const Stage *stage = &call->plan->stages.items[execution->stage];
  int64_t *counters = execution->own.counters;
  for (int at = 0; (at = follow_counted_loop(call, stage, at, counters)) < stage->levels.count; at++)
    if (!run_level(execution, &stage->levels.items[at])) return false;
  return true;
}

static bool run_with_team(Execution *execution) {
  int threads = execution->round.call->stages[execution->stage].threads;
  form_team(execution, threads > 1 && team_can_form() ? threads : 1);
  bool has_finished = run_levels(execution);
  lease_renew(&execution->lease, 0);
  return has_finished;
}

static tg_status run_stage(Call *call, int stage, bool profiles, tg_error *error) {
  tg_error failure;
  failure.code = TG_OK;
  Execution execution = {{call, call->stages[stage].scratch_bytes, .has_fault = ATOMIC_FLAG_INIT},
                         stage,
                         profiles,
                         .lease = {.budget = call->budget},
                         .call = call,
                         .failure = &failure};
  bool has_finished = !*call->is_cancelled && run_with_team(&execution);
  if (execution.round.fault.site) return report_fault(call->plan, &execution.round.fault, error);
  if (failure.code) return copy_error(error, &failure);
  return has_finished ? TG_OK : report_cancellation(call, error);
}

// ---- Memory ----

static bool reserve(DeviceMemory *memory, size_t bytes) {
  Pages pages = {as_data(memory->handle), memory->bytes};
  bool succeeded = pages_reserve(&pages, bytes);
  *memory = (DeviceMemory){memory->device, address_of(pages.data), pages.bytes};
  return succeeded;
}

static void release(DeviceMemory *memory) {
  pages_free(&(Pages){as_data(memory->handle), memory->bytes});
  *memory = (DeviceMemory){.device = memory->device};
}

static tg_status copy(const Device *device, Runs to, Runs from, size_t bytes, size_t count, tg_error *error) {
  (void)device, (void)error;
  for (size_t i = 0; bytes && to.start != from.start && i < count; i++)
    memcpy(as_data(to.start + (int64_t)(i * to.pitch)), as_data(from.start + (int64_t)(i * from.pitch)),
           bytes);
  return TG_OK;
}

static tg_status write_in(const Device *device, DeviceAddress to, const void *from, size_t bytes,
                          tg_error *error) {
  return device_copy(device, to, address_of(from), bytes, error);
}

static tg_status read_out(const Device *device, void *to, DeviceAddress from, size_t bytes, tg_error *error) {
  return device_copy(device, address_of(to), from, bytes, error);
}

// All that it is asked for is done at once.
static tg_status wait_for(const Device *device, tg_error *error) {
  (void)device, (void)error;
  return TG_OK;
}

static tg_status finish(Call *call, tg_error *error) { return wait_for(call->plan->device, error); }

const Device cpu_device = {"cpu", true,     reserve,     release,   write_in, read_out,
                           copy,  wait_for, share_steps, run_stage, finish};
