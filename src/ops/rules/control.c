// Sizes that are read from data, callbacks and loops.
#include "base/integer.h"
#include "ops/halves.h"
#include "ops/rules/check.h"

// What runs a loop recurses into those inside it.
enum { MAX_LOOP_DEPTH = 32 };

static Node control_draft(Graph *graph, Op op, Node *const *operands, int count) {
  return node_draft(graph, op, TG_I64, &(Shape){.pool = graph->pool}, operands, count);
}

// What an i64 may hold, which is less when it was widened.
static Interval value_range(const Node *x) {
  tg_dtype from = x->op == OP_CAST ? x->operands[0]->dtype : TG_I64;
  if (dtype_is_float(from) || from == TG_U64) from = TG_I64;
  return (Interval){scalar_lowest(from).i, scalar_highest(from).i};
}

static Node *only_element(Node *x) {
  Graph *graph = x->graph;
  if (dtype_is_float(x->dtype))
    raise_error(TG_ERROR_DTYPE, "a size must be an integer, not %s", node_type_text(x));
  if (constant_count(&x->shape) != 1)
    require(graph_conditions(graph), expr_equal(shape_count(&x->shape), graph_integer(graph, 1)),
            "a size must be a single element, not %s", node_type_text(x));
  return op_cast(node_moved(OP_RESHAPE, x, &(Shape){.pool = graph->pool}), TG_I64);
}

static Expr measure_value(Node *x, bool is_size) {
  Graph *graph = x->graph;
  Node *value = only_element(x);
  Expr known = node_formula(value);
  if (known) return known;
  if (value->loop && value->loop->op == OP_LOOP)
    raise_error(TG_ERROR_UNSUPPORTED, "a size cannot be read from data that changes inside a loop");
  Node draft = control_draft(graph, OP_MEASURE, &value, 1);
  draft.attributes.number = is_size;
  Node *measure = node_intern(&draft);
  if (measure->attributes.symbol) return measure->attributes.symbol;
  Interval range = value_range(value);
  if (is_size) range.low = 0;
  measure->attributes.symbol = expr_measured(graph->pool, measure, range);
  return measure->attributes.symbol;
}

Expr op_measure(Node *x) { return measure_value(x, false); }
Expr op_measure_size(Node *x) { return measure_value(x, true); }

static bool has_input_from(const Layer *layer, const Layer *other) {
  FOR_EACH (input, &layer->inputs) {
    if (input->layer == other) return true;
  }
  return false;
}

void op_borrow_sizes(Graph *graph, Expr e) {
  ExprList symbols = {0};
  if (e->has_sources) expr_collect_symbols(&graph->arena, e, &symbols);
  FOR_EACH (symbol, &symbols) {
    const Node *source = (*symbol)->symbol->source;
    if (!source) continue;
    graph->layer->borrows_sizes = true;
    for (int i = 0; i < source->layer->results.count && !has_input_from(graph->layer, source->layer); i++)
      if (source->layer->results.items[i].node)
        layer_add_input(graph, graph->layer, (LayerInput){source->layer, i});
  }
}

void op_callback(Graph *graph, const Callback *callback, Node *const *operands, int operand_count,
                 Node **results, int result_count) {
  if (operand_count + result_count > MAX_CALLBACK_ARRAYS)
    raise_error(TG_ERROR_LIMIT, "a callback has more than %d operands and results", MAX_CALLBACK_ARRAYS);
  Node *arrays[MAX_CALLBACK_ARRAYS];
  for (int i = 0; i < operand_count; i++) arrays[i] = op_rounded(operands[i], operands[i]->dtype);
  for (int i = 0; i < result_count; i++)
    arrays[operand_count + i] = op_full(graph, results[i]->dtype, &results[i]->shape, (Scalar){0});
  Node draft = control_draft(graph, OP_CALLBACK, arrays, operand_count + result_count);
  draft.attributes.callback = callback;
  draft.attributes.number = operand_count;
  Node *call = node_intern(&draft);
  for (int i = 0; i < result_count; i++) {
    draft = node_draft(graph, OP_RETURNED, results[i]->dtype, &results[i]->shape, &call, 1);
    draft.attributes.number = i;
    results[i] = node_intern(&draft);
  }
}

