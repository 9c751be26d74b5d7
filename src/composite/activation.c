// Activation functions. Those with a kink, or a part that may overflow, bring their own derivatives.
#include "composite/activation.h"

#include <math.h>

#include "composite/arithmetic.h"
#include "composite/creation.h"
#include "composite/promotion.h"
#include "context/operation.h"
#include "ops/marker.h"

// `x`, with `below` in place of its negative elements.
static Node *rectify(Node *x, Node *below) { return nd_where(nd_less(x, nd_number(x, 0)), below, x); }

static Node *one_plus_exp_of_negated(Node *x) { return nd_plus(op_unary(OP_EXP, op_unary(OP_NEG, x)), 1); }

static Node *is_positive(Node *x) { return nd_greater(x, nd_number(x, 0)); }

// From the result, so that the operand need not be stored.
static Node *relu_gradient(Point at) {
  Node *zero = nd_number(at.y, 0);
  return nd_where(nd_less_equal(at.y, zero), zero, at.g);
}

Node *nd_relu(Node *x) { return op_with_derivative(relu_gradient, x, nd_maximum(x, nd_number(x, 0))); }

static Node *leaky_relu_gradient(Point at) {
  Node *below = nd_times(at.g, at.parameter);
  return nd_where(is_positive(at.x), at.g, below);
}

Node *nd_leaky_relu(Node *x, double slope) {
  Node *wide = nd_widen(x);
  GradientRule rule = {.at_point = leaky_relu_gradient, .parameter = slope};
  return nd_narrow(op_with_simple_rule(rule, wide, rectify(wide, nd_times(wide, slope))), x);
}

Node *nd_prelu(Node *x, Node *slope) {
  Node *below = nd_mul(x, slope);
  return nd_where(is_positive(x), x, below);
}

static Node *sigmoid_gradient(Point at) {
  return nd_mul(at.g, nd_mul(at.y, nd_sub(nd_number(at.y, 1), at.y)));
}

Node *nd_sigmoid(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(op_with_derivative(sigmoid_gradient, wide, nd_reciprocal(one_plus_exp_of_negated(wide))),
                   x);
}

static Node *silu_gradient(Point at) {
  Node *gate = nd_sigmoid(at.x);
  return nd_mul(at.g, nd_add(gate, nd_mul(at.y, nd_sub(nd_number(gate, 1), gate))));
}

Node *nd_silu(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(op_with_derivative(silu_gradient, wide, nd_div(wide, one_plus_exp_of_negated(wide))), x);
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

static Node *softplus_gradient(Point at) { return nd_mul(at.g, nd_sigmoid(at.x)); }

// log(1 + exp(x)), in a form that cannot overflow.
Node *nd_softplus(Node *x) {
  Node *wide = nd_widen(x);
  Node *tail = nd_log1p(op_unary(OP_EXP, op_unary(OP_NEG, op_unary(OP_ABS, wide))));
  return nd_narrow(op_with_derivative(softplus_gradient, wide, nd_add(nd_relu(wide), tail)), x);
}

Node *nd_softsign(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_div(wide, nd_plus(op_unary(OP_ABS, wide), 1)), x);
}

Node *nd_mish(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_mul(wide, op_unary(OP_TANH, nd_softplus(wide))), x);
}

// `x` with zeros in place of its positive elements, whose exponentials might overflow.
static Node *negative_part(Node *x) { return nd_where(is_positive(x), nd_number(x, 0), x); }

static Node *elu_gradient(Point at) {
  Node *below = nd_mul(at.g, nd_times(op_unary(OP_EXP, negative_part(at.x)), at.parameter));
  return nd_where(is_positive(at.x), at.g, below);
}

Node *nd_elu(Node *x, double alpha) {
  Node *wide = nd_widen(x);
  GradientRule rule = {.at_point = elu_gradient, .parameter = alpha};
  return nd_narrow(op_with_simple_rule(rule, wide, rectify(wide, nd_times(nd_expm1(wide), alpha))), x);
}

