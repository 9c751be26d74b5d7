// Loops that run while a condition holds.
#include "ops/halves.h"
#include "ops/rules/check.h"

Expr while_counter(const Node *loop) {
  return expr_max(loop->attributes.symbol, graph_integer(loop->graph, 0));
}

static void check_condition(const Node *condition) {
  if (condition->dtype != TG_BOOL || condition->shape.rank)
    raise_error(TG_ERROR_DTYPE, "the condition of a loop must be a bool scalar, not %s",
                node_type_text(condition));
}

static void remember_values(Node *source, Node *const *values, int count) {
  Graph *graph = source->graph;
  map_put(&graph->arena, &graph->carried_values, source,
          (void *)COPY_ARRAY(&graph->arena, Node *, values, count));
}

static Node *given_value(const Node *source, int number) {
  return ((Node **)map_get(&source->graph->carried_values, source))[number];
}

Node *op_while(Node *const *initials, int count) {
  Graph *graph = initials[0]->graph;
  check_condition(initials[0]);
  Node **states = NEW_ARRAY(&graph->arena, Node *, count);
  for (int i = 0; i < count; i++) states[i] = op_widened(initials[i]);
  Node draft = node_draft(graph, OP_WHILE, TG_I64, &(Shape){.pool = graph->pool}, states, count);
  Node *loop = node_intern(&draft);
  remember_values(loop, initials, count);
  if (loop->loop && loop->loop->op == OP_LOOP)
    raise_error(TG_ERROR_UNSUPPORTED, "a loop with a condition cannot lie inside a counted one");
  Symbol iteration = {.name = arena_format(&graph->arena, "iteration_%d", loop->id), .source = loop};
  loop->attributes.symbol = expr_fresh_symbol(graph->pool, iteration, (Interval){-1, INT64_MAX});
  graph->open_while = loop;
  return loop;
}

Node *op_while_end(Node *loop, Node *const *values, int count) {
  Graph *graph = loop->graph;
  if (graph->open_while != loop || count < loop->operand_count)
    raise_error(TG_ERROR_ARGUMENT, "only the innermost open loop can end, with a value for each state");
  check_condition(values[0]);
  NodeList operands = {0};
  PUSH(&graph->arena, &operands, loop);
  for (int i = 0; i < count; i++) {
    bool is_state = i < loop->operand_count;
    if (is_state) check_same_dtype(given_value(loop, i), values[i]);
    PUSH(&graph->arena, &operands, is_state ? op_widened(values[i]) : node_unrounded(values[i]));
  }
  Node draft = node_draft(graph, OP_WHILE_END, TG_I64, &loop->shape, operands.items, operands.count);
  Node *end = node_intern(&draft);
  remember_values(end, values, count);
  graph->open_while = loop->loop;
  return end;
}

Node *op_carried(Node *source, int number, const Shape *shape) {
  tg_dtype dtype = source->operands[number + (source->op == OP_WHILE_END)]->dtype;
  Node draft = node_draft(source->graph, OP_CARRIED, dtype, shape, &source, 1);
  draft.attributes.number = number;
  return op_cast(node_intern(&draft), given_value(source, number)->dtype);
}
