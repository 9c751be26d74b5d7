// Operations that change a tensor's axes, or take a part of it.
#include "composite/movement.h"
#include "composite/creation.h"
#include "context/operation.h"

#include <inttypes.h>

void require_rank(const Node *x, const char *role, int low, int high) {
  if (low <= x->shape.rank && x->shape.rank <= high) return;
  const char *type = node_type_text(x);
  if (low == high) raise_error(TG_ERROR_SHAPE, "expected rank %d for %s, got %s", low, role, type);
  if (high == MAX_RANK)
    raise_error(TG_ERROR_SHAPE, "expected rank %d or more for %s, got %s", low, role, type);
  raise_error(TG_ERROR_SHAPE, "expected rank %d to %d for %s, got %s", low, high, role, type);
}

void require_shape(const Node *x, const char *role, const Shape *shape) {
  if (shape_equal(&x->shape, shape)) return;
  Graph *graph = x->graph;
  Expr equal = graph_integer(graph, x->shape.rank == shape->rank);
  for (int axis = 0; axis < shape->rank && axis < x->shape.rank; axis++)
    equal = expr_and(equal, expr_equal(node_size(x, axis), shape->sizes[axis]));
  require(graph_conditions(graph), equal, "expected the shape %s for %s, got %s",
          shape_text(&graph->arena, shape), role, shape_text(&graph->arena, &x->shape));
}

Node *nd_conform(Node *x, const char *role, const Shape *shape) {
  require_shape(x, role, shape);
  for (int axis = 0; axis < shape->rank; axis++)
    x = nd_part(x, axis, graph_integer(x->graph, 0), shape->sizes[axis]);
  return x;
}

Node *nd_conform_vector(Node *x, const char *role, Expr size) {
  Shape shape = shape_of(x->graph->pool, &size, 1);
  return nd_conform(x, role, &shape);
}

// ---- Reordering axes ----

Node *nd_transpose(Node *x, const int64_t *order, int count) {
  int rank = x->shape.rank, resolved[MAX_RANK] = {0};
  if (order && count != rank)
    raise_error(TG_ERROR_SHAPE, "expected an order of %d axes, got one of %d", rank, count);
  for (int axis = 0; axis < rank; axis++)
    resolved[axis] = order ? resolve_axis(order[axis], rank) : rank - 1 - axis;
  check_permutation(resolved, rank, rank);
  return op_permute(x, resolved);
}

Node *nd_swap_axes(Node *x, int64_t a, int64_t b) {
  int rank = x->shape.rank, first = resolve_axis(a, rank), second = resolve_axis(b, rank), order[MAX_RANK];
  for (int axis = 0; axis < rank; axis++) order[axis] = axis;
  order[first] = second;
  order[second] = first;
  return op_permute(x, order);
}

Node *nd_move_axis(Node *x, int64_t from, int64_t to) {
  int rank = x->shape.rank, source = resolve_axis(from, rank), target = resolve_axis(to, rank);
  int order[MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    int among_others = axis - (axis > target);
    order[axis] = axis == target ? source : among_others + (among_others >= source);
  }
  return op_permute(x, order);
}

// ---- Adding, removing, merging and splitting axes ----

// `x` with the axes from `first` up to `end` replaced by others.
static Node *replace_axes(Node *x, int first, int end, const Expr *sizes, int count) {
  Shape shape = shape_of(x->graph->pool, x->shape.sizes, first);
  for (int i = 0; i < count; i++) shape_append(&shape, sizes[i]);
  for (int axis = end; axis < x->shape.rank; axis++) shape_append(&shape, node_size(x, axis));
  return op_reshape(x, &shape);
}

Node *nd_squeeze(Node *x, AxisSet axes) {
  Graph *graph = x->graph;
  Expr one = graph_integer(graph, 1);
  Shape shape = {.pool = graph->pool};
  for (int axis = 0; axis < x->shape.rank; axis++) {
    Expr size = node_size(x, axis);
    if (!has_axis(axes, axis)) {
      shape_append(&shape, size);
    } else if (size != one) {
      require(graph_conditions(graph), expr_equal(size, one), "cannot remove axis %d, of size %s and not 1",
              axis, expr_brief(&graph->arena, size));
      x = nd_part(x, axis, graph_integer(graph, 0), one);
    }
  }
  return op_reshape(x, &shape);
}

AxisSet unit_axes(const Node *x) {
  AxisSet axes = 0;
  for (int axis = 0; axis < x->shape.rank; axis++) axes |= (AxisSet)expr_is(node_size(x, axis), 1) << axis;
  return axes;
}

