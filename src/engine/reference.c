// The public face of the reference evaluator: binds and checks sizes as a call does, and then evaluates.
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/integer.h"
#include "base/job.h"
#include "display/subject.h"
#include "ops/reference.h"
#include "shape/solve.h"
#include "tgjit/display.h"

typedef struct {
  tg_tensor *const *inputs, *const *outputs;
  const tg_array *values;
  tg_array *results;
  int input_count, output_count;
  const tg_binding *bindings;
  int binding_count;
} Request;

typedef struct {
  Arena *arena;
  const Request *request;
  ReferenceCall call;
  ExprList symbols;
  LIST(int64_t) values;
  Map waiting;  // from the source of a symbol to a CheckList
} Evaluation;

// ---- Symbols ----

static Bindings bindings_of(const Evaluation *e) {
  return (Bindings){e->symbols.items, e->values.items, e->symbols.count, NULL};
}

static bool is_bound(const Evaluation *e, Expr symbol) {
  FOR_EACH (known, &e->symbols) {
    if (*known == symbol) return true;
  }
  return false;
}

static void bind(Evaluation *e, Expr symbol, int64_t value) {
  PUSH(e->arena, &e->symbols, symbol);
  PUSH(e->arena, &e->values, value);
}

static ExprList symbols_of(Arena *arena, const Expr *list, int count) {
  ExprList symbols = {0};
  for (int i = 0; i < count; i++) expr_collect_symbols(arena, list[i], &symbols);
  return symbols;
}

static int64_t value_of(const Evaluation *e, Expr size) {
  Bindings bindings = bindings_of(e);
  return expr_evaluate(size, &bindings);
}

// " with batch = 3, seq = 7"
static const char *values_text(Arena *arena, const Expr *list, int count, const Bindings *bindings) {
  Text text = {.arena = arena};
  ExprList symbols = symbols_of(arena, list, count);
  FOR_EACH (symbol, &symbols)
    text_append(&text, "%s%s = %" PRId64, text.length ? ", " : " with ", (*symbol)->symbol->name,
                expr_evaluate(*symbol, bindings));
  return text_string(&text);
}

static void bind_symbols(Evaluation *e, const Subject *subject) {
  const Request *request = e->request;
  for (int i = 0; i < request->binding_count; i++)
    bind(e, expr_symbol(subject->graph->pool, request->bindings[i].name), request->bindings[i].value);
  Shape *shapes = NEW_ARRAY(e->arena, Shape, request->input_count);
  for (int i = 0; i < request->input_count; i++) shapes[i] = request->inputs[i]->node->shape;
  SolvedSymbols solutions = shapes_solve(e->arena, shapes, request->input_count);
  FOR_EACH (solved, &solutions) {
    Expr excess = expr_plus(expr_times(solved->rest, -1), request->values[solved->shape].sizes[solved->axis]);
    // The shapes are compared afterwards.
    if (!is_bound(e, solved->symbol))
      bind(e, solved->symbol, max_i64(floor_div(value_of(e, excess), solved->coefficient), 0));
  }
  FOR_EACH (symbol, &subject->symbols) {
    if (!is_bound(e, *symbol))
      raise_error(TG_ERROR_ARGUMENT, "symbol '%.100s' needs a value, and no input's shape gives it one",
                  (*symbol)->symbol->name);
  }
  e->call.symbols = bindings_of(e);
}

// ---- Inputs ----

static _Noreturn void refuse_shape(const Evaluation *e, int i, bool has_values) {
  const tg_tensor *input = e->request->inputs[i];
  const Shape *shape = &input->node->shape;
  raise_error(TG_ERROR_SHAPE, "input '%.100s': expected shape %s%s, got %s", input->name,
              shape_text(e->arena, shape),
              has_values ? values_text(e->arena, shape->sizes, shape->rank, &e->call.symbols) : "",
              strchr(array_type_text(&e->request->values[i]).text, '['));
}

static Dense take_input(const Evaluation *e, int i) {
  const tg_tensor *input = e->request->inputs[i];
  const tg_array *array = &e->request->values[i];
  tg_error error;
  if (array_validate(array, &error)) {
    prefix_error(&error, "input '%.100s'", input->name);
    raise_again(&error);
  }
  if (array->dtype != input->node->dtype)
    raise_error(TG_ERROR_DTYPE, "input '%.100s': expected %s, got %s", input->name,
                dtype_name(input->node->dtype), dtype_name(array->dtype));
  if (array->rank != input->node->shape.rank) refuse_shape(e, i, false);
  char *elements = blob_data(blob_allocate(e->arena, array_bytes(array)));
  array_copy_row_major(elements, array);
  Dense dense = {.dtype = array->dtype, .rank = array->rank, .data = elements};
  memcpy(dense.sizes, array->sizes, sizeof array->sizes);
  return dense;
}

