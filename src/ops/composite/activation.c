// Activation functions.
#include "ops/composite/activation.h"

#include <math.h>

#include "ops/composite/arithmetic.h"
#include "ops/composite/creation.h"
#include "ops/composite/promotion.h"

// `x`, with `below` in place of its negative elements.
static Node *rectify(Node *x, Node *below) { return nd_where(nd_less(x, nd_number(x, 0)), below, x); }

static Node *one_plus_exp_of_negated(Node *x) { return nd_plus(op_unary(OP_EXP, op_unary(OP_NEG, x)), 1); }

Node *nd_relu(Node *x) { return nd_maximum(x, nd_number(x, 0)); }

Node *nd_leaky_relu(Node *x, double slope) {
  Node *wide = nd_widen(x);
  return nd_narrow(rectify(wide, nd_times(wide, slope)), x);
}

Node *nd_prelu(Node *x, Node *slope) { return rectify(x, nd_mul(x, slope)); }

Node *nd_sigmoid(Node *x) { return nd_narrow(nd_reciprocal(one_plus_exp_of_negated(nd_widen(x))), x); }

Node *nd_silu(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_div(wide, one_plus_exp_of_negated(wide)), x);
}

Node *nd_gelu(Node *x) {
  Node *wide = nd_widen(x);
  Node *gate = nd_plus(op_unary(OP_ERF, nd_times(wide, M_SQRT1_2)), 1);
  return nd_narrow(nd_mul(nd_times(wide, 0.5), gate), x);
}

// x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 * x^3)))
Node *nd_gelu_tanh(Node *x) {
  const double slope = M_2_SQRTPI * M_SQRT1_2;
  Node *wide = nd_widen(x);
  Node *cubic = nd_mul(wide, nd_plus(nd_times(nd_square(wide), slope * 0.044715), slope));
  return nd_narrow(nd_mul(nd_times(wide, 0.5), nd_plus(op_unary(OP_TANH, cubic), 1)), x);
}

// log(1 + exp(x)), in a form that cannot overflow.
Node *nd_softplus(Node *x) {
  Node *wide = nd_widen(x);
  Node *tail = nd_log1p(op_unary(OP_EXP, op_unary(OP_NEG, op_unary(OP_ABS, wide))));
  return nd_narrow(nd_add(nd_relu(wide), tail), x);
}

Node *nd_softsign(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_div(wide, nd_plus(op_unary(OP_ABS, wide), 1)), x);
}

Node *nd_mish(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_mul(wide, op_unary(OP_TANH, nd_softplus(wide))), x);
}

Node *nd_elu(Node *x, double alpha) {
  Node *wide = nd_widen(x);
  return nd_narrow(rectify(wide, nd_times(nd_expm1(wide), alpha)), x);
}

Node *nd_celu(Node *x, double alpha) {
  Node *wide = nd_widen(x);
  return nd_narrow(rectify(wide, nd_times(nd_expm1(nd_times(wide, 1 / alpha)), alpha)), x);
}

Node *nd_selu(Node *x, double alpha, double gamma) {
  return nd_narrow(nd_times(nd_elu(nd_widen(x), alpha), gamma), x);
}

Node *nd_hard_sigmoid(Node *x, double alpha, double beta) {
  Node *line = nd_plus(nd_times(nd_widen(x), alpha), beta);
  return nd_narrow(nd_clip(line, nd_number(line, 0), nd_number(line, 1)), x);
}

Node *nd_hard_swish(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_mul(wide, nd_hard_sigmoid(wide, 1.0 / 6, 0.5)), x);
}