static void check_open_loop(const Node *loop) {
  if (loop->op != OP_LOOP) raise_error(TG_ERROR_ARGUMENT, "%s is not a loop", op_traits[loop->op].name);
  if (loop->end) raise_error(TG_ERROR_ARGUMENT, "the loop has already ended");
}

Node *op_loop(Graph *graph, Expr count, Node *outer) {
  if (!outer) outer = graph->open_while;
  if (outer && outer != graph->open_while) check_open_loop(outer);
  int depth = 0;
  for (const Node *around = outer; around; around = around->loop) depth++;
  if (depth >= MAX_LOOP_DEPTH) raise_error(TG_ERROR_LIMIT, "loops are nested over %d deep", MAX_LOOP_DEPTH);
  count = expr_max(count, graph_integer(graph, 0));
  Node draft = control_draft(graph, OP_LOOP, NULL, 0);
  draft.loop = outer;
  draft.attributes.symbol = count;  // for now, so that the loop depends on the count's sources
  Node *loop = node_intern(&draft);
  Symbol counter = {arena_format(&graph->arena, "step_%d", loop->id), count, loop};
  // A range of one value would make the counter a constant, which has no extent.
  int64_t last = count->bounds.high == INT64_MAX ? INT64_MAX : max_i64(count->bounds.high - 1, 1);
  loop->attributes.symbol = expr_fresh_symbol(graph->pool, counter, (Interval){0, last});
  return loop;
}

Node *op_loop_state(Node *loop, Node *initial) {
  check_open_loop(loop);
  check_same_graph(loop, initial);
  if (!loop_encloses(initial->loop, loop->loop))
    raise_error(TG_ERROR_ARGUMENT, "the initial value of a loop's state must come from outside the loop");
  Node *operands[] = {loop, op_widened(initial)};
  Node draft = node_draft(loop->graph, OP_LOOP_STATE, operands[1]->dtype, &initial->shape, operands, 2);
  Node *state = node_intern(&draft);
  loop->state_count++;
  return op_cast(state, initial->dtype);
}

static Node *checked_next(const Node *loop, Node *state, Node *next) {
  if (node_unrounded(state)->op != OP_LOOP_STATE || state->loop != loop)
    raise_error(TG_ERROR_ARGUMENT, "%s is not a state of the loop", node_type_text(state));
  check_alike(state, next);
  Shape agreed = state->shape;
  agree_on_shape(&agreed, ALL_AXES, state, next);
  return op_widened(with_shape(next, &state->shape));
}

static Node *loop_result(Node *end, int number, Node *like, const Shape *shape) {
  Node draft = node_draft(end->graph, OP_LOOP_RESULT, node_unrounded(like)->dtype, shape, &end, 1);
  draft.attributes.number = number;
  return op_cast(node_intern(&draft), like->dtype);
}

static Shape stacked_shape(const Node *loop, const Node *kept) {
  Shape shape = shape_of(loop->graph->pool, &loop->attributes.symbol->symbol->extent, 1);
  for (int axis = 0; axis < kept->shape.rank; axis++) shape_append(&shape, node_size(kept, axis));
  return shape;
}

void op_loop_end(Node *loop, Node *const *states, Node *const *nexts, int state_count, Node *const *kept,
                 int kept_count, Node **results) {
  check_open_loop(loop);
  if (state_count != loop->state_count)
    raise_error(TG_ERROR_ARGUMENT, "a loop with %d states ends with %d", loop->state_count, state_count);
  Arena *arena = &loop->graph->arena;
  NodeList operands = {0};
  PUSH(arena, &operands, loop);
  for (int i = 0; i < state_count; i++) {
    PUSH(arena, &operands, node_unrounded(states[i]));
    PUSH(arena, &operands, checked_next(loop, states[i], nexts[i]));
  }
  for (int i = 0; i < kept_count; i++) {
    check_same_graph(loop, kept[i]);
    PUSH(arena, &operands, node_unrounded(kept[i]));
  }
  Node draft = control_draft(loop->graph, OP_LOOP_END, operands.items, operands.count);
  draft.attributes.number = state_count;
  Node *end = node_intern(&draft);
  for (int i = 0; i < state_count; i++) results[i] = loop_result(end, i, states[i], &states[i]->shape);
  for (int i = 0; i < kept_count; i++) {
    Shape shape = stacked_shape(loop, kept[i]);
    results[state_count + i] = loop_result(end, state_count + i, kept[i], &shape);
  }
}
