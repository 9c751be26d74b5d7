// Reductions, running totals and sorting.
#include "ops/composite/reduction.h"

#include "ops/composite/arithmetic.h"
#include "ops/composite/creation.h"
#include "ops/composite/indexing.h"
#include "ops/composite/movement.h"
#include "ops/composite/promotion.h"
#include "ops/tap.h"

static Node *combinable(Op combine, Node *x) {
  return x->dtype == TG_BOOL && (combine == OP_ADD || combine == OP_MUL) ? op_cast(x, TG_I64) : x;
}

static Node *drop_unless(bool keep, Node *reduced, AxisSet axes) {
  return keep ? reduced : nd_squeeze(reduced, axes);
}

Expr reduced_count(const Node *x, AxisSet axes) {
  Expr count = graph_integer(x->graph, 1);
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (has_axis(axes, axis)) count = expr_mul(count, node_size(x, axis));
  return count;
}

static Node *sum_divided(Node *x, AxisSet axes, Expr divisor) {
  return nd_div(nd_reduce(OP_ADD, x, axes, true), nd_size_value(x->graph, x->dtype, divisor));
}

Node *nd_reduce(Op combine, Node *x, AxisSet axes, bool keep) {
  x = combinable(combine, x);
  return axes ? drop_unless(keep, op_reduce(combine, x, axes), axes) : x;
}

Node *nd_mean(Node *x, AxisSet axes, bool keep) {
  return drop_unless(keep, nd_narrow(sum_divided(nd_widen(x), axes, reduced_count(x, axes)), x), axes);
}

// In two passes: the mean of the squares less the square of the mean cancels badly.
Node *nd_variance(Node *x, AxisSet axes, bool keep, int64_t correction) {
  Node *wide = nd_widen(x), *squares = nd_square(nd_sub(wide, nd_mean(wide, axes, true)));
  Expr freedom = expr_sub(reduced_count(x, axes), graph_integer(x->graph, correction));
  Node *variance = sum_divided(squares, axes, expr_max(freedom, graph_integer(x->graph, 0)));
  return drop_unless(keep, nd_narrow(variance, x), axes);
}

Node *nd_log_sum_exp(Node *x, AxisSet axes, bool keep) {
  Node *wide = nd_widen(x), *peak = nd_reduce(OP_MAX, wide, axes, true);
  Node *shift = op_stop_gradient(nd_where(nd_is_inf(peak), nd_number(peak, 0), peak));
  Node *sum = nd_reduce(OP_ADD, op_unary(OP_EXP, nd_sub(wide, shift)), axes, true);
  return drop_unless(keep, nd_narrow(nd_add(op_unary(OP_LOG, sum), shift), x), axes);
}

Node *nd_is_extreme(Node *x, Node *extreme) {
  Node *is_equal = nd_equal(x, extreme);
  return dtype_is_float(x->dtype) ? nd_logical(OP_OR, is_equal, nd_is_nan(x)) : is_equal;
}

// Each element's place among those that it is reduced with, in as few bits as will do.
static Node *places(const Node *x, AxisSet axes) {
  Shape shape = x->shape;
  Expr indices[MAX_RANK] = {0};
  for (int axis = 0; axis < shape.rank; axis++) {
    if (!has_axis(axes, axis)) shape.sizes[axis] = graph_integer(x->graph, 1);
    indices[axis] = shape_index(&shape, axis);
  }
  tg_dtype dtype = reduced_count(x, axes)->bounds.high < INT32_MAX ? TG_I32 : TG_I64;
  return op_formula(x->graph, dtype, &shape, shape_flatten(&shape, indices));
}

static void first_maximum_rule(const RuleUse *use, Node **gradients) {
  Node *x = use->operands[0], *own = places(x, use->rule->axes),
       *is_extreme = nd_is_extreme(x, use->results[0]);
  Node *first = op_reduce(OP_MIN, nd_where(is_extreme, own, nd_identity(x->graph, OP_MIN, own->dtype)),
                          use->rule->axes);
  Node *is_first = nd_equal(own, first);
  gradients[0] = nd_where(is_first, use->result_gradients[0], nd_number(x, 0));
}

Node *nd_first_maximum(Node *x, AxisSet axes, bool keep) {
  GradientRule rule = {.apply = first_maximum_rule, .axes = axes};
  return drop_unless(keep, op_with_simple_rule(rule, x, op_reduce(OP_MAX, x, axes)), axes);
}

Node *nd_arg_extreme(Op extreme, Node *x, int64_t axis, bool keep, bool last) {
  Graph *graph = x->graph;
  int searched = resolve_axis(axis, x->shape.rank);
  AxisSet axes = one_axis(searched, x->shape.rank);
  require(graph_conditions(graph), expr_less(graph_integer(graph, 0), node_size(x, searched)),
          "axis %d has no elements to choose from", searched);
  Node *found = nd_is_extreme(x, op_reduce(extreme, x, axes));
  Op choose = last ? OP_MAX : OP_MIN;
  Node *positions =
      nd_where(found, nd_iota(graph, TG_I64, &x->shape, searched), nd_identity(graph, choose, TG_I64));
  return nd_reduce(choose, positions, axes, keep);
}

Node *nd_scan(Op combine, Node *x, int64_t axis, bool exclusive, bool reverse) {
  Graph *graph = x->graph;
  int scanned = resolve_axis(axis, x->shape.rank);
  AxisSet flipped = reverse ? one_axis(scanned, x->shape.rank) : 0;
  x = nd_flip(combinable(combine, x), flipped);
  if (exclusive) {
    Expr zero = graph_integer(graph, 0);
    Node *delayed = op_pad(x, scanned, graph_integer(graph, 1), zero, nd_identity(graph, combine, x->dtype));
    x = nd_part(delayed, scanned, zero, node_size(x, scanned));
  }
  return nd_flip(op_scan(combine, x, scanned), flipped);
}

Sorted nd_sort(Node *x, int64_t axis, bool descending) {
  Node *indices = op_argsort(x, resolve_axis(axis, x->shape.rank), descending);
  return (Sorted){nd_gather_elements(x, indices, axis), indices};
}

Sorted nd_top_k(Node *x, Expr k, int64_t axis, bool largest) {
  Graph *graph = x->graph;
  int sorted = resolve_axis(axis, x->shape.rank);
  Expr size = node_size(x, sorted), zero = graph_integer(graph, 0);
  require(graph_conditions(graph), expr_and(expr_less_equal(zero, k), expr_less_equal(k, size)),
          "cannot take %s of %s elements", expr_brief(&graph->arena, k), expr_brief(&graph->arena, size));
  Node *indices = nd_part(op_argsort(x, sorted, largest), sorted, zero, k);
  return (Sorted){nd_gather_elements(x, indices, sorted), indices};
}
