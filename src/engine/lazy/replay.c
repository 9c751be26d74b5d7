// Every size starts as a symbol of its own. A first pass learns, from the conditions that each operation
// leaves, which must be equal or be numbers, so that no coincidence of sizes matters. The second builds.
#include "engine/lazy/replay.h"

#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "context/expr.h"
#include "context/operation.h"
#include "engine/custom/custom.h"
#include "ops/marker.h"
#include "symbolic/polynomial.h"

typedef struct {
  const Trace *trace;
  Arena *arena;
  tg_context *context;
  Rewriter solved;
  bool is_learning;
  Layer **layers;  // by position in the trace
  tg_tensor **inputs;
  Variable **stand_ins;
} Replay;

static tg_tensor *checked(tg_tensor *tensor) {
  if (tensor->error) raise_again(tensor->error);
  return tensor;
}

// ---- What is known of the sizes ----

static Expr resolve(Replay *r, Expr e) {
  for (Expr before = NULL; e != before;) e = expr_rewrite(&r->solved, before = e);
  return e;
}

static Expr size_symbol(const Replay *r, int position) {
  return expr_symbol(r->solved.pool, arena_format(r->arena, SIZE_PREFIX "%d", position));
}

static Expr size_at(Replay *r, int position) {
  return resolve(r, expr_times(size_symbol(r, position), r->trace->sizes.items[position] < 0 ? -1 : 1));
}

static void pin(Replay *r, Expr e) {
  ExprList symbols = {0};
  expr_collect_symbols(r->arena, resolve(r, e), &symbols);
  FOR_EACH (symbol, &symbols) {
    if (size_symbol_position(*symbol) >= 0)
      rewriter_replace(&r->solved, *symbol, expr_constant(e->pool, trace_evaluate(r->trace, *symbol)));
  }
}

// Solves `sum == 0` for the latest size that stands alone in it.
static void solve(Replay *r, Expr sum) {
  ExprList symbols = {0};
  expr_collect_symbols(r->arena, sum, &symbols);
  Expr latest = NULL, solution = NULL;
  FOR_EACH (symbol, &symbols) {
    if (size_symbol_position(*symbol) < 0) return;
    int64_t coefficient = poly_coefficient(sum, *symbol);
    if (llabs(coefficient) != 1 || (latest && size_symbol_position(latest) > size_symbol_position(*symbol)))
      continue;
    Expr rest = expr_sub(*symbol, expr_times(sum, coefficient));
    if (expr_contains(rest, *symbol)) continue;
    latest = *symbol;
    solution = rest;
  }
  if (latest) rewriter_replace(&r->solved, latest, solution);
}

static void learn(Replay *r, Expr condition) {
  condition = resolve(r, condition);
  if (condition->kind == EXPR_ZERO) solve(r, condition->operands[0]);
  for (int i = 0; condition->kind == EXPR_AND && i < condition->operand_count; i++)
    learn(r, condition->operands[i]);
}

// ---- One layer ----

static tg_tensor *new_input(const Replay *r, tg_dtype dtype, const Expr *sizes, int rank) {
  tg_expr *handles[TG_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) handles[axis] = wrap_expr(r->context, sizes[axis]);
  const char *name = arena_format(r->arena, "value_%d", r->context->graph->layer_count);
  return checked(tg_input_sized(r->context, name, dtype, handles, rank));
}

static tg_tensor *value_input(Replay *r, int value, int first_size) {
  const tg_array *array = &r->trace->values.items[value];
  Expr sizes[TG_MAX_RANK];
  for (int axis = 0; axis < array->rank; axis++) sizes[axis] = size_at(r, first_size + axis);
  return r->inputs[value] = new_input(r, array->dtype, sizes, array->rank);
}

// The inputs are the results of a layer that only gathers them.
static Layer *replay_values(Replay *r, const TracedLayer *traced) {
  Graph *graph = r->context->graph;
  int count = traced->layer->results.count, size = traced->first_size;
  for (int i = 0; i < count; i++) size += tg_tensor_rank(value_input(r, traced->first_value + i, size));
  Layer *layer = graph_begin_layer(graph, "constant", NULL, (SourcePosition){0});
  for (int i = 0; i < count; i++) {
    tg_tensor *input = r->inputs[traced->first_value + i];
    layer_add_input(graph, layer, tensor_source(input));
    layer_add_result(
        graph, layer,
        (LayerResult){op_marker(input->node), .is_weak = traced->layer->results.items[i].is_weak});
  }
  return layer;
}

