// Brings operands to one dtype and one shape.
#include "composite/promotion.h"

#include "composite/movement.h"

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
