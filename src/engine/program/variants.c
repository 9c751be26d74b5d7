// Keeps the most recently used variants of a model, and compiles those that it lacks by importing it again.
#include "engine/program/variants.h"

#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/integer.h"
#include "engine/program/ports.h"
#include "runtime/forks.h"

enum { MOST_VARIANTS = 32 };

typedef struct {
  int index;
  tg_array value;
} KeyInput;

// What the calls of one plan have in common.
typedef struct {
  LIST(KeyInput) inputs;
  ExprList conditions;  // such as "n == 3"
  Expr *symbols;        // the plan's, in the conditions' pool
} Key;

struct Variant {
  tg_program program;
  atomic_int holders;  // the cache, and calls
  uint64_t last_use;
  Key key;
};

struct Variants {
  const Key *own_key;    // of the program's own plan; NULL if that only binds the symbols
  pthread_mutex_t lock;  // guards what follows; changing the list takes the program's `compiling` too
  Variant *cached[MOST_VARIANTS];
  int count;
  uint64_t clock;
  int64_t compilations;  // of the variants that have left
  int64_t weight_bytes;
};

// ---- Setting up ----

static void free_variants(void *subject) {
  Variants *variants = subject;
  for (int i = 0; i < variants->count; i++) variant_release(variants->cached[i]);
  pthread_mutex_destroy(&variants->lock);
}

// No stage of the program's own plan knows these sizes, and the declared ones are often stale.
static tg_port unknown_output(Arena *arena, DeclaredPort declared) {
  for (int axis = 0; axis < declared.rank; axis++) declared.sizes[axis] = -1;
  tg_port port = declared_port(arena, &declared);
  port.stage = INT_MAX;
  return port;
}

static Key key_of_conditions(Arena *arena, ExprPool *pool, ExprList conditions, const Plan *plan) {
  Key key = {.conditions = conditions, .symbols = NEW_ARRAY(arena, Expr, plan->symbols.count)};
  for (int i = 0; i < plan->symbols.count; i++)
    key.symbols[i] = expr_symbol(pool, plan->symbols.items[i].name);
  return key;
}

void program_add_variants(tg_program *program, Plan *plan) {
  Arena *arena = &program->arena;
  Variants *variants = NEW(arena, Variants);
  FOR_EACH (output, &program->blueprint->outputs) PUSH(arena, &plan->outputs, unknown_output(arena, *output));
  ExprList guesses = program->blueprint->guesses;
  if (guesses.count) {
    Key key = key_of_conditions(arena, guesses.items[0]->pool, guesses, plan);
    variants->own_key = COPY_ARRAY(arena, Key, &key, 1);
  }
  variants->weight_bytes = (int64_t)program->weight_bytes;
  pthread_mutex_init(&variants->lock, NULL);
  arena_defer(arena, free_variants, variants);
  program->variants = variants;
}

void variant_release(Variant *variant) {
  if (!variant || atomic_fetch_sub(&variant->holders, 1) > 1) return;
  program_destroy(&variant->program);
  memory_free(variant);
}

// ---- Keys ----

bool variant_fits_inputs(const Variant *variant, const Call *call) {
  FOR_EACH (key, &variant->key.inputs) {
    const InputBinding *input = &call->inputs[key->index];
    uint64_t elements[MOST_FIXED_ELEMENTS];
    if (!input->is_set || input->array.dtype != key->value.dtype ||
        !array_same_shape(&input->array, &key->value))
      return false;
    if (call_read_input(call, key->index, elements, NULL) ||
        memcmp(elements, key->value.data, input->bytes) != 0)
      return false;
  }
  return true;
}

static bool all_hold(const ExprList *conditions, const Bindings *bindings) {
  FOR_EACH (condition, conditions) {
    if (!expr_evaluate(*condition, bindings)) return false;
  }
  return true;
}

static bool meets_conditions(const Key *key, const Call *call) {
  Bindings bindings = {key->symbols, call->symbol_values, call->symbol_count, NULL};
  Trap trap;
  if (TRAPPED(&trap, NULL)) return false;  // an overflow, which importing will report
  bool meets = all_hold(&key->conditions, &bindings);
  trap_leave(&trap);
  return meets;
}

static bool fits(const Variant *variant, const Call *call) {
  return variant_fits_inputs(variant, call) && meets_conditions(&variant->key, call);
}

static bool needs_no_variant(const tg_program *program, const Call *call) {
  return program->variants->own_key && meets_conditions(program->variants->own_key, call);
}