static Node *insert_axes(Node *x, AxisSet axes) {
  Shape shape = {.pool = x->graph->pool};
  for (int kept = 0; kept < x->shape.rank || has_axis(axes, shape.rank);)
    shape_append(&shape, has_axis(axes, shape.rank) ? graph_integer(x->graph, 1) : node_size(x, kept++));
  return op_reshape(x, &shape);
}

Node *nd_unsqueeze(Node *x, const int64_t *axes, int count) {
  if (count > MAX_RANK - x->shape.rank)
    raise_error(TG_ERROR_LIMIT, "%d more axes on %s are too many", count, node_type_text(x));
  return insert_axes(x, resolve_axes(axes, count, x->shape.rank + count));
}

Node *nd_insert_axis(Node *x, int64_t axis) { return nd_unsqueeze(x, &axis, 1); }

Node *nd_with_rank(Node *x, int rank) {
  return rank > x->shape.rank ? insert_axes(x, all_axes(rank - x->shape.rank)) : x;
}

Node *nd_along_axis(Node *vector, int axis, int rank) {
  require_rank(vector, "a vector", 1, 1);
  return insert_axes(vector, all_axes(rank) & ~one_axis(axis, rank));
}

Node *nd_flatten(Node *x, int64_t first, int64_t last) {
  x = nd_with_rank(x, 1);
  int from = resolve_axis(first, x->shape.rank), to = resolve_axis(last, x->shape.rank);
  if (from > to) raise_error(TG_ERROR_ARGUMENT, "the first axis, %d, comes after the last, %d", from, to);
  Shape merged = shape_of(x->graph->pool, x->shape.sizes + from, to - from + 1);
  return replace_axes(x, from, to + 1, (Expr[]){shape_count(&merged)}, 1);
}

Node *nd_unflatten(Node *x, int64_t axis, Expr outer, Expr inner) {
  int split = resolve_axis(axis, x->shape.rank);
  return replace_axes(x, split, split + 1, (Expr[]){outer, inner}, 2);
}

Node *nd_broadcast_to(Node *x, const Shape *shape) {
  if (shape_equal(&x->shape, shape)) return x;
  if (x->shape.rank > shape->rank)
    raise_error(TG_ERROR_SHAPE, "cannot broadcast %s to %s, which has fewer axes",
                shape_text(&x->graph->arena, &x->shape), shape_text(&x->graph->arena, shape));
  return op_expand(nd_with_rank(x, shape->rank), shape);
}

// ---- Parts ----

Node *nd_slice(Node *x, int64_t axis, Expr start, Expr stop, Expr step) {
  int sliced = resolve_axis(axis, x->shape.rank);
  return op_slice(x, sliced,
                  resolve_slice(graph_conditions(x->graph), node_size(x, sliced), start, stop, step));
}

Node *nd_part(Node *x, int64_t axis, Expr start, Expr count) {
  return op_slice(x, resolve_axis(axis, x->shape.rank), (Range){start, count, graph_integer(x->graph, 1)});
}

Expr resolve_index(const Node *x, int axis, Expr index) {
  Graph *graph = x->graph;
  Expr size = node_size(x, axis), zero = graph_integer(graph, 0);
  Expr position = expr_select(expr_less(index, zero), expr_add(index, size), index);
  require(graph_conditions(graph), expr_and(expr_less_equal(zero, position), expr_less(position, size)),
          "index %s is out of range for a size of %s", expr_brief(&graph->arena, index),
          expr_brief(&graph->arena, size));
  return position;
}

Node *nd_pick(Node *x, int64_t axis, Expr index) {
  int picked = resolve_axis(axis, x->shape.rank);
  Node *part = nd_part(x, picked, resolve_index(x, picked, index), graph_integer(x->graph, 1));
  return replace_axes(part, picked, picked + 1, NULL, 0);
}

Node *nd_flip(Node *x, AxisSet axes) {
  for (int axis = 0; axis < x->shape.rank; axis++) {
    Expr size = node_size(x, axis);
    if (has_axis(axes, axis))
      x = op_slice(x, axis, (Range){expr_plus(size, -1), size, graph_integer(x->graph, -1)});
  }
  return x;
}

// ---- The public operations ----

OPERATION(reshape, "The same elements in another shape, of which one size may be -1.", {"x"}, {SHAPE}) {
  Shape shape = shape_at(use, 0);
  return op_reshape(use->operands[0], &shape);
}

tg_tensor *tg_reshape(tg_tensor *x, const char *shape) {
  return apply_op(&reshape_row, TG_LIST(x), GIVEN(given_text(shape)));
}

