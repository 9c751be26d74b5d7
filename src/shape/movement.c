// Checks and resolves the arguments of movements.
#include "shape/movement.h"

#include <inttypes.h>

#include "base/integer.h"

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    raise_error(TG_ERROR_SHAPE, "axis %" PRId64 " is out of range for rank %d", axis, rank);
  return (int)(axis < 0 ? axis + rank : axis);
}

AxisSet resolve_axes(const int64_t *axes, int count, int rank) {
  AxisSet set = 0;
  for (int i = 0; i < count; i++) {
    AxisSet axis = one_axis(axes[i], rank);
    if (set & axis) raise_error(TG_ERROR_ARGUMENT, "axis %" PRId64 " is given twice", axes[i]);
    set |= axis;
  }
  return set;
}

void check_permutation(const int *order, int count, int rank) {
  if (count != rank)
    raise_error(TG_ERROR_SHAPE, "a permutation of %d axes does not fit rank %d", count, rank);
  uint64_t seen = 0;
  for (int i = 0; i < count; i++) {
    if (order[i] < 0 || order[i] >= rank)
      raise_error(TG_ERROR_SHAPE, "axis %d is out of range for rank %d", order[i], rank);
    if (seen & bit(order[i])) raise_error(TG_ERROR_SHAPE, "the permutation holds axis %d twice", order[i]);
    seen |= bit(order[i]);
  }
}

static Expr is_zero(Expr e) { return expr_equal(e, expr_constant(e->pool, 0)); }
static Expr is_nonnegative(Expr e) { return expr_less_equal(expr_constant(e->pool, 0), e); }

// A reshape or an expansion, for messages.
typedef struct {
  Conditions *conditions;
  const char *verb;
  const Shape *source, *result;
} Change;

static void require_for(const Change *change, Expr condition, const char *reason) {
  if (expr_is(condition, 1)) return;
  Arena *arena = change->conditions->arena;
  require(change->conditions, condition, "cannot %s %s to %s: %s", change->verb,
          shape_text(arena, change->source), shape_text(arena, change->result), reason);
}

// The size that makes `count` elements beside `others`.
static Expr infer_size(const Change *change, Expr count, Expr others) {
  require_for(change, expr_constant(count->pool, !expr_is(others, 0)),
              "beside a size of 0, -1 could be any size");
  Expr size = expr_exact_quotient(count, others);
  if (size) {
    require_for(change, is_nonnegative(size), "a size must be at least 0");
    return size;
  }
  Expr divides = is_zero(expr_mod(count, others));
  // The remainder of a division by 0 is 0.
  Expr has_room = expr_not(is_zero(others));
  require_for(change, expr_and(divides, expr_or(has_room, is_zero(count))),
              "the other sizes must divide the number of elements");
  return expr_div(count, others);
}

Shape resolve_reshape(Conditions *conditions, const Shape *source, const Shape *requested) {
  Change change = {conditions, "reshape", source, requested};
  Shape shape = *requested;
  int inferred = -1;
  for (int axis = 0; axis < shape.rank; axis++) {
    if (expr_is(shape.sizes[axis], -1)) {
      require_for(&change, expr_constant(shape.pool, inferred < 0), "only one size may be -1");
      inferred = axis;
      shape.sizes[axis] = expr_constant(shape.pool, 1);
    }
    require_for(&change, is_nonnegative(shape.sizes[axis]), "a size must be at least 0");
  }
  Expr count = shape_count(source), given = shape_count(&shape);
  if (inferred >= 0)
    shape.sizes[inferred] = infer_size(&change, count, given);
  else
    require_for(&change, expr_equal(count, given), "the numbers of elements must be equal");
  return shape;
}

