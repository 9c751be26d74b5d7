// Elementwise arithmetic, comparisons and logic.
#include "ops/composite/arithmetic.h"

#include <math.h>

#include "ops/composite/composite.h"
#include "ops/tap.h"

Node *nd_unary(Op op, Node *x) {
  if (op_traits[op].dtype_kinds != ON_FLOATS) return op_unary(op, x);
  bool rounds = op == OP_FLOOR || op == OP_CEIL || op == OP_ROUND;
  return rounds && !dtype_is_float(x->dtype) ? x : op_unary(op, nd_to_float(x));
}

// Promotes before it broadcasts, so that casts see the smaller tensors.
static void unify(Node **a, Node **b) {
  Node *pair[] = {*a, *b};
  nd_promote(pair, 2);
  nd_broadcast(pair, 2);
  *a = pair[0];
  *b = pair[1];
}

Node *nd_binary(Op op, Node *a, Node *b) {
  unify(&a, &b);
  return op_binary(op, a, b);
}

Node *nd_div(Node *a, Node *b) {
  if (!dtype_is_float(b->dtype)) a = nd_to_float(a);
  return nd_binary(OP_DIV, a, b);
}

static Node *is_negative(Node *x) { return nd_less(x, nd_number(x, 0)); }

// Whether truncating the quotient rounded it up.
static Node *rounded_up(Node *remainder, Node *divisor) {
  Node *signs_differ = nd_binary(OP_XOR, is_negative(remainder), is_negative(divisor));
  return nd_logical(OP_AND, remainder, signs_differ);
}

Node *nd_floor_div(Node *a, Node *b) {
  unify(&a, &b);
  Node *quotient = op_binary(OP_DIV, a, b), *remainder = op_binary(OP_REM, a, b);
  if (dtype_is_signed(a->dtype)) return nd_sub(quotient, rounded_up(remainder, b));
  if (!dtype_is_float(a->dtype)) return quotient;
  // floor(a / b) is one too large where the division rounds up to a whole number, as 1 / 0.1 does.
  Node *truncated = op_unary(OP_ROUND, nd_div(nd_sub(a, remainder), b));
  return op_stop_gradient(nd_where(b, nd_sub(truncated, rounded_up(remainder, b)), quotient));
}

Node *nd_mod(Node *a, Node *b) {
  unify(&a, &b);
  Node *remainder = op_binary(OP_REM, a, b);
  if (dtype_traits[a->dtype].kind == KIND_UNSIGNED) return remainder;
  return nd_where(rounded_up(remainder, b), nd_add(remainder, b), remainder);
}

Node *nd_plus(Node *x, double addend) { return nd_add(x, nd_number(x, addend)); }

Node *nd_times(Node *x, double factor) { return nd_mul(x, nd_number(x, factor)); }

Node *nd_square(Node *x) { return op_binary(OP_MUL, x, x); }

Node *nd_reciprocal(Node *x) { return nd_div(nd_number(x, 1), x); }

Node *nd_rsqrt(Node *x) { return nd_narrow(nd_reciprocal(op_unary(OP_SQRT, nd_widen(x))), x); }

Node *nd_sign(Node *x) {
  Node *unless_negative = nd_where(nd_less(nd_number(x, 0), x), nd_number(x, 1), x);
  return op_stop_gradient(nd_where(is_negative(x), nd_number(x, -1), unless_negative));
}

Node *nd_trunc(Node *x) {
  if (!dtype_is_float(x->dtype)) return x;
  return nd_where(is_negative(x), op_unary(OP_CEIL, x), op_unary(OP_FLOOR, x));
}

static Node *log1p_gradient(Point at) { return nd_div(at.g, nd_plus(at.x, 1)); }
static Node *expm1_gradient(Point at) { return nd_mul(at.g, op_unary(OP_EXP, at.x)); }

// The factor x / ((1 + x) - 1) undoes the rounding of 1 + x.
Node *nd_log1p(Node *x) {
  Node *wide = nd_widen(x), *sum = nd_plus(wide, 1);
  Node *corrected = nd_mul(op_unary(OP_LOG, sum), nd_div(wide, nd_plus(sum, -1)));
  Node *is_own_result =
      nd_logical(OP_OR, nd_equal(sum, nd_number(sum, 1)), nd_equal(sum, nd_number(sum, INFINITY)));
  return nd_narrow(op_with_derivative(log1p_gradient, wide, nd_where(is_own_result, wide, corrected)), x);
}

// exp(x) - 1 = tanh(x / 2) * (exp(x) + 1), in which nothing cancels.
Node *nd_expm1(Node *x) {
  Node *wide = nd_widen(x);
  Node *ratio = op_unary(OP_TANH, nd_times(wide, 0.5)),
       *y = nd_mul(ratio, nd_plus(op_unary(OP_EXP, wide), 1));
  return nd_narrow(op_with_derivative(expm1_gradient, wide, y), x);
}

