// Operations that set each element beside others of its axis: rolls, differences and sliding windows.
#include <inttypes.h>

#include "composite/composite.h"
#include "context/operation.h"

static Node *rolled(Node *x, int axis, Expr shift) {
  Expr size = node_size(x, axis), wrapped = expr_mod(shift, size), rest = expr_sub(size, wrapped);
  Node *parts[2] = {nd_part(x, axis, rest, wrapped)};
  parts[1] = nd_part(x, axis, graph_integer(x->graph, 0), rest);
  return op_concat(parts, 2, axis);
}

// One shift serves all the axes, and one axis all the shifts.
static Node *rolled_along(Node *x, Attribute shifts, const int64_t *axes, int axis_count) {
  if (shifts.count != axis_count && shifts.count != 1 && axis_count != 1)
    raise_error(TG_ERROR_ARGUMENT, "expected one shift, or one for each of the %d axes, and got %d",
                axis_count, shifts.count);
  Expr totals[MAX_RANK] = {0};
  for (int i = 0; i < (shifts.count == 1 ? axis_count : shifts.count); i++) {
    Expr *total = &totals[resolve_axis(axes[axis_count == 1 ? 0 : i], x->shape.rank)];
    Expr shift = shifts.exprs[shifts.count == 1 ? 0 : i];
    *total = *total ? expr_add(*total, shift) : shift;
  }
  for (int axis = 0; axis < x->shape.rank; axis++)
    if (totals[axis]) x = rolled(x, axis, totals[axis]);
  return x;
}

OPERATION(roll, "Shifts elements along the axes, and round their ends; without axes, as if x were flat.",
          {"x"}, {{"shifts", TG_ATTRIBUTE_EXPRS}, AXES}, .yields_name = true) {
  Node *x = use->operands[0];
  Attribute shifts = use->values[0], axes = use->values[1];
  if (axes.integers) return rolled_along(x, shifts, axes.integers, axes.count);
  return op_reshape(rolled_along(nd_flatten(x, 0, -1), shifts, TG_AXES(0)), &x->shape);
}

tg_tensor *tg_roll(tg_tensor *x, const char *shifts, const int64_t *axes, int count) {
  return apply_op(&roll_row, TG_LIST(x), GIVEN(given_text(shifts), given_integers(axes, count)));
}

tg_tensor *tg_roll_sized(tg_tensor *x, tg_expr *const *shifts, int shift_count, const int64_t *axes,
                         int axis_count) {
  return apply_op(&roll_row, TG_LIST(x),
                  GIVEN(given_exprs(shifts, shift_count), given_integers(axes, axis_count)));
}

OPERATION(diff, "The differences of neighbours along an axis, n times over.", {"x"},
          {INTEGER("n", 1), AXIS(-1)}, .yields_name = true) {
  enum { MOST_DIFFERENCES = 1000 };
  Node *x = use->operands[0];
  int64_t times = integer_at(use, 0);
  if (times < 0 || times > MOST_DIFFERENCES)
    raise_error(TG_ERROR_ARGUMENT, "'n' must be from 0 to %d, not %" PRId64, MOST_DIFFERENCES, times);
  if (!times) return x;
  int axis = resolve_axis(integer_at(use, 1), x->shape.rank);
  Expr size = node_size(x, axis), zero = graph_integer(x->graph, 0);
  for (int64_t done = 1; done <= times; done++) {
    Expr count = expr_max(expr_plus(size, -done), zero);
    Node *earlier = nd_part(x, axis, zero, count),
         *later = nd_part(x, axis, graph_integer(x->graph, 1), count);
    x = op_binary(x->dtype == TG_BOOL ? OP_XOR : OP_SUB, later, earlier);
  }
  return x;
}

tg_tensor *tg_diff(tg_tensor *x, int n, int axis) {
  return apply_op(&diff_row, TG_LIST(x), GIVEN(given_integer(n), given_integer(axis)));
}

OPERATION(sliding_windows, "The windows of a size that start every step elements, on a new last axis.", {"x"},
          {{"size", TG_ATTRIBUTE_EXPR}, AXIS(-1), {"step", TG_ATTRIBUTE_EXPR, OPTIONAL}},
          .yields_name = true) {
  Node *x = use->operands[0];
  int axis = resolve_axis(integer_at(use, 1), x->shape.rank);
  Expr size = expr_at(use, 0), one = graph_integer(use->graph, 1);
  require(graph_conditions(use->graph), expr_less_equal(size, node_size(x, axis)),
          "a window of %s does not fit in axis %d of %s", expr_brief(&use->graph->arena, size), axis,
          node_type_text(x));
  return op_window(x, axis, size, expr_at(use, 2) ? expr_at(use, 2) : one, one);
}

tg_tensor *tg_sliding_windows(tg_tensor *x, tg_expr *size, int axis, tg_expr *step) {
  return apply_op(&sliding_windows_row, TG_LIST(x),
                  GIVEN(given_expr(size), given_integer(axis), given_expr(step)));
}
