#include "ops/marker.h"

#include "ops/rules/check.h"

static Node *identity(Op op, Node *x) {
  if (!dtype_is_float(x->dtype)) return x;
  if (node_is_nominal(x)) return op_nominal(identity(op, node_unrounded(x)), x->dtype);
  Node draft = node_draft(x->graph, op, x->dtype, &x->shape, &x, 1);
  return node_intern(&draft);
}

Node *op_marker(Node *x) { return identity(OP_MARKER, x); }

// What is static has no marker under it, so no gradient is after it, and it may as well go on folding.
Node *op_stop_gradient(Node *x) { return x->is_static ? x : identity(OP_STOP_GRADIENT, x); }

Node *op_draw(Graph *graph) {
  Node draft = node_draft(graph, OP_DRAW, TG_U64, &(Shape){.pool = graph->pool}, NULL, 0);
  return node_intern(&draft);
}

Node *op_key(Node *x) {
  Node draft = node_draft(x->graph, OP_KEY, x->dtype, &x->shape, &x, 1);
  return node_intern(&draft);
}

Node *op_placeholder(PlaceholderKind kind, Node *x) {
  int dropped = kind == PLACEHOLDER_ROW;
  if (x->shape.rank < dropped) raise_error(TG_ERROR_SHAPE, "%s has no rows", node_type_text(x));
  Shape shape = shape_of(x->graph->pool, x->shape.sizes + dropped, x->shape.rank - dropped);
  Node *wide = op_widened(x), draft = node_draft(x->graph, OP_PLACEHOLDER, wide->dtype, &shape, &wide, 1);
  draft.attributes.number = (int)kind;
  return op_cast(node_intern(&draft), x->dtype);
}

Node *op_ruled(Node *rule, int number) {
  Node *result = rule->operands[rule->attributes.number + number],
       *operands[] = {node_unrounded(result), rule};
  if (!dtype_is_float(result->dtype)) return result;
  Node draft = node_draft(rule->graph, OP_RULED, operands[0]->dtype, &operands[0]->shape, operands, 2);
  draft.attributes.number = number;
  return op_cast(node_intern(&draft), result->dtype);
}

void op_with_rule(const GradientRule *rule, Node *const *operands, int operand_count, Node **results,
                  int result_count) {
  Graph *graph = results[0]->graph;
  int count = operand_count + result_count;
  Node **all = NEW_ARRAY(&graph->arena, Node *, count);
  bool is_static = true;
  for (int i = 0; i < count; i++) {
    all[i] = i < operand_count ? operands[i] : results[i - operand_count];
    check_same_graph(results[0], all[i]);
    is_static &= all[i]->is_static;
  }
  if (is_static) return;
  Node draft = node_draft(graph, OP_RULE, TG_I64, &(Shape){.pool = graph->pool}, all, count);
  draft.attributes.rule = *rule;
  draft.attributes.number = operand_count;
  Node *node = node_intern(&draft);
  for (int i = 0; i < result_count; i++) results[i] = op_ruled(node, i);
}

Node *op_with_simple_rule(GradientRule rule, Node *x, Node *y) {
  if (dtype_is_float(y->dtype)) op_with_rule(&rule, &x, 1, &y, 1);
  return y;
}