Node *nd_exp2(Node *x) {
  x = nd_to_float(x);
  return nd_binary(OP_POW, nd_number(x, 2), x);
}

// Exact at the powers of the base, where the quotient of two logarithms may miss by a rounding.
static Node *wide_logarithm(Node *wide, double base) {
  Node *y = nd_div(op_unary(OP_LOG, wide), nd_number(wide, log(base)));
  Node *whole = op_unary(OP_ROUND, y),
       *is_power = nd_equal(nd_binary(OP_POW, nd_number(y, base), whole), wide);
  return nd_where(is_power, whole, y);
}

static Node *logarithm_gradient(Point at) { return nd_div(at.g, nd_times(at.x, log(at.parameter))); }

static Node *logarithm(Node *x, double base) {
  Node *wide = nd_widen(x);
  GradientRule rule = {.at_point = logarithm_gradient, .parameter = base};
  return nd_narrow(op_with_simple_rule(rule, wide, wide_logarithm(wide, base)), x);
}

Node *nd_log2(Node *x) { return logarithm(x, 2); }

Node *nd_log10(Node *x) { return logarithm(x, 10); }

// a - b, but 0 for equal infinities too.
static Node *gap(Node *a, Node *b) {
  Node *are_same_infinity = nd_is_inf(a);
  are_same_infinity = nd_logical(OP_AND, are_same_infinity, nd_equal(a, b));
  Node *difference = nd_sub(a, b);
  return nd_where(are_same_infinity, nd_number(a, 0), difference);
}

static void log_add_exp_rule(const RuleUse *use, Node **gradients) {
  for (int i = 0; i < 2; i++)
    gradients[i] = nd_mul(use->result_gradients[0], nd_sigmoid(gap(use->operands[i], use->operands[1 - i])));
}

Node *nd_log_add_exp(Node *a, Node *b) {
  unify(&a, &b);
  Node *pair[2] = {nd_widen(a)};
  pair[1] = nd_widen(b);
  Node *tail = nd_log1p(op_unary(OP_EXP, op_unary(OP_NEG, op_unary(OP_ABS, gap(pair[0], pair[1])))));
  Node *y = nd_add(nd_maximum(pair[0], pair[1]), tail);
  op_with_rule(&(GradientRule){.apply = log_add_exp_rule}, pair, 2, &y, 1);
  return nd_narrow(y, a);
}

Node *nd_tan(Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(nd_div(op_unary(OP_SIN, wide), op_unary(OP_COS, wide)), x);
}

// An element that lies on the bound keeps its whole gradient, where `extreme` alone would share it.
static void bound_rule(const RuleUse *use, Node **gradients) {
  Node *g = use->result_gradients[0], *is_kept = nd_equal(use->operands[0], use->results[0]),
       *zero = nd_number(g, 0);
  gradients[0] = nd_where(is_kept, g, zero);
  gradients[1] = nd_where(is_kept, zero, g);
}

static Node *bounded(Op extreme, Node *x, Node *bound) {
  unify(&x, &bound);
  Node *y = op_binary(extreme, x, bound);
  if (dtype_is_float(y->dtype))
    op_with_rule(&(GradientRule){.apply = bound_rule}, (Node *[]){x, bound}, 2, &y, 1);
  return y;
}

Node *nd_clip(Node *x, Node *low, Node *high) {
  if (low) x = bounded(OP_MAX, x, low);
  return high ? bounded(OP_MIN, x, high) : x;
}

static Node *swapped(Op op, Node *a, Node *b) {
  unify(&a, &b);
  return op_binary(op, b, a);
}

Node *nd_greater(Node *a, Node *b) { return swapped(OP_LESS, a, b); }

Node *nd_greater_equal(Node *a, Node *b) { return swapped(OP_LESS_EQUAL, a, b); }

Node *nd_is_nan(Node *x) { return nd_not_equal(x, x); }

Node *nd_is_inf(Node *x) {
  if (!dtype_is_float(x->dtype)) return nd_full(x->graph, TG_BOOL, &x->shape, 0);
  return nd_equal(op_unary(OP_ABS, x), nd_number(x, INFINITY));
}

Node *nd_logical(Op op, Node *a, Node *b) { return nd_binary(op, op_cast(a, TG_BOOL), op_cast(b, TG_BOOL)); }

Node *nd_logical_not(Node *x) { return op_unary(OP_NOT, op_cast(x, TG_BOOL)); }

Node *nd_where(Node *condition, Node *then, Node *otherwise) {
  Node *operands[] = {op_cast(condition, TG_BOOL), then, otherwise};
  nd_promote(operands + 1, 2);
  nd_broadcast(operands, 3);
  return op_where(operands[0], operands[1], operands[2]);
}