static Layer *replay_variable(const Replay *r, const TracedLayer *traced) {
  Graph *graph = r->context->graph;
  const Node *original = traced->layer->results.items[0].node;
  Shape shape = {.pool = graph->pool};
  for (int axis = 0; axis < original->shape.rank; axis++)
    shape_append(&shape, graph_integer(graph, node_size(original, axis)->value));
  Layer *layer = graph_begin_layer(graph, "variable", NULL, (SourcePosition){0});
  Node *node = op_variable(graph, original->dtype, &shape, r->stand_ins[traced->variable]);
  layer_add_result(graph, layer, (LayerResult){.node = node});
  return node->layer;  // the second pass finds the first one's
}

// While learning, an input stands in for an operand whose shape has become simpler, or shapes would grow
// with every operation.
static tg_tensor *operand_of(Replay *r, LayerInput input) {
  if (!input.layer) return NULL;
  LayerInput source = {r->layers[trace_position(r->trace, input.layer)], input.result};
  tg_tensor *operand = tensor_new(r->context, source, NULL);
  Shape shape = operand->node->shape;
  bool may_stand_in = r->is_learning && !layer_is_placeholder(source.layer);
  for (int axis = 0; may_stand_in && axis < shape.rank; axis++)
    shape.sizes[axis] = resolve(r, shape.sizes[axis]);
  return shape_equal(&shape, &operand->node->shape)
             ? operand
             : new_input(r, operand->node->dtype, shape.sizes, shape.rank);
}

// Puts in what is known of each size, which the trace wrote in quotes.
static const char *resolved_subscripts(Replay *r, const char *at) {
  Text text = {.arena = r->arena};
  for (const char *found = NULL; (found = strstr(at, "\"" SIZE_PREFIX));) {
    char *end = NULL;
    long position = strtol(found + 1 + strlen(SIZE_PREFIX), &end, 10);
    if (position < 0 || position >= r->trace->sizes.count || *end != '"')
      raise_error(TG_ERROR_UNSUPPORTED, "a symbol's name is taken");
    text_append(&text, "%.*s(%s)", (int)(found - at), at, expr_text(r->arena, size_at(r, (int)position)));
    at = end + 1;
  }
  text_append(&text, "%s", at);
  return text_string(&text);
}

static tg_attribute **attributes_of(Replay *r, const TracedLayer *traced) {
  tg_attribute **attributes = NEW_ARRAY(r->arena, tg_attribute *, traced->layer->attributes.count);
  int size = traced->first_size;
  for (int i = 0; i < traced->layer->attributes.count; i++) {
    Attribute option = traced->layer->attributes.items[i];
    if (option.kind == HOLDS_EXPRS) {
      Expr *exprs = NEW_ARRAY(r->arena, Expr, option.count);
      for (int j = 0; j < option.count; j++) exprs[j] = size_at(r, size++);
      option.exprs = exprs;
    }
    attributes[i] =
        holds_subscripts(traced->layer, &option)
            ? tg_attribute_text(r->context, option.name, resolved_subscripts(r, traced->subscripts))
            : attribute_handle(r->context, &option);
  }
  return attributes;
}

static Layer *replay_full(Replay *r, const TracedLayer *traced) {
  const Node *original = traced->layer->results.items[0].node;
  tg_expr *sizes[TG_MAX_RANK];
  for (int axis = 0; axis < original->shape.rank; axis++)
    sizes[axis] = wrap_expr(r->context, size_at(r, traced->first_size + axis));
  tg_tensor *value = tg_cast(value_input(r, traced->first_value, 0), original->dtype);
  return checked(tg_broadcast_to_sized(value, sizes, original->shape.rank))->layer;
}

