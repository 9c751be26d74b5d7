#include "support/error_bound.h"

#include <math.h>

// The error allowed to exp, log and the like, and the growth of error allowed to Winograd's transforms.
enum { FUNCTION_ULPS = 8, WINOGRAD_GROWTH = 16 };

static Node *add(Node *a, Node *b) { return op_binary(OP_ADD, a, b); }
static Node *mul(Node *a, Node *b) { return op_binary(OP_MUL, a, b); }
static Node *size_of(Node *x) { return op_unary(OP_ABS, op_cast(x, TG_F64)); }

static Node *number(const Node *like, double value) {
  return op_full(like->graph, TG_F64, &like->shape, (Scalar){.f = value});
}

static Node *times(Node *x, double factor) { return mul(x, number(x, factor)); }

static Node *times_count(Node *x, Expr count) {
  return mul(x, op_cast(op_formula(x->graph, TG_I64, &x->shape, count), TG_F64));
}

Node *bounded_error(Bounded x) { return x.error ? x.error : number(x.value, 0); }

// Twice the unit roundoff, as both sides round.
static double epsilon(tg_dtype dtype) {
  if (dtype_is_half(dtype)) return dtype == TG_F16 ? 0x1p-10 : 0x1p-7;
  return dtype == TG_F32 ? 0x1p-23 : 0x1p-52;
}

static double working_epsilon(tg_dtype dtype) { return epsilon(dtype == TG_F64 ? TG_F64 : TG_F32); }

// Adds the last rounding, underflow included, to the error that came before it.
static Bounded rounded(Node *value, Node *error) {
  Node *size = size_of(value);
  Node *finite_size = op_where(op_binary(OP_LESS, size, number(size, INFINITY)), size, number(size, 0));
  Node *last = add(times(add(finite_size, error), epsilon(value->dtype)),
                   number(size, value->dtype == TG_F16 ? 0x1p-24 : 0x1p-120));
  return (Bounded){value, add(error, last)};
}

static Bounded from_function(Node *value, Node *error, Node *scale) {
  return rounded(value, add(error, times(scale, FUNCTION_ULPS * working_epsilon(value->dtype))));
}

Bounded bounded_unary(Op op, Bounded x) {
  Node *value = op_unary(op, x.value);
  if (op_traits[op].cost == 1) return (Bounded){value, x.error};
  Node *error = bounded_error(x), *size = size_of(value);
  if (op == OP_EXP) {
    Node *growth = op_binary(OP_SUB, op_unary(OP_EXP, error), number(error, 1));
    // The reference may have lost all of a small result to underflow.
    return from_function(value, mul(add(size, rounded(value, number(size, 0)).error), growth), size);
  }
  // No slope is above erf's 1.13. Near the zeros of sin and cos, errors are absolute.
  return from_function(value, times(error, 1.2), op == OP_SIN || op == OP_COS ? number(size, 1) : size);
}

// |a| eb + ea (|b| + eb), for anything that is linear in each operand.
typedef Node *Product(Node *a, Node *b, const ConvOptions *options);

static Node *product_error(Product *product, Bounded a, Bounded b, const ConvOptions *options) {
  Node *error = b.error ? product(size_of(a.value), b.error, options) : NULL;
  Node *from_a = a.error ? product(a.error, add(size_of(b.value), bounded_error(b)), options) : NULL;
  if (error && from_a) return add(error, from_a);
  return error ? error : from_a;
}

static Node *elementwise_product(Node *a, Node *b, const ConvOptions *options) {
  (void)options;
  return mul(a, b);
}

static Node *quotient_error(Node *value, Bounded a, Bounded b) {
  Node *least = op_binary(OP_MAX, op_binary(OP_SUB, size_of(b.value), bounded_error(b)), number(value, 0));
  return op_binary(OP_DIV, add(bounded_error(a), mul(size_of(value), bounded_error(b))), least);
}

Bounded bounded_binary(Op op, Bounded a, Bounded b) {
  Node *value = op_binary(op, a.value, b.value);
  if (!dtype_is_float(value->dtype)) return bounded_exact(value);
  // A program may multiply by the reciprocal.
  if (op == OP_DIV) return from_function(value, quotient_error(value, a, b), size_of(value));
  if (op == OP_POW) return rounded(value, times(size_of(value), FUNCTION_ULPS * epsilon(value->dtype)));
  if (!a.error && !b.error) return bounded_exact(value);
  if (op == OP_MUL) return rounded(value, product_error(elementwise_product, a, b, NULL));
  if (op == OP_ADD || op == OP_SUB) return rounded(value, add(bounded_error(a), bounded_error(b)));
  return (Bounded){value, op_binary(OP_MAX, bounded_error(a), bounded_error(b))};
}

Bounded bounded_where(Node *condition, Bounded then, Bounded otherwise) {
  Node *value = op_where(condition, then.value, otherwise.value);
  if (!then.error && !otherwise.error) return bounded_exact(value);
  return (Bounded){value, op_where(condition, bounded_error(then), bounded_error(otherwise))};
}

