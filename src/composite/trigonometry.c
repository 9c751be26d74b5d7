// Inverse and hyperbolic functions, in forms that neither cancel near 0 nor overflow early. They convert
// integers to f32, and compute half floats in it.
#include <math.h>

#include "composite/composite.h"
#include "composite/float_bits.h"
#include "context/operation.h"
#include "ops/marker.h"

static Node *nd_sinh(Node *x);
static Node *nd_cosh(Node *x);
static Node *nd_hypot(Node *x, Node *y);

// Past this, x*x + 1 is x*x even in f64.
static const double LARGE = 1e9;

static Node *root(Node *x) { return op_unary(OP_SQRT, x); }
static Node *one_minus(Node *x) { return nd_sub(nd_number(x, 1), x); }
static Node *exceeds(Node *x, double bound) { return nd_greater(x, nd_number(x, bound)); }

// For an odd function, which keeps the sign of a zero too.
static Node *with_sign_of(Node *x, Node *magnitude) {
  return nd_where(x, nd_where(nd_less(x, nd_number(x, 0)), op_unary(OP_NEG, magnitude), magnitude), x);
}

// x / (1 + sqrt(1 + x*x)): the tangent of half the angle.
static Node *halve_angle(Node *x) { return nd_div(x, nd_plus(root(nd_plus(nd_square(x), 1)), 1)); }

// Two halvings bring a tangent of at most 1 below 0.2, where these many terms of the series are exact.
static Node *atan_up_to_one(Node *x) {
  int terms = x->dtype == TG_F64 ? 12 : 6;
  Node *small = halve_angle(halve_angle(x)), *square = nd_square(small), *sum = nd_number(x, 0);
  for (int k = terms - 1; k >= 0; k--) sum = nd_plus(nd_mul(sum, square), (k % 2 ? -4.0 : 4.0) / (2 * k + 1));
  return nd_mul(small, sum);
}

static Node *wide_atan(Node *x) {
  Node *size = op_unary(OP_ABS, x);
  Node *angle = atan_up_to_one(nd_minimum(size, nd_reciprocal(size)));
  Node *complement = nd_sub(nd_number(x, M_PI_2), angle);
  return with_sign_of(x, nd_where(exceeds(size, 1), complement, angle));
}

static Node *wide_asin(Node *x) {
  Node *below = one_minus(x);
  return wide_atan(nd_div(x, root(nd_mul(below, nd_plus(x, 1)))));
}

static Node *wide_acos(Node *x) {
  Node *below = one_minus(x);
  return nd_times(wide_atan(root(nd_div(below, nd_plus(x, 1)))), 2);
}

static Node *wide_cosh(Node *x) {
  Node *half = op_unary(OP_EXP, nd_times(op_unary(OP_ABS, x), 0.5));
  Node *rising = nd_mul(nd_times(half, 0.5), half);
  return nd_add(rising, nd_times(nd_reciprocal(rising), 0.25));
}

static Node *wide_sinh(Node *x) {
  Node *ratio = op_unary(OP_TANH, x);
  return nd_mul(ratio, wide_cosh(x));
}

// log(x + other) for an `other` that tends to x, given x + other - 1.
static Node *log_of_near_double(Node *x, Node *sum_less_one) {
  Node *far = nd_plus(op_unary(OP_LOG, x), M_LN2), *near = nd_log1p(sum_less_one);
  return nd_where(exceeds(x, LARGE), far, near);
}

static Node *wide_asinh(Node *x) {
  Node *size = op_unary(OP_ABS, x);
  return with_sign_of(x, log_of_near_double(size, nd_add(size, nd_mul(size, halve_angle(size)))));
}

static Node *wide_acosh(Node *x) {
  Node *excess = nd_plus(x, -1), *low_root = root(excess);
  return log_of_near_double(x, nd_add(excess, nd_mul(low_root, root(nd_plus(x, 1)))));
}

static Node *wide_atanh(Node *x) {
  Node *size = op_unary(OP_ABS, x), *twice = nd_times(size, 2);
  return with_sign_of(x, nd_times(nd_log1p(nd_div(twice, one_minus(size))), 0.5));
}

// ---- With their derivatives ----

static Node *one_minus_square(Node *x) {
  Node *below = one_minus(x);
  return nd_mul(below, nd_plus(x, 1));
}

static Node *asin_gradient(Point at) { return nd_div(at.g, root(one_minus_square(at.x))); }
static Node *acos_gradient(Point at) { return op_unary(OP_NEG, asin_gradient(at)); }
static Node *atan_gradient(Point at) { return nd_div(at.g, nd_plus(nd_square(at.x), 1)); }
static Node *sinh_gradient(Point at) { return nd_mul(at.g, nd_cosh(at.x)); }
static Node *cosh_gradient(Point at) { return nd_mul(at.g, nd_sinh(at.x)); }
static Node *asinh_gradient(Point at) { return nd_div(at.g, nd_hypot(at.x, nd_number(at.x, 1))); }
static Node *atanh_gradient(Point at) { return nd_div(at.g, one_minus_square(at.x)); }

static Node *acosh_gradient(Point at) {
  Node *partial = nd_div(at.g, root(nd_plus(at.x, -1)));
  return nd_div(partial, root(nd_plus(at.x, 1)));
}

static Node *widened(Node *(*function)(Node *), PointRule *gradient, Node *x) {
  Node *wide = nd_widen(x);
  return nd_narrow(op_with_derivative(gradient, wide, function(wide)), x);
}

