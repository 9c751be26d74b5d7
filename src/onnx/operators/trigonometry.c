// Inverse and hyperbolic functions, in forms that neither cancel near 0 nor overflow early.
#include <math.h>

#include "onnx/operator.h"

// Past this, x*x + 1 is x*x even in f64.
static const double LARGE = 1e9;

Node *onnx_widened(Operation *op) {
  return nd_narrow(op->row->function(nd_widen(op->inputs[0])), op->inputs[0]);
}

static Node *root(Node *x) { return op_unary(OP_SQRT, x); }
static Node *one_minus(Node *x) { return nd_sub(nd_number(x, 1), x); }
static Node *exceeds(Node *x, double bound) { return nd_greater(x, nd_number(x, bound)); }

static Node *with_sign_of(Node *x, Node *magnitude) {
  return nd_where(nd_less(x, nd_number(x, 0)), op_unary(OP_NEG, magnitude), magnitude);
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

Node *onnx_atan(Node *x) {
  Node *size = op_unary(OP_ABS, x);
  Node *angle = atan_up_to_one(nd_minimum(size, nd_reciprocal(size)));
  Node *complement = nd_sub(nd_number(x, M_PI_2), angle);
  return with_sign_of(x, nd_where(exceeds(size, 1), complement, angle));
}

Node *onnx_asin(Node *x) {
  Node *below = one_minus(x);
  return onnx_atan(nd_div(x, root(nd_mul(below, nd_plus(x, 1)))));
}

Node *onnx_acos(Node *x) {
  Node *below = one_minus(x);
  return nd_times(onnx_atan(root(nd_div(below, nd_plus(x, 1)))), 2);
}

Node *onnx_cosh(Node *x) {
  Node *half = op_unary(OP_EXP, nd_times(op_unary(OP_ABS, x), 0.5));
  Node *rising = nd_mul(nd_times(half, 0.5), half);
  return nd_add(rising, nd_times(nd_reciprocal(rising), 0.25));
}

Node *onnx_sinh(Node *x) {
  Node *ratio = op_unary(OP_TANH, x);
  return nd_mul(ratio, onnx_cosh(x));
}

// log(x + other) for an `other` that tends to x, given x + other - 1.
static Node *log_of_near_double(Node *x, Node *sum_less_one) {
  Node *far = nd_plus(op_unary(OP_LOG, x), M_LN2), *near = nd_log1p(sum_less_one);
  return nd_where(exceeds(x, LARGE), far, near);
}

Node *onnx_asinh(Node *x) {
  Node *size = op_unary(OP_ABS, x);
  return with_sign_of(x, log_of_near_double(size, nd_add(size, nd_mul(size, halve_angle(size)))));
}

Node *onnx_acosh(Node *x) {
  Node *excess = nd_plus(x, -1), *low_root = root(excess);
  return log_of_near_double(x, nd_add(excess, nd_mul(low_root, root(nd_plus(x, 1)))));
}

Node *onnx_atanh(Node *x) {
  Node *size = op_unary(OP_ABS, x), *twice = nd_times(size, 2);
  return with_sign_of(x, nd_times(nd_log1p(nd_div(twice, one_minus(size))), 0.5));
}
