// The public movements of views.
#include "base/integer.h"
#include "context/view.h"

static Expr integer(const tg_view *view, int64_t value) {
  return expr_constant(view->view.shape.pool, value);
}
static int axis_of(const tg_view *view, const ViewStep *step) {
  return resolve_axis(step->axis, view->view.shape.rank);
}
static void move(tg_view *view, View movement) { move_view(view, movement, 0); }

static Expr argument_or_one(const tg_view *view, const ViewStep *step, int position) {
  return step->arguments[position] ? step->arguments[position] : integer(view, 1);
}

static bool moves_along(const tg_view *view, int axis) { return view->flat_index->indices & bit(axis); }

static void permute(tg_view *view, const ViewStep *step) {
  move(view, view_permute(&view->view.shape, step->order));
}

static tg_view *request_permutation(const ViewRequest *request) {
  int rank = request->view->view.shape.rank;
  ViewStep step = {.apply = permute};
  check_list(request->order, request->count, "axes");
  for (int i = 0; i < request->count && i < rank; i++) step.order[i] = resolve_axis(request->order[i], rank);
  check_permutation(step.order, request->count, rank);
  return take_view_step(request->context, request->view, &step);
}

static void insert_axis(tg_view *view, int axis, Expr size) {
  const Shape *old = &view->view.shape;
  View movement = {.shape = {.pool = old->pool}, .source = *old, .valid = integer(view, 1)};
  require_at_least(view, size, 0, "a size");
  for (int at = 0; at <= old->rank; at++)
    shape_append(&movement.shape, at == axis ? size : old->sizes[at - (at > axis)]);
  for (int at = 0; at < old->rank; at++)
    movement.indices[at] = shape_index(&movement.shape, at + (at >= axis));
  move(view, movement);
}

static void add_axis(tg_view *view, const ViewStep *step) {
  insert_axis(view, resolve_axis(step->axis, view->view.shape.rank + 1), argument_or_one(view, step, 0));
}

static void expand(tg_view *view, const ViewStep *step) {
  while (view->view.shape.rank < step->sizes.rank) insert_axis(view, 0, integer(view, 1));
  check_expand(&view->conditions, &view->view.shape, &step->sizes);
  move(view, view_expand(&view->view.shape, &step->sizes));
}

static void remove_axis(tg_view *view, const ViewStep *step) {
  const Shape *old = &view->view.shape;
  int axis = axis_of(view, step);
  Expr size = old->sizes[axis], one = integer(view, 1);
  bool is_uniform = !moves_along(view, axis) && !(view->view.valid->indices & bit(axis));
  require(&view->conditions, is_uniform ? expr_less_equal(one, size) : expr_equal(size, one),
          "cannot remove axis %d of %s: it must have size 1, or be broadcast and not empty", axis,
          shape_text(&view->context->arena, old));
  View movement = {.shape = {.pool = old->pool}, .source = *old, .valid = one};
  for (int at = 0; at < old->rank; at++) {
    if (at != axis) shape_append(&movement.shape, old->sizes[at]);
    movement.indices[at] =
        at == axis ? integer(view, 0) : shape_index(&movement.shape, movement.shape.rank - 1);
  }
  move(view, movement);
}

static void slice(tg_view *view, const ViewStep *step) {
  int axis = axis_of(view, step);
  Expr size = view->view.shape.sizes[axis];
  Range range =
      resolve_slice(&view->conditions, size, step->arguments[0], step->arguments[1], step->arguments[2]);
  view->is_sliced |= range.count != size && moves_along(view, axis);
  move(view, view_slice(&view->view.shape, axis, range.start, range.count, range.step));
}

static void flip(tg_view *view, const ViewStep *step) {
  slice(view, &(ViewStep){.axis = step->axis, .arguments = {NULL, NULL, integer(view, -1)}});
}

static void pad(tg_view *view, const ViewStep *step) {
  int axis = axis_of(view, step);
  Expr before = step->arguments[0], after = step->arguments[1];
  View movement = view_pad(&view->view.shape, axis, before, after);
  require_at_least(view, movement.shape.sizes[axis], 0, "the size after padding");
  view->is_sliced |= !expr_proves_nonnegative(before) || !expr_proves_nonnegative(after);
  move_view(view, movement, step->fill);
}