void check_expand(Conditions *conditions, const Shape *source, const Shape *shape) {
  Change change = {conditions, "expand", source, shape};
  require_for(&change, expr_constant(shape->pool, source->rank == shape->rank), "the ranks must be equal");
  for (int axis = 0; axis < shape->rank; axis++) {
    Expr from = source->sizes[axis], to = shape->sizes[axis];
    if (from == to) continue;
    require_for(&change, is_nonnegative(to), "a size must be at least 0");
    if (expr_is(from, 1)) continue;
    Expr unchanged = expr_equal(from, to);
    require_for(&change, expr_or(unchanged, expr_equal(from, expr_constant(shape->pool, 1))),
                "only a size of 1 can change");
    assume(conditions, usual_broadcast(from, to));
  }
}

// ---- Slices ----

// No axis is this long, so a constant past it means "to the end".
#define ENDLESS ((int64_t)1 << 62)

static bool is_endless(Expr e) {
  return expr_is_constant(e) && (e->value >= ENDLESS || e->value <= -ENDLESS);
}

// The position that a bound stands for, plus `shift`; it may lie outside the axis.
static Expr position_of(Conditions *conditions, Expr size, Expr bound, int shift) {
  if (is_endless(bound)) return bound->value > 0 ? size : expr_constant(size->pool, 0);
  // Some exporters write the largest 32-bit number for "to the end".
  if (expr_is_constant(bound) && bound->value >= INT32_MAX) assume(conditions, expr_less(size, bound));
  Expr from_start = is_nonnegative(bound);
  return expr_plus(expr_select(from_start, bound, expr_add(bound, size)), shift);
}

// How many of the positions low, low + stride, ... below `high` lie in the axis, once `low` does. Clamping
// only where it changes the count gives [2:], [:-2] and [1:-1] one and the same expression.
static Expr count_between(Expr size, Expr low, Expr high, Expr stride) {
  Expr end = expr_min(high, size);
  Expr length = expr_max(expr_min(expr_sub(end, low), end), expr_constant(size->pool, 0));
  if (is_endless(stride)) return expr_min(length, expr_constant(size->pool, 1));
  return expr_plus(expr_div_positive(expr_plus(length, -1), stride), 1);
}

static Range slice_forwards(Conditions *conditions, Expr size, Expr start, Expr stop, Expr step) {
  Expr zero = expr_constant(size->pool, 0);
  Expr low = start ? position_of(conditions, size, start, 0) : zero;
  Expr high = stop ? position_of(conditions, size, stop, 0) : size;
  Expr first = expr_max(low, zero);
  return (Range){first, count_between(size, low, high, step), step};
}

static Range slice_backwards(Conditions *conditions, Expr size, Expr start, Expr stop, Expr step) {
  Expr low = stop ? position_of(conditions, size, stop, 1) : expr_constant(size->pool, 0);
  Expr high = start ? position_of(conditions, size, start, 1) : size;
  Expr first = expr_plus(expr_min(high, size), -1);
  return (Range){first, count_between(size, low, high, is_endless(step) ? step : expr_times(step, -1)), step};
}

static Range slice_either_way(Conditions *conditions, Expr size, Expr start, Expr stop, Expr step) {
  Expr forwards = is_nonnegative(step);
  if (expr_is(forwards, 1)) return slice_forwards(conditions, size, start, stop, step);
  Range back = slice_backwards(conditions, size, start, stop, step);
  if (step->bounds.high <= 0) return back;
  Range forth = slice_forwards(conditions, size, start, stop, step);
  Expr first = expr_select(forwards, forth.start, back.start);
  return (Range){first, expr_select(forwards, forth.count, back.count), step};
}

Range resolve_slice(Conditions *conditions, Expr size, Expr start, Expr stop, Expr step) {
  Expr one = expr_constant(size->pool, 1);
  if (!step) step = one;
  require(conditions, expr_not(is_zero(step)), "the step of a slice must not be 0");
  Range range = slice_either_way(conditions, size, start, stop, step);
  // Such a step is never taken, and would overflow in an index.
  if (is_endless(step)) range.step = one;
  return range;
}
