// Elementwise arithmetic, comparisons and logic.
#include "composite/arithmetic.h"

#include <float.h>
#include <math.h>

#include "composite/composite.h"
#include "context/operation.h"
#include "ops/marker.h"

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
  Node *whole = nd_sub(truncated, rounded_up(remainder, b)), *signed_zero = nd_times(quotient, 0);
  return op_stop_gradient(nd_where(b, nd_where(whole, whole, signed_zero), quotient));
}

Node *nd_mod(Node *a, Node *b) {
  unify(&a, &b);
  Node *remainder = op_binary(OP_REM, a, b);
  if (dtype_traits[a->dtype].kind == KIND_UNSIGNED) return remainder;
  Node *result = nd_where(rounded_up(remainder, b), nd_add(remainder, b), remainder);
  if (!dtype_is_float(a->dtype)) return result;
  // A zero takes the sign of b too: 0 - x and x + 0 are never -0.
  Node *zero = nd_number(result, 0), *at_most_zero = op_unary(OP_NEG, nd_sub(zero, result));
  return nd_where(is_negative(b), at_most_zero, nd_add(result, zero));
}

Node *nd_plus(Node *x, double addend) { return nd_add(x, nd_number(x, addend)); }

Node *nd_times(Node *x, double factor) { return nd_mul(x, nd_number(x, factor)); }

Node *nd_square(Node *x) { return op_binary(OP_MUL, x, x); }

Node *nd_reciprocal(Node *x) { return nd_div(nd_number(x, 1), x); }

Node *nd_rsqrt(Node *x) { return nd_narrow(nd_reciprocal(op_unary(OP_SQRT, nd_widen(x))), x); }

