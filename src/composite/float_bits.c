#include "composite/float_bits.h"

#include <math.h>

#include "composite/composite.h"
#include "context/operation.h"
#include "ops/marker.h"

static Node *bits_of(Node *x) {
  return op_bitcast(x, x->dtype == TG_F64 ? TG_I64 : x->dtype == TG_F32 ? TG_I32 : TG_I16);
}

Node *nd_sign_bit(Node *x) {
  Node *bits = dtype_is_float(x->dtype) ? bits_of(op_widened(x)) : x;
  return nd_less(bits, nd_number(bits, 0));
}

static Node *nd_is_finite(Node *x) {
  if (!dtype_is_float(x->dtype)) return nd_full(x->graph, TG_BOOL, &x->shape, 1);
  return nd_less(op_unary(OP_ABS, x), nd_number(x, INFINITY));
}

static void unify_as_floats(Node **pair) {
  nd_promote(pair, 2);
  for (int i = 0; i < 2; i++) pair[i] = nd_to_float(pair[i]);
  nd_broadcast(pair, 2);
}

static Node *nd_copy_sign(Node *x, Node *sign) {
  Node *pair[] = {x, sign};
  unify_as_floats(pair);
  Node *is_negative = nd_sign_bit(pair[0]), *differs = nd_logical(OP_XOR, is_negative, nd_sign_bit(pair[1]));
  return nd_where(differs, op_unary(OP_NEG, pair[0]), pair[0]);
}

static Node *unchanged(Point at) { return at.g; }

// Floats of one sign are in the order of their bits.
static Node *nd_next_after(Node *x, Node *target) {
  Node *pair[] = {x, target};
  unify_as_floats(pair);
  tg_dtype dtype = pair[0]->dtype;
  x = op_rounded(pair[0], dtype);
  target = op_rounded(pair[1], dtype);
  Node *falls = nd_less(target, x), *bits = bits_of(x), *one = nd_number(bits, 1);
  Node *shrinks = nd_logical(OP_XOR, falls, nd_sign_bit(x));
  Node *stepped = nd_add(bits, nd_where(shrinks, nd_number(bits, -1), one));
  Node *least_negative = nd_add(nd_identity(x->graph, OP_MAX, bits->dtype), one);
  Node *next = op_widened(op_bitcast(nd_where(x, stepped, nd_where(falls, least_negative, one)), dtype));
  Node *moves = nd_logical(OP_OR, falls, nd_less(x, target)), *stays = nd_where(nd_is_nan(x), x, target);
  return op_cast(op_with_derivative(unchanged, op_widened(x), nd_where(moves, next, stays)), dtype);
}

// ---- The public operations ----

UNARY(is_finite, SCALARS_STAY, nd_is_finite(x), "Whether each element is neither infinite nor NaN.",
      .yields_name = true)
UNARY(sign_bit, SCALARS_STAY, nd_sign_bit(x), "Whether each element's sign bit is set, as it is in -0.0.",
      .yields_name = true)
BINARY(copy_sign, x, sign, SCALARS_REAL, nd_copy_sign(x, sign), "abs(x), with the sign bit of sign.",
       .yields_name = true)
BINARY(next_after, x, target, SCALARS_REAL, nd_next_after(x, target),
       "The float next to x, on the side of target.", .yields_name = true)
