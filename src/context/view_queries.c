// The public questions about a view.
#include <inttypes.h>

#include "base/integer.h"
#include "context/view.h"

static const tg_error *error_of(const tg_view *view) { return view ? view->error : &NULL_ARGUMENT_ERROR; }

tg_status tg_view_status(const tg_view *view, tg_error *error) {
  return error_of(view) ? copy_error(error, error_of(view)) : TG_OK;
}

int tg_view_rank(const tg_view *view) { return error_of(view) ? -1 : view->view.shape.rank; }
int tg_view_padding_count(const tg_view *view) { return error_of(view) ? -1 : view->paddings.count; }
bool tg_view_is_contiguous(const tg_view *view) { return !error_of(view) && view->is_contiguous; }
bool tg_view_is_sliced(const tg_view *view) { return !error_of(view) && view->is_sliced; }
bool tg_view_is_padded(const tg_view *view) { return tg_view_padding_count(view) > 0; }

bool tg_view_is_broadcast(const tg_view *view, int axis) {
  int rank = tg_view_rank(view);
  if (rank < 0 || axis < -rank || axis >= rank) return false;
  axis = resolve_axis(axis, rank);
  return view->view.shape.sizes[axis]->bounds.high > 1 && !(view->flat_index->indices & bit(axis));
}

// ---- Expressions ----

// `number` is an axis, a level, or unused.
typedef Expr Query(const tg_view *view, int number);

static tg_expr *ask(Query *query, const tg_view *view, int number) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return poisoned_expr(view ? view->context : NULL, caught_error());
  check_view(view);
  tg_expr *answer = wrap_expr(view->context, query(view, number));
  trap_leave(&trap);
  return answer;
}

static Expr size_along(const tg_view *view, int axis) {
  return view->view.shape.sizes[resolve_axis(axis, view->view.shape.rank)];
}

static Expr index_along(const tg_view *view, int axis) {
  return shape_index(&view->view.shape, resolve_axis(axis, view->view.shape.rank));
}

static Expr stride_along(const tg_view *view, int axis) {
  Expr stride = NULL, rest = NULL;
  if (!expr_split_linear(view->flat_index, resolve_axis(axis, view->view.shape.rank), &stride, &rest))
    raise_error(TG_ERROR_SHAPE, "axis %d has no single stride: the flat index is %s", axis,
                expr_text(&view->context->arena, view->flat_index));
  return stride;
}

static Expr inside_padding(const tg_view *view, int level) {
  if (level < 0 || level >= view->paddings.count)
    raise_error(TG_ERROR_ARGUMENT, "level %d is out of range for %d paddings", level, view->paddings.count);
  return view->paddings.items[level].inside;
}

static Expr offset_of(const tg_view *view) {
  Expr zeros[MAX_RANK];
  for (int axis = 0; axis < MAX_RANK; axis++) zeros[axis] = expr_constant(view->view.shape.pool, 0);
  return expr_substitute_indices(view->flat_index, zeros, MAX_RANK);
}

static Expr guard_of(const tg_view *view) {
  Expr all = expr_constant(view->view.shape.pool, 1);
  for (int i = 0; i < view->conditions.guards.count; i++)
    all = expr_and(all, view->conditions.guards.items[i].condition);
  return all;
}

typedef enum { COUNT, PHYSICAL_COUNT, GUARD, FLAT_INDEX, VALID, OFFSET } Property;

static Expr property(const tg_view *view, int which) {
  switch ((Property)which) {
    case COUNT: return shape_count(&view->view.shape);
    case PHYSICAL_COUNT: return shape_count(&view->view.source);
    case GUARD: return guard_of(view);
    case FLAT_INDEX: return view->flat_index;
    case VALID: return view->view.valid;
    case OFFSET: break;
  }
  return offset_of(view);
}

tg_expr *tg_view_size(const tg_view *view, int axis) { return ask(size_along, view, axis); }
tg_expr *tg_view_index(const tg_view *view, int axis) { return ask(index_along, view, axis); }
tg_expr *tg_view_stride(const tg_view *view, int axis) { return ask(stride_along, view, axis); }
tg_expr *tg_view_count(const tg_view *view) { return ask(property, view, COUNT); }
tg_expr *tg_view_physical_count(const tg_view *view) { return ask(property, view, PHYSICAL_COUNT); }
tg_expr *tg_view_guard(const tg_view *view) { return ask(property, view, GUARD); }
tg_expr *tg_view_flat_index(const tg_view *view) { return ask(property, view, FLAT_INDEX); }
tg_expr *tg_view_valid(const tg_view *view) { return ask(property, view, VALID); }
tg_expr *tg_view_offset(const tg_view *view) { return ask(property, view, OFFSET); }

tg_expr *tg_view_padding(const tg_view *view, int level, double *fill) {
  tg_expr *inside = ask(inside_padding, view, level);
  if (fill && !inside->error) *fill = view->paddings.items[level].fill;
  return inside;
}

// ---- Elements ----

static int64_t locate(const tg_view *view, const int64_t *indices, int rank, double *fill) {
  const Shape *shape = &view->view.shape;
  Bindings bindings = {.indices = indices};
  check_list(indices, rank, "indices");
  if (rank != shape->rank) raise_error(TG_ERROR_SHAPE, "%d indices do not fit rank %d", rank, shape->rank);
  for (int axis = 0; axis < rank; axis++) {
    int64_t size = expr_evaluate(shape->sizes[axis], &bindings);
    if (indices[axis] < 0 || indices[axis] >= size)
      raise_error(TG_ERROR_INDEX, "index %" PRId64 " is out of range for axis %d, of size %" PRId64,
                  indices[axis], axis, size);
  }
  for (int level = 0; level < view->paddings.count; level++) {
    if (expr_evaluate(view->paddings.items[level].inside, &bindings)) continue;
    if (fill) *fill = view->paddings.items[level].fill;
    return -1;
  }
  return expr_evaluate(view->flat_index, &bindings);
}

tg_status tg_view_locate(const tg_view *view, const int64_t *indices, int rank, int64_t *position,
                         double *fill, tg_error *error) {
  if (error_of(view)) return copy_error(error, error_of(view));
  if (!position) return set_error(error, TG_ERROR_ARGUMENT, "the place for the position is NULL");
  if (view->conditions.guards.count)
    return set_error(error, TG_ERROR_ARGUMENT, "the view has guards: resolve it first");
  Trap trap;
  if (TRAPPED(&trap, NULL)) return copy_error(error, caught_error());
  *position = locate(view, indices, rank, fill);
  trap_leave(&trap);
  return TG_OK;
}
