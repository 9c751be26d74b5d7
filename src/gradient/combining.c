// The gradients of reductions, scans and matrix products.
#include "gradient/backward.h"

// ---- Reductions ----

// The product of all the other elements, with no division that a zero would spoil.
static Node *product_of_others(Node *x, AxisSet axes) {
  Node *others = nd_number(x, 1);
  for (int axis = x->shape.rank; axis--;) {
    if (!has_axis(axes, axis)) continue;
    others = nd_mul(others, nd_scan(OP_MUL, x, axis, true, false));
    others = nd_mul(others, nd_scan(OP_MUL, x, axis, true, true));
    x = op_reduce(OP_MUL, x, one_axis(axis, x->shape.rank));
  }
  return others;
}

// All that equal the extreme share its gradient.
static Node *shared_among_extremes(Node *x, Node *y, Node *g) {
  Node *is_extreme = nd_is_extreme(x, y);
  return only_where(is_extreme,
                    nd_div(g, op_reduce(OP_ADD, op_cast(is_extreme, g->dtype), y->attributes.axes)));
}

Node *reduce_gradient(Node *y, Node *g, int operand) {
  Node *x = y->operands[operand];
  switch (y->attributes.combine) {
    case OP_ADD: return op_expand(g, &x->shape);
    case OP_MUL: return nd_mul(g, product_of_others(x, y->attributes.axes));
    case OP_MIN:
    case OP_MAX: return shared_among_extremes(x, y, g);
    default: raise_misplaced(y->attributes.combine);
  }
}

// ---- Scans ----

// s[i] = g[i] + x[i + 1] * s[i + 1], along the first axis. A loop needs no division, so zeros do no harm.
static Node *weighted_tails(Node *x, Node *g) {
  Expr count = node_size(x, 0);
  Node *loop = op_loop(x->graph, count, inner_loop(x->loop, g->loop));
  Expr position = expr_sub(expr_plus(count, -1), loop->attributes.symbol);
  Node *factor = row_at(x, position), *carried = op_loop_state(loop, zeros_like(factor));
  Node *tail = nd_add(row_at(g, position), carried), *next = nd_mul(factor, tail), *results[2];
  op_loop_end(loop, &carried, &next, 1, &tail, 1, results);
  return nd_flip(results[1], one_axis(0, x->shape.rank));
}

static Node *running_product_gradient(Node *x, Node *g, int axis) {
  x = nd_move_axis(x, axis, 0);
  Node *tails = weighted_tails(x, nd_move_axis(g, axis, 0));
  return nd_move_axis(nd_mul(nd_scan(OP_MUL, x, 0, true, false), tails), 0, axis);
}

// Each gradient goes to the latest element that equals the extreme so far.
static Node *running_extreme_gradient(Node *x, Node *y, Node *g, int axis) {
  Node *positions = nd_iota(x->graph, TG_I64, &x->shape, axis);
  Node *sources = op_scan(OP_MAX, only_where(nd_is_extreme(x, y), positions), axis);
  return nd_scatter_elements(zeros_like(g), sources, g, axis, OP_ADD);
}

Node *scan_gradient(Node *y, Node *g, int operand) {
  int axis = y->attributes.axis;
  switch (y->attributes.combine) {
    case OP_ADD: return nd_scan(OP_ADD, g, axis, false, true);
    case OP_MUL: return running_product_gradient(y->operands[operand], g, axis);
    case OP_MIN:
    case OP_MAX: return running_extreme_gradient(y->operands[operand], y, g, axis);
    default: raise_misplaced(y->attributes.combine);
  }
}

Node *fourier_gradient(Node *y, Node *g, int operand) {
  (void)operand;
  return op_fourier(g, fourier_adjoint(y->attributes.number), fourier_length(y));
}

// ---- Products ----

static Node *transposed(Node *x) { return nd_swap_axes(x, -1, -2); }

// Whether the matrices are columns of what they are a view of, as the weights of a linear layer are.
static bool lies_transposed(Node *x) {
  x = node_unmarked(x);
  if (x->op == OP_RESHAPE && node_size(x, -1) == node_size(nd_with_rank(x->operands[0], 1), -1))
    x = node_unmarked(x->operands[0]);
  return x->op == OP_PERMUTE && x->attributes.order[x->shape.rank - 2] == x->shape.rank - 1;
}

Node *transposed_product(Node *left, Node *right, Node *target) {
  if (lies_transposed(target)) return transposed(op_matmul(transposed(right), left));
  return op_matmul(transposed(left), right);
}

// Merges these batch axes into the rows.
static Node *as_rows(Node *x, AxisSet axes) {
  for (int axis = x->shape.rank - 2; axis--;)
    if (has_axis(axes, axis)) x = nd_flatten(nd_move_axis(x, axis, -3), -3, -2);
  return x;
}

// Gives left.T @ right to an operand. If that is one matrix for many batches, they become further terms of
// one product, which goes straight to the matrix.
static void pass_factor(Backward *backward, Node *factor, Node *left, Node *right) {
  Node *source = factor->op == OP_EXPAND ? factor->operands[0] : factor;
  Shape shape = factor->shape;
  AxisSet repeated = 0;
  for (int axis = 0; axis < shape.rank - 2; axis++) {
    if (!expr_is(node_size(source, axis), 1)) continue;
    repeated |= one_axis(axis, shape.rank);
    shape.sizes[axis] = node_size(source, axis);
  }
  left = as_rows(left, repeated);
  Node *product = transposed_product(left, as_rows(right, repeated), source);
  accumulate(backward, source, unexpand(op_reshape(product, &shape), &source->shape));
}

void pass_matmul(Backward *backward, Node *y, Node *g) {
  Node *a = y->operands[0], *b = y->operands[1];
  if (is_active(backward, a)) {
    Node *left = transposed(g);
    pass_factor(backward, a, left, transposed(b));
  }
  if (is_active(backward, b)) pass_factor(backward, b, a, g);
}