tg_tensor *tg_reshape_sized(tg_tensor *x, tg_expr *const *sizes, int rank) {
  return apply_op(&reshape_row, TG_LIST(x), GIVEN(given_exprs(sizes, rank)));
}

OPERATION(broadcast_to, "Grows axes of size 1, and adds leading ones, to reach a shape.", {"x"}, {SHAPE}) {
  Shape shape = shape_at(use, 0);
  require_sizes(use->graph, &shape);
  return nd_broadcast_to(use->operands[0], &shape);
}

tg_tensor *tg_broadcast_to(tg_tensor *x, const char *shape) {
  return apply_op(&broadcast_to_row, TG_LIST(x), GIVEN(given_text(shape)));
}

tg_tensor *tg_broadcast_to_sized(tg_tensor *x, tg_expr *const *sizes, int rank) {
  return apply_op(&broadcast_to_row, TG_LIST(x), GIVEN(given_exprs(sizes, rank)));
}

OPERATION(flatten, "Merges the axes from first to last.", {"x"}, {INTEGER("first", 0), INTEGER("last", -1)}) {
  return nd_flatten(use->operands[0], integer_at(use, 0), integer_at(use, 1));
}

tg_tensor *tg_flatten(tg_tensor *x, int first, int last) {
  return apply_op(&flatten_row, TG_LIST(x), GIVEN(given_integer(first), given_integer(last)));
}

OPERATION(transpose, "Puts the axes in another order; by default, reverses them.", {"x"},
          {{"order", TG_ATTRIBUTE_INTEGERS, OPTIONAL}}) {
  return nd_transpose(use->operands[0], use->values[0].integers, use->values[0].count);
}

tg_tensor *tg_transpose(tg_tensor *x, const int64_t *order, int count) {
  return apply_op(&transpose_row, TG_LIST(x), GIVEN(given_integers(order, count)));
}

OPERATION(swap_axes, "Exchanges two axes.", {"x"},
          {{"a", TG_ATTRIBUTE_INTEGER}, {"b", TG_ATTRIBUTE_INTEGER}}) {
  return nd_swap_axes(use->operands[0], integer_at(use, 0), integer_at(use, 1));
}

tg_tensor *tg_swap_axes(tg_tensor *x, int a, int b) {
  return apply_op(&swap_axes_row, TG_LIST(x), GIVEN(given_integer(a), given_integer(b)));
}

OPERATION(squeeze, "Removes axes of size 1.", {"x"}, {AXES}) {
  return nd_squeeze(use->operands[0],
                    use->values[0].integers ? axes_at(use, 0) : unit_axes(use->operands[0]));
}

tg_tensor *tg_squeeze(tg_tensor *x, const int64_t *axes, int count) {
  return apply_op(&squeeze_row, TG_LIST(x), GIVEN(given_integers(axes, count)));
}

OPERATION(unsqueeze, "Adds axes of size 1, at these positions of the result.", {"x"},
          {{"axes", TG_ATTRIBUTE_INTEGERS}}) {
  return nd_unsqueeze(use->operands[0], use->values[0].integers, use->values[0].count);
}

tg_tensor *tg_unsqueeze(tg_tensor *x, const int64_t *axes, int count) {
  return apply_op(&unsqueeze_row, TG_LIST(x), GIVEN(given_integers(axes, count)));
}

OPERATION(flip, "Reverses the order along the axes.", {"x"}, {AXES}) {
  return nd_flip(use->operands[0], axes_at(use, 0));
}

tg_tensor *tg_flip(tg_tensor *x, const int64_t *axes, int count) {
  return apply_op(&flip_row, TG_LIST(x), GIVEN(given_integers(axes, count)));
}

OPERATION(slice, "Python's start:stop:step along one axis.", {"x"},
          {AXIS(0),
           {"start", TG_ATTRIBUTE_EXPR, OPTIONAL},
           {"stop", TG_ATTRIBUTE_EXPR, OPTIONAL},
           {"step", TG_ATTRIBUTE_EXPR, OPTIONAL}}) {
  return nd_slice(use->operands[0], integer_at(use, 0), expr_at(use, 1), expr_at(use, 2), expr_at(use, 3));
}

tg_tensor *tg_slice(tg_tensor *x, int axis, tg_expr *start, tg_expr *stop, tg_expr *step) {
  return apply_op(&slice_row, TG_LIST(x),
                  GIVEN(given_integer(axis), given_expr(start), given_expr(stop), given_expr(step)));
}