Node *nd_sign(Node *x) {
  Node *unless_negative = nd_where(nd_less(nd_number(x, 0), x), nd_number(x, 1),
                                   dtype_is_float(x->dtype) ? op_unary(OP_ABS, x) : x);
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

static Node *nd_exp2(Node *x) {
  x = nd_to_float(x);
  return nd_binary(OP_POW, nd_number(x, 2), x);
}

// Exact at the powers of the base, where the quotient of two logarithms may miss by a rounding.
static Node *wide_logarithm(Node *wide, double base) {
  Node *y = nd_div(op_unary(OP_LOG, wide), nd_number(wide, log(base)));
  Node *whole = op_unary(OP_ROUND, y),
       *is_power = nd_equal(nd_binary(OP_POW, nd_number(y, base), whole), wide);
  // A subnormal number may be far from the power of ten that rounds to it.
  double least = base == 2 ? 0 : wide->dtype == TG_F64 ? DBL_MIN : FLT_MIN;
  return nd_where(nd_logical(OP_AND, is_power, nd_greater(wide, nd_number(wide, least))), whole, y);
}

static Node *logarithm_gradient(Point at) { return nd_div(at.g, nd_times(at.x, log(at.parameter))); }

static Node *logarithm(Node *x, double base) {
  Node *wide = nd_widen(x);
  GradientRule rule = {.at_point = logarithm_gradient, .parameter = base};
  return nd_narrow(op_with_simple_rule(rule, wide, wide_logarithm(wide, base)), x);
}

static Node *nd_log2(Node *x) { return logarithm(x, 2); }

static Node *nd_log10(Node *x) { return logarithm(x, 10); }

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

// ---- The public operations ----

BINARY(add, a, b, SCALARS_STAY, nd_binary(OP_ADD, a, b), "a + b.")
BINARY(sub, a, b, SCALARS_STAY, nd_binary(OP_SUB, a, b), "a - b.")
BINARY(mul, a, b, SCALARS_STAY, nd_binary(OP_MUL, a, b), "a * b.")
BINARY(div, a, b, SCALARS_REAL, nd_div(a, b), "a / b; integers are divided as f32.")
BINARY(floor_div, a, b, SCALARS_STAY, nd_floor_div(a, b), "a // b, which rounds down.")
BINARY(mod, a, b, SCALARS_STAY, nd_mod(a, b), "a % b, with the sign of b.")
BINARY(fmod, a, b, SCALARS_STAY, nd_binary(OP_REM, a, b), "The remainder of a / b, with the sign of a.")
BINARY(pow, a, b, SCALARS_STAY, nd_binary(OP_POW, a, b), "a ** b.")
BINARY(minimum, a, b, SCALARS_STAY, nd_binary(OP_MIN, a, b),
       "The smaller of each pair of elements; NaN wins.")
BINARY(maximum, a, b, SCALARS_STAY, nd_binary(OP_MAX, a, b), "The larger of each pair of elements; NaN wins.")
BINARY(log_add_exp, a, b, SCALARS_REAL, nd_log_add_exp(a, b), "log(exp(a) + exp(b)), without overflow.")

UNARY(neg, SCALARS_STAY, nd_unary(OP_NEG, x), "-x.")
UNARY(abs, SCALARS_STAY, nd_unary(OP_ABS, x), "The absolute value.")
UNARY(sign, SCALARS_STAY, nd_sign(x), "-1, 0 or 1.")
UNARY(square, SCALARS_STAY, nd_square(x), "x * x.")
UNARY(floor, SCALARS_STAY, nd_unary(OP_FLOOR, x), "Rounds down.")
UNARY(ceil, SCALARS_STAY, nd_unary(OP_CEIL, x), "Rounds up.")
UNARY(round, SCALARS_STAY, nd_unary(OP_ROUND, x),
      "Rounds to the nearest integer, and halves to the even one.")
UNARY(trunc, SCALARS_STAY, nd_trunc(x), "Rounds towards 0.")
UNARY(reciprocal, SCALARS_REAL, nd_reciprocal(x), "1 / x.")
UNARY(rsqrt, SCALARS_REAL, nd_rsqrt(x), "1 / sqrt(x).")
UNARY(sqrt, SCALARS_REAL, nd_unary(OP_SQRT, x), "The square root.")
UNARY(exp, SCALARS_REAL, nd_unary(OP_EXP, x), "e to the power x.")
UNARY(log, SCALARS_REAL, nd_unary(OP_LOG, x), "The natural logarithm.")
UNARY(erf, SCALARS_REAL, nd_unary(OP_ERF, x), "The error function.")
UNARY(expm1, SCALARS_REAL, nd_expm1(x), "exp(x) - 1, accurate near 0.")
UNARY(log1p, SCALARS_REAL, nd_log1p(x), "log(1 + x), accurate near 0.")
UNARY(exp2, SCALARS_REAL, nd_exp2(x), "2 ** x.")
UNARY(log2, SCALARS_REAL, nd_log2(x), "The logarithm to base 2.")
UNARY(log10, SCALARS_REAL, nd_log10(x), "The logarithm to base 10.")

BINARY(equal, a, b, SCALARS_STAY, nd_binary(OP_EQUAL, a, b), "a == b.")
BINARY(less, a, b, SCALARS_STAY, nd_binary(OP_LESS, a, b), "a < b.")
BINARY(less_equal, a, b, SCALARS_STAY, nd_binary(OP_LESS_EQUAL, a, b), "a <= b.")
BINARY(not_equal, a, b, SCALARS_STAY, nd_not_equal(a, b), "a != b.")
BINARY(greater, a, b, SCALARS_STAY, nd_greater(a, b), "a > b.")
BINARY(greater_equal, a, b, SCALARS_STAY, nd_greater_equal(a, b), "a >= b.")
UNARY(is_nan, SCALARS_STAY, nd_is_nan(x), "Whether each element is NaN.")
UNARY(is_inf, SCALARS_STAY, nd_is_inf(x), "Whether each element is infinite.")
UNARY(logical_not, SCALARS_STAY, nd_logical_not(x), "Whether each element is 0.")
UNARY(bitwise_not, SCALARS_STAY, nd_unary(OP_NOT, x), "~x.")
BINARY(bitwise_and, a, b, SCALARS_STAY, nd_binary(OP_AND, a, b), "a & b.")
BINARY(bitwise_or, a, b, SCALARS_STAY, nd_binary(OP_OR, a, b), "a | b.")
BINARY(bitwise_xor, a, b, SCALARS_STAY, nd_binary(OP_XOR, a, b), "a ^ b.")
BINARY(shift_left, a, b, SCALARS_STAY, nd_binary(OP_SHIFT_LEFT, a, b), "a << b.")
BINARY(shift_right, a, b, SCALARS_STAY, nd_binary(OP_SHIFT_RIGHT, a, b), "a >> b.")
BINARY(logical_and, a, b, SCALARS_APART, nd_logical(OP_AND, a, b),
       "Whether both are true; any value but 0 is.")
BINARY(logical_or, a, b, SCALARS_APART, nd_logical(OP_OR, a, b),
       "Whether either is true; any value but 0 is.")
BINARY(logical_xor, a, b, SCALARS_APART, nd_logical(OP_XOR, a, b),
       "Whether just one is true; any value but 0 is.")

OPERATION(where, "then where the condition holds, and otherwise elsewhere.",
          {"condition", "then", "otherwise"}, .apart = 1 << 0, .scalars = SCALARS_STAY) {
  return nd_where(use->operands[0], use->operands[1], use->operands[2]);
}

tg_tensor *tg_where(tg_tensor *condition, tg_tensor *then, tg_tensor *otherwise) {
  return apply_op(&where_row, TG_LIST(condition, then, otherwise), NO_ATTRIBUTES);
}

OPERATION(clip, "Limits each element to the range from low to high.", {"x", "low", "high"},
          .optional_operands = 2, .scalars = SCALARS_STAY) {
  return nd_clip(use->operands[0], use->operands[1], use->operands[2]);
}

tg_tensor *tg_clip(tg_tensor *x, tg_tensor *low, tg_tensor *high) {
  return apply_op(&clip_row, TG_LIST(x, low, high), NO_ATTRIBUTES);
}

OPERATION(cast, "Converts to a dtype; floats become integers by truncation, saturating.", {"x"},
          {{"dtype", TG_ATTRIBUTE_DTYPE}}, .scalars = SCALARS_APART) {
  return op_rounded(use->operands[0], dtype_at(use, 0));
}

tg_tensor *tg_cast(tg_tensor *x, tg_dtype dtype) {
  return apply_op(&cast_row, TG_LIST(x), GIVEN(given_integer(dtype)));
}

OPERATION(bitcast, "The same bits, read as another dtype of equal width.", {"x"},
          {{"dtype", TG_ATTRIBUTE_DTYPE}}, .scalars = SCALARS_APART) {
  return op_bitcast(use->operands[0], dtype_at(use, 0));
}

tg_tensor *tg_bitcast(tg_tensor *x, tg_dtype dtype) {
  return apply_op(&bitcast_row, TG_LIST(x), GIVEN(given_integer(dtype)));
}
