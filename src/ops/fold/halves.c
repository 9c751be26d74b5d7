// Keeps arithmetic out of half floats, and data movement in them. ops/halves.h has the scheme.
#include "ops/halves.h"

#include "ops/fold/fold.h"

// The stored halves of this dtype that an f32 node merely widens, or NULL.
static Node *narrow_source(const Node *wide, tg_dtype half) {
  return wide->op == OP_CAST && wide->operands[0]->dtype == half ? wide->operands[0] : NULL;
}

Node *op_nominal(Node *wide, tg_dtype half) {
  Node *source = narrow_source(wide, half);
  if (source) return source;
  // A number that the dtype holds, such as the 0 of a padding, need not widen what it meets.
  Scalar value;
  if (node_uniform_value(wide, &value) && scalar_narrow(half, value).f == value.f)
    return op_full(wide->graph, half, &wide->shape, value);
  Node draft = node_draft(wide->graph, OP_CAST, half, &wide->shape, &wide, 1);
  draft.attributes.number = NOMINAL;
  return node_intern(&draft);
}

Node *op_rounded(Node *x, tg_dtype dtype) {
  x = op_cast(x, dtype);
  if (!node_is_nominal(x)) return x;
  Node draft = node_draft(x->graph, OP_CAST, dtype, &x->shape, x->operands, 1);
  return node_finish(&draft);
}

// Whether each element of the result is one of an operand.
static bool only_moves(const Node *node) {
  if (node->op == OP_SCATTER) return node->attributes.combine == OP_SCATTER;
  return node->op == OP_WHERE || node_class(node) == CLASS_MOVEMENT || node_class(node) == CLASS_INDEXING;
}

// The same primitive, on its float operands in another dtype.
static Node *redone_in(const Node *node, tg_dtype dtype) {
  Node draft = *node;
  draft.operands = COPY_ARRAY(&node->graph->arena, Node *, node->operands, node->operand_count);
  draft.dependency_count = draft.operand_count;
  for (int i = 0; i < draft.operand_count; i++)
    if (dtype_is_float(draft.operands[i]->dtype)) draft.operands[i] = op_rounded(draft.operands[i], dtype);
  if (dtype_is_float(draft.dtype)) draft.dtype = dtype;
  return node_finish(&draft);
}

static bool assembles(const Node *node) {
  return (node->op == OP_CONCAT || node->op == OP_SCATTER) && only_moves(node);
}

// Of a chain of these only the first counts, or folding would recurse along it.
static bool extends_stored_halves(const Node *wide, tg_dtype half) {
  bool has_stored_part = false;
  for (int i = 0; assembles(wide) && i < wide->operand_count; i++) {
    if (assembles(wide->operands[i])) return false;
    has_stored_part |= narrow_source(wide->operands[i], half) != NULL;
  }
  return has_stored_part;
}

// round(concat(widen(past), new)) = concat(past, round(new)), so a cache is never copied in f32.
static Node *fold_cast(const Node *draft) {
  Node *x = draft->operands[0];
  if (node_is_nominal(draft)) return op_nominal(x, draft->dtype);
  if (node_is_nominal(x)) return op_rounded(node_unrounded(x), draft->dtype);
  if (!dtype_is_half(draft->dtype) || x->dtype != TG_F32) return NULL;
  if (narrow_source(x, draft->dtype)) return x->operands[0];
  if (!extends_stored_halves(x, draft->dtype)) return NULL;
  // A bad index is still the fault of the scatter's layer.
  Layer *layer = x->graph->layer;
  x->graph->layer = x->layer;
  Node *narrow = redone_in(x, draft->dtype);
  x->graph->layer = layer;
  return narrow;
}

Node *fold_halves(Node *draft) {
  if (draft->op == OP_CAST) return fold_cast(draft);
  if (draft->op == OP_BITCAST || node_class(draft) == CLASS_CONTROL) return NULL;
  bool widens = false;
  for (int i = 0; i < draft->operand_count; i++) {
    const Node *operand = draft->operands[i];
    widens |= only_moves(draft) ? node_is_nominal(operand) : dtype_is_half(operand->dtype);
  }
  if (!widens) return NULL;
  return op_cast(redone_in(draft, TG_F32), draft->dtype);
}