static void take_inputs(Evaluation *e, const Subject *subject) {
  int count = e->request->input_count;
  Node **nodes = NEW_ARRAY(e->arena, Node *, count);
  Dense *values = NEW_ARRAY(e->arena, Dense, count);
  Map listed = {0};
  for (int i = 0; i < count; i++) {
    nodes[i] = e->request->inputs[i]->node;
    if (!map_add(e->arena, &listed, nodes[i]))
      raise_error(TG_ERROR_ARGUMENT, "input '%s' is listed twice", nodes[i]->attributes.name);
    values[i] = take_input(e, i);
  }
  FOR_EACH (node, &subject->nodes) {
    if ((*node)->op == OP_INPUT && !map_get(&listed, *node))
      raise_error(TG_ERROR_ARGUMENT, "the outputs need input '%s', which is not listed",
                  (*node)->attributes.name);
  }
  e->call = (ReferenceCall){.inputs = nodes, .input_values = values, .input_count = count};
}

static void check_shapes(const Evaluation *e) {
  for (int i = 0; i < e->call.input_count; i++)
    for (int axis = 0; axis < e->call.input_values[i].rank; axis++)
      if (value_of(e, node_size(e->call.inputs[i], axis)) != e->call.input_values[i].sizes[axis])
        refuse_shape(e, i, true);
}

// ---- Guards ----

typedef struct {
  const Layer *layer;
  const Guard *guard;
} Check;

typedef LIST(Check) CheckList;

static void run_check(Arena *arena, Check check, const Bindings *bindings) {
  if (expr_evaluate(check.guard->condition, bindings)) return;
  char description[200];
  layer_describe(check.layer, description, sizeof description);
  raise_error(TG_ERROR_GUARD, "%s: %.300s, which fails%s", description, check.guard->meaning,
              values_text(arena, &check.guard->condition, 1, bindings));
}

static void run_waiting_checks(void *evaluation, const Node *source, const Bindings *bindings) {
  const Evaluation *e = evaluation;
  const CheckList *checks = map_get(&e->waiting, source);
  for (int i = 0; checks && i < checks->count; i++) run_check(e->arena, checks->items[i], bindings);
}

// A guard on sizes from data waits for the last of them.
static void put_off(Evaluation *e, Check check) {
  ExprList symbols = symbols_of(e->arena, &check.guard->condition, 1);
  const Node *last = NULL;
  FOR_EACH (symbol, &symbols) {
    Node *source = (*symbol)->symbol->source;
    if (source) PUSH(e->arena, &e->call.watched, source);
    if (source && (!last || source->id > last->id)) last = source;
  }
  if (!map_get(&e->waiting, last)) map_put(e->arena, &e->waiting, last, NEW(e->arena, CheckList));
  CheckList *checks = map_get(&e->waiting, last);
  PUSH(e->arena, checks, check);
}

static void check_each(Evaluation *e, const Layer *layer, const GuardList *guards) {
  FOR_EACH (guard, guards) {
    if (guard->condition->has_sources)
      put_off(e, (Check){layer, guard});
    else
      run_check(e->arena, (Check){layer, guard}, &e->call.symbols);
  }
}

static void check_guards(Evaluation *e, const Subject *subject) {
  e->call.on_symbol = run_waiting_checks;
  e->call.data = e;
  FOR_EACH (layer, &subject->layers) {
    check_each(e, *layer, &(*layer)->conditions.ceilings);
    check_each(e, *layer, &(*layer)->conditions.guards);
  }
}

// ---- Evaluating ----

static void give_results(const Evaluation *e) {
  const Request *request = e->request;
  Node **nodes = NEW_ARRAY(e->arena, Node *, request->output_count);
  Dense *results = NEW_ARRAY(e->arena, Dense, request->output_count);
  for (int i = 0; i < request->output_count; i++) nodes[i] = request->outputs[i]->node;
  reference_evaluate(e->arena, &e->call, nodes, request->output_count, results);
  for (int i = 0; i < request->output_count; i++) {
    tg_error error;
    tg_array *array = &request->results[i];
    if (tg_array_new(array, results[i].dtype, results[i].sizes, results[i].rank, &error)) raise_again(&error);
    if (array_bytes(array)) memcpy(array->data, results[i].data, array_bytes(array));
  }
}

static void evaluate(Arena *arena, void *data) {
  const Request *request = data;
  if (request->input_count && !request->values) raise_error(TG_ERROR_ARGUMENT, "the list of values is NULL");
  Subject subject =
      subject_of(arena, request->inputs, request->input_count, request->outputs, request->output_count);
  subject.bindings = request->bindings;
  subject.binding_count = request->binding_count;
  subject_open(&subject);
  Evaluation e = {.arena = arena, .request = request};
  take_inputs(&e, &subject);
  bind_symbols(&e, &subject);
  check_shapes(&e);
  check_guards(&e, &subject);
  give_results(&e);
}

tg_status tg_reference_evaluate(tg_tensor *const *inputs, const tg_array *values, int input_count,
                                tg_tensor *const *outputs, tg_array *results, int output_count,
                                const tg_binding *symbols, int symbol_count, tg_error *error) {
  if (output_count < 1 || !results)
    return set_error(error, TG_ERROR_ARGUMENT, "an evaluation needs an output, and room for its result");
  for (int i = 0; i < output_count; i++) results[i] = (tg_array){0};
  Request request = {inputs, outputs, values, results, input_count, output_count, symbols, symbol_count};
  tg_status status = run_with_scratch(evaluate, &request, error);
  for (int i = 0; status && i < output_count; i++) tg_array_release(&results[i]);
  return status;
}
