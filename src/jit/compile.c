#include "jit/compile.h"

#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "jit/cache/cache.h"
#include "jit/rewrite/constants.h"
#include "jit/rewrite/padding/padding.h"
#include "jit/rewrite/rewrite.h"
#include "ops/reference.h"
#include "runtime/call.h"

static void evaluate(void *compilation, Node *node, void *elements);

// ---- The passes ----

static void run_quantize(Compilation *c) {
  c->computation = quantize(c->graphs, &c->computation, &(Evaluator){evaluate, c}, &c->quantization);
}

static void run_simplify(Compilation *c) { c->computation = simplify(c->graphs, &c->computation, &c->facts); }

static void run_mask(Compilation *c) {
  c->computation = zero_padding(c->graphs, &c->computation, c->padding);
}

static void run_hoist(Compilation *c) {
  c->computation = c->portable = hoist_constants(c->graphs, &c->computation, &(Evaluator){evaluate, c});
}

static void run_specialize(Compilation *c) {
  c->computation = specialize(c->graphs, &c->computation, c->is_general);
}

// The general variant's sizes do not show where its tokens are.
static void run_shorten(Compilation *c) {
  if (!c->is_general) c->computation = skip_padding(c->graphs, &c->computation, c->padding);
}

static void run_crop(Compilation *c) { c->computation = crop_outputs(c->graphs, &c->computation); }
static void run_carry(Compilation *c) { c->computation = bound_carried_scatters(c->graphs, &c->computation); }

static void run_prepare(Compilation *c) {
  c->weights = weights_new(c->graphs, c->scratch, &c->computation, &c->relatives);
  c->computation = c->backend->prepare(c->backend, &c->weights, &c->computation);
}

static void run_lower(Compilation *c) {
  c->fusion.terms = (Terms){.arena = c->graphs, .pool = c->computation.graph->pool};
  lower_graph(&c->fusion, &c->computation);
}

static void run_group(Compilation *c) { group_nests(&c->fusion, &c->backend->limits); }

static void run_schedule(Compilation *c) {
  c->module.arena = c->scratch;
  FOR_EACH (section, &c->fusion.sections) {
    FOR_EACH (group, &section->groups)
      PUSH(c->graphs, &c->kernels, c->backend->schedule(c->backend, &c->module, &c->fusion, *group));
  }
}

static void run_plan(Compilation *c) {
  PlanSource source = {c->backend, &c->computation, &c->fusion, &c->kernels, &c->weights, c->sibling};
  c->plan = make_plan(c->owner, c->scratch, &source, &c->routines);
  c->plan->kernel_count = c->module.kernels.count;
}

static void run_keep(Compilation *c) {
  if (c->is_general) return;
  Computation inputs = {c->portable.graph, .inputs = c->portable.inputs};
  c->kept = with_stand_ins(c->owner, &c->weights, plan_has_assumptions(c->plan) ? &c->portable : &inputs);
}

static void run_emit(Compilation *c) {
  arena_free(c->graphs);  // LLVM can use the room
  CodeList codes = module_codes(&c->module), missing = cache_fetch(c->scratch, c->backend->identity, &codes);
  c->backend->emit(c->backend, c->scratch, &missing, EMIT_OBJECT, max_int(c->threads, 1));
  cache_keep(c->scratch, c->backend->identity, &missing);
  c->plan->compiled_count = missing.count;
}

static void check_graph(const Compilation *c) { verify_graph(c->graphs, &c->computation); }
static void check_nests(const Compilation *c) { verify_nests(&c->fusion); }
static void check_groups(const Compilation *c) { verify_groups(&c->fusion); }
static void check_plan(const Compilation *c) { verify_plan(c->plan); }
static void check_kept(const Compilation *c) { verify_graph(c->graphs, &c->kept); }

static void check_code(const Compilation *c) {
  CodeList codes = module_codes(&c->module);
  FOR_EACH (code, &codes) {
    if (c->next_pass != PASS_EMIT) ir_verify((*code)->function->arena, (*code)->function);
    if (c->next_pass == PASS_EMIT && !(*code)->object_bytes)
      raise_error(TG_ERROR_INTERNAL, "%s has no object", (*code)->name);
  }
}

