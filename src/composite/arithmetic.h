// Elementwise arithmetic, comparisons and logic.
#pragma once

#include "ops/build.h"

// Any elementwise primitive. Those that take only floats convert integers to f32, except that FLOOR,
// CEIL and ROUND leave them as they are.
Node *nd_unary(Op op, Node *x);
// Any elementwise primitive, after promotion and broadcasting. So OP_DIV truncates integers.
Node *nd_binary(Op op, Node *a, Node *b);

static inline Node *nd_add(Node *a, Node *b) { return nd_binary(OP_ADD, a, b); }
static inline Node *nd_sub(Node *a, Node *b) { return nd_binary(OP_SUB, a, b); }
static inline Node *nd_mul(Node *a, Node *b) { return nd_binary(OP_MUL, a, b); }
static inline Node *nd_minimum(Node *a, Node *b) { return nd_binary(OP_MIN, a, b); }
static inline Node *nd_maximum(Node *a, Node *b) { return nd_binary(OP_MAX, a, b); }
// True division: integers become f32.
Node *nd_div(Node *a, Node *b);
// Python's // and %.
Node *nd_floor_div(Node *a, Node *b);
Node *nd_mod(Node *a, Node *b);

// With a number in the dtype of `x`.
Node *nd_plus(Node *x, double addend);
Node *nd_times(Node *x, double factor);

Node *nd_square(Node *x);
Node *nd_reciprocal(Node *x);
Node *nd_rsqrt(Node *x);
Node *nd_sign(Node *x);
Node *nd_trunc(Node *x);
Node *nd_log1p(Node *x);
Node *nd_expm1(Node *x);
Node *nd_log_add_exp(Node *a, Node *b);
Node *nd_tan(Node *x);
// Either bound may be NULL. Where they cross, `high` wins.
Node *nd_clip(Node *x, Node *low, Node *high);

static inline Node *nd_equal(Node *a, Node *b) { return nd_binary(OP_EQUAL, a, b); }
static inline Node *nd_not_equal(Node *a, Node *b) { return op_unary(OP_NOT, nd_equal(a, b)); }
static inline Node *nd_less(Node *a, Node *b) { return nd_binary(OP_LESS, a, b); }
static inline Node *nd_less_equal(Node *a, Node *b) { return nd_binary(OP_LESS_EQUAL, a, b); }
Node *nd_greater(Node *a, Node *b);
Node *nd_greater_equal(Node *a, Node *b);
Node *nd_is_nan(Node *x);
Node *nd_is_inf(Node *x);

// These take any dtype, and read all but 0 as true. `op` is AND, OR or XOR.
Node *nd_logical(Op op, Node *a, Node *b);
Node *nd_logical_not(Node *x);
Node *nd_where(Node *condition, Node *then, Node *otherwise);