static Key key_of(Arena *arena, Arena *scratch, const tg_program *program,
                  const Specialization *specialization) {
  const Fixings *ahead = &program->blueprint->fixed, *fixed = &specialization->fixed;
  Rewriter copier = {.arena = scratch, .pool = expr_pool_new(arena)};
  ExprList conditions = {0};
  for (int i = ahead->symbols.count; i < fixed->symbols.count; i++) {
    FixedSymbol symbol = fixed->symbols.items[i];
    PUSH(arena, &conditions,
         expr_equal(expr_symbol(copier.pool, symbol.name), expr_constant(copier.pool, symbol.value)));
  }
  FOR_EACH (answer, &specialization->answers) PUSH(arena, &conditions, expr_rewrite(&copier, *answer));
  Key key = key_of_conditions(arena, copier.pool, conditions, program->plan);
  for (int i = ahead->inputs.count; i < fixed->inputs.count; i++) {
    tg_array value = fixed->inputs.items[i].value;
    value.data = arena_copy(arena, value.data, array_bytes(&value) + 1, 1);
    PUSH(arena, &key.inputs, (KeyInput){tg_program_find_input(program, fixed->inputs.items[i].name), value});
  }
  return key;
}

// ---- Compiling ----

static void fix_what_is_wanted(Arena *arena, const tg_program *program, const Call *call,
                               Specialization *specialization) {
  FOR_EACH (name, &specialization->wanted_inputs) {
    int input = tg_program_find_input(program, *name);
    const tg_array *value = &call->inputs[input].array;
    if (tg_array_count(value) > MOST_FIXED_ELEMENTS)
      raise_error(TG_ERROR_LIMIT,
                  "input '%.200s' decides a rank, an axis or a window, so it may have at most %d elements",
                  *name, MOST_FIXED_ELEMENTS);
    tg_error error;
    tg_array copy = tg_array_wrap(arena_allocate(arena, array_bytes(value) + 1, 1), value->dtype,
                                  value->sizes, value->rank);
    if (call_read_input(call, input, copy.data, &error)) raise_again(&error);
    fixings_add_input(arena, &specialization->fixed, *name, &copy);
  }
  FOR_EACH (name, &specialization->wanted_symbols)
    PUSH(arena, &specialization->fixed.symbols, *find_fixed_symbol(specialization->call, *name));
  specialization->wanted_inputs.count = specialization->wanted_symbols.count = specialization->answers.count =
      0;
}

// The variant takes the program's inputs as they were declared, even those that it has fixed.
static Port input_port(Rewriter *copier, Graph *graph, const Port *own, const OnnxImport *import) {
  Port port = {own->name, NULL, {.pool = graph->pool}};
  for (int axis = 0; axis < own->declared.rank; axis++)
    shape_append(&port.declared, expr_rewrite(copier, own->declared.sizes[axis]));
  FOR_EACH (input, &import->inputs) {
    if (strcmp(input->name, own->name) == 0) port.node = input->node;
  }
  if (!port.node) port.node = op_input(graph, own->name, own->node->dtype, &port.declared);
  return port;
}

static Computation computation_of_import(Arena *arena, Graph *graph, const tg_program *program,
                                         const OnnxImport *import) {
  Computation computation = {.graph = graph};
  Rewriter copier = {.arena = arena, .pool = graph->pool};
  FOR_EACH (input, &program->computation.inputs)
    PUSH(arena, &computation.inputs, input_port(&copier, graph, input, import));
  LayerList roots = {0};
  FOR_EACH (output, &import->outputs) {
    PUSH(arena, &computation.outputs, (Port){.name = output->name, .node = output->node});
    PUSH(arena, &roots, output->layer);
  }
  LayerList layers = graph_live_layers(arena, roots.items, roots.count);
  FOR_EACH (layer, &layers) computation_add_conditions(arena, &computation, *layer);
  computation_add_assignments(arena, &computation, &layers);
  return computation;
}

static Computation import_for_call(Arena *scratch, const tg_program *program, const Call *call,
                                   Specialization *specialization) {
  OnnxSource source = program->blueprint->source;
  source.specialization = specialization;
  for (;; fix_what_is_wanted(scratch, program, call, specialization)) {
    Graph *graph = graph_new(scratch);
    OnnxImport import = onnx_try_import(scratch, graph, source);
    if (!import.stop) return computation_of_import(scratch, graph, program, &import);
    if (!specialization->wanted_inputs.count && !specialization->wanted_symbols.count)
      raise_again(import.stop);
  }
}

