// Finds or compiles the program of a realization, and runs it.

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"
#include "context/expr.h"
#include "engine/lazy/remember.h"
#include "engine/lazy/replay.h"
#include "engine/lazy/stored.h"
#include "engine/program/program.h"

enum { MOST_PROGRAMS = 128, MOST_IDLE_BYTES = 64 << 20 };

// An entry of the context's list, which has the most recently used first.
typedef struct KeptProgram {
  struct KeptProgram *next;
  Arena arena;
  const uint64_t *key;
  int key_count;
  Replayed replayed;
  tg_call *call;  // NULL when it has no working memory
  bool is_running;
} KeptProgram;

// ---- Running ----

// Runs a prepared call with `plan`, which is its own but for the variables.
static tg_status execute(const Realization *r, tg_call *call, const Plan *plan, tg_error *error) {
  tg_context *context = r->context;
  Call *inner = call_inner(call);
  const Plan *own = inner->plan;
  tg_call *outer = atomic_exchange(&context->running, call);
  *inner->is_cancelled = false;
  if (context->is_cancelled) tg_call_cancel(call);
  inner->plan = plan;
  tg_status status = call_execute(inner, false, error);
  inner->plan = own;
  context->running = outer;
  while (context->cancellers) sched_yield();
  FOR_EACH (variable, &plan->variables) *r->has_assigned |= !status && variable->is_assigned;
  return status;
}

// The results whose sizes are known are written straight to their blobs.
static Elements *place_results(const Realization *r, tg_call *call) {
  graph_check_room(r->context->graph, stage_needed_bytes(call_inner(call), 0));
  Elements *results = NEW_ARRAY(r->scratch, Elements, r->count);
  for (int i = 0; i < r->count; i++) {
    const tg_array *shape = tg_call_output(call, i);
    if (!array_validate_shape(shape, NULL)) results[i] = elements_allocate(r->scratch, shape);
    tg_call_set_output_at(call, i, results[i].array.data, results[i].blob ? blob_bytes(results[i].blob) : 0);
  }
  return results;
}

static void copy_measured_results(const Realization *r, tg_call *call, Elements *results) {
  for (int i = 0; i < r->count; i++)
    if (!results[i].blob) results[i] = elements_copied(r->scratch, tg_call_output(call, i));
}

static void free_program(void *program) { tg_program_free(program); }
static void free_call(void *call) { tg_call_free(call); }

tg_program *realization_compile(const Realization *r, tg_tensor *const *inputs, int input_count,
                                tg_tensor *const *outputs) {
  tg_error error;
  tg_compile_options options = {sizeof options, .threads = r->context->threads, .device = r->context->device};
  tg_program *program = (r->reading.skip_assignments ? compile_without_assignments : tg_compile)(
      inputs, input_count, outputs, r->count, &options, &error);
  if (!program) raise_again(&error);
  return program;
}

// Compiles the graph as it stands, for one use. This is also where faulty graphs get their errors.
static Elements *compute_directly(const Realization *r) {
  tg_error error;
  tg_program *program = realization_compile(r, NULL, 0, r->tensors);
  r->context->compilations++;
  arena_defer(r->scratch, free_program, program);
  tg_call *call = tg_call_new(program);
  if (!call) raise_out_of_memory();
  arena_defer(r->scratch, free_call, call);
  for (int i = 0; i < tg_program_symbol_count(program); i++)
    tg_call_set_symbol_at(
        call, i, bound_value(tg_program_symbol(program, i), r->options.symbols, r->options.symbol_count));
  if (tg_call_prepare(call, &error)) raise_again(&error);
  Elements *results = place_results(r, call);
  if (execute(r, call, call_inner(call)->plan, &error)) raise_again(&error);
  copy_measured_results(r, call, results);
  return results;
}

// ---- Using a kept program ----

static bool follows_rules(const Trace *trace, const ExprList *rules) {
  for (int i = 0; i < rules->count; i++) {
    int position = size_symbol_position(rules->items[i]);
    int64_t size =
        position >= 0 ? llabs(trace->sizes.items[position]) : trace_evaluate(trace, rules->items[i]);
    if (size != trace->sizes.items[i]) return false;
  }
  return true;
}

