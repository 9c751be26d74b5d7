// Compiles tensors into a program, and a program's variants.
#include <stdlib.h>

#include "base/job.h"
#include "context/tensor.h"
#include "engine/program/ports.h"
#include "engine/program/variants.h"
#include "ops/fold/fold.h"
#include "runtime/forks.h"

typedef struct {
  tg_tensor *const *inputs, *const *outputs;
  int input_count, output_count;
  tg_compile_options options;
  const Blueprint *blueprint;  // or NULL
  const Plan *relative;        // with which to share weights; or NULL
  bool skips_assignments;
} Request;

// ---- From tensors to a computation ----

static void add_inputs(Arena *arena, Computation *computation, const Request *request) {
  NameMap names = {0};
  Map listed = {0};
  for (int i = 0; i < request->input_count; i++) {
    const tg_tensor *input = request->inputs[i];
    if (input->node->op != OP_INPUT) raise_error(TG_ERROR_ARGUMENT, "input %d was not made by tg_input", i);
    const char *name = input->name ? input->name : input->node->attributes.name;
    if (name_map_get(&names, name) || map_get(&listed, input->node))
      raise_error(TG_ERROR_ARGUMENT, "input '%s' is listed twice", name);
    name_map_put(arena, &names, name, input);
    map_put(arena, &listed, input->node, input);
    PUSH(arena, &computation->inputs, (Port){name, input->node, input->node->shape});
  }
  NodeList nodes = computation_live_nodes(arena, computation);
  FOR_EACH (node, &nodes) {
    if ((*node)->op == OP_INPUT && !map_get(&listed, *node))
      raise_error(TG_ERROR_ARGUMENT, "the outputs need input '%s', which is not listed",
                  (*node)->attributes.name);
  }
}

static Computation computation_of_inputs(Arena *arena, const Request *request) {
  Computation computation = {.graph = request->inputs[0]->context->graph};
  add_inputs(arena, &computation, request);
  return computation;
}

static Computation computation_of(Arena *arena, const Request *request) {
  if (request->blueprint && !request->output_count) return computation_of_inputs(arena, request);
  const tg_context *context = check_same_context(request->outputs, request->output_count, "output");
  if (!context) raise_error(TG_ERROR_ARGUMENT, "a program needs an output");
  const tg_context *of_inputs = check_same_context(request->inputs, request->input_count, "input");
  if (of_inputs && of_inputs != context) raise_error(TG_ERROR_ARGUMENT, "the inputs are of another context");
  Computation computation = {.graph = context->graph};
  LayerList roots = {0};
  for (int i = 0; i < request->output_count; i++) {
    const tg_tensor *output = request->outputs[i];
    PUSH(arena, &computation.outputs,
         (Port){.name = output->name ? output->name : arena_format(arena, "output_%d", i),
                .node = output->node});
    PUSH(arena, &roots, output->layer);
  }
  LayerList layers = layers_behind(arena, request->outputs, request->output_count);
  computation_add_conditions_behind(arena, &computation, &roots);
  if (!request->skips_assignments) computation_add_assignments(arena, &computation, &layers);
  add_inputs(arena, &computation, request);
  return computation;
}

Computation computation_of_tensors(Arena *arena, tg_tensor *const *inputs, int input_count,
                                   tg_tensor *const *outputs, int output_count) {
  return computation_of(
      arena,
      &(Request){
          .inputs = inputs, .input_count = input_count, .outputs = outputs, .output_count = output_count});
}

static ExprList symbols_in(Arena *arena, const Computation *computation) {
  ExprList symbols = {0};
  NodeList nodes = computation_live_nodes(arena, computation);
  FOR_EACH (node, &nodes) {
    Expr *fields[MAX_ATTRIBUTE_EXPRESSIONS];
    for (int i = draft_expressions(*node, fields); i--;) expr_collect_symbols(arena, *fields[i], &symbols);
    for (int axis = 0; axis < (*node)->shape.rank; axis++)
      expr_collect_symbols(arena, node_size(*node, axis), &symbols);
  }
  return symbols;
}

ExprList parse_facts(Arena *arena, const Computation *computation, const char *text) {
  if (!text) return (ExprList){0};
  ExprList facts = expr_parse_list(arena, computation->graph->pool, text),
           symbols = symbols_in(arena, computation);
  int known = symbols.count;
  FOR_EACH (fact, &facts) {
    if ((*fact)->bounds.low < 0 || (*fact)->bounds.high > 1)
      raise_error(TG_ERROR_ARGUMENT, "the fact %s is not a condition", expr_text(arena, *fact));
    expr_collect_symbols(arena, *fact, &symbols);
    if (symbols.count > known)
      raise_error(TG_ERROR_ARGUMENT, "the facts name '%s', which is no symbol of the graph",
                  symbols.items[known]->symbol->name);
  }
  return facts;
}

// ---- Programs and variants ----

const Backend *backend_of_options(Arena *arena, const tg_context *context,
                                  const tg_compile_options *options) {
  bool has_own = options->device || options->cpu || !context;
  return backend_for(arena, has_own ? options->device : context->device, options->cpu);
}

static void compile_for(const tg_program *program, Arena *owner, Compilation *c) {
  c->owner = owner;
  c->backend = program->backend;
  c->threads = program->budget.size;
}