// A reshape of a reshape starts where that one did. With a symbol for every size, nothing cancels in what -1
// stands for, so it would grow with each.
static tg_tensor *before_reshaping(const Replay *r, tg_tensor *x) {
  return strcmp(x->layer->op, "reshape") == 0 ? tensor_new(r->context, x->layer->inputs.items[0], NULL) : x;
}

static Layer *replay_operation(Replay *r, const TracedLayer *traced) {
  const Layer *layer = traced->layer;
  tg_tensor **operands = NEW_ARRAY(r->arena, tg_tensor *, layer->inputs.count);
  for (int i = 0; i < layer->inputs.count; i++) operands[i] = operand_of(r, layer->inputs.items[i]);
  if (strcmp(layer->op, "reshape") == 0) operands[0] = before_reshaping(r, operands[0]);
  tg_attribute **attributes = attributes_of(r, traced);
  tg_context *context = r->context;
  context->draws = 0;
  context->wanted_number = false;
  if (traced->kind == TRACED_DRAW) {
    context->replayed_seed = value_input(r, traced->first_value, 0)->node;
    context->replayed_draw = value_input(r, traced->first_value + 1, 0)->node;
  }
  const CustomOp *custom = layer->origin.custom_op;
  int count = layer->inputs.count;
  tg_tensor *result =
      checked(custom ? custom_op_apply(context, custom, operands, count, attributes, layer->attributes.count)
                     : tg_apply(context, layer->op, operands, count, attributes, layer->attributes.count));
  // The user's functions may have asked for a size as a number, or made a draw that the trace lacks.
  if (context->wanted_number || (context->draws && traced->kind != TRACED_DRAW))
    raise_error(TG_ERROR_UNSUPPORTED, "%s cannot be replayed", layer->op);
  return result->layer;
}

// A size that the copy `a` reads from data may have been folded from constants in the original.
static bool has_same_sizes(const Replay *r, const Node *a, const Node *b) {
  bool is_alike = a->dtype == b->dtype && a->shape.rank == b->shape.rank;
  for (int axis = 0; is_alike && axis < a->shape.rank; axis++) {
    Expr one = node_size(a, axis), other = node_size(b, axis);
    is_alike = one->has_sources || trace_evaluate(r->trace, one) == trace_evaluate(r->trace, other);
  }
  return is_alike;
}

static void check_faithful(const Replay *r, const Layer *copy, const Layer *original) {
  bool is_alike = copy->results.count == original->results.count;
  for (int i = 0; is_alike && i < copy->results.count; i++)
    is_alike = has_same_sizes(r, copy->results.items[i].node, original->results.items[i].node);
  FOR_EACH (guard, &copy->conditions.guards) is_alike = is_alike && trace_allows(r->trace, guard->condition);
  if (!is_alike) raise_error(TG_ERROR_UNSUPPORTED, "%s depends on its sizes being numbers", original->op);
}

static Layer *replay_layer(Replay *r, const TracedLayer *traced) {
  if (traced->kind == TRACED_CONSTANTS || traced->kind == TRACED_SCALAR) return replay_values(r, traced);
  if (traced->kind == TRACED_VARIABLE) return replay_variable(r, traced);
  Layer *copy = traced->kind == TRACED_FULL ? replay_full(r, traced) : replay_operation(r, traced);
  check_faithful(r, copy, traced->layer);
  copy->name = arena_format(r->arena, "#%d", (int)(traced - r->trace->layers.items));
  return copy;
}

// ---- Learning ----

// Which of an operation's sizes become numbers; each includes those before it.
typedef enum { PIN_NOTHING, PIN_TAPS, PIN_ARGUMENTS, PIN_FEATURES, PIN_ALL } Pinning;

static int first_pinned_axis(Pinning pinning, int operand) {
  if (operand > 0) return pinning >= PIN_ARGUMENTS ? 0 : pinning == PIN_TAPS && operand == 1 ? 2 : MAX_RANK;
  return pinning == PIN_ALL ? 0 : pinning == PIN_FEATURES ? 1 : MAX_RANK;
}

