// Tensors made from nothing but numbers and sizes.
#include "ops/composite/creation.h"

#include "ops/composite/arithmetic.h"
#include "ops/composite/movement.h"

Node *nd_scalar(Graph *graph, tg_dtype dtype, double value) {
  return op_scalar(graph, dtype, scalar_cast((Scalar){.f = value}, TG_F64, dtype));
}

Node *nd_number(const Node *partner, double value) {
  tg_dtype dtype = partner->dtype;
  return op_cast(nd_scalar(partner->graph, dtype_is_half(dtype) ? TG_F32 : dtype, value), dtype);
}

Node *nd_identity(Graph *graph, Op combine, tg_dtype dtype) {
  return op_scalar(graph, dtype, scalar_identity(combine, dtype));
}

Node *nd_formula(Graph *graph, tg_dtype dtype, const Shape *shape, Expr formula) {
  return op_cast(op_formula(graph, TG_I64, shape, formula), dtype);
}

Node *nd_size_value(Graph *graph, tg_dtype dtype, Expr size) {
  return nd_formula(graph, dtype, &(Shape){.pool = graph->pool}, size);
}

void require_sizes(Graph *graph, const Shape *shape) {
  for (int axis = 0; axis < shape->rank; axis++) {
    if (expr_proves_nonnegative(shape->sizes[axis])) continue;
    require(graph_conditions(graph), expr_less_equal(graph_integer(graph, 0), shape->sizes[axis]),
            "the shape %s has a negative size", shape_text(&graph->arena, shape));
  }
}

Node *nd_full(Graph *graph, tg_dtype dtype, const Shape *shape, double value) {
  require_sizes(graph, shape);
  return nd_broadcast_to(nd_scalar(graph, dtype, value), shape);
}

Node *nd_iota(Graph *graph, tg_dtype dtype, const Shape *shape, int axis) {
  return nd_formula(graph, dtype, shape, shape_index(shape, axis));
}

Node *nd_arange(Graph *graph, tg_dtype dtype, Expr start, Expr stop, Expr step) {
  Expr zero = graph_integer(graph, 0);
  require(graph_conditions(graph), expr_not(expr_equal(step, zero)), "the step of a range may not be 0");
  // ceil(a / b) is -floor(-a / b), whatever the signs.
  Expr count = expr_max(zero, expr_times(expr_div(expr_sub(start, stop), step), -1));
  Shape shape = shape_of(graph->pool, &count, 1);
  return nd_formula(graph, dtype, &shape, expr_add(start, expr_mul(shape_index(&shape, 0), step)));
}

static Shape matrix_shape(Graph *graph, Expr rows, Expr columns) {
  Shape shape = shape_of(graph->pool, (Expr[]){rows, columns}, 2);
  require_sizes(graph, &shape);
  return shape;
}

static Expr diagonal_of_element(const Shape *matrix) {
  return expr_sub(shape_index(matrix, 1), shape_index(matrix, 0));
}

Node *nd_triangle_mask(Graph *graph, Expr rows, Expr columns, Expr diagonal, bool upper) {
  Shape shape = matrix_shape(graph, rows, columns);
  Expr own = diagonal_of_element(&shape);
  return op_formula(graph, TG_BOOL, &shape,
                    upper ? expr_less_equal(diagonal, own) : expr_less_equal(own, diagonal));
}

Node *nd_triangle(Node *x, Expr diagonal, bool upper) {
  require_rank(x, "the operand", 2, MAX_RANK);
  Expr rows = node_size(x, -2), columns = node_size(x, -1);
  // Beyond the corners it makes no difference, and a kernel's sum of it and an index could overflow.
  diagonal = expr_max(expr_min(diagonal, columns), expr_times(rows, -1));
  Node *mask = nd_triangle_mask(x->graph, rows, columns, diagonal, upper);
  return nd_where(mask, x, nd_number(x, 0));
}

Node *nd_eye(Graph *graph, tg_dtype dtype, Expr rows, Expr columns, Expr diagonal) {
  Shape shape = matrix_shape(graph, rows, columns);
  return op_cast(op_formula(graph, TG_BOOL, &shape, expr_equal(diagonal_of_element(&shape), diagonal)),
                 dtype);
}