static const struct {
  const char *name;
  void (*run)(Compilation *c);
  void (*verify)(const Compilation *c);
} passes[] = {
    // Graph to graph
    [PASS_QUANTIZE] = {"quantize", run_quantize, NULL},               // narrow weights, if asked for
    [PASS_SIMPLIFY] = {"simplify", run_simplify, check_graph},        // facts, thin products, long sums
    [PASS_MASK] = {"mask", run_mask, check_graph},                    // zeros at padded outputs, if asked for
    [PASS_HOIST] = {"hoist", run_hoist, check_graph},                 // work on constants leaves the call
    [PASS_SPECIALIZE] = {"specialize", run_specialize, check_graph},  // for the calls that nearly all are
    [PASS_SHORTEN] = {"shorten", run_shorten, check_graph},           // no work for padded tokens
    [PASS_CROP] = {"crop", run_crop, check_graph},                    // only the wanted parts of outputs
    [PASS_CARRY] = {"carry", run_carry, check_graph},                 // what a scatter overwrites in a stream
    [PASS_PREPARE] = {"prepare", run_prepare, check_graph},           // back end: convolutions, packing
    // Graph to kernels
    [PASS_LOWER] = {"lower", run_lower, check_nests},          // a loop nest for each stored node
    [PASS_GROUP] = {"group", run_group, check_groups},         // nests into kernels, kernels into levels
    [PASS_SCHEDULE] = {"schedule", run_schedule, check_code},  // back end: tiles and vectors, in loop IR
    // Kernels to a program
    [PASS_PLAN] = {"plan", run_plan, check_plan},  // sizes, guards, buffers and steps
    [PASS_KEEP] = {"keep", run_keep, check_kept},  // the graph for unusual calls, without its weights
    [PASS_EMIT] = {"emit", run_emit, check_code},  // back end: object code, through the cache
};

const char *pass_name(PassNumber pass) { return passes[pass].name; }

// ---- Running them ----

static void verify(const Compilation *c) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    prefix_error(&error, "after the pass '%s'", pass_name(c->next_pass));
    raise_again(&error);
  }
  passes[c->next_pass].verify(c);
  trap_leave(&trap);
}

void compile_as_general(Compilation *c, const Computation *kept, const Plan *usual) {
  c->computation = *kept;
  c->next_pass = PASS_SPECIALIZE;
  c->is_general = true;
  c->sibling = usual;
  PUSH(c->scratch, &c->relatives, usual);
}

void compile_through(Compilation *c, PassNumber last) {
  bool verifies = getenv("TGJIT_VERIFY");
  if (!c->graphs) c->graphs = arena_child(c->scratch);
  for (; c->next_pass <= last; c->next_pass++) {
    passes[c->next_pass].run(c);
    if (verifies && passes[c->next_pass].verify) verify(c);
  }
}

Plan *compile_and_load(Compilation *c) {
  if (!c->backend->device)
    raise_error(TG_ERROR_UNSUPPORTED, "code for '%s' cannot run on this machine", c->backend->name);
  compile_through(c, PASS_EMIT);
  weights_fill(&c->weights);
  if (!c->backend->device->is_host) weights_upload(c->owner, c->scratch, c->plan, &c->relatives);
  CodeList codes = module_codes(&c->module);
  if (codes.count) c->backend->load(c->backend, c->owner, &codes, c->threads);
  FOR_EACH (step, &c->plan->steps) step->loaded = (void *)codes.items[step->kernel]->address;
  FOR_EACH (use, &c->routines) c->plan->values.items[use->slot] = (int64_t)use->code->address;
  return c->plan;
}

// ---- Work on constants, as an inner program ----

static void destroy_call(void *call) { call_destroy(call); }

static void run_inner_program(Arena *arena, const Backend *backend, Node *node, void *elements,
                              size_t bytes) {
  Compilation inner = {arena, arena, backend->device ? backend : backend_named(arena, NULL),
                       .computation.graph = node->graph};
  PUSH(arena, &inner.computation.outputs, (Port){.name = "constant", .node = node});
  const Plan *plan = compile_and_load(&inner);
  ThreadBudget *budget = NEW(arena, ThreadBudget);
  budget->size = 1;
  Call *call = NEW(arena, Call);
  arena_defer(arena, destroy_call, call);
  if (!call_init(call, plan, budget)) raise_out_of_memory();
  call->outputs[0] = (OutputBinding){.is_callers = true, .callers_data = elements, .callers_bytes = bytes};
  tg_error error;
  if (call_bind(call, &error) || call_execute(call, false, &error)) raise_again(&error);
}

static void evaluate(void *compilation, Node *node, void *elements) {
  Compilation *c = compilation;
  Arena *arena = arena_child(c->graphs);
  size_t bytes = node_bytes(node);
  if (node->shape.rank > TG_MAX_RANK || is_little_work(arena, node)) {
    Dense folded;
    reference_evaluate(arena, NULL, &node, 1, &folded);
    memcpy(elements, folded.data, bytes);
  } else {
    run_inner_program(arena, c->backend, node, elements, bytes);
    c->inner_programs++;
  }
  arena_free(arena);
}
