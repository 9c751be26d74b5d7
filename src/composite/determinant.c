// Gaussian elimination with partial pivoting, one column in each iteration of a loop.
#include "composite/determinant.h"

#include "composite/composite.h"

enum { MATRIX, PRODUCT, STATE_COUNT };

// Which row from `step` on has the largest entry in the column, as a mask. A NaN counts as largest.
static Node *pivot_mask(Node *column, Node *rows, Node *step) {
  AxisSet down = one_axis(-2, column->shape.rank);
  Node *is_open = nd_less_equal(step, rows);
  Node *sizes = nd_where(is_open, op_unary(OP_ABS, column), nd_number(column, -1));
  Node *is_largest = nd_equal(sizes, op_reduce(OP_MAX, sizes, down));
  is_largest = nd_logical(OP_OR, is_largest, nd_is_nan(sizes));
  Node *candidates = nd_where(is_largest, rows, nd_identity(rows->graph, OP_MIN, rows->dtype));
  return nd_equal(rows, op_reduce(OP_MIN, candidates, down));
}

static void eliminate(Node *const *states, Expr k, Node **next) {
  Node *matrix = states[MATRIX], *zero = nd_number(matrix, 0);
  Graph *graph = matrix->graph;
  int rank = matrix->shape.rank;
  Expr one = graph_integer(graph, 1);
  Shape line = shape_of(graph->pool, &matrix->shape.sizes[rank - 1], 1);
  Node *rows = nd_along_axis(nd_iota(graph, TG_I32, &line, 0), rank - 2, rank);
  Node *is_pivot = pivot_mask(nd_part(matrix, -1, k, one), rows, nd_size_value(graph, TG_I32, k));
  Node *pivot_row = op_reduce(OP_ADD, nd_where(is_pivot, matrix, zero), one_axis(-2, rank));
  Node *pivot = nd_part(pivot_row, -1, k, one);
  // Row k takes the pivot row's place. Rows up to k are never read again.
  Node *swapped = nd_where(is_pivot, nd_part(matrix, -2, k, one), matrix);
  Node *factors = nd_div(nd_part(swapped, -1, k, one), nd_where(pivot, pivot, nd_number(pivot, 1)));
  next[MATRIX] = nd_sub(swapped, nd_mul(factors, pivot_row));
  Node *signed_pivot = nd_where(nd_part(is_pivot, -2, k, one), pivot, op_unary(OP_NEG, pivot));
  next[PRODUCT] = nd_mul(states[PRODUCT], signed_pivot);
}

Node *nd_determinant(Node *x) {
  Graph *graph = x->graph;
  require_rank(x, "the matrices", 2, MAX_RANK);
  int rank = x->shape.rank;
  Expr size = node_size(x, -1);
  Shape shape = x->shape;
  shape.sizes[rank - 2] = size;
  Node *matrix = nd_widen(nd_conform(x, "the matrices", &shape));
  shape.sizes[rank - 2] = shape.sizes[rank - 1] = graph_integer(graph, 1);
  Node *ones = nd_full(graph, matrix->dtype, &shape, 1);

  Node *loop = op_loop(graph, size, NULL), *states[STATE_COUNT], *next[STATE_COUNT], *results[STATE_COUNT];
  states[MATRIX] = op_loop_state(loop, matrix);
  states[PRODUCT] = op_loop_state(loop, ones);
  eliminate(states, loop->attributes.symbol, next);
  op_loop_end(loop, states, next, STATE_COUNT, NULL, 0, results);
  return nd_narrow(nd_squeeze(results[PRODUCT], axes_from(rank - 2, rank)), x);
}
