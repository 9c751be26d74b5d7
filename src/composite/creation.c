// Tensors made from nothing but numbers and sizes.
#include "composite/creation.h"

#include "composite/arithmetic.h"
#include "composite/movement.h"
#include "context/operation.h"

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

// ---- The public operations ----

OPERATION(scalar, "A float scalar, which takes the dtype of the tensor that it meets.",
          .attributes = {{"value", TG_ATTRIBUTE_NUMBER}}, .scalars = SCALARS_STAY) {
  return nd_scalar(use->graph, TG_F64, number_at(use, 0));
}

tg_tensor *tg_scalar(tg_context *context, double value) {
  return apply_source(context, &scalar_row, GIVEN(given_number(value)));
}

OPERATION(integer, "An integer scalar, which takes the dtype of the tensor that it meets.",
          .attributes = {{"value", TG_ATTRIBUTE_INTEGER}}, .scalars = SCALARS_STAY) {
  return op_scalar(use->graph, TG_I64, (Scalar){.i = integer_at(use, 0)});
}

tg_tensor *tg_integer(tg_context *context, int64_t value) {
  return apply_source(context, &integer_row, GIVEN(given_integer(value)));
}

OPERATION(from_expr, "The value that a size has in each call, as an integer scalar.",
          .attributes = {{"value", TG_ATTRIBUTE_EXPR}}, .scalars = SCALARS_STAY) {
  return nd_size_value(use->graph, TG_I64, expr_at(use, 0));
}

tg_tensor *tg_from_expr(tg_context *context, tg_expr *value) {
  return apply_source(context, &from_expr_row, GIVEN(given_expr(value)));
}

static Node *filled(const Application *use, double value) {
  Shape shape = shape_at(use, 1);
  return nd_full(use->graph, dtype_at(use, 0), &shape, value);
}

OPERATION(full, "A tensor with one value throughout.",
          .attributes = {DTYPE(TG_F32), SHAPE, {"value", TG_ATTRIBUTE_NUMBER}}) {
  return filled(use, number_at(use, 2));
}

tg_tensor *tg_full(tg_context *context, tg_dtype dtype, const char *shape, double value) {
  return apply_source(context, &full_row,
                      GIVEN(given_integer(dtype), given_text(shape), given_number(value)));
}

tg_tensor *tg_full_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank, double value) {
  return apply_source(context, &full_row,
                      GIVEN(given_integer(dtype), given_exprs(sizes, rank), given_number(value)));
}

OPERATION(zeros, "A tensor of zeros.", .attributes = {DTYPE(TG_F32), SHAPE}) { return filled(use, 0); }

tg_tensor *tg_zeros(tg_context *context, tg_dtype dtype, const char *shape) {
  return apply_source(context, &zeros_row, GIVEN(given_integer(dtype), given_text(shape)));
}

tg_tensor *tg_zeros_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank) {
  return apply_source(context, &zeros_row, GIVEN(given_integer(dtype), given_exprs(sizes, rank)));
}

OPERATION(ones, "A tensor of ones.", .attributes = {DTYPE(TG_F32), SHAPE}) { return filled(use, 1); }

tg_tensor *tg_ones(tg_context *context, tg_dtype dtype, const char *shape) {
  return apply_source(context, &ones_row, GIVEN(given_integer(dtype), given_text(shape)));
}

tg_tensor *tg_ones_sized(tg_context *context, tg_dtype dtype, tg_expr *const *sizes, int rank) {
  return apply_source(context, &ones_row, GIVEN(given_integer(dtype), given_exprs(sizes, rank)));
}

OPERATION(arange, "The integers of Python's range(start, stop, step).",
          .attributes = {DTYPE(TG_I64),
                         {"start", TG_ATTRIBUTE_EXPR, OPTIONAL},
                         {"stop", TG_ATTRIBUTE_EXPR},
                         {"step", TG_ATTRIBUTE_EXPR, OPTIONAL}}) {
  Expr start = expr_at(use, 1), step = expr_at(use, 3);
  return nd_arange(use->graph, dtype_at(use, 0), start ? start : graph_integer(use->graph, 0),
                   expr_at(use, 2), step ? step : graph_integer(use->graph, 1));
}

tg_tensor *tg_arange(tg_context *context, tg_dtype dtype, tg_expr *start, tg_expr *stop, tg_expr *step) {
  return apply_source(context, &arange_row,
                      GIVEN(given_integer(dtype), given_expr(start), given_expr(stop), given_expr(step)));
}

OPERATION(eye, "A matrix with ones on its diagonal and zeros elsewhere.",
          .attributes = {
              DTYPE(TG_F32), {"rows", TG_ATTRIBUTE_EXPR}, {"columns", TG_ATTRIBUTE_EXPR, OPTIONAL}}) {
  Expr rows = expr_at(use, 1), columns = expr_at(use, 2);
  return nd_eye(use->graph, dtype_at(use, 0), rows, columns ? columns : rows, graph_integer(use->graph, 0));
}

tg_tensor *tg_eye(tg_context *context, tg_dtype dtype, tg_expr *rows, tg_expr *columns) {
  return apply_source(context, &eye_row, GIVEN(given_integer(dtype), given_expr(rows), given_expr(columns)));
}

static Node *triangle(const Application *use, bool upper) {
  Expr diagonal = expr_at(use, 0);
  return nd_triangle(use->operands[0], diagonal ? diagonal : graph_integer(use->graph, 0), upper);
}

OPERATION(tril, "Zeroes what lies above a diagonal.", {"x"}, {{"diagonal", TG_ATTRIBUTE_EXPR, OPTIONAL}}) {
  return triangle(use, false);
}

tg_tensor *tg_tril(tg_tensor *x, tg_expr *diagonal) {
  return apply_op(&tril_row, TG_LIST(x), GIVEN(given_expr(diagonal)));
}

OPERATION(triu, "Zeroes what lies below a diagonal.", {"x"}, {{"diagonal", TG_ATTRIBUTE_EXPR, OPTIONAL}}) {
  return triangle(use, true);
}

tg_tensor *tg_triu(tg_tensor *x, tg_expr *diagonal) {
  return apply_op(&triu_row, TG_LIST(x), GIVEN(given_expr(diagonal)));
}
