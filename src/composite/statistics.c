// Spreads, norms and medians.
#include <math.h>

#include "composite/composite.h"
#include "context/operation.h"
#include "ops/marker.h"

// A root is infinitely steep at 0, where what lies under it is flat. As in PyTorch, the gradient is 0 there.
static Node *root_gradient(Point at) {
  Node *y = nd_where(at.y, at.y, nd_number(at.y, 1));
  Node *power = at.parameter == 2 ? y : nd_binary(OP_POW, y, nd_number(y, at.parameter - 1));
  return nd_where(at.y, nd_div(at.g, nd_times(power, at.parameter)), nd_number(y, 0));
}

static Node *root(Node *x, double degree) {
  Node *y = degree == 2 ? op_unary(OP_SQRT, x) : nd_binary(OP_POW, x, nd_number(x, 1 / degree));
  return op_with_simple_rule((GradientRule){.at_point = root_gradient, .parameter = degree}, x, y);
}

static Node *wide_norm(Node *x, double order, AxisSet axes, bool keep) {
  if (order == 2) return root(nd_reduce(OP_ADD, nd_square(x), axes, keep), 2);
  if (order == 0) return op_cast(nd_reduce(OP_ADD, op_cast(x, TG_BOOL), axes, keep), x->dtype);
  Node *sizes = op_unary(OP_ABS, x);
  if (order == 1) return nd_reduce(OP_ADD, sizes, axes, keep);
  if (order == -INFINITY) return nd_reduce(OP_MIN, sizes, axes, keep);
  if (order == INFINITY) return nd_clip(nd_reduce(OP_MAX, sizes, axes, keep), nd_number(x, 0), NULL);
  return root(nd_reduce(OP_ADD, nd_binary(OP_POW, sizes, nd_number(x, order)), axes, keep), order);
}

// The axes merged into a new last one.
static Node *as_rows(Node *x, AxisSet axes) {
  int rank = x->shape.rank, merged = 0;
  for (int axis = 0; axis < rank; axis++)
    if (has_axis(axes, axis)) x = nd_move_axis(x, axis - merged++, -1);
  return merged ? nd_flatten(x, rank - merged, -1) : nd_insert_axis(x, rank);
}

static Node *row_medians(Node *rows) {
  Graph *graph = rows->graph;
  Expr count = node_size(rows, -1), zero = graph_integer(graph, 0), two = graph_integer(graph, 2);
  Expr last = expr_max(expr_plus(count, -1), zero);
  // An empty row has this NaN for all three elements that are read.
  Node *sorted = nd_pad_axis(nd_sort(rows, -1, false).values, -1, zero, expr_equal(count, zero), PAD_CONSTANT,
                             nd_number(rows, NAN));
  Node *low = nd_pick(sorted, -1, expr_div(last, two)), *high = nd_pick(sorted, -1, expr_div(count, two));
  Node *largest = nd_pick(sorted, -1, last), *is_odd = nd_size_value(graph, TG_BOOL, expr_mod(count, two));
  Node *middle = nd_where(is_odd, low, nd_times(nd_add(low, high), 0.5));
  return nd_where(nd_is_nan(largest), largest, middle);
}

static Node *nd_median(Node *x, AxisSet axes, bool keep) {
  Node *medians = nd_narrow(row_medians(as_rows(nd_widen(x), axes)), x);
  for (int axis = 0; keep && axis < x->shape.rank; axis++)
    if (has_axis(axes, axis)) medians = nd_insert_axis(medians, axis);
  return medians;
}

// ---- The public operations ----

static Node *wide_variance(const Application *use) {
  double correction = number_at(use, 2);
  if (!isfinite(correction))
    raise_error(TG_ERROR_ARGUMENT, "'correction' must be finite, not %g", correction);
  return nd_variance(nd_widen(use->operands[0]), axes_at(use, 0), integer_at(use, 1), correction);
}

OPERATION(var, "The variance along the axes, whose divisor is the number of elements less correction.", {"x"},
          {AXES, KEEP, NUMBER("correction", 0)}, .yields_name = true) {
  return nd_narrow(wide_variance(use), use->operands[0]);
}

tg_tensor *tg_var(tg_tensor *x, const int64_t *axes, int count, bool keep, double correction) {
  return apply_op(&var_row, TG_LIST(x),
                  GIVEN(given_integers(axes, count), given_integer(keep), given_number(correction)));
}

OPERATION(std, "The standard deviation along the axes: the root of var.", {"x"},
          {AXES, KEEP, NUMBER("correction", 0)}, .yields_name = true) {
  return nd_narrow(root(wide_variance(use), 2), use->operands[0]);
}

tg_tensor *tg_std(tg_tensor *x, const int64_t *axes, int count, bool keep, double correction) {
  return apply_op(&std_row, TG_LIST(x),
                  GIVEN(given_integers(axes, count), given_integer(keep), given_number(correction)));
}

OPERATION(norm,
          "The vector norm along the axes, sum(abs(x) ** order) ** (1 / order); order may be 0 or infinite.",
          {"x"}, {NUMBER("order", 2), AXES, KEEP}, .yields_name = true) {
  Node *x = use->operands[0];
  if (isnan(number_at(use, 0))) raise_error(TG_ERROR_ARGUMENT, "'order' cannot be NaN");
  return nd_narrow(wide_norm(nd_widen(x), number_at(use, 0), axes_at(use, 1), integer_at(use, 2)), x);
}

tg_tensor *tg_norm(tg_tensor *x, double order, const int64_t *axes, int count, bool keep) {
  return apply_op(&norm_row, TG_LIST(x),
                  GIVEN(given_number(order), given_integers(axes, count), given_integer(keep)));
}

OPERATION(median, "The middle value along the axes, or the mean of the middle two.", {"x"}, {AXES, KEEP},
          .yields_name = true) {
  return nd_median(use->operands[0], axes_at(use, 0), integer_at(use, 1));
}

tg_tensor *tg_median(tg_tensor *x, const int64_t *axes, int count, bool keep) {
  return apply_op(&median_row, TG_LIST(x), GIVEN(given_integers(axes, count), given_integer(keep)));
}
