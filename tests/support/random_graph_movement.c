// Random movements and indexing, valid at every size. An error moves as its value does.
#include "support/random_graph_steps.h"

#define MOVED(x, move, ...) \
  ((Bounded){move((x).value, __VA_ARGS__), (x).error ? move((x).error, __VA_ARGS__) : NULL})

Bounded bounded_expand(Bounded x, const Shape *shape) { return MOVED(x, op_expand, shape); }

Bounded bounded_reshape(Bounded x, const Shape *shape) { return MOVED(x, op_reshape, shape); }

Bounded bounded_swap(Bounded x, int first, int second) {
  int order[MAX_RANK];
  for (int axis = 0; axis < MAX_RANK; axis++) order[axis] = axis;
  order[first] = second;
  order[second] = first;
  return MOVED(x, op_permute, order);
}

Bounded bounded_pad(Bounded x, int axis, Expr before, Expr after, Bounded fill) {
  Node *error =
      x.error || fill.error ? op_pad(bounded_error(x), axis, before, after, bounded_error(fill)) : NULL;
  return (Bounded){op_pad(x.value, axis, before, after, fill.value), error};
}

static Bounded draw_fill(Generator *g, Bounded x) {
  if (draw_one_in(g, 2)) return bounded_exact(op_scalar(g->graph, x.value->dtype, (Scalar){0}));
  return draw_operand(g, x.value->dtype, &(Shape){.pool = g->graph->pool});
}

static void insert_axis(Shape *shape, int axis, Expr size) {
  for (int i = shape->rank++; i > axis; i--) shape->sizes[i] = shape->sizes[i - 1];
  shape->sizes[axis] = size;
}

static void merge_axes(Shape *shape, int axis) {
  shape->sizes[axis] = expr_mul(shape->sizes[axis], shape->sizes[axis + 1]);
  shape->rank--;
  for (int i = axis + 1; i < shape->rank; i++) shape->sizes[i] = shape->sizes[i + 1];
}

// A merge and then a split can cut across the old axes.
Bounded random_reshape(Generator *g, Bounded x) {
  Shape shape = x.value->shape;
  if (shape.rank > 1 && !draw_one_in(g, 3)) merge_axes(&shape, draw_below(g, shape.rank - 1));
  for (int tries = draw_below(g, 8); tries > 0 && shape.rank; tries--) {
    int axis = draw_below(g, shape.rank);
    Expr factor = draw_size(g), rest = expr_exact_quotient(shape.sizes[axis], factor);
    if (!rest || !expr_proves_nonnegative(rest)) continue;
    shape.sizes[axis] = rest;
    insert_axis(&shape, axis + draw_below(g, 2), factor);
    break;
  }
  return bounded_reshape(x, &shape);
}

Bounded random_permute(Generator *g, Bounded x) {
  int rank = x.value->shape.rank;
  for (int axis = 1; axis < rank; axis++) x = bounded_swap(x, axis, draw_below(g, axis + 1));
  return x;
}

Bounded random_expand(Generator *g, Bounded x) {
  Shape shape = x.value->shape;
  int axis = draw_below(g, shape.rank + 1);
  if (axis == shape.rank || !expr_is(shape.sizes[axis], 1))
    insert_axis(&shape, axis, graph_integer(g->graph, 1));
  x = bounded_reshape(x, &shape);
  shape.sizes[axis] = draw_size(g);
  return bounded_expand(x, &shape);
}

Bounded random_contiguous(Generator *g, Bounded x) {
  (void)g;
  return (Bounded){op_contiguous(x.value), x.error};
}

static Expr draw_bound(Generator *g, Expr size, int low, int high) {
  switch (draw_below(g, 5)) {
    case 0: return expr_div(size, graph_integer(g->graph, 2));
    case 1: return draw_one_in(g, 2) ? draw_size(g) : NULL;
    case 2: return draw_integer(g, low, high);
    default: return NULL;
  }
}

Bounded random_slice(Generator *g, Bounded x) {
  if (!x.value->shape.rank) return NOT_APPLICABLE;
  int axis = draw_below(g, x.value->shape.rank), step = DRAW(g, int, 1, 1, 1, 1, 2, 3, -1, -1, -2);
  Expr size = node_size(x.value, axis), low = draw_bound(g, size, 0, 3), high = draw_bound(g, size, -3, -1);
  Range range = resolve_slice(graph_conditions(g->graph), size, step > 0 ? low : high, step > 0 ? high : low,
                              graph_integer(g->graph, step));
  // An empty tensor would leave nothing to check in all that follows.
  bool is_empty = expr_estimate(range.count, 32, NULL) == 0;
  return is_empty && !draw_one_in(g, 20) ? NOT_APPLICABLE : MOVED(x, op_slice, axis, range);
}