static void pin_sizes(Replay *r, const TracedLayer *traced, Pinning pinning) {
  const Trace *trace = r->trace;
  for (int i = 0; i < traced->layer->inputs.count; i++) {
    LayerInput input = traced->layer->inputs.items[i];
    if (!input.layer) continue;
    const Node *node = r->layers[trace_position(trace, input.layer)]->results.items[input.result].node;
    for (int axis = first_pinned_axis(pinning, i); axis < node->shape.rank; axis++)
      pin(r, node_size(node, axis));
  }
  bool is_last = traced == &trace->layers.items[trace->layers.count - 1];
  int end = is_last ? trace->sizes.count : traced[1].first_size;
  for (int i = traced->first_size; pinning >= PIN_ARGUMENTS && i < end; i++) pin(r, size_symbol(r, i));
}

static Layer *try_replaying(Replay *r, const TracedLayer *traced, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  Layer *copy = replay_layer(r, traced);
  trap_leave(&trap);
  return copy;
}

static Layer *learn_from(Replay *r, const TracedLayer *traced) {
  tg_error error;
  Layer *copy = NULL;
  bool is_convolution = strncmp(traced->layer->op, "conv", strlen("conv")) == 0;
  for (Pinning pinning = is_convolution ? PIN_TAPS : PIN_NOTHING; !copy; pinning++) {
    pin_sizes(r, traced, pinning);
    copy = try_replaying(r, traced, &error);
    if (!copy && (pinning == PIN_ALL || error.code == TG_ERROR_MEMORY)) raise_again(&error);
  }
  FOR_EACH (assumption, &copy->conditions.assumptions) {
    if (!(*assumption)->has_sources && trace_evaluate(r->trace, *assumption)) learn(r, *assumption);
  }
  FOR_EACH (guard, &copy->conditions.guards) learn(r, guard->condition);
  return copy;
}

// ---- The whole ----

static void free_context(void *context) { tg_context_free(context); }
static void free_program(void *program) { tg_program_free(program); }

static tg_program *compile_outputs(Arena *owner, Replay *r) {
  const Realization *realization = r->trace->realization;
  tg_tensor **outputs = NEW_ARRAY(r->arena, tg_tensor *, realization->count);
  for (int i = 0; i < realization->count; i++)
    outputs[i] = operand_of(r, tensor_source(realization->tensors[i]));
  tg_program *program = realization_compile(realization, r->inputs, r->trace->values.count, outputs);
  arena_defer(owner, free_program, program);
  return program;
}

Replayed replay_compile(Arena *owner, const Trace *trace, bool keeps_sizes) {
  Arena *arena = arena_child(trace->realization->scratch);
  Replayed replayed = {.stand_ins = NEW_ARRAY(owner, Variable *, trace->variables.count)};
  for (int i = 0; i < trace->variables.count; i++) replayed.stand_ins[i] = variable_new(owner, 0);
  tg_context *context = tg_context_new(NULL);
  if (!context) raise_out_of_memory();
  arena_defer(arena, free_context, context);
  context->builders++;
  Replay r = {trace,
              arena,
              context,
              {.arena = arena, .pool = context->graph->pool},
              true,
              NEW_ARRAY(arena, Layer *, trace->layers.count),
              NEW_ARRAY(arena, tg_tensor *, trace->values.count),
              replayed.stand_ins};

  // 0, 1 and -1 mean something of their own to a broadcast, a slice or a reshape.
  for (int i = 0; i < trace->sizes.count; i++)
    if (keeps_sizes || llabs(trace->sizes.items[i]) <= 1) pin(&r, size_symbol(&r, i));
  for (int i = 0; i < trace->layers.count; i++) r.layers[i] = learn_from(&r, &trace->layers.items[i]);
  r.is_learning = false;
  for (int i = 0; i < trace->layers.count; i++) r.layers[i] = replay_layer(&r, &trace->layers.items[i]);

  Rewriter keeper = {.arena = arena, .pool = expr_pool_new(owner)};
  for (int i = 0; i < trace->sizes.count; i++)
    PUSH(owner, &replayed.size_rules, expr_rewrite(&keeper, size_at(&r, i)));
  replayed.program = compile_outputs(owner, &r);
  arena_free(arena);
  return replayed;
}