// The axis at `count` times its size, with an index that the caller must still fold into the source.
static View lengthened(tg_view *view, int axis, Expr count) {
  const Shape *old = &view->view.shape;
  require_at_least(view, count, 0, "the number of repeats");
  return view_slice(old, axis, integer(view, 0), expr_mul(old->sizes[axis], count), integer(view, 1));
}

static void repeat(tg_view *view, const ViewStep *step) {
  int axis = axis_of(view, step);
  View movement = lengthened(view, axis, step->arguments[0]);
  movement.indices[axis] = expr_div_positive(movement.indices[axis], step->arguments[0]);
  move(view, movement);
}

static void tile(tg_view *view, const ViewStep *step) {
  int axis = axis_of(view, step);
  View movement = lengthened(view, axis, step->arguments[0]);
  movement.indices[axis] = expr_mod_positive(movement.indices[axis], movement.source.sizes[axis]);
  move(view, movement);
}

static void reshape(tg_view *view, const ViewStep *step) {
  Shape shape = resolve_reshape(&view->conditions, &view->view.shape, &step->sizes);
  move(view, view_reshape(&view->view.shape, &shape));
}

static void window(tg_view *view, const ViewStep *step) {
  int axis = axis_of(view, step);
  Expr size = step->arguments[0], stride = argument_or_one(view, step, 1),
       dilation = argument_or_one(view, step, 2);
  require_at_least(view, size, 1, "the size of a window");
  require_at_least(view, stride, 1, "the stride of a window");
  require_at_least(view, dilation, 1, "the dilation of a window");
  View movement = view_window(&view->view.shape, axis, size, stride, dilation);
  require_at_least(view, movement.shape.sizes[axis], 0, "the number of windows that fit");
  view->is_sliced |= !expr_is(stride, 1) || !expr_is(dilation, 1);
  move(view, movement);
}

tg_view *tg_view_permute(tg_view *view, const int64_t *order, int count) {
  return build_view(
      (ViewRequest){.fulfil = request_permutation, .view = view, .order = order, .count = count});
}

tg_view *tg_view_expand(tg_view *view, tg_expr *const *sizes, int rank) {
  return build_view((ViewRequest){.view = view, .apply = expand, .sizes = sizes, .count = rank});
}

tg_view *tg_view_add_axis(tg_view *view, int axis, tg_expr *size) {
  return build_view((ViewRequest){.view = view, .apply = add_axis, .axis = axis, .arguments = {size}});
}

tg_view *tg_view_remove_axis(tg_view *view, int axis) {
  return build_view((ViewRequest){.view = view, .apply = remove_axis, .axis = axis});
}

tg_view *tg_view_slice(tg_view *view, int axis, tg_expr *start, tg_expr *stop, tg_expr *step) {
  return build_view(
      (ViewRequest){.view = view, .apply = slice, .axis = axis, .arguments = {start, stop, step}});
}

tg_view *tg_view_pad(tg_view *view, int axis, tg_expr *before, tg_expr *after, double fill) {
  return build_view((ViewRequest){.view = view,
                                  .apply = pad,
                                  .axis = axis,
                                  .fill = fill,
                                  .arguments = {before, after},
                                  .required_arguments = 2});
}

tg_view *tg_view_flip(tg_view *view, int axis) {
  return build_view((ViewRequest){.view = view, .apply = flip, .axis = axis});
}

tg_view *tg_view_repeat(tg_view *view, int axis, tg_expr *count) {
  return build_view((ViewRequest){
      .view = view, .apply = repeat, .axis = axis, .arguments = {count}, .required_arguments = 1});
}

tg_view *tg_view_tile(tg_view *view, int axis, tg_expr *count) {
  return build_view((ViewRequest){
      .view = view, .apply = tile, .axis = axis, .arguments = {count}, .required_arguments = 1});
}

tg_view *tg_view_reshape(tg_view *view, tg_expr *const *sizes, int rank) {
  return build_view((ViewRequest){.view = view, .apply = reshape, .sizes = sizes, .count = rank});
}

tg_view *tg_view_window(tg_view *view, int axis, tg_expr *size, tg_expr *stride, tg_expr *dilation) {
  return build_view((ViewRequest){.view = view,
                                  .apply = window,
                                  .axis = axis,
                                  .arguments = {size, stride, dilation},
                                  .required_arguments = 1});
}