static int64_t symbol_value(const Trace *trace, const char *name) {
  const tg_realize_options *options = &trace->realization->options;
  if (strncmp(name, SIZE_PREFIX, strlen(SIZE_PREFIX)) != 0)
    return bound_value(name, options->symbols, options->symbol_count);
  return llabs(trace->sizes.items[strtol(name + strlen(SIZE_PREFIX), NULL, 10)]);
}

// Leaves the call prepared if it does.
static bool admits(KeptProgram *kept, const Trace *trace) {
  if (kept->is_running || kept->key_count != trace->key.count ||
      memcmp(kept->key, trace->key.items, (size_t)kept->key_count * sizeof(uint64_t)) != 0 ||
      !follows_rules(trace, &kept->replayed.size_rules))
    return false;
  tg_program *program = kept->replayed.program;
  if (!kept->call) kept->call = tg_call_new(program);
  if (!kept->call) raise_out_of_memory();
  for (int i = 0; i < trace->values.count; i++) tg_call_set_input_at(kept->call, i, trace->values.items[i]);
  for (int i = 0; i < tg_program_symbol_count(program); i++)
    tg_call_set_symbol_at(kept->call, i, symbol_value(trace, tg_program_symbol(program, i)));
  bool fits = tg_call_prepare(kept->call, NULL) == TG_OK;
  for (int i = 0; fits && i < trace->realization->count; i++) {
    const tg_array *output = tg_call_output(kept->call, i);
    for (int axis = 0; axis < output->rank; axis++) {
      Expr size = node_size(trace->realization->tensors[i]->node, axis);
      bool is_measured = size->has_sources || output->sizes[axis] < 0;
      fits &= is_measured || output->sizes[axis] == trace_evaluate(trace, size);
    }
  }
  return fits;
}

static int by_storage(const void *a, const void *b) {
  uintptr_t x = (uintptr_t)((const PlanVariable *)a)->storage,
            y = (uintptr_t)((const PlanVariable *)b)->storage;
  return (x > y) - (x < y);
}

// The call's plan, with the trace's variables in the places of their stand-ins.
static Plan plan_with_variables(const KeptProgram *kept, const Trace *trace) {
  Arena *arena = trace->realization->scratch;
  Call *call = call_inner(kept->call);
  Plan plan = *call->plan;
  Map real = {0};
  for (int i = 0; i < trace->variables.count; i++)
    map_put(arena, &real, kept->replayed.stand_ins[i], trace->variables.items[i]);
  plan.variables.items = COPY_ARRAY(arena, PlanVariable, plan.variables.items, plan.variables.count);
  FOR_EACH (variable, &plan.variables) {
    variable->storage = map_get(&real, variable->storage);
    if (!variable->storage)
      raise_error(TG_ERROR_INTERNAL, "an operation uses a variable that is not its operand");
  }
  qsort(plan.variables.items, (size_t)plan.variables.count, sizeof(PlanVariable), by_storage);
  return plan;
}

// The program serves many places in the user's code, and knows its layers only by number.
static _Noreturn void raise_for_user(const Trace *trace, tg_error *error) {
  const char *mark = strstr(error->message, " '#");
  char *end = NULL, description[sizeof error->message / 2];
  long position = mark ? strtol(mark + 3, &end, 10) : -1;
  if (position < 0 || position >= trace->layers.count || *end != '\'') raise_again(error);
  layer_describe(trace->layers.items[position].layer, description, sizeof description);
  raise_error(error->code, "%s%s", description, end + 1);
}

static void drop_call(KeptProgram *kept) {
  tg_call_free(kept->call);
  kept->call = NULL;
}

static void free_kept(void *entry) {
  KeptProgram *kept = entry;
  if (!kept) return;
  drop_call(kept);
  arena_free(&kept->arena);
  memory_free(kept);
}

static void free_all_kept(void *owner) {
  tg_context *context = owner;
  for (KeptProgram *kept = context->programs, *next = NULL; kept; kept = next) {
    next = kept->next;
    free_kept(kept);
  }
  context->programs = NULL;
}

