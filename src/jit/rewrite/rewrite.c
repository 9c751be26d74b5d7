#include "jit/rewrite/rewrite.h"

#include "base/integer.h"
#include "ops/composite/composite.h"

enum { FEW_RESULTS = 8, REDUCTION_CHUNK = 16384 };

// ---- Products ----

static Node *with_unit_axis(Node *x, int axis) {
  Shape shape = {.pool = x->shape.pool};
  for (int i = 0; i <= x->shape.rank; i++)
    shape_append(&shape, i == axis ? graph_integer(x->graph, 1) : x->shape.sizes[i - (i > axis)]);
  return op_reshape(x, &shape);
}

static Node *multiply_and_sum(Node *left, Node *right) {
  int rank = left->shape.rank;
  Shape result = left->shape, terms = left->shape;
  result.sizes[rank - 1] = node_size(right, -1);
  shape_append(&terms, node_size(right, -1));
  Node *products = op_binary(OP_MUL, op_expand(with_unit_axis(left, rank), &terms),
                             op_expand(with_unit_axis(right, rank - 2), &terms));
  return op_reshape(op_reduce(OP_ADD, products, one_axis(-2, rank + 1)), &result);
}

// A weight is packed once, however many batches repeat it.
static Node *packed_if_static(Weights *weights, Node *right) {
  Node *matrix = right->op == OP_EXPAND ? right->operands[0] : right;
  if (node_size(matrix, -1) != node_size(right, -1) || node_size(matrix, -2) != node_size(right, -2))
    return right;
  return matrix->is_static ? op_expand(weights_pack(weights, matrix), &right->shape) : right;
}

Node *rewrite_matmul(Weights *weights, Node *left, Node *right) {
  if (!dtype_is_float(left->dtype) || expr_is(node_size(right, -1), 1) || expr_is(node_size(right, -2), 1))
    return multiply_and_sum(left, right);
  // A product of constants runs once, while compiling.
  return op_matmul(left, left->is_static ? right : packed_if_static(weights, right));
}

// ---- Reductions ----

static Node *reduce_in_chunks(Op combine, Node *x, int axis) {
  Graph *graph = x->graph;
  Expr length = node_size(x, axis), chunks = expr_ceil_div(length, REDUCTION_CHUNK);
  Expr chunk = expr_min(length, graph_integer(graph, REDUCTION_CHUNK));
  Expr missing = expr_sub(expr_mul(chunks, chunk), length);
  Shape shape = with_unit_axis(x, axis)->shape;
  shape.sizes[axis] = chunks;
  shape.sizes[axis + 1] = chunk;
  Node *padded = op_pad(x, axis, graph_integer(graph, 0), missing, nd_identity(graph, combine, x->dtype));
  Node *partial = op_reduce(combine, op_reshape(padded, &shape), (AxisSet)bit(axis + 1));
  shape = x->shape;
  shape.sizes[axis] = chunks;
  return op_reshape(partial, &shape);
}

// Two reductions, so that threads can share one with few results; NULL where there is no need.
static Node *rewrite_long_reduction(Op combine, Node *x, AxisSet axes) {
  Expr results = graph_integer(x->graph, 1), length = results;
  AxisSet long_axes = 0;
  for (int axis = 0; axis < x->shape.rank; axis++) {
    Expr *factor = axes & bit(axis) ? &length : &results;
    *factor = expr_mul(*factor, node_size(x, axis));
    if (factor == &length && !expr_is(node_size(x, axis), 1)) long_axes |= bit(axis);
  }
  if (results->bounds.high >= FEW_RESULTS || length->bounds.high < 4 * (int64_t)REDUCTION_CHUNK ||
      x->shape.rank == MAX_RANK)
    return NULL;
  AxisSet inner_axes = long_axes & (long_axes - 1);
  Node *partial =
      inner_axes ? op_reduce(combine, x, inner_axes) : reduce_in_chunks(combine, x, __builtin_ctz(long_axes));
  return op_reduce(combine, partial, axes);
}

// ---- The rule ----

static Node *conv_in_copy(Copier *copier, const Node *node, Weights *weights) {
  ConvOptions options = node->attributes.conv;
  for (int axis = 0; axis < node->shape.rank - 2; axis++) {
    options.before[axis] = expr_rewrite(&copier->sizes, options.before[axis]);
    options.after[axis] = expr_rewrite(&copier->sizes, options.after[axis]);
  }
  return rewrite_conv(weights, copier_get(copier, node->operands[0]), copier_get(copier, node->operands[1]),
                      &options);
}

static Node *rewritten(Copier *copier, const Node *node, Weights *weights) {
  switch (node->op) {
    case OP_CONV: return conv_in_copy(copier, node, weights);
    case OP_MATMUL:
      return rewrite_matmul(weights, copier_get(copier, node->operands[0]),
                            copier_get(copier, node->operands[1]));
    case OP_REDUCE:
      return rewrite_long_reduction(node->attributes.combine, copier_get(copier, node->operands[0]),
                                    node->attributes.axes);
    default: return NULL;
  }
}

Node *rewrite_for_fusion(Copier *copier, const Node *node, void *weights) {
  Node *result = rewritten(copier, node, weights);
  // Its users expect its sizes as the original spelled them.
  for (int axis = 0; result && axis < node->shape.rank; axis++) {
    Range whole = {graph_integer(copier->to, 0), expr_rewrite(&copier->sizes, node_size(node, axis)),
                   graph_integer(copier->to, 1)};
    result = op_slice(result, axis, whole);
  }
  return result;
}