Bounded bounded_cast(Bounded x, tg_dtype dtype) {
  Node *value = op_cast(x.value, dtype);
  return x.error && value != x.value ? rounded(value, x.error) : (Bounded){value, x.error};
}

// Each of `count` steps rounds a partial result that is no larger than `scale`.
static Bounded accumulated(Node *value, Node *error, Node *scale, Expr count, double step_epsilon) {
  Node *drift = times(times_count(scale, expr_plus(count, 2)), step_epsilon);
  return rounded(value, error ? add(error, drift) : drift);
}

static Node *largest_size(Bounded x) { return add(size_of(x.value), bounded_error(x)); }

Bounded bounded_reduce(Op combine, Bounded x, AxisSet axes) {
  Node *value = op_reduce(combine, x.value, axes);
  if (!dtype_is_float(value->dtype)) return bounded_exact(value);
  if (combine == OP_MIN || combine == OP_MAX)
    return (Bounded){value,
                     x.error ? op_binary(OP_MAX, op_reduce(OP_MAX, x.error, axes), number(value, 0)) : NULL};
  Expr count = graph_integer(value->graph, 1);
  for (int axis = 0; axis < value->shape.rank; axis++)
    if (axes >> axis & 1) count = expr_mul(count, node_size(x.value, axis));
  return accumulated(value, op_reduce(OP_ADD, bounded_error(x), axes),
                     op_reduce(combine, largest_size(x), axes), count, working_epsilon(value->dtype));
}

// Every element of a signal meets each frequency.
Bounded bounded_fourier(Node *exact) {
  enum { STEPS = 64 };
  Node *total = op_reduce(OP_ADD, size_of(exact), 3U << (exact->shape.rank - 2));
  return accumulated(op_fourier(exact, FOURIER_FORWARD, node_size(exact, -2)), NULL,
                     op_expand(total, &exact->shape), graph_integer(exact->graph, STEPS),
                     epsilon(exact->dtype));
}

Bounded bounded_scan(Op combine, Bounded x, int axis) {
  Node *value = op_scan(combine, x.value, axis);
  if (!dtype_is_float(value->dtype)) return bounded_exact(value);
  if (combine == OP_MIN || combine == OP_MAX)
    return (Bounded){value, x.error ? op_scan(OP_MAX, x.error, axis) : NULL};
  return accumulated(value, op_scan(OP_ADD, bounded_error(x), axis), op_scan(combine, largest_size(x), axis),
                     node_size(value, axis), working_epsilon(value->dtype));
}

// Updates come in a fixed order, so exact operands give an exact result.
Bounded bounded_scatter(Bounded x, Node *const *indices, Bounded updates, Op combine) {
  Node *value = op_scatter(x.value, indices, NULL, updates.value, combine);
  if (!x.error && !updates.error) return bounded_exact(value);
  Op on_errors = combine == OP_MIN ? OP_MAX : combine;
  Node *error = op_scatter(bounded_error(x), indices, NULL, bounded_error(updates), on_errors);
  if (combine != OP_ADD) return (Bounded){value, error};
  Node *scale = op_scatter(largest_size(x), indices, NULL, largest_size(updates), OP_ADD);
  Node *steps = op_scatter(number(value, 0), indices, NULL, number(updates.value, 1), OP_ADD);
  return rounded(value, add(error, times(mul(scale, steps), epsilon(value->dtype))));
}

static Node *matrix_product(Node *a, Node *b, const ConvOptions *options) {
  (void)options;
  return op_matmul(a, b);
}

Bounded bounded_matmul(Bounded a, Bounded b) {
  Node *value = op_matmul(a.value, b.value);
  if (!dtype_is_float(value->dtype)) return bounded_exact(value);
  return accumulated(value, product_error(matrix_product, a, b, NULL),
                     op_matmul(largest_size(a), largest_size(b)), node_size(a.value, -1),
                     working_epsilon(value->dtype));
}

static Node *largest_of_all(Bounded x, const Node *like) {
  Node *largest = op_reduce(OP_MAX, largest_size(x), ((AxisSet)1 << like->shape.rank) - 1);
  return op_expand(op_binary(OP_MAX, largest, number(largest, 0)), &like->shape);
}

// Winograd's method mixes neighbouring windows, so part of its error is relative to the largest terms.
Bounded bounded_conv(Bounded image, Bounded filters, const ConvOptions *options) {
  Node *value = op_conv(image.value, filters.value, options);
  if (!dtype_is_float(value->dtype)) return bounded_exact(value);
  Node *largest_term = mul(largest_of_all(image, value), largest_of_all(filters, value));
  Node *scale =
      add(op_conv(largest_size(image), largest_size(filters), options), times(largest_term, WINOGRAD_GROWTH));
  Shape filter = shape_of(value->shape.pool, filters.value->shape.sizes + 1, value->shape.rank - 1);
  return accumulated(value, product_error(op_conv, image, filters, options), scale, shape_count(&filter),
                     working_epsilon(value->dtype));
}