Plan *program_compile(tg_program *program, Compilation *c, const Blueprint *blueprint) {
  compile_for(program, &program->arena, c);
  c->quantization.precision = program->precision;
  c->padding = program->padding;
  compile_through(c, PASS_KEEP);
  program->computation = c->kept;
  program->weight_bytes = distinct_weight_bytes(c->scratch, &(PlanList){(const Plan *[]){c->plan}, 1, 1});
  if (blueprint) offer_quantized_weights(&c->quantization, &c->weights);
  for (int i = 0; blueprint && i < c->weights.replacements.count; i++) {
    const Replacement *replacement = &c->weights.replacements.items[i];
    store_replace(blueprint->source.store, replacement->original, replacement->stand_in);
  }
  return compile_and_load(c);
}

static void build_general_plan(Arena *scratch, void *data) {
  tg_program *program = data;
  Compilation c = {.scratch = scratch};
  compile_for(program, &program->general_arena, &c);
  compile_as_general(&c, &program->computation, program->plan);
  program->general_plan = compile_and_load(&c);
}

// Fills `*plan` with the general variant. `error` holds why it is needed.
static tg_status general_plan(tg_program *program, const Plan **plan, tg_error *error) {
  if (program->forbids_variants) {
    prefix_error(error, "the call needs a further compilation, which is forbidden");
    return TG_ERROR_VARIANT;
  }
  if (!program->general_plan) {
    lock_without_forks(&program->compiling);
    if (!program->general_plan) run_with_scratch(build_general_plan, program, error);
    if (!program->general_plan) arena_free(&program->general_arena);
    unlock_and_allow_forks(&program->compiling);
  }
  *plan = program->general_plan;
  return *plan ? TG_OK : error->code;
}

static const Compiler compiler = {general_plan, variants_choose, variant_fits_inputs, variant_release,
                                  variants_statistic};

static const char *kept_text(Arena *arena, const char *text) {
  return text ? arena_format(arena, "%s", text) : NULL;
}

static void keep_blueprint(tg_program *program, const Request *request) {
  Arena *arena = &program->arena;
  program->blueprint = blueprint_copy(arena, request->blueprint);
  program->options = request->options;
  program->options.size = sizeof program->options;
  program->options.threads = program->budget.size;
  const Device *device = program->backend->device;
  program->options.device = device ? device->name : NULL;
  program->options.cpu =
      device && device->is_host
          ? kept_text(arena, request->options.cpu ? request->options.cpu : getenv("TGJIT_CPU"))
          : NULL;
  program->options.facts = kept_text(arena, request->options.facts);
  program->options.quantize = precision_name(program->precision);
  program->options.padding = program->padding;
  FOR_EACH (input, &program->blueprint->optional_inputs)
    PUSH(arena, &program->optional_inputs, declared_port(arena, input));
}

static void build_program(tg_program *program, Arena *scratch, const Request *request) {
  const tg_compile_options *options = &request->options;
  program_set_threads(program, options->threads);
  program->compiler = &compiler;
  program->memory_limit = options->memory_limit;
  program->forbids_variants = options->forbid_variants;
  program->precision = precision_named(options->quantize);
  program->padding = kept_text(&program->arena, options->padding);
  Compilation c = {.scratch = scratch, .computation = computation_of(scratch, request)};
  const tg_context *context = (request->output_count ? request->outputs : request->inputs)[0]->context;
  program->backend = backend_of_options(&program->arena, context, options);
  if (request->blueprint) keep_blueprint(program, request);
  c.facts = parse_facts(scratch, &c.computation, options->facts);
  apply_port_options(scratch, &c.computation, request->blueprint ? &request->blueprint->outputs : NULL,
                     options);
  if (request->blueprint) keep_port_options(&program->arena, &program->options);
  if (request->relative) PUSH(scratch, &c.relatives, request->relative);
  Plan *plan = program_compile(program, &c, program->blueprint);
  if (program->blueprint) store_detach(program->blueprint->source.store);
  if (program->blueprint && blueprint_has_variants(program->blueprint)) program_add_variants(program, plan);
  program->plan = plan;
}

static bool try_building_program(tg_program *program, Arena *scratch, const Request *request,
                                 tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  build_program(program, scratch, request);
  trap_leave(&trap);
  return true;
}

static tg_program *compile(Request request, const tg_compile_options *options, tg_error *error) {
  if (!copy_options(&request.options, sizeof request.options, options)) {
    set_error(error, TG_ERROR_ARGUMENT, "the options' size is not that of a tg_compile_options");
    return NULL;
  }
  tg_program *program = program_new(error);
  if (!program) return NULL;
  Arena scratch = {0};
  forks_hold_off();  // LLVM has locks of its own
  bool succeeded = try_building_program(program, &scratch, &request, error);
  forks_allow();
  arena_free(&scratch);
  memory_return_freed();  // compiling leaves megabytes, which a long-lived program would never use again
  if (!succeeded) tg_program_free(program);
  return succeeded ? program : NULL;
}

tg_program *tg_compile(tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs, int output_count,
                       const tg_compile_options *options, tg_error *error) {
  return compile((Request){inputs, outputs, input_count, .output_count = output_count}, options, error);
}

tg_program *compile_without_assignments(tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                                        int output_count, const tg_compile_options *options,
                                        tg_error *error) {
  return compile((Request){inputs, outputs, input_count, output_count, .skips_assignments = true}, options,
                 error);
}

tg_program *compile_with_variants(tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                                  int output_count, const Blueprint *blueprint, const Plan *relative,
                                  const tg_compile_options *options, tg_error *error) {
  return compile(
      (Request){inputs, outputs, input_count, output_count, .blueprint = blueprint, .relative = relative},
      options, error);
}

void program_init_like(tg_program *program, const tg_program *other) {
  pthread_mutex_init(&program->compiling, NULL);
  program->compiler = other->compiler;
  program->backend = other->backend;
  program->precision = other->precision;
  program->padding = other->padding;
  program->budget.size = other->budget.size;
}