static Node *celu_gradient(Point at) {
  return nd_mul(at.g, op_unary(OP_EXP, nd_times(negative_part(at.x), 1 / at.parameter)));
}

Node *nd_celu(Node *x, double alpha) {
  Node *wide = nd_widen(x), *y = rectify(wide, nd_times(nd_expm1(nd_times(wide, 1 / alpha)), alpha));
  return nd_narrow(
      op_with_simple_rule((GradientRule){.at_point = celu_gradient, .parameter = alpha}, wide, y), x);
}

Node *nd_selu(Node *x, double alpha, double gamma) {
  return nd_narrow(nd_times(nd_elu(nd_widen(x), alpha), gamma), x);
}

static Node *unit_clip_gradient(Point at) {
  Node *is_inside = is_positive(at.x);
  is_inside = nd_logical(OP_AND, is_inside, nd_less(at.x, nd_number(at.x, 1)));
  return nd_where(is_inside, at.g, nd_number(at.g, 0));
}

Node *nd_hard_sigmoid(Node *x, double alpha, double beta) {
  Node *line = nd_plus(nd_times(nd_widen(x), alpha), beta), *low = nd_number(line, 0);
  return nd_narrow(op_with_derivative(unit_clip_gradient, line, nd_clip(line, low, nd_number(line, 1))), x);
}

Node *nd_hard_swish(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_mul(wide, nd_hard_sigmoid(wide, 1.0 / 6, 0.5)), x);
}

// ---- The public operations ----

UNARY(relu, SCALARS_STAY, nd_relu(x), "maximum(x, 0).")
UNARY(selu, SCALARS_REAL, nd_selu(x, 1.6732632423543772, 1.0507009873554805),
      "The scaled elu of self-normalising networks.")
UNARY(sigmoid, SCALARS_REAL, nd_sigmoid(x), "1 / (1 + exp(-x)).")
UNARY(silu, SCALARS_REAL, nd_silu(x), "x * sigmoid(x).")
UNARY(gelu, SCALARS_REAL, nd_gelu(x), "x times the standard normal distribution function of x.")
UNARY(gelu_tanh, SCALARS_REAL, nd_gelu_tanh(x), "gelu, approximated with tanh.")
UNARY(softplus, SCALARS_REAL, nd_softplus(x), "log(1 + exp(x)), without overflow.")
UNARY(softsign, SCALARS_REAL, nd_softsign(x), "x / (1 + abs(x)).")
UNARY(mish, SCALARS_REAL, nd_mish(x), "x * tanh(softplus(x)).")
UNARY(hard_sigmoid, SCALARS_REAL, nd_hard_sigmoid(x, 1.0 / 6, 0.5), "clip(x / 6 + 0.5, 0, 1).")
UNARY(hard_swish, SCALARS_REAL, nd_hard_swish(x), "x * hard_sigmoid(x).")
BINARY(prelu, x, slope, SCALARS_REAL, nd_prelu(x, slope), "x where it is positive, and x * slope elsewhere.")

OPERATION(leaky_relu, "x where it is positive, else slope * x.", {"x"}, {NUMBER("slope", 0.01)},
          .scalars = SCALARS_REAL) {
  return nd_leaky_relu(use->operands[0], number_at(use, 0));
}

tg_tensor *tg_leaky_relu(tg_tensor *x, double slope) {
  return apply_op(&leaky_relu_row, TG_LIST(x), GIVEN(given_number(slope)));
}

OPERATION(elu, "x where it is positive, else alpha * (exp(x) - 1).", {"x"}, {NUMBER("alpha", 1)},
          .scalars = SCALARS_REAL) {
  return nd_elu(use->operands[0], number_at(use, 0));
}

tg_tensor *tg_elu(tg_tensor *x, double alpha) {
  return apply_op(&elu_row, TG_LIST(x), GIVEN(given_number(alpha)));
}
