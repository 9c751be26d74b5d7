// Reductions, running totals and sorting.
#include "composite/reduction.h"

#include "composite/arithmetic.h"
#include "composite/creation.h"
#include "composite/indexing.h"
#include "composite/movement.h"
#include "composite/promotion.h"
#include "context/operation.h"
#include "ops/marker.h"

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

Node *nd_reduce(Op combine, Node *x, AxisSet axes, bool keep) {
  x = combinable(combine, x);
  return axes ? drop_unless(keep, op_reduce(combine, x, axes), axes) : x;
}

Node *nd_mean(Node *x, AxisSet axes, bool keep) {
  Node *sum = nd_reduce(OP_ADD, nd_widen(x), axes, true);
  Node *mean = nd_div(sum, nd_size_value(x->graph, sum->dtype, reduced_count(x, axes)));
  return drop_unless(keep, nd_narrow(mean, x), axes);
}

// In two passes: the mean of the squares less the square of the mean cancels badly.
Node *nd_variance(Node *x, AxisSet axes, bool keep, double correction) {
  Node *wide = nd_widen(x), *squares = nd_square(nd_sub(wide, nd_mean(wide, axes, true)));
  Node *freedom = nd_size_value(x->graph, wide->dtype, reduced_count(x, axes));
  if (correction != 0) freedom = nd_maximum(nd_plus(freedom, -correction), nd_number(freedom, 0));
  Node *variance = nd_div(nd_reduce(OP_ADD, squares, axes, true), freedom);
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
  return drop_unless(keep, op_arg_extreme(extreme, x, searched, last), axes);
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
  Node *indices = largest && expr_is(k, 1) ? op_arg_extreme(OP_MAX, x, sorted, false)
                                           : op_argsort_first(x, sorted, largest, k);
  return (Sorted){nd_gather_elements(x, indices, sorted), indices};
}

// ---- The public operations ----

// A total of narrow integers, such as the sum of an image's pixels, would soon wrap in their own dtype.
static Node *for_totals(Node *x) {
  return !dtype_is_float(x->dtype) && x->dtype != TG_U64 ? op_cast(x, TG_I64) : x;
}

#define REDUCTION(name, composition, summary)                                                          \
  OPERATION(name, summary, {"x"}, {AXES, KEEP}) {                                                      \
    Node *x = use->operands[0];                                                                        \
    AxisSet axes = axes_at(use, 0);                                                                    \
    bool keep = integer_at(use, 1);                                                                    \
    return composition;                                                                                \
  }                                                                                                    \
  tg_tensor *tg_##name(tg_tensor *x, const int64_t *axes, int count, bool keep) {                      \
    return apply_op(&name##_row, TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep))); \
  }

REDUCTION(sum, nd_reduce(OP_ADD, for_totals(x), axes, keep), "The sum along the axes.")
REDUCTION(product, nd_reduce(OP_MUL, for_totals(x), axes, keep), "The product along the axes.")
REDUCTION(min, nd_reduce(OP_MIN, x, axes, keep), "The smallest element along the axes.")
REDUCTION(max, nd_reduce(OP_MAX, x, axes, keep), "The largest element along the axes.")
REDUCTION(any, nd_reduce(OP_MAX, op_cast(x, TG_BOOL), axes, keep),
          "Whether some element along the axes is true.")
REDUCTION(all, nd_reduce(OP_MIN, op_cast(x, TG_BOOL), axes, keep),
          "Whether every element along the axes is true.")
REDUCTION(mean, nd_mean(x, axes, keep), "The mean along the axes.")
REDUCTION(log_sum_exp, nd_log_sum_exp(x, axes, keep), "log(sum(exp(x))) along the axes, without overflow.")

OPERATION(variance, "The sum of squared deviations along the axes, divided by their number less correction.",
          {"x"}, {AXES, KEEP, INTEGER("correction", 0)}) {
  return nd_variance(use->operands[0], axes_at(use, 0), integer_at(use, 1), (double)integer_at(use, 2));
}

