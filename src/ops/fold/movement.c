// Folds of movements: those that change nothing go, and two of a kind become one.
#include "ops/fold/fold.h"

static bool keeps_shape(const Node *draft) { return shape_equal(&draft->shape, &draft->operands[0]->shape); }

static Node *fold_reshape_or_expand(const Node *draft) {
  Node *x = draft->operands[0];
  if (keeps_shape(draft)) return x;
  return x->op == draft->op ? node_moved(draft->op, x->operands[0], &draft->shape) : NULL;
}

static Node *fold_permute(const Node *draft) {
  Node *x = draft->operands[0];
  const uint8_t *order = draft->attributes.order;
  if (x->op == OP_PERMUTE) {
    Node merged = node_draft(x->graph, OP_PERMUTE, x->dtype, &draft->shape, x->operands, 1);
    for (int axis = 0; axis < x->shape.rank; axis++)
      merged.attributes.order[axis] = x->attributes.order[order[axis]];
    return node_finish(&merged);
  }
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (order[axis] != axis) return NULL;
  return x;
}

// Remembered, since a concatenation of many parts tends to have as many slices.
static const Expr *part_starts(const Node *concat) {
  Graph *graph = concat->graph;
  Expr *starts = (Expr *)map_get(&graph->part_starts, concat);
  if (starts) return starts;
  starts = NEW_ARRAY(&graph->arena, Expr, concat->operand_count);
  starts[0] = graph_integer(graph, 0);
  for (int i = 1; i < concat->operand_count; i++)
    starts[i] = expr_add(starts[i - 1], node_size(concat->operands[i - 1], concat->attributes.axis));
  map_put(&graph->arena, &graph->part_starts, concat, (const void *)starts);
  return starts;
}

// The part of a concatenation that certainly holds `count` elements from `*start`, or NULL.
// `*start` becomes relative to it.
static Node *part_holding(const Node *concat, Expr *start, Expr count) {
  const Expr *starts = part_starts(concat);
  int first = 0;
  for (int end = concat->operand_count; end - first > 1;) {
    int middle = (first + end) / 2;
    if (expr_proves_nonnegative(expr_sub(*start, starts[middle]))) {
      first = middle;
    } else {
      end = middle;
    }
  }
  Node *part = concat->operands[first];
  Expr within = expr_sub(*start, starts[first]);
  Expr beyond = expr_sub(node_size(part, concat->attributes.axis), expr_add(within, count));
  if (!expr_proves_nonnegative(within) || !expr_proves_nonnegative(beyond)) return NULL;
  *start = within;
  return part;
}

static Node *fold_slice(const Node *draft) {
  Node *x = draft->operands[0];
  int axis = draft->attributes.axis;
  Range range = {draft->attributes.slice.start, node_size(draft, axis), draft->attributes.slice.step};
  if (!expr_is(range.step, 1)) return NULL;
  if (expr_is(range.start, 0) && keeps_shape(draft)) return x;
  while (x->op == OP_CONCAT && x->attributes.axis == axis) {
    Node *part = part_holding(x, &range.start, range.count);
    if (!part) break;
    x = part;
  }
  return x == draft->operands[0] ? NULL : op_slice(x, axis, range);
}

static bool is_empty_part(const Node *concat, int i) {
  return expr_is(node_size(concat->operands[i], concat->attributes.axis), 0);
}

static Node *fold_concat(const Node *draft) {
  int count = 0;
  for (int i = 0; i < draft->operand_count; i++) count += !is_empty_part(draft, i);
  if (draft->operand_count == 1 && keeps_shape(draft)) return draft->operands[0];
  if (count == draft->operand_count || count == 0) return NULL;
  NodeList parts = {0};
  for (int i = 0; i < draft->operand_count; i++)
    if (!is_empty_part(draft, i)) PUSH(&draft->graph->arena, &parts, draft->operands[i]);
  Node shorter = node_draft(draft->graph, OP_CONCAT, draft->dtype, &draft->shape, parts.items, parts.count);
  shorter.attributes.axis = draft->attributes.axis;
  return node_finish(&shorter);
}

static bool gathers_in_place(const Node *draft) {
  if (draft->attributes.axes || !keeps_shape(draft)) return false;
  for (int axis = 0; axis < draft->shape.rank; axis++)
    if (draft->operands[1 + axis]->attributes.formula != shape_index(&draft->shape, axis)) return false;
  return true;
}

static bool changes_nothing(const Node *draft) {
  const Attributes *attributes = &draft->attributes;
  switch (draft->op) {
    case OP_PAD: return expr_is(attributes->pad_before, 0) && keeps_shape(draft);
    case OP_CONTIGUOUS: return draft->operands[0]->op == OP_CONTIGUOUS;
    case OP_GATHER: return gathers_in_place(draft);
    case OP_SCATTER: return constant_count(&draft->operands[draft->operand_count - 1]->shape) == 0;
    case OP_REDUCE: return keeps_shape(draft);
    case OP_SCAN: return expr_is(node_size(draft, attributes->axis), 1);
    default: return false;
  }
}

Node *fold_movement(Node *draft) {
  switch (draft->op) {
    case OP_RESHAPE:
    case OP_EXPAND: return fold_reshape_or_expand(draft);
    case OP_PERMUTE: return fold_permute(draft);
    case OP_SLICE: return fold_slice(draft);
    case OP_CONCAT: return fold_concat(draft);
    default: return changes_nothing(draft) ? draft->operands[0] : NULL;
  }
}
