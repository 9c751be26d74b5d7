#include "ops/rules/check.h"

void check_dtype(tg_dtype dtype) {
  if (!dtype_is_valid(dtype)) raise_error(TG_ERROR_DTYPE, "%d is not a dtype", (int)dtype);
}

static const char *kinds_text(int kinds) {
  switch (kinds) {
    case ON_FLOATS: return "floats";
    case ON_INTEGERS: return "integers";
    case ON_BITS: return "integers or bools";
    default: return "numbers";
  }
}

void check_operand(Op op, const Node *x) {
  const OpTraits *traits = &op_traits[op];
  if (!(traits->dtype_kinds & (int)dtype_traits[x->dtype].kind))
    raise_error(TG_ERROR_DTYPE, "%s takes %s, not %s", traits->name, kinds_text(traits->dtype_kinds),
                node_type_text(x));
}

void check_same_graph(const Node *a, const Node *b) {
  if (a->graph != b->graph) raise_error(TG_ERROR_ARGUMENT, "the operands belong to different graphs");
}

void check_same_dtype(const Node *a, const Node *b) {
  check_same_graph(a, b);
  if (a->dtype != b->dtype)
    raise_error(TG_ERROR_DTYPE, "the dtypes of %s and %s differ", node_type_text(a), node_type_text(b));
}

static void check_same_rank(const Node *a, const Node *b) {
  if (a->shape.rank != b->shape.rank)
    raise_error(TG_ERROR_SHAPE, "the ranks of %s and %s differ", node_type_text(a), node_type_text(b));
}

void check_alike(const Node *a, const Node *b) {
  check_same_dtype(a, b);
  check_same_rank(a, b);
}

void check_axis(const Node *x, int axis) {
  if (axis < 0 || axis >= x->shape.rank)
    raise_error(TG_ERROR_SHAPE, "%s has no axis %d", node_type_text(x), axis);
}

void check_combine(Op combine) {
  if (combine != OP_ADD && combine != OP_MUL && combine != OP_MIN && combine != OP_MAX)
    raise_error(TG_ERROR_ARGUMENT, "elements can be combined by add, mul, min or max only");
}

void check_shape(Graph *graph, const Shape *shape) {
  if (shape->rank < 0 || shape->rank > MAX_RANK)
    raise_error(TG_ERROR_LIMIT, "a rank of %d is outside 0 to %d", shape->rank, MAX_RANK);
  for (int axis = 0; axis < shape->rank; axis++) {
    Expr size = shape->sizes[axis];
    if (size->pool != graph->pool) raise_error(TG_ERROR_ARGUMENT, "a size belongs to a different graph");
    if (expr_proves_nonnegative(size)) continue;
    require(graph_conditions(graph), expr_less_equal(graph_integer(graph, 0), size),
            "the shape %s has a negative size", shape_text(&graph->arena, shape));
  }
}

static void require_positive(Graph *graph, Expr value, const char *what) {
  if (value->bounds.low > 0) return;
  require(graph_conditions(graph), expr_less(graph_integer(graph, 0), value),
          "a window's %s must be at least 1, not %s", what, expr_brief(&graph->arena, value));
}

Expr window_count(const Node *x, int axis, Expr length, Expr size, Expr stride, Expr dilation) {
  Graph *graph = x->graph;
  require_positive(graph, size, "size");
  require_positive(graph, stride, "stride");
  require_positive(graph, dilation, "dilation");
  Expr span = expr_plus(expr_mul(expr_plus(size, -1), dilation), 1);
  Expr room = expr_add(expr_sub(length, span), stride);
  if (!expr_proves_nonnegative(room))
    require(graph_conditions(graph), expr_less_equal(graph_integer(graph, 0), room),
            "a window that spans %s does not fit in the %s elements along axis %d of %s",
            expr_brief(&graph->arena, span), expr_brief(&graph->arena, length), axis, node_type_text(x));
  return expr_div_positive(room, stride);
}

Expr agree_on_size(Expr first, Expr second, const Node *a, const Node *b) {
  if (first == second) return first;
  Graph *graph = a->graph;
  Expr equal = expr_equal(first, second);
  require(graph_conditions(graph), equal, "%s and %s do not match: %s must equal %s", node_type_text(a),
          node_type_text(b), expr_brief(&graph->arena, first), expr_brief(&graph->arena, second));
  assume(graph_conditions(graph), equal);
  // Constants and symbols are the first two kinds. Keeping a constant size keeps weights static.
  return second->kind <= EXPR_SYMBOL && second->kind < first->kind ? second : first;
}

void agree_on_shape(Shape *shape, AxisSet axes, const Node *a, const Node *b) {
  check_same_graph(a, b);
  check_same_rank(a, b);
  for (int axis = 0; axis < shape->rank; axis++)
    if (has_axis(axes, axis))
      shape->sizes[axis] = agree_on_size(shape->sizes[axis], node_size(b, axis), a, b);
}

Node *with_size(Node *x, int axis, Expr size) {
  if (node_size(x, axis) == size) return x;
  return op_slice(x, axis, (Range){graph_integer(x->graph, 0), size, graph_integer(x->graph, 1)});
}

Node *with_shape(Node *x, const Shape *shape) {
  for (int axis = 0; axis < shape->rank; axis++) x = with_size(x, axis, shape->sizes[axis]);
  return x;
}
