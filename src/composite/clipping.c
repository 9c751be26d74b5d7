// The norm of several tensors taken as one vector, and clipping by it, as PyTorch defines them.
#include "composite/composite.h"
#include "context/operation.h"

static const double NORM_EPSILON = 1e-6;

// In f64.
static Node *nd_global_norm(Node *const *xs, int count) {
  Node *total = NULL;
  for (int i = 0; i < count; i++) {
    Node *sum = nd_reduce(OP_ADD, nd_square(nd_widen(xs[i])), all_axes(xs[i]->shape.rank), false);
    total = total ? nd_add(total, op_cast(sum, TG_F64)) : op_cast(sum, TG_F64);
  }
  return op_unary(OP_SQRT, total);
}

OPERATION(global_norm, "The Euclidean norm of all the elements of several tensors.", {"xs"},
          .is_variadic = true, .yields_name = true) {
  bool is_double = false;
  for (int i = 0; i < use->operand_count; i++) is_double |= use->operands[i]->dtype == TG_F64;
  return op_cast(nd_global_norm(use->operands, use->operand_count), is_double ? TG_F64 : TG_F32);
}

tg_tensor *tg_global_norm(tg_tensor *const *xs, int count) {
  return apply_op(&global_norm_row, xs, count, NO_ATTRIBUTES);
}

static Node *scaled_by(Node *x, Node *factor) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_mul(wide, op_cast(factor, wide->dtype)), x);
}

OPERATION(clip_by_global_norm, "The tensors, scaled down alike if their global norm is above max_norm.",
          {"xs"}, {{"max_norm", TG_ATTRIBUTE_NUMBER}}, .is_variadic = true, .yields_name = true) {
  double limit = number_at(use, 0);
  if (!(limit > 0)) raise_error(TG_ERROR_ARGUMENT, "'max_norm' must be above 0, not %g", limit);
  Node *norm = nd_global_norm(use->operands, use->operand_count);
  Node *factor = nd_minimum(nd_div(nd_number(norm, limit), nd_plus(norm, NORM_EPSILON)), nd_number(norm, 1));
  for (int i = 1; i < use->operand_count; i++) add_result(use, scaled_by(use->operands[i], factor));
  return scaled_by(use->operands[0], factor);
}

tg_tensor *tg_clip_by_global_norm(tg_tensor *const *xs, int count, double max_norm) {
  return apply_op(&clip_by_global_norm_row, xs, count, GIVEN(given_number(max_norm)));
}
