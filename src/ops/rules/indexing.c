// The shape rules of concatenation, gather and scatter.
#include "base/integer.h"
#include "ops/fold/fold.h"
#include "ops/rules/check.h"

Node *op_concat(Node *const *parts, int count, int axis) {
  if (count < 1) raise_error(TG_ERROR_ARGUMENT, "there is nothing to concatenate");
  Graph *graph = parts[0]->graph;
  check_axis(parts[0], axis);
  Shape shape = parts[0]->shape;
  for (int i = 1; i < count; i++) {
    check_alike(parts[0], parts[i]);
    agree_on_shape(&shape, ~(AxisSet)bit(axis), parts[0], parts[i]);
  }
  Node **operands = NEW_ARRAY(&graph->arena, Node *, count);
  Expr total = graph_integer(graph, 0);
  for (int i = 0; i < count; i++) {
    shape.sizes[axis] = node_size(parts[i], axis);
    operands[i] = with_shape(parts[i], &shape);
    total = expr_add(total, shape.sizes[axis]);
  }
  shape.sizes[axis] = total;
  Node draft = node_draft(graph, OP_CONCAT, parts[0]->dtype, &shape, operands, count);
  draft.attributes.axis = axis;
  return node_finish(&draft);
}

// The shape of the index tensors and of `first`, which is one of them or the updates.
static Shape index_shape(const Node *x, Node *const *indices, const Node *first) {
  check_same_graph(x, first);
  Shape shape = first->shape;
  for (int axis = 0; axis < x->shape.rank; axis++) {
    if (!indices[axis]) continue;
    if (!dtype_is_integer(indices[axis]->dtype))
      raise_error(TG_ERROR_DTYPE, "indices must be integers, not %s", node_type_text(indices[axis]));
    agree_on_shape(&shape, ALL_AXES, first, indices[axis]);
  }
  return shape;
}

static Node *following_index(const Node *x, int axis, const Shape *shape, int follows) {
  Graph *graph = x->graph;
  if (follows < 0 || follows >= shape->rank)
    raise_error(TG_ERROR_SHAPE, "indices of shape %s have no axis %d", shape_text(&graph->arena, shape),
                follows);
  Expr fits = expr_less_equal(shape->sizes[follows], node_size(x, axis));
  if (!expr_is(fits, 1))
    require(graph_conditions(graph), expr_or(empty_condition(shape), fits),
            "indices of shape %s reach past the end of axis %d of %s", shape_text(&graph->arena, shape), axis,
            node_type_text(x));
  return known_index(graph, shape, shape_index(shape, follows));
}

// That a gather or a scatter has no indices, or lies in a loop without iterations.
static Expr never_indexes(const Node *draft) {
  Expr never = empty_condition(&draft->operands[1]->shape);
  for (int i = 0; i < draft->operand_count; i++)
    for (const Node *loop = draft->operands[i]->loop; loop && loop->op == OP_LOOP; loop = loop->loop)
      never =
          expr_or(never, expr_equal(loop->attributes.symbol->symbol->extent, graph_integer(loop->graph, 0)));
  return never;
}

void require_something_to_index(const Node *draft) {
  const Node *x = draft->operands[0];
  for (int axis = 0; axis < x->shape.rank && !draft_is_template(draft); axis++) {
    Expr has_elements = expr_less(graph_integer(x->graph, 0), node_size(x, axis));
    if (!has_axis(draft->attributes.axes, axis) || expr_is(has_elements, 1)) continue;
    require(graph_conditions(x->graph), expr_or(never_indexes(draft), has_elements),
            "no index is in range for axis %d of %s when it is empty", axis, node_type_text(x));
  }
}

// Fills in the index operands and `axes` of a gather or a scatter.
static void add_indices(Node *draft, const Shape *shape, Node *const *indices, const int *follows) {
  const Node *x = draft->operands[0];
  for (int axis = 0; axis < x->shape.rank; axis++) {
    if (indices[axis]) {
      draft->operands[1 + axis] = with_shape(indices[axis], shape);
      draft->attributes.axes |= (AxisSet)bit(axis);
    } else {
      draft->operands[1 + axis] = following_index(x, axis, shape, follows ? follows[axis] : axis);
    }
  }
  int bad_axis = settle_indices(draft);
  if (bad_axis >= 0) refuse_indices(draft, bad_axis);
  require_something_to_index(draft);
}

Node *op_gather(Node *x, Node *const *indices, const int *follows) {
  const Node *first = NULL;
  for (int axis = 0; axis < x->shape.rank && !first; axis++) first = indices[axis];
  if (!first) raise_error(TG_ERROR_SHAPE, "gathering from %s needs an axis with indices", node_type_text(x));
  Shape shape = index_shape(x, indices, first);
  Node *operands[1 + MAX_RANK] = {x};
  Node draft = node_draft(x->graph, OP_GATHER, x->dtype, &shape, operands, 1 + x->shape.rank);
  add_indices(&draft, &shape, indices, follows);
  return node_finish(&draft);
}

Node *op_scatter(Node *x, Node *const *indices, const int *follows, Node *updates, Op combine) {
  if (combine != OP_SCATTER) check_combine(combine);
  check_same_dtype(x, updates);
  Shape shape = index_shape(x, indices, updates);
  Node *operands[2 + MAX_RANK] = {x};
  operands[1 + x->shape.rank] = with_shape(updates, &shape);
  Node draft = node_draft(x->graph, OP_SCATTER, x->dtype, &x->shape, operands, 2 + x->shape.rank);
  draft.attributes.combine = combine;
  add_indices(&draft, &shape, indices, follows);
  return node_finish(&draft);
}
