// The index expressions of each movement, and their composition.
#include "shape/view.h"

// A view of `source` with the given shape, whose axes so far map one to one.
static View aligned_view(const Shape *source, const Shape *shape) {
  View view = {.shape = *shape, .source = *source, .valid = expr_constant(source->pool, 1)};
  for (int axis = 0; axis < source->rank && axis < shape->rank; axis++)
    view.indices[axis] = shape_index(shape, axis);
  return view;
}

static View resized_view(const Shape *source, int axis, Expr size) {
  Shape shape = *source;
  shape.sizes[axis] = size;
  return aligned_view(source, &shape);
}

View view_identity(const Shape *shape) { return aligned_view(shape, shape); }

View view_compose(const View *outer, const View *inner) {
  View view = {.shape = outer->shape, .source = inner->source};
  for (int axis = 0; axis < inner->source.rank; axis++)
    view.indices[axis] = expr_substitute_indices(inner->indices[axis], outer->indices, inner->shape.rank);
  view.valid =
      expr_and(outer->valid, expr_substitute_indices(inner->valid, outer->indices, inner->shape.rank));
  return view;
}

Expr view_flat_index(const View *view) { return shape_flatten(&view->source, view->indices); }

View view_permute(const Shape *source, const int *order) {
  View view = view_identity(source);
  for (int axis = 0; axis < source->rank; axis++) {
    view.shape.sizes[axis] = source->sizes[order[axis]];
    view.indices[order[axis]] = shape_index(&view.shape, axis);
  }
  return view;
}

static Shape axes_between(const Shape *shape, int first, int end) {
  return shape_of(shape->pool, shape->sizes + first, end - first);
}

// How many elements the axes before and after each boundary between axes hold.
typedef struct {
  Expr before[MAX_RANK + 1], after[MAX_RANK + 1];
} Boundaries;

static Boundaries boundaries_of(const Shape *shape) {
  Boundaries counts;
  counts.before[0] = counts.after[shape->rank] = expr_constant(shape->pool, 1);
  for (int axis = 0, last = shape->rank - 1; axis <= last; axis++) {
    counts.before[axis + 1] = expr_mul(counts.before[axis], shape->sizes[axis]);
    counts.after[last - axis] = expr_mul(counts.after[last - axis + 1], shape->sizes[last - axis]);
  }
  return counts;
}

// A boundary in the source, and the one in the result that splits the elements in the same way.
typedef struct {
  int source, result;
} Cut;

static void reshape_group(View *view, Cut first, Cut end) {
  Shape source = axes_between(&view->source, first.source, end.source);
  Shape result = axes_between(&view->shape, first.result, end.result);
  Expr indices[MAX_RANK];
  for (int axis = 0; axis < result.rank; axis++)
    indices[axis] = shape_index(&view->shape, first.result + axis);
  shape_unflatten(&source, shape_flatten(&result, indices), view->indices + first.source);
}

// Each group of axes is reshaped alone, so that the axes that do not change keep plain indices.
View view_reshape(const Shape *source, const Shape *shape) {
  View view = {.shape = *shape, .source = *source, .valid = expr_constant(source->pool, 1)};
  if (expr_is(shape_count(source), 0) || expr_is(shape_count(shape), 0)) {
    for (int axis = 0; axis < source->rank; axis++) view.indices[axis] = expr_constant(source->pool, 0);
    return view;
  }
  Boundaries from = boundaries_of(source), to = boundaries_of(shape);
  Cut previous = {0, 0};
  for (Cut cut = {1, 0}; cut.source < source->rank; cut.source++)
    for (cut.result = previous.result; cut.result <= shape->rank; cut.result++) {
      if (from.before[cut.source] != to.before[cut.result] && from.after[cut.source] != to.after[cut.result])
        continue;
      reshape_group(&view, previous, cut);
      previous = cut;
      break;
    }
  reshape_group(&view, previous, (Cut){source->rank, shape->rank});
  return view;
}

View view_expand(const Shape *source, const Shape *shape) {
  View view = aligned_view(source, shape);
  Expr zero = expr_constant(source->pool, 0), one = expr_constant(source->pool, 1);
  for (int axis = 0; axis < source->rank; axis++)
    if (source->sizes[axis] != shape->sizes[axis])
      view.indices[axis] = expr_select(expr_equal(source->sizes[axis], one), zero, view.indices[axis]);
  return view;
}

View view_slice(const Shape *source, int axis, Expr start, Expr count, Expr step) {
  View view = resized_view(source, axis, count);
  view.indices[axis] = expr_add(start, expr_mul(view.indices[axis], step));
  return view;
}

View view_pad(const Shape *source, int axis, Expr before, Expr after) {
  Expr size = source->sizes[axis];
  View view = resized_view(source, axis, expr_add(expr_add(size, before), after));
  Expr index = expr_sub(view.indices[axis], before);
  Expr past_start = expr_less_equal(expr_constant(source->pool, 0), index);
  view.indices[axis] = index;
  view.valid = expr_and(past_start, expr_less(index, size));
  return view;
}

View view_window(const Shape *source, int axis, Expr size, Expr stride, Expr dilation) {
  Expr span = expr_plus(expr_mul(expr_plus(size, -1), dilation), 1);
  Expr count = expr_plus(expr_div_positive(expr_sub(source->sizes[axis], span), stride), 1);
  View view = resized_view(source, axis, count);
  shape_append(&view.shape, size);
  Expr start = expr_mul(view.indices[axis], stride);
  view.indices[axis] = expr_add(start, expr_mul(shape_index(&view.shape, source->rank), dilation));
  return view;
}