Bounded random_pad(Generator *g, Bounded x) {
  if (!x.value->shape.rank) return NOT_APPLICABLE;
  int axis = draw_below(g, x.value->shape.rank);
  Expr before = draw_one_in(g, 5) ? draw_size(g) : draw_integer(g, -1, 3);
  Expr after = draw_one_in(g, 5) ? draw_size(g) : draw_integer(g, -1, 3);
  if (!expr_proves_nonnegative(expr_add(node_size(x.value, axis), expr_add(before, after))))
    return NOT_APPLICABLE;
  return bounded_pad(x, axis, before, after, draw_fill(g, x));
}

static Bounded at_least(Generator *g, Bounded x, int axis, int64_t size) {
  int64_t missing = size - max_i64(node_size(x.value, axis)->bounds.low, 0);
  if (missing <= 0) return x;
  Expr before = graph_integer(g->graph, missing / 2);
  return bounded_pad(x, axis, before, graph_integer(g->graph, missing - missing / 2), draw_fill(g, x));
}

// Often with a reduction, as in pooling.
Bounded random_window(Generator *g, Bounded x) {
  int rank = x.value->shape.rank;
  if (!rank) return NOT_APPLICABLE;
  int axis = draw_below(g, rank);
  Expr size = draw_integer(g, 2, 3), stride = draw_integer(g, 1, 3), dilation = draw_integer(g, 1, 2);
  x = at_least(g, x, axis, (size->value - 1) * dilation->value + 1 - stride->value);
  x = MOVED(x, op_window, axis, size, stride, dilation);
  return draw_one_in(g, 2) ? x : bounded_reduce(DRAW(g, Op, OP_ADD, OP_MAX), x, (AxisSet)bit(rank));
}

Bounded random_concat(Generator *g, Bounded x) {
  Shape shape = x.value->shape;
  if (!shape.rank) return NOT_APPLICABLE;
  int axis = draw_below(g, shape.rank), count = 2 + draw_below(g, 2), place = draw_below(g, count);
  Node *values[3], *errors[3];
  bool is_exact = true;
  for (int i = 0; i < count; i++) {
    shape.sizes[axis] = draw_one_in(g, 2) ? draw_size(g) : node_size(x.value, axis);
    Bounded part = i == place ? x : draw_operand(g, x.value->dtype, &shape);
    values[i] = part.value;
    errors[i] = bounded_error(part);
    is_exact &= !part.error;
  }
  return (Bounded){op_concat(values, count, axis), is_exact ? NULL : op_concat(errors, count, axis)};
}

// Any integer's remainder lies between -size and size, where every index is valid.
static Node *draw_indices(Generator *g, const Shape *shape, int axis, Expr size) {
  if (draw_one_in(g, 3)) {
    Expr index = expr_mul(shape_index(shape, axis), draw_integer(g, 1, 3));
    index = expr_div(index, draw_integer(g, 1, 2));
    index = draw_one_in(g, 2) ? expr_min(index, expr_plus(size, -1)) : expr_mod(index, size);
    return op_formula(g->graph, TG_I64, shape, index);
  }
  Shape own = *shape;
  bool is_take = draw_one_in(g, 2);
  for (int i = 0; is_take && i < own.rank; i++)
    if (i != axis) own.sizes[i] = graph_integer(g->graph, 1);
  tg_dtype dtype = DRAW(g, tg_dtype, TG_I64, TG_I64, TG_I32, TG_U32);
  Node *integers = draw_exact_operand(g, dtype, &own).value;
  return op_expand(op_binary(OP_REM, integers, op_formula(g->graph, dtype, &own, size)), shape);
}

// Makes one or two axes of `x` non-empty, and fills in indices for them. Gives the indices' shape.
static Shape draw_indexing(Generator *g, Bounded *x, Node **indices) {
  int rank = x->value->shape.rank, first = draw_below(g, rank);
  int second = draw_one_in(g, 4) ? draw_below(g, rank) : first;
  *x = at_least(g, *x, first, 1);
  *x = at_least(g, *x, second, 1);
  Shape shape = x->value->shape;
  shape.sizes[first] = draw_size(g);
  indices[first] = draw_indices(g, &shape, first, node_size(x->value, first));
  if (second != first) indices[second] = draw_indices(g, &shape, second, node_size(x->value, second));
  return shape;
}

Bounded random_gather(Generator *g, Bounded x) {
  if (!x.value->shape.rank) return NOT_APPLICABLE;
  Node *indices[MAX_RANK] = {0};
  draw_indexing(g, &x, indices);
  return MOVED(x, op_gather, indices, NULL);
}

Bounded random_scatter(Generator *g, Bounded x) {
  Op combine = DRAW(g, Op, OP_SCATTER, OP_SCATTER, OP_ADD, OP_ADD, OP_MUL, OP_MIN, OP_MAX);
  if (!x.value->shape.rank || (combine == OP_MUL && dtype_is_float(x.value->dtype))) return NOT_APPLICABLE;
  Node *indices[MAX_RANK] = {0};
  Shape shape = draw_indexing(g, &x, indices);
  if (expr_estimate(shape_count(&shape), 32, NULL) > 40000) return NOT_APPLICABLE;
  return bounded_scatter(x, indices, draw_operand(g, x.value->dtype, &shape), combine);
}
