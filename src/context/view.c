// How public views are built: one checked step at a time, from a source.
#include "context/view.h"

#include <inttypes.h>
#include <math.h>

#include "base/integer.h"

static tg_view *poisoned_view(tg_context *context, const tg_error *error) {
  // Nothing writes to a finished view, so these can be shared.
  static const tg_view no_memory = {.error = &NO_MEMORY_ERROR},
                       null_argument = {.error = &NULL_ARGUMENT_ERROR};
  if (!context) return (tg_view *)(error->code == TG_ERROR_MEMORY ? &no_memory : &null_argument);
  Trap trap;
  if (TRAPPED(&trap, NULL)) return (tg_view *)&no_memory;
  tg_view *poisoned = NEW(&context->arena, tg_view);
  trap_leave(&trap);
  poisoned->context = context;
  poisoned->error = keep_error(context, error);
  return poisoned;
}

void check_view(const tg_view *view) {
  if (!view) raise_error(TG_ERROR_ARGUMENT, "a view is NULL");
  if (view->error) raise_again(view->error);
}

static void check_rank(int rank) {
  if (rank > TG_MAX_RANK)
    raise_error(TG_ERROR_LIMIT, "a view has %d axes, and at most %d are allowed", rank, TG_MAX_RANK);
}

static Expr unwrap_argument(tg_context *context, const tg_expr *argument) {
  Expr e = unwrap_expr(context, argument);
  if (e->indices)
    raise_error(TG_ERROR_ARGUMENT, "the argument %s of a view uses an index", expr_text(&context->arena, e));
  return e;
}

Shape unwrap_sizes(tg_context *context, tg_expr *const *sizes, int rank) {
  check_list((const void *)sizes, rank, "sizes");
  check_rank(rank);
  Shape shape = {.pool = context->graph->pool};
  for (int axis = 0; axis < rank; axis++) shape_append(&shape, unwrap_argument(context, sizes[axis]));
  return shape;
}

void require_at_least(tg_view *view, Expr value, int64_t least, const char *what) {
  Expr holds = expr_less_equal(expr_constant(value->pool, least), value);
  if (expr_is(holds, 1)) return;
  require(&view->conditions, holds, "%s must be at least %" PRId64 ", and is %s", what, least,
          expr_text(&view->context->arena, value));
}

static bool same_fill(double a, double b) {
  return (a == b && !signbit(a) == !signbit(b)) || (isnan(a) && isnan(b));
}

void add_padding(tg_view *view, Padding padding) {
  if (expr_is(padding.inside, 1)) return;
  Padding *above = view->paddings.count ? &view->paddings.items[view->paddings.count - 1] : NULL;
  if (above && same_fill(above->fill, padding.fill))
    above->inside = expr_and(above->inside, padding.inside);
  else
    PUSH(&view->context->arena, &view->paddings, padding);
}

void move_view(tg_view *view, View movement, double fill) {
  check_rank(movement.shape.rank);
  const Padding *earlier = view->paddings.items;
  int earlier_count = view->paddings.count;
  view->paddings = (PaddingList){0};
  add_padding(view, (Padding){movement.valid, fill});
  for (int level = 0; level < earlier_count; level++) {
    Expr inside = expr_substitute_indices(earlier[level].inside, movement.indices, movement.source.rank);
    add_padding(view, (Padding){inside, earlier[level].fill});
  }
  view->view = view_compose(&movement, &view->view);
}

static void derive_properties(tg_view *view) {
  const View *mapping = &view->view;
  View plain = view_identity(&mapping->shape);
  Expr count = shape_count(&mapping->shape);
  view->flat_index = view_flat_index(mapping);
  bool in_order = !expr_sub(view->flat_index, view_flat_index(&plain))->indices;
  view->is_contiguous = expr_is(count, 0) || (in_order && expr_is(mapping->valid, 1));
  if (view->is_contiguous) view->is_sliced = count != shape_count(&mapping->source);
}

tg_view *take_view_step(tg_context *context, const tg_view *before, const ViewStep *step) {
  tg_view *view = NEW(&context->arena, tg_view);
  if (before) *view = *before;
  view->context = context;
  view->before = before;
  view->step = *step;
  // With no room left, the next guard moves the list, which earlier views share.
  view->conditions = (Conditions){.arena = &context->arena, .guards = view->conditions.guards};
  view->conditions.guards.capacity = view->conditions.guards.count;
  step->apply(view, step);
  derive_properties(view);
  PUSH(&context->arena, &context->scope.views, view);
  return view;
}

static tg_view *take_requested_step(const ViewRequest *request) {
  ViewStep step = {.apply = request->apply, .axis = request->axis, .fill = request->fill};
  step.sizes = unwrap_sizes(request->context, request->sizes, request->count);
  for (int i = 0; i < COUNT_OF(step.arguments); i++)
    if (request->arguments[i] || i < request->required_arguments)
      step.arguments[i] = unwrap_argument(request->context, request->arguments[i]);
  return take_view_step(request->context, request->view, &step);
}

static tg_view *trapped(const ViewRequest *request) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return poisoned_view(request->context, caught_error());
  tg_view *view = (request->fulfil ? request->fulfil : take_requested_step)(request);
  trap_leave(&trap);
  return view;
}

tg_view *build_view(ViewRequest request) {
  if (request.view && request.view->error) return (tg_view *)request.view;
  if (request.view) request.context = request.view->context;
  return request.context ? trapped(&request) : poisoned_view(NULL, &NULL_ARGUMENT_ERROR);
}

// ---- Sources ----

static void start_plain(tg_view *view, const ViewStep *step) {
  for (int axis = 0; axis < step->sizes.rank; axis++)
    require_at_least(view, step->sizes.sizes[axis], 0, "a size");
  view->view = view_identity(&step->sizes);
  view->paddings = (PaddingList){0};
  view->is_sliced = false;
}

static void start_broadcast(tg_view *view, const ViewStep *step) {
  start_plain(view, step);
  view->view.source.rank = 0;
}

static void start_copy(tg_view *view, const ViewStep *step) {
  (void)step;
  start_plain(view, &(ViewStep){.sizes = view->view.shape});
}

static tg_view *start_from_text(const ViewRequest *request) {
  if (!request->text) raise_error(TG_ERROR_ARGUMENT, "the text of a shape is NULL");
  ExprPool *pool = request->context->graph->pool;
  ExprList sizes = expr_parse_list(&request->context->arena, pool, request->text);
  check_rank(sizes.count);
  return take_view_step(request->context, NULL,
                        &(ViewStep){start_plain, .sizes = shape_of(pool, sizes.items, sizes.count)});
}

tg_view *tg_view_new(tg_context *context, tg_expr *const *sizes, int rank) {
  return build_view((ViewRequest){.context = context, .apply = start_plain, .sizes = sizes, .count = rank});
}

tg_view *tg_view_parse(tg_context *context, const char *sizes) {
  return build_view((ViewRequest){.fulfil = start_from_text, .context = context, .text = sizes});
}

tg_view *tg_view_all_broadcast(tg_context *context, tg_expr *const *sizes, int rank) {
  return build_view(
      (ViewRequest){.context = context, .apply = start_broadcast, .sizes = sizes, .count = rank});
}

tg_view *tg_view_contiguous(tg_view *view) {
  return build_view((ViewRequest){.view = view, .apply = start_copy});
}