// Keeps the latest program's working memory, and as much of the others' as is small. Under a memory limit
// none stays, so that it counts only while it is used.
static void trim(tg_context *context) {
  size_t idle_bytes = 0;
  int count = 0;
  for (KeptProgram **link = &context->programs; *link;) {
    KeptProgram *kept = *link;
    if (count++) idle_bytes += tg_call_working_bytes(kept->call);
    if (!kept->is_running && (idle_bytes > MOST_IDLE_BYTES || context->memory_limit != SIZE_MAX))
      drop_call(kept);
    if (count > MOST_PROGRAMS && !kept->is_running) {
      *link = kept->next;
      free_kept(kept);
    } else {
      link = &kept->next;
    }
  }
}

static Elements *compute_with(KeptProgram *kept, const Trace *trace) {
  const Realization *r = trace->realization;
  Elements *results = place_results(r, kept->call);
  Plan plan = plan_with_variables(kept, trace);
  tg_error error;
  kept->is_running = true;
  tg_status status = execute(r, kept->call, &plan, &error);
  kept->is_running = false;
  if (!status) copy_measured_results(r, kept->call, results);
  trim(r->context);
  if (status) raise_for_user(trace, &error);
  return results;
}

// ---- Finding one ----

static KeptProgram *put_first(tg_context *context, KeptProgram *kept) {
  kept->next = context->programs;
  return context->programs = kept;
}

static KeptProgram *find_kept(tg_context *context, const Trace *trace) {
  for (KeptProgram **link = &context->programs; *link; link = &(*link)->next) {
    KeptProgram *kept = *link;
    if (!admits(kept, trace)) continue;
    *link = kept->next;
    return put_first(context, kept);
  }
  return NULL;
}

static bool try_compiling(KeptProgram *kept, const Trace *trace, bool keeps_sizes, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  kept->key = COPY_ARRAY(&kept->arena, uint64_t, trace->key.items, trace->key.count);
  kept->key_count = trace->key.count;
  kept->replayed = replay_compile(&kept->arena, trace, keeps_sizes);
  bool fits = admits(kept, trace);
  trap_leave(&trap);
  return fits;
}

static KeptProgram *compile_kept(tg_context *context, const Trace *trace, bool keeps_sizes) {
  tg_error error = {0};
  KeptProgram *kept = memory_allocate(sizeof *kept);
  if (!kept) raise_out_of_memory();
  if (try_compiling(kept, trace, keeps_sizes, &error)) {
    context->compilations++;
    return put_first(context, kept);
  }
  free_kept(kept);
  if (error.code == TG_ERROR_MEMORY) raise_again(&error);
  return NULL;
}

static bool try_tracing(Trace *trace, const Realization *r) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return false;
  trace_record(trace, r);
  trap_leave(&trap);
  return true;
}

// NULL for work that cannot be replayed.
static Elements *compute_by_replay(const Realization *r) {
  Trace trace;
  if (!try_tracing(&trace, r)) return NULL;
  KeptProgram *kept = find_kept(r->context, &trace);
  if (!kept) kept = compile_kept(r->context, &trace, false);
  if (!kept) kept = compile_kept(r->context, &trace, true);
  return kept ? compute_with(kept, &trace) : NULL;
}

// The fault of a tensor that nobody has asked for must not fail the read.
static Elements *try_remembering(const Realization *extended, int asked) {
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) {
    if (error.code == TG_ERROR_CANCELLED) raise_again(&error);
    return NULL;
  }
  Elements *results = compute_by_replay(extended);
  if (results) remember_results(extended, asked, results);
  trap_leave(&trap);
  return results;
}

static Elements *compute(const Realization *r) {
  Realization extended = with_tensors_to_remember(r);
  Elements *results = extended.count > r->count ? try_remembering(&extended, r->count) : NULL;
  if (!results) results = compute_by_replay(r);
  return results ? results : compute_directly(r);
}

const Elements *realization_compute(const Realization *r) {
  if (!r->context->programs_owner.cleanups)
    arena_defer(&r->context->programs_owner, free_all_kept, r->context);
  // Several variables must be read at one moment, which takes a call.
  bool needs_program = r->count > 1 || !is_stored(r->tensors[0]);
  Elements *results = needs_program ? compute(r) : NEW(r->scratch, Elements);
  if (!needs_program) *results = stored_elements(r->scratch, r->tensors[0], r->reading.share);
  for (int i = 0; i < r->count; i++) results[i].is_weak = r->tensors[i]->is_weak;
  return results;
}
