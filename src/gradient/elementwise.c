// The gradients of elementwise primitives. At a kink they are PyTorch's.
#include <math.h>

#include "gradient/backward.h"

static Node *negated(Node *x) { return op_unary(OP_NEG, x); }
static Node *is_zero(Node *x) { return nd_equal(x, nd_number(x, 0)); }

// In each, `x` is the operand whose gradient it gives.
static Node *of_sum(Point at) { return at.g; }
static Node *of_negation(Point at) { return negated(at.g); }
static Node *of_abs(Point at) { return nd_mul(at.g, nd_sign(at.x)); }
static Node *of_sqrt(Point at) { return nd_div(at.g, nd_times(at.y, 2)); }
static Node *of_exp(Point at) { return nd_mul(at.g, at.y); }
static Node *of_log(Point at) { return nd_div(at.g, at.x); }
static Node *of_tanh(Point at) { return nd_mul(at.g, nd_plus(negated(nd_square(at.y)), 1)); }
static Node *of_sin(Point at) { return nd_mul(at.g, op_unary(OP_COS, at.x)); }
static Node *of_cos(Point at) { return negated(nd_mul(at.g, op_unary(OP_SIN, at.x))); }
static Node *of_factor(Point at) { return nd_mul(at.g, at.other); }
static Node *of_dividend(Point at) { return nd_div(at.g, at.other); }
static Node *of_divisor(Point at) { return negated(nd_mul(nd_div(at.g, at.x), at.y)); }

static Node *of_erf(Point at) {
  return nd_mul(at.g, nd_times(op_unary(OP_EXP, negated(nd_square(at.x))), M_2_SQRTPI));
}

static Node *of_modulus(Point at) {
  return nd_mul(at.g, op_unary(OP_ROUND, nd_div(nd_sub(at.y, at.other), at.x)));
}

// 0 ** 0 would give 0 * inf. Another base stands in there, so that second derivatives stay finite too.
static Node *of_base(Point at) {
  Node *is_flat = is_zero(at.other);
  is_flat = nd_logical(OP_AND, is_flat, is_zero(at.x));
  Node *base = nd_where(is_flat, nd_number(at.x, 1), at.x);
  return nd_mul(at.g, nd_mul(at.other, nd_binary(OP_POW, base, nd_plus(at.other, -1))));
}

// 0 ** x is flat for x >= 0.
static Node *of_exponent(Point at) {
  Node *is_flat = is_zero(at.other);
  is_flat = nd_logical(OP_AND, is_flat, nd_greater_equal(at.x, nd_number(at.x, 0)));
  return nd_mul(at.g, nd_mul(at.y, op_unary(OP_LOG, nd_where(is_flat, nd_number(at.x, 1), at.other))));
}

// Equal operands share the gradient.
static Node *unless_beaten(Node *is_beaten, Point at) {
  Node *half = nd_times(at.g, 0.5);
  return except_where(is_beaten, nd_where(nd_equal(at.x, at.other), half, at.g));
}

static Node *of_min(Point at) { return unless_beaten(nd_greater(at.x, at.other), at); }
static Node *of_max(Point at) { return unless_beaten(nd_less(at.x, at.other), at); }

// One rule an operand.
static PointRule *const rules[OP_COUNT][2] = {
    [OP_CAST] = {of_sum},
    [OP_NEG] = {of_negation},
    [OP_ABS] = {of_abs},
    [OP_SQRT] = {of_sqrt},
    [OP_EXP] = {of_exp},
    [OP_LOG] = {of_log},
    [OP_TANH] = {of_tanh},
    [OP_ERF] = {of_erf},
    [OP_SIN] = {of_sin},
    [OP_COS] = {of_cos},
    [OP_ADD] = {of_sum, of_sum},
    [OP_SUB] = {of_sum, of_negation},
    [OP_MUL] = {of_factor, of_factor},
    [OP_DIV] = {of_dividend, of_divisor},
    [OP_REM] = {of_sum, of_modulus},
    [OP_POW] = {of_base, of_exponent},
    [OP_MIN] = {of_min, of_min},
    [OP_MAX] = {of_max, of_max},
};

Node *elementwise_gradient(Node *y, Node *g, int operand) {
  if (y->op == OP_FLOOR || y->op == OP_CEIL || y->op == OP_ROUND) return NULL;
  if (y->op == OP_WHERE) return (operand == 1 ? only_where : except_where)(y->operands[0], g);
  PointRule *rule = rules[y->op][operand];
  if (!rule) raise_error(TG_ERROR_UNSUPPORTED, "%s has no gradient rule", op_traits[y->op].name);
  return rule(
      (Point){y->operands[operand], y->operand_count == 2 ? y->operands[1 - operand] : NULL, y, g, 0});
}
