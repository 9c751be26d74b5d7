// One caller's bindings and memory, and the running of a plan with them. Nothing here raises.
#pragma once

#include "base/memory.h"
#include "runtime/budget.h"
#include "runtime/partition.h"
#include "runtime/plan.h"
#include "runtime/spans.h"

// Row-major elements that stay on a device.
struct tg_device_array {
  DeviceMemory memory;
  tg_array array;
};

typedef struct {
  tg_array array;
  size_t bytes;
  bool is_set;
  bool is_on_device;                // as a stream's value is
  const tg_device_array *resident;  // whose present elements it is; or NULL
  bool needs_copy;                  // since it cannot be read in place
  Pages copy;
  DeviceMemory mirror;  // where a device that is not the host has what it cannot read in place
} InputBinding;

typedef struct {
  tg_array array;
  bool is_callers;
  void *callers_data;
  size_t callers_bytes;
  Pages own;
  size_t own_bytes;     // that the last run filled
  DeviceMemory mirror;  // where a device that is not the host writes it first
  // Either, unless it is NULL, keeps it on the device in place of all those.
  StreamState *state;
  tg_device_array *resident;
} OutputBinding;

typedef struct {
  bool is_given;
  int64_t value;
} SymbolBinding;

// How a step is shared out at the sizes that are bound.
typedef struct {
  Grid grid;
  Partition partition;
  int first_thread;
} Share;

// Which pieces of one thread's parts have been taken, for the first steps of a level.
enum { CLAIMED_STEPS = CACHE_LINE / sizeof(uint64_t) };

typedef struct {
  _Atomic(uint64_t) steps[CLAIMED_STEPS];
} Claims;

typedef struct {
  DeviceMemory arena;
  int threads;           // that it can use
  int team_size;         // for which its steps are cut
  size_t scratch_bytes;  // per thread
  size_t admitted_bytes;
} StageState;

typedef struct {
  DeviceMemory memory;
  size_t used;  // by the rows kept so far
  size_t admitted_bytes;
} CarriedStore;

struct tg_step_profile {
  const Step *step;
  double seconds, flops, bytes;
  bool is_passed_over;  // as an alternative that these sizes did not take
};

struct Call {
  const Plan *plan;
  ThreadBudget *budget;
  size_t memory_limit;    // 0 for none
  size_t admitted_bytes;  // under that limit, for this run: the sum over its stages and stores
  // These outlast a change of plan, since all variants have the same ports and symbols.
  InputBinding *inputs;
  OutputBinding *outputs;
  SymbolBinding *symbols;
  int64_t *symbol_values;  // as last bound
  int symbol_count;
  Spans spans;  // with room for every input and output
  DeviceMemory scratch;
  atomic_bool *is_cancelled, own_flag;  // the first may be that of a call for which this one stands in
  // These belong to the plan. They have room for each variant met so far, so that switching allocates
  // nothing.
  struct {
    int values, steps, stages, carried;
  } room;
  int64_t *values;
  Share *shares;
  StageState *stages;
  CarriedStore *carried;
  tg_step_profile *profile;
  int profile_count;
  bool is_bound;  // the first stage is ready for the sizes in `values`
};

// False when memory runs out; the call can still be destroyed.
bool call_init(Call *call, const Plan *plan, ThreadBudget *budget);
// Switches to another variant. False, with nothing changed, when memory runs out.
bool call_use_plan(Call *call, const Plan *plan);
void call_destroy(Call *call);

// Binds the symbols, checks the guards and finds the outputs' shapes. TG_ERROR_VARIANT says that the call
// is valid but breaks one of the plan's assumptions.
tg_status call_bind(Call *call, tg_error *error);
// After call_bind has failed with TG_ERROR_GUARD. It tries many sizes, so it is for errors that are final.
void advise_on_guard(const Call *call, tg_error *error);
// Whether the last call_bind still holds.
bool call_is_bound(const Call *call);
tg_status call_input_shape(Call *call, int input, tg_array *array, tg_error *error);
// Writes an input's elements in row-major order, wherever they lie.
tg_status call_read_input(const Call *call, int index, void *to, tg_error *error);
// After call_bind.
tg_status call_execute(Call *call, bool profiles, tg_error *error);

// What a stage that is bound needs in all.
size_t stage_needed_bytes(const Call *call, int stage);
// All that it holds but its outputs.
size_t call_working_bytes(const Call *call);
// Keeps only the outputs of the last run.
void call_trim(Call *call);

// ---- Shared inside the runtime ----

// Evaluates a stage's sizes from op `first_op` on, checks its guards, and shares out its steps.
tg_status bind_stage(Call *call, int stage, int first_op, tg_error *error);
// From the symbols' present values. False if anything overflowed.
bool evaluate_first_stage(const Call *call);
// A port's dtype and present sizes, without data.
tg_array port_array(const Call *call, const tg_port *port);
// At a stage that has a loop: begins the loop or ends an iteration, and moves to the stage that comes next.
tg_status follow_loop(Call *call, int *stage, tg_error *error);
bool plan_assigns(const Plan *plan);
// Reads what has been launched so far, unless that has failed.
tg_status fetch_value(Call *call, void *to, DeviceAddress from, size_t bytes, tg_error *error);
// From `at`, the first level to run that is no end of a loop. It moves the counters on.
int follow_counted_loop(const Call *call, const Stage *stage, int at, int64_t *counters);
tg_status run_callback(Call *call, const PlanCallback *callback, tg_error *error);
tg_status report_fault(const Plan *plan, const Fault *fault, tg_error *error);
tg_status report_cancellation(Call *call, tg_error *error);
// The CPU's `divide`.
void share_steps(Call *call, int stage);
// Cuts the steps anew if the team is of another size than the last.
void share_steps_among(const Call *call, int stage, int team_size);
// Gives every buffer of a stage its address.
tg_status place_stage(Call *call, int stage, tg_error *error);
static inline bool has_mirror(const Call *call, const OutputBinding *output) {
  return !call->plan->device->is_host && !output->state && !output->resident;
}
// An input that has been placed, as the device has it.
tg_array placed_input(const Call *call, int index);
// Sets each input's `needs_copy`.
void find_inputs_to_copy(Call *call);

// Gives the plan the capacities that the stream has, or says whether it has them.
void take_rooms(const Call *call);
bool has_same_rooms(const Call *call);
// Finds the memory of an output that a stream keeps. False when it runs out.
bool place_state(const Call *call, int output);
tg_status save_overwritten(const Call *call, int stage, tg_error *error);
// For an output that has its place: if it continues an input, has it begin with that.
tg_status begin_with_input(const Call *call, int output, tg_error *error);
// Has the stream take the call's results, or else be as it was.
void settle_states(const Call *call, bool has_succeeded);

// Sums saturate, and no allocation of that size succeeds.
static inline size_t add_bytes(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }
// What the stream holds, at the first stage, and what each adds to that.
size_t stage_state_bytes(const Call *call, int stage);
size_t region_bytes(const Call *call, const Region *region);
size_t stage_arena_bytes(const Call *call, int stage);
size_t stage_scratch_bytes(const Call *call, int stage);
// Makes `*share`, which is one of the call's admitted_bytes, as large as `bytes`, if the limit allows.
tg_status admit_bytes(Call *call, size_t *share, size_t bytes, tg_error *error);
// The first stage begins the count anew.
tg_status admit_stage(Call *call, int stage, tg_error *error);
// Frees what earlier runs have left if, with this run's, it would pass the limit. Inputs are placed first.
void drop_leftovers_over_limit(Call *call);
