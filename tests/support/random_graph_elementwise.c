// Random elementwise steps. Operands are kept where the primitive is well conditioned, and inexact
// ones are kept from primitives that jump.
#include "support/random_graph_steps.h"

Bounded bounded_number(Bounded like, double value) {
  const Node *x = like.value;
  return bounded_exact(
      op_full(x->graph, x->dtype, &x->shape, scalar_cast((Scalar){.f = value}, TG_F64, x->dtype)));
}

Bounded bounded_clamp(Bounded x, double limit) {
  Bounded below = bounded_binary(OP_MIN, x, bounded_number(x, limit));
  return bounded_binary(OP_MAX, below, bounded_number(x, -limit));
}

static Bounded at_least_one(Bounded x) {
  Bounded size = bounded_unary(OP_ABS, x);
  return bounded_binary(OP_ADD, size, bounded_number(x, 1));
}

static bool is_float(Bounded x) { return dtype_is_float(x.value->dtype); }

static Op draw_primitive(Generator *g, Op first, Op last, Bounded x) {
  for (;;) {
    Op op = (Op)(first + draw_below(g, (int)(last - first) + 1));
    if (op_traits[op].dtype_kinds & (int)dtype_traits[x.value->dtype].kind) return op;
  }
}

Bounded random_unary(Generator *g, Bounded x) {
  Op op = draw_primitive(g, OP_NEG, OP_COS, x);
  if (x.error && (op == OP_FLOOR || op == OP_CEIL || op == OP_ROUND)) return NOT_APPLICABLE;
  if (op == OP_SQRT || op == OP_LOG) x = at_least_one(x);
  if (op == OP_EXP) x = bounded_clamp(x, 4);
  if (op == OP_SIN || op == OP_COS) x = bounded_clamp(x, 100);
  return bounded_unary(op, x);
}

Bounded random_binary(Generator *g, Bounded x) {
  bool is_common = x.value->dtype != TG_BOOL && draw_one_in(g, 2);
  Op op = draw_primitive(g, OP_ADD, is_common ? OP_MUL : OP_LESS_EQUAL, x);
  bool needs_exact = op == OP_REM || op == OP_POW || op >= OP_EQUAL;
  if (needs_exact && x.error) return NOT_APPLICABLE;
  Bounded y = (needs_exact ? draw_exact_operand : draw_operand)(g, x.value->dtype, &x.value->shape);
  bool swaps = draw_one_in(g, 3);
  Bounded a = swaps ? y : x, b = swaps ? x : y;
  if (is_float(x) && (op == OP_DIV || op == OP_REM)) b = at_least_one(b);
  if (is_float(x) && op == OP_POW) {
    a = at_least_one(bounded_clamp(a, 8));
    b = bounded_clamp(b, 2);
  }
  return bounded_binary(op, a, b);
}

Bounded random_where(Generator *g, Bounded x) {
  const Shape *shape = &x.value->shape;
  bool decides = x.value->dtype == TG_BOOL && !draw_one_in(g, 4);
  Bounded other = draw_operand(g, decides ? draw_dtype(g) : TG_BOOL, shape);
  Bounded condition = decides ? x : other, then = decides ? other : x;
  return bounded_where(condition.value, then, draw_operand(g, then.value->dtype, shape));
}

Bounded random_cast(Generator *g, Bounded x) {
  tg_dtype dtype = x.value->dtype == TG_F32 ? (tg_dtype)draw_below(g, DTYPE_COUNT) : draw_dtype(g);
  if (x.error && !dtype_is_float(dtype)) return NOT_APPLICABLE;
  if (dtype_is_float(dtype) && dtype_is_integer(x.value->dtype) && !draw_one_in(g, 4))
    x = bounded_clamp(x, 100);
  return bounded_cast(x, dtype);
}

// Bits are only read where they are certain, so not from a zero's sign or a NaN, and random ones make no
// float.
Bounded random_bitcast(Generator *g, Bounded x) {
  tg_dtype from = x.value->dtype, to = (tg_dtype)(TG_I8 + draw_below(g, 2) * (TG_U8 - TG_I8));
  if (x.error || from == TG_BOOL) return NOT_APPLICABLE;
  while (dtype_bytes(to) < dtype_bytes(from)) to++;
  if (!is_float(x)) return bounded_exact(op_bitcast(x.value, to));
  Node *size =
      op_where(op_binary(OP_EQUAL, x.value, x.value), op_unary(OP_ABS, x.value), bounded_number(x, 1).value);
  Bounded bits = bounded_exact(op_bitcast(size, to));
  if (draw_one_in(g, 2)) return bits;
  return bounded_exact(
      op_bitcast(op_binary(OP_AND, bits.value, op_unary(OP_NOT, bounded_number(bits, 7).value)), from));
}
