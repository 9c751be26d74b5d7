// The shape rules of movements, and the view that each stands for.
#include "ops/rules/check.h"

static Node movement_draft(Op op, Node *const *operands, const Shape *shape) {
  return node_draft(operands[0]->graph, op, operands[0]->dtype, shape, operands, op_traits[op].operand_count);
}

Node *node_moved(Op op, Node *x, const Shape *shape) {
  Node draft = movement_draft(op, &x, shape);
  return node_finish(&draft);
}

Node *op_reshape(Node *x, const Shape *shape) {
  if (shape_equal(&x->shape, shape)) return x;
  Shape resolved = resolve_reshape(graph_conditions(x->graph), &x->shape, shape);
  return node_moved(OP_RESHAPE, x, &resolved);
}

Node *op_expand(Node *x, const Shape *shape) {
  if (shape_equal(&x->shape, shape)) return x;
  check_shape(x->graph, shape);
  if (shape->rank != x->shape.rank)
    raise_error(TG_ERROR_SHAPE, "cannot expand %s to %s, whose rank differs", node_type_text(x),
                shape_text(&x->graph->arena, shape));
  check_expand(graph_conditions(x->graph), &x->shape, shape);
  return node_moved(OP_EXPAND, x, shape);
}

Node *op_contiguous(Node *x) { return node_moved(OP_CONTIGUOUS, x, &x->shape); }

Node *op_permute(Node *x, const int *order) {
  check_permutation(order, x->shape.rank, x->shape.rank);
  Node draft = movement_draft(OP_PERMUTE, &x, &x->shape);
  for (int axis = 0; axis < x->shape.rank; axis++) {
    draft.attributes.order[axis] = (uint8_t)order[axis];
    draft.shape.sizes[axis] = node_size(x, order[axis]);
  }
  return node_finish(&draft);
}

Node *op_slice(Node *x, int axis, Range range) {
  check_axis(x, axis);
  Node draft = movement_draft(OP_SLICE, &x, &x->shape);
  draft.shape.sizes[axis] = range.count;
  draft.attributes.axis = axis;
  draft.attributes.slice.start = range.start;
  draft.attributes.slice.step = expr_is(range.count, 1) ? range.count : range.step;
  return node_finish(&draft);
}

Node *op_pad(Node *x, int axis, Expr before, Expr after, Node *fill) {
  Graph *graph = x->graph;
  check_axis(x, axis);
  check_same_dtype(x, fill);
  if (fill->shape.rank) raise_error(TG_ERROR_SHAPE, "a fill must be a scalar, not %s", node_type_text(fill));
  Expr size = expr_add(node_size(x, axis), expr_add(before, after));
  if (!expr_proves_nonnegative(size))
    require(graph_conditions(graph), expr_less_equal(graph_integer(graph, 0), size),
            "padding axis %d of %s by %s and %s removes more than it has", axis, node_type_text(x),
            expr_brief(&graph->arena, before), expr_brief(&graph->arena, after));
  Node *operands[] = {x, fill};
  Node draft = movement_draft(OP_PAD, operands, &x->shape);
  draft.shape.sizes[axis] = size;
  draft.attributes.axis = axis;
  draft.attributes.pad_before = before;
  return node_finish(&draft);
}

Node *op_window(Node *x, int axis, Expr size, Expr stride, Expr dilation) {
  check_axis(x, axis);
  Expr count = window_count(x, axis, node_size(x, axis), size, stride, dilation);
  Node draft = movement_draft(OP_WINDOW, &x, &x->shape);
  draft.shape.sizes[axis] = count;
  shape_append(&draft.shape, size);
  draft.attributes.axis = axis;
  draft.attributes.window.stride = stride;
  draft.attributes.window.dilation = dilation;
  return node_finish(&draft);
}

static View movement_view(const Node *node) {
  const Attributes *attributes = &node->attributes;
  const Shape *source = &node->operands[0]->shape;
  int axis = attributes->axis, order[MAX_RANK] = {0};
  switch (node->op) {
    case OP_RESHAPE: return view_reshape(source, &node->shape);
    case OP_EXPAND: return view_expand(source, &node->shape);
    case OP_PERMUTE:
      for (int i = 0; i < source->rank; i++) order[i] = attributes->order[i];
      return view_permute(source, order);
    case OP_SLICE:
      return view_slice(source, axis, attributes->slice.start, node_size(node, axis), attributes->slice.step);
    case OP_PAD: {
      Expr added = expr_sub(node_size(node, axis), source->sizes[axis]);
      return view_pad(source, axis, attributes->pad_before, expr_sub(added, attributes->pad_before));
    }
    case OP_WINDOW:
      return view_window(source, axis, node_size(node, -1), attributes->window.stride,
                         attributes->window.dilation);
    case OP_CONTIGUOUS: return view_identity(source);
    case ANY_BUT_MOVEMENT: break;
  }
  raise_misplaced(node->op);
}

View node_view(const Node *node) {
  View view = movement_view(node);
  if (shape_equal(&view.shape, &node->shape)) return view;
  // A copy's sizes were rewritten, and can read differently from those that its operand implies.
  View same = view_identity(&node->shape);
  same.source = view.shape;
  return view_compose(&same, &view);
}
