// Brings operands to one dtype and one shape.
#include "ops/composite/promotion.h"

#include "ops/composite/movement.h"

static tg_dtype wider(tg_dtype a, tg_dtype b) { return dtype_bytes(a) >= dtype_bytes(b) ? a : b; }

static tg_dtype promote_mixed_signs(tg_dtype with_sign, tg_dtype without_sign) {
  switch (without_sign) {
    case TG_U8: return wider(with_sign, TG_I16);
    case TG_U16: return wider(with_sign, TG_I32);
    case TG_U32: return TG_I64;
    default: raise_error(TG_ERROR_DTYPE, "no dtype holds both u64 and %s; cast one", dtype_name(with_sign));
  }
}

tg_dtype promote_dtypes(tg_dtype a, tg_dtype b) {
  if (a == b || b == TG_BOOL) return a;
  if (a == TG_BOOL) return b;
  if (dtype_is_float(a) != dtype_is_float(b)) return dtype_is_float(a) ? a : b;
  if (dtype_is_half(a) && dtype_is_half(b)) return TG_F32;
  if (dtype_is_signed(a) == dtype_is_signed(b)) return wider(a, b);
  return dtype_is_signed(a) ? promote_mixed_signs(a, b) : promote_mixed_signs(b, a);
}

void nd_promote(Node **nodes, int count) {
  // Starting from a float, if there is one, makes the result independent of the order.
  tg_dtype dtype = TG_BOOL;
  for (int i = 0; i < count; i++)
    if (dtype_is_float(nodes[i]->dtype)) dtype = nodes[i]->dtype;
  for (int i = 0; i < count; i++) dtype = promote_dtypes(dtype, nodes[i]->dtype);
  for (int i = 0; i < count; i++) nodes[i] = op_cast(nodes[i], dtype);
}

void nd_broadcast(Node **nodes, int count) {
  Shape shape = nodes[0]->shape;
  for (int i = 1; i < count; i++)
    shape = shape_broadcast(graph_conditions(nodes[0]->graph), &shape, &nodes[i]->shape);
  for (int i = 0; i < count; i++) nodes[i] = nd_broadcast_to(nodes[i], &shape);
}

Node *nd_to_float(Node *x) { return dtype_is_float(x->dtype) ? x : op_cast(x, TG_F32); }

Node *nd_widen(Node *x) { return x->dtype == TG_F64 ? x : op_cast(x, TG_F32); }

Node *nd_narrow(Node *result, const Node *source) {
  return dtype_is_float(source->dtype) ? op_cast(result, source->dtype) : result;
}
