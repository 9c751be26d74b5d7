// The gradients of gather and scatter, each of which is the other's adjoint.
#include "gradient/backward.h"

// These two read and write where `access`, a gather or a scatter, does.
static Node *read_like(const Node *access, Node *x) { return op_gather(x, access->operands + 1, NULL); }

static Node *write_like(const Node *access, Node *x, Node *updates, Op combine) {
  return op_scatter(x, access->operands + 1, NULL, updates, combine);
}

Node *gather_gradient(Node *y, Node *g, int operand) {
  return write_like(y, nd_full(g->graph, g->dtype, &y->operands[operand]->shape, 0), g, OP_ADD);
}

static Node *updates_of(const Node *scatter) { return scatter->operands[scatter->operand_count - 1]; }

// Of several updates to one place, only the last has an effect.
static Node *replacing_gradient(Node *y, Node *g, bool of_updates) {
  const Shape *shape = &updates_of(y)->shape;
  if (!of_updates) return write_like(y, g, zeros_like(updates_of(y)), OP_SCATTER);
  Expr indices[MAX_RANK] = {0};
  for (int axis = 0; axis < shape->rank; axis++) indices[axis] = shape_index(shape, axis);
  Node *turns = op_formula(y->graph, TG_I64, shape, shape_flatten(shape, indices));
  Node *last_turns = write_like(y, nd_full(y->graph, TG_I64, &y->shape, 0), turns, OP_SCATTER);
  Node *is_last = nd_equal(read_like(y, last_turns), turns);
  return only_where(is_last, read_like(y, g));
}

// All that equal the extreme share its gradient.
static Node *extreme_gradient(Node *y, Node *g, bool of_updates) {
  Node *stayed = nd_equal(y->operands[0], y), *won = nd_equal(updates_of(y), read_like(y, y));
  Node *counts = op_cast(stayed, TG_I32);
  Node *share = nd_div(g, write_like(y, counts, op_cast(won, TG_I32), OP_ADD));
  return of_updates ? only_where(won, read_like(y, share)) : only_where(stayed, share);
}

// The product of the other factors of a place is that of all over one's own, once the zeros are set apart.
// Where one other is zero its sum stands for it, which keeps the second derivatives right.
static Node *multiplying_gradient(Node *y, Node *g, bool of_updates) {
  Node *updates = updates_of(y);
  if (!of_updates) return write_like(y, g, updates, OP_MUL);
  Node *is_zero = nd_equal(updates, nd_number(updates, 0)), *one = nd_number(updates, 1);
  Node *factors = nd_where(is_zero, one, updates), *zeros = only_where(is_zero, updates);
  Node *others = nd_div(read_like(y, write_like(y, nd_mul(g, y->operands[0]), factors, OP_MUL)), factors);
  Node *other_zeros = nd_sub(read_like(y, write_like(y, zeros_like(y), zeros, OP_ADD)), zeros);
  Node *own = op_cast(is_zero, TG_I32), *none = nd_full(y->graph, TG_I32, &y->shape, 0);
  Node *count = nd_sub(read_like(y, write_like(y, none, own, OP_ADD)), own);
  Node *with_zero = only_where(nd_equal(count, nd_number(count, 1)), other_zeros);
  return nd_mul(others, nd_where(count, with_zero, one));
}

Node *scatter_gradient(Node *y, Node *g, int operand) {
  bool of_updates = operand > 0;
  switch (y->attributes.combine) {
    case OP_ADD: return of_updates ? read_like(y, g) : g;
    case OP_SCATTER: return replacing_gradient(y, g, of_updates);
    case OP_MUL: return multiplying_gradient(y, g, of_updates);
    case OP_MIN:
    case OP_MAX: return extreme_gradient(y, g, of_updates);
    default: raise_misplaced(y->attributes.combine);
  }
}
