// The gradients of movements and concatenation, which are views and sums themselves.
#include "gradient/backward.h"

// Past this, a slice has too few elements for spreading them out to pay, and its sizes might overflow.
enum { LONGEST_STEP = 1 << 20 };

Node *reshape_gradient(Node *y, Node *g, int operand) { return op_reshape(g, &y->operands[operand]->shape); }

Node *permute_gradient(Node *y, Node *g, int operand) {
  (void)operand;
  int inverse[MAX_RANK] = {0};
  for (int axis = 0; axis < y->shape.rank; axis++) inverse[y->attributes.order[axis]] = axis;
  return op_permute(g, inverse);
}

// Only a call tells whether `size` is 1 or the whole. Where they are assumed equal, all of this folds away.
static Node *sum_copies(Node *g, int axis, Expr size) {
  Expr whole = node_size(g, axis), is_whole = expr_equal(size, whole);
  g = nd_unflatten(g, axis, expr_select(is_whole, graph_integer(g->graph, 1), whole), size);
  return nd_reduce(OP_ADD, g, one_axis(axis, g->shape.rank), false);
}

Node *unexpand(Node *g, const Shape *shape) {
  AxisSet units = 0;
  for (int axis = 0; axis < shape->rank; axis++)
    if (expr_is(shape->sizes[axis], 1)) units |= one_axis(axis, shape->rank);
  g = nd_reduce(OP_ADD, g, units, true);
  for (int axis = 0; axis < shape->rank; axis++)
    if (node_size(g, axis) != shape->sizes[axis]) g = sum_copies(g, axis, shape->sizes[axis]);
  return g;
}

Node *expand_gradient(Node *y, Node *g, int operand) { return unexpand(g, &y->operands[operand]->shape); }

// Puts `g` at `start` along an axis of `size` zeros, and cuts off what falls outside.
static Node *placed(Node *g, int axis, Expr start, Expr size) {
  return nd_pad_axis(g, axis, start, expr_sub(size, expr_add(start, node_size(g, axis))), PAD_CONSTANT, NULL);
}

static Node *scattered(Node *g, int axis, Expr start, Expr step, Expr size) {
  Shape line = shape_of(size->pool, &g->shape.sizes[axis], 1), shape = g->shape;
  shape.sizes[axis] = size;
  Node *positions =
      op_formula(g->graph, TG_I64, &line, expr_add(start, expr_mul(shape_index(&line, 0), step)));
  return nd_put(nd_full(g->graph, g->dtype, &shape, 0), positions, g, axis, OP_ADD);
}

Node *unslice(Node *g, int axis, Expr start, Expr step, Expr size) {
  if (!expr_is_constant(step) || step->value > LONGEST_STEP || step->value < -LONGEST_STEP)
    return scattered(g, axis, start, step, size);
  if (step->value < 0) {
    start = expr_add(start, expr_mul(expr_plus(node_size(g, axis), -1), step));
    step = expr_times(step, -1);
    g = nd_flip(g, one_axis(axis, g->shape.rank));
  }
  if (step->value > 1) {
    g = nd_insert_axis(g, axis + 1);
    g = nd_flatten(placed(g, axis + 1, graph_integer(g->graph, 0), step), axis, axis + 1);
  }
  return placed(g, axis, start, size);
}

Node *slice_gradient(Node *y, Node *g, int operand) {
  const Attributes *slice = &y->attributes;
  return unslice(g, slice->axis, slice->slice.start, slice->slice.step,
                 node_size(y->operands[operand], slice->axis));
}

Node *pad_gradient(Node *y, Node *g, int operand) {
  int axis = y->attributes.axis;
  Expr before = y->attributes.pad_before, size = node_size(y->operands[0], axis),
       end = expr_add(before, size);
  if (operand == 1) {
    Expr index = shape_index(&g->shape, axis), after_start = expr_less_equal(before, index);
    Node *is_inside = op_formula(g->graph, TG_BOOL, &g->shape, expr_and(after_start, expr_less(index, end)));
    return nd_reduce(OP_ADD, except_where(is_inside, g), all_axes(g->shape.rank), false);
  }
  bool crops =
      !expr_proves_nonnegative(before) || !expr_proves_nonnegative(expr_sub(node_size(g, axis), end));
  return crops ? placed(g, axis, expr_times(before, -1), size) : nd_part(g, axis, before, size);
}

void pass_concat(Backward *backward, Node *y, Node *g) {
  int axis = y->attributes.axis;
  Expr start = graph_integer(y->graph, 0);
  for (int i = 0; i < y->operand_count; i++) {
    Expr size = node_size(y->operands[i], axis);
    if (is_active(backward, y->operands[i]))
      accumulate(backward, y->operands[i], nd_part(g, axis, start, size));
    start = expr_add(start, size);
  }
}