// Returns the bytes of all variants' weights.
static size_t build_variant(Variant *variant, Arena *scratch, const tg_program *program, const Call *call) {
  const Variants *variants = program->variants;
  FixedSymbols symbols = {0};
  for (int i = 0; i < call->symbol_count; i++)
    PUSH(scratch, &symbols, (FixedSymbol){tg_program_symbol(program, i), call->symbol_values[i]});
  Specialization specialization = {.call = &symbols};
  fixings_add(scratch, &specialization.fixed, &program->blueprint->fixed);
  Compilation c = {.scratch = scratch, .sibling = program->plan};
  c.computation = import_for_call(scratch, program, call, &specialization);
  apply_port_options(scratch, &c.computation, NULL, &program->options);
  variant->key = key_of(&variant->program.arena, scratch, program, &specialization);
  if (program->options.facts)
    c.facts = expr_parse_list(scratch, c.computation.graph->pool, program->options.facts);
  for (int i = 0; i < variants->count; i++) PUSH(scratch, &c.relatives, variants->cached[i]->program.plan);
  if (variants->own_key) PUSH(scratch, &c.relatives, program->plan);
  variant->program.plan = program_compile(&variant->program, &c, program->blueprint);
  PUSH(scratch, &c.relatives, c.plan);
  return distinct_weight_bytes(scratch, &c.relatives);
}

static bool try_building(Variant *variant, Arena *scratch, const tg_program *program, const Call *call,
                         size_t *weight_bytes, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  *weight_bytes = build_variant(variant, scratch, program, call);
  trap_leave(&trap);
  return true;
}

// ---- The cache ----

static int compilations_of(const Variant *variant) { return variant->program.general_plan ? 2 : 1; }

// Calls that hold the evicted variant keep it alive.
static void insert(Variants *variants, Variant *variant, size_t weight_bytes) {
  Variant *evicted = NULL;
  lock_without_forks(&variants->lock);
  if (variants->count == MOST_VARIANTS) {
    int oldest = 0;
    for (int i = 1; i < variants->count; i++)
      if (variants->cached[i]->last_use < variants->cached[oldest]->last_use) oldest = i;
    evicted = variants->cached[oldest];
    variants->compilations += compilations_of(evicted);
    variants->cached[oldest] = variants->cached[--variants->count];
  }
  variant->holders++;
  variant->last_use = ++variants->clock;
  variants->cached[variants->count++] = variant;
  variants->weight_bytes = (int64_t)weight_bytes;
  unlock_and_allow_forks(&variants->lock);
  variant_release(evicted);
}

static Variant *compile_for_call(const tg_program *program, const Call *call, tg_error *error) {
  Variant *variant = memory_allocate(sizeof *variant);
  if (!variant) {
    set_error(error, TG_ERROR_MEMORY, "out of memory");
    return NULL;
  }
  variant->holders = 1;
  program_init_like(&variant->program, program);
  Arena scratch = {0};
  size_t weight_bytes = 0;
  bool succeeded = try_building(variant, &scratch, program, call, &weight_bytes, error);
  arena_free(&scratch);
  if (succeeded) insert(program->variants, variant, weight_bytes);
  if (!succeeded) variant_release(variant);
  return succeeded ? variant : NULL;
}

static Variant *find(Variants *variants, const Call *call) {
  Variant *found = NULL;
  lock_without_forks(&variants->lock);
  for (int i = 0; !found && i < variants->count; i++)
    if (fits(variants->cached[i], call)) found = variants->cached[i];
  if (found) {
    found->holders++;
    found->last_use = ++variants->clock;
  }
  unlock_and_allow_forks(&variants->lock);
  return found;
}

static tg_status hold_variant(tg_program *program, const Call *call, Variant **held, tg_error *error) {
  if (*held && fits(*held, call)) return TG_OK;
  Variant *variant = find(program->variants, call);
  if (!variant) {
    lock_without_forks(&program->compiling);
    variant = find(program->variants, call);  // another call may have brought it meanwhile
    if (!variant) variant = compile_for_call(program, call, error);
    unlock_and_allow_forks(&program->compiling);
  }
  if (!variant) return error->code;
  variant_release(*held);
  *held = variant;
  return TG_OK;
}

tg_status variants_choose(tg_program *program, const Call *call, Variant **held, tg_program **chosen,
                          tg_error *error) {
  *chosen = program;
  if (needs_no_variant(program, call)) return TG_OK;
  tg_status status = hold_variant(program, call, held, error);
  if (!status) *chosen = &(*held)->program;
  return status;
}

static int64_t statistic_of(const Variants *variants, tg_statistic statistic, int64_t own) {
  int64_t plans = variants->own_key ? own : 0;
  for (int i = 0; i < variants->count; i++) plans += compilations_of(variants->cached[i]);
  switch (statistic) {
    case TG_STAT_COMPILATIONS: return variants->compilations + plans;
    case TG_STAT_VARIANTS: return plans;
    case TG_STAT_WEIGHT_BYTES: return variants->weight_bytes;
    default:
      return variants->own_key || !variants->count
                 ? own
                 : tg_program_statistic(&variants->cached[0]->program, statistic);
  }
}

int64_t variants_statistic(Variants *variants, tg_statistic statistic, int64_t own) {
  lock_without_forks(&variants->lock);
  int64_t value = statistic_of(variants, statistic, own);
  unlock_and_allow_forks(&variants->lock);
  return value;
}
