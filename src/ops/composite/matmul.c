// Matrix products.
#include "ops/composite/matmul.h"

#include "ops/composite/arithmetic.h"
#include "ops/composite/movement.h"
#include "ops/composite/promotion.h"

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