tg_tensor *tg_variance(tg_tensor *x, const int64_t *axes, int count, bool keep, int correction) {
  return apply_op(&variance_row, TG_LIST(x),
                  GIVEN(given_integers(axes, count), given_integer(keep), given_integer(correction)));
}

OPERATION(argmin, "The position of the first minimum along an axis.", {"x"}, {AXIS(-1), KEEP},
          .flattening = TG_FLATTENS_BY_DEFAULT) {
  return nd_arg_extreme(OP_MIN, use->operands[0], integer_at(use, 0), integer_at(use, 1), false);
}

tg_tensor *tg_argmin(tg_tensor *x, int axis, bool keep) {
  return apply_op(&argmin_row, TG_LIST(x), GIVEN(given_integer(axis), given_integer(keep)));
}

OPERATION(argmax, "The position of the first maximum along an axis.", {"x"}, {AXIS(-1), KEEP},
          .flattening = TG_FLATTENS_BY_DEFAULT) {
  return nd_arg_extreme(OP_MAX, use->operands[0], integer_at(use, 0), integer_at(use, 1), false);
}

tg_tensor *tg_argmax(tg_tensor *x, int axis, bool keep) {
  return apply_op(&argmax_row, TG_LIST(x), GIVEN(given_integer(axis), given_integer(keep)));
}

OPERATION(cumsum, "Running sums along an axis.", {"x"}, {AXIS(-1)}, .flattening = TG_FLATTENS_BY_DEFAULT) {
  return nd_scan(OP_ADD, for_totals(use->operands[0]), integer_at(use, 0), false, false);
}

tg_tensor *tg_cumsum(tg_tensor *x, int axis) {
  return apply_op(&cumsum_row, TG_LIST(x), GIVEN(given_integer(axis)));
}

OPERATION(cumprod, "Running products along an axis.", {"x"}, {AXIS(-1)},
          .flattening = TG_FLATTENS_BY_DEFAULT) {
  return nd_scan(OP_MUL, for_totals(use->operands[0]), integer_at(use, 0), false, false);
}

tg_tensor *tg_cumprod(tg_tensor *x, int axis) {
  return apply_op(&cumprod_row, TG_LIST(x), GIVEN(given_integer(axis)));
}

OPERATION(sort, "Sorts along an axis; NaN counts as the largest value.", {"x"},
          {AXIS(-1), FLAG("descending", false)}, .flattening = TG_FLATTENS) {
  return nd_sort(use->operands[0], integer_at(use, 0), integer_at(use, 1)).values;
}

tg_tensor *tg_sort(tg_tensor *x, int axis, bool descending) {
  return apply_op(&sort_row, TG_LIST(x), GIVEN(given_integer(axis), given_integer(descending)));
}

OPERATION(argsort, "The positions that would sort an axis; equal elements keep their order.", {"x"},
          {AXIS(-1), FLAG("descending", false)}, .flattening = TG_FLATTENS) {
  return nd_sort(use->operands[0], integer_at(use, 0), integer_at(use, 1)).indices;
}

tg_tensor *tg_argsort(tg_tensor *x, int axis, bool descending) {
  return apply_op(&argsort_row, TG_LIST(x), GIVEN(given_integer(axis), given_integer(descending)));
}

OPERATION(top_k, "The k largest or smallest elements along an axis, and their positions.", {"x"},
          {{"k", TG_ATTRIBUTE_EXPR}, AXIS(-1), FLAG("largest", true)}) {
  Sorted top = nd_top_k(use->operands[0], expr_at(use, 0), integer_at(use, 1), integer_at(use, 2));
  add_result(use, top.indices);
  return top.values;
}

tg_tensor *tg_top_k(tg_tensor *x, tg_expr *k, int axis, bool largest) {
  return apply_op(&top_k_row, TG_LIST(x), GIVEN(given_expr(k), given_integer(axis), given_integer(largest)));
}