static Node *nd_asin(Node *x) { return widened(wide_asin, asin_gradient, x); }
static Node *nd_acos(Node *x) { return widened(wide_acos, acos_gradient, x); }
static Node *nd_atan(Node *x) { return widened(wide_atan, atan_gradient, x); }
static Node *nd_sinh(Node *x) { return widened(wide_sinh, sinh_gradient, x); }
static Node *nd_cosh(Node *x) { return widened(wide_cosh, cosh_gradient, x); }
static Node *nd_asinh(Node *x) { return widened(wide_asinh, asinh_gradient, x); }
static Node *nd_acosh(Node *x) { return widened(wide_acosh, acosh_gradient, x); }
static Node *nd_atanh(Node *x) { return widened(wide_atanh, atanh_gradient, x); }

// ---- Points of the plane ----

static Node *larger_size(Node *a, Node *b) {
  Node *size = op_unary(OP_ABS, a);
  return nd_maximum(size, op_unary(OP_ABS, b));
}

// The smaller size over the larger: 0 for two zeros, and 1 for two infinities.
static Node *size_ratio(Node *a, Node *b) {
  Node *larger = larger_size(a, b), *size = op_unary(OP_ABS, a),
       *smaller = nd_minimum(size, op_unary(OP_ABS, b));
  Node *of_equals = op_cast(exceeds(larger, 0), a->dtype), *are_equal = nd_equal(smaller, larger);
  return nd_where(are_equal, of_equals, nd_div(smaller, larger));
}

static Node *reflected_where(Node *condition, Node *angle, double around) {
  return nd_where(condition, nd_sub(nd_number(angle, 2 * around), angle), angle);
}

static Node *wide_atan2(Node *y, Node *x) {
  Node *angle = atan_up_to_one(size_ratio(x, y)), *height = op_unary(OP_ABS, y);
  angle = reflected_where(nd_greater(height, op_unary(OP_ABS, x)), angle, M_PI_4);
  angle = reflected_where(nd_sign_bit(x), angle, M_PI_2);
  Node *negated = op_unary(OP_NEG, angle);
  return nd_where(nd_sign_bit(y), negated, angle);
}

static Node *wide_hypot(Node *x, Node *y) {
  Node *stretch = root(nd_plus(nd_square(size_ratio(x, y)), 1)), *length = nd_mul(larger_size(x, y), stretch);
  Node *is_infinite = nd_is_inf(x);
  is_infinite = nd_logical(OP_OR, is_infinite, nd_is_inf(y));
  return nd_where(is_infinite, nd_number(x, INFINITY), length);
}

// With 1 for the length at the origin, both gradients are 0 there.
static Node *over_length(Node *x, Node *length) {
  return nd_div(x, nd_where(length, length, nd_number(x, 1)));
}

static void atan2_rule(const RuleUse *use, Node **gradients) {
  Node *y = use->operands[0], *x = use->operands[1], *length = nd_hypot(x, y);
  Node *g = over_length(use->result_gradients[0], length);
  gradients[0] = nd_mul(g, over_length(x, length));
  gradients[1] = op_unary(OP_NEG, nd_mul(g, over_length(y, length)));
}

static void hypot_rule(const RuleUse *use, Node **gradients) {
  for (int i = 0; i < 2; i++)
    gradients[i] = nd_mul(use->result_gradients[0], over_length(use->operands[i], use->results[0]));
}

static Node *widened_pair(Node *(*function)(Node *, Node *), GradientRule rule, Node *a, Node *b) {
  Node *pair[] = {a, b};
  nd_promote(pair, 2);
  Node *source = pair[0];
  for (int i = 0; i < 2; i++) pair[i] = nd_widen(pair[i]);
  nd_broadcast(pair, 2);
  Node *result = function(pair[0], pair[1]);
  op_with_rule(&rule, pair, 2, &result, 1);
  return nd_narrow(result, source);
}

// The angle of the point (x, y), with C's results at zeros and infinities.
static Node *nd_atan2(Node *y, Node *x) {
  return widened_pair(wide_atan2, (GradientRule){.apply = atan2_rule}, y, x);
}
static Node *nd_hypot(Node *x, Node *y) {
  return widened_pair(wide_hypot, (GradientRule){.apply = hypot_rule}, x, y);
}

// ---- The public operations ----

UNARY(sin, SCALARS_REAL, nd_unary(OP_SIN, x), "The sine, of radians.")
UNARY(cos, SCALARS_REAL, nd_unary(OP_COS, x), "The cosine, of radians.")
UNARY(tan, SCALARS_REAL, nd_tan(x), "The tangent, of radians.")
UNARY(asin, SCALARS_REAL, nd_asin(x), "The inverse sine.")
UNARY(acos, SCALARS_REAL, nd_acos(x), "The inverse cosine.")
UNARY(atan, SCALARS_REAL, nd_atan(x), "The inverse tangent.")
UNARY(sinh, SCALARS_REAL, nd_sinh(x), "The hyperbolic sine.")
UNARY(cosh, SCALARS_REAL, nd_cosh(x), "The hyperbolic cosine.")
UNARY(tanh, SCALARS_REAL, nd_unary(OP_TANH, x), "The hyperbolic tangent.")
UNARY(asinh, SCALARS_REAL, nd_asinh(x), "The inverse hyperbolic sine.")
UNARY(acosh, SCALARS_REAL, nd_acosh(x), "The inverse hyperbolic cosine.")
UNARY(atanh, SCALARS_REAL, nd_atanh(x), "The inverse hyperbolic tangent.")
BINARY(atan2, y, x, SCALARS_REAL, nd_atan2(y, x), "The angle of the point (x, y).")
BINARY(hypot, x, y, SCALARS_REAL, nd_hypot(x, y), "sqrt(x*x + y*y), without overflow.")
