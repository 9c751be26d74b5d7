// Matrix products.
#include "composite/matmul.h"

#include "composite/arithmetic.h"
#include "composite/movement.h"
#include "composite/promotion.h"
#include "context/operation.h"

static Shape batch_shape(const Node *x) {
  return shape_of(x->graph->pool, x->shape.sizes, x->shape.rank - 2);
}

static Node *with_batch(Node *matrices, Shape shape) {
  shape_append(&shape, node_size(matrices, -2));
  shape_append(&shape, node_size(matrices, -1));
  return nd_broadcast_to(matrices, &shape);
}

// The batch axes stay apart from the rows: the compiler sees which operand is broadcast along them.
static Node *multiply_matrices(Node *a, Node *b) {
  Graph *graph = a->graph;
  Expr columns = node_size(a, -1), rows = node_size(b, -2);
  if (columns != rows)
    require(graph_conditions(graph), expr_equal(columns, rows), "the inner sizes differ: %s and %s",
            expr_brief(&graph->arena, columns), expr_brief(&graph->arena, rows));
  Shape left = batch_shape(a), right = batch_shape(b);
  Shape batch = shape_broadcast(graph_conditions(graph), &left, &right);
  a = with_batch(a, batch);
  return op_matmul(a, with_batch(b, batch));
}

Node *nd_matmul(Node *a, Node *b) {
  require_rank(a, "the left operand", 1, MAX_RANK);
  require_rank(b, "the right operand", 1, MAX_RANK);
  bool is_row = a->shape.rank == 1, is_column = b->shape.rank == 1;
  Node *matrices[] = {nd_with_rank(a, 2), is_column ? nd_insert_axis(b, 1) : b};
  nd_promote(matrices, 2);
  Node *product = multiply_matrices(matrices[0], matrices[1]);
  int rank = product->shape.rank;
  return nd_squeeze(product, (is_row ? one_axis(-2, rank) : 0) | (is_column ? one_axis(-1, rank) : 0));
}

Node *nd_linear(Node *x, Node *weights, Node *bias) {
  require_rank(weights, "the weights", 2, 2);
  Node *product = nd_matmul(x, nd_swap_axes(weights, 0, 1));
  return bias ? nd_add(product, nd_conform_vector(bias, "the bias", node_size(weights, 0))) : product;
}

// ---- The public operations ----

OPERATION(matmul, "a @ b: the matrix product over the last two axes, with the others broadcast.",
          {"a", "b"}) {
  return nd_matmul(use->operands[0], use->operands[1]);
}

tg_tensor *tg_matmul(tg_tensor *a, tg_tensor *b) {
  return apply_op(&matmul_row, TG_LIST(a, b), NO_ATTRIBUTES);
}

OPERATION(linear, "x @ weights.T + bias.", {"x", "weights", "bias"}, .optional_operands = 1) {
  return nd_linear(use->operands[0], use->operands[1], use->operands[2]);
}

tg_tensor *tg_linear(tg_tensor *x, tg_tensor *weights, tg_tensor *bias) {
  return apply_op(&linear_row, TG_LIST(x, weights, bias), NO_ATTRIBUTES);
}

OPERATION(outer, "The matrix of the products of each element of a with each of b.", {"a", "b"},
          .yields_name = true) {
  Node *column = nd_insert_axis(nd_flatten(use->operands[0], 0, -1), 1),
       *row = nd_flatten(use->operands[1], 0, -1);
  return nd_binary(column->dtype == TG_BOOL && row->dtype == TG_BOOL ? OP_AND : OP_MUL, column, row);
}

tg_tensor *tg_outer(tg_tensor *a, tg_tensor *b) { return apply_op(&outer_row, TG_LIST(a, b), NO_ATTRIBUTES); }
