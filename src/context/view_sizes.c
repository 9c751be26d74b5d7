// The public functions that give a view other sizes.
#include "context/view.h"

static Expr substituted(Expr e, const Substitution *pairs) {
  return expr_substitute(e, pairs->variables.items, pairs->values.items, pairs->values.count);
}

static void substitute_in_shape(Shape *shape, const Substitution *pairs) {
  for (int axis = 0; axis < shape->rank; axis++) shape->sizes[axis] = substituted(shape->sizes[axis], pairs);
}

_Noreturn static void raise_broken(Arena *arena, const Guard *guard, const Substitution *pairs) {
  Text text = {.arena = arena};
  for (int i = 0; i < pairs->values.count; i++)
    if (expr_contains(guard->condition, pairs->variables.items[i]))
      text_append(&text, ", %s = %s", expr_text(arena, pairs->variables.items[i]),
                  expr_text(arena, pairs->values.items[i]));
  raise_error(TG_ERROR_GUARD, "%s (needs %s%s)", guard->meaning, expr_text(arena, guard->condition),
              text_string(&text));
}

static void substitute_in_guards(tg_view *view, const Substitution *pairs) {
  Conditions old = view->conditions;
  view->conditions = (Conditions){.arena = old.arena};
  FOR_EACH (guard, &old.guards) {
    Expr condition = substituted(guard->condition, pairs);
    if (expr_is(condition, 0)) raise_broken(old.arena, guard, pairs);
    require(&view->conditions, condition, "%s", guard->meaning);
  }
  for (int i = 0; i < pairs->values.count; i++) {
    if (pairs->variables.items[i]->indices || pairs->values.items[i]->indices)
      raise_error(TG_ERROR_ARGUMENT, "in a view, only symbols can be replaced, and by no index");
    require_at_least(view, pairs->values.items[i], 0, "a size");
  }
}

static void substitute(tg_view *view, const ViewStep *step) {
  const Substitution *pairs = &step->substitution;
  View *mapping = &view->view;
  substitute_in_guards(view, pairs);
  substitute_in_shape(&mapping->shape, pairs);
  substitute_in_shape(&mapping->source, pairs);
  for (int axis = 0; axis < mapping->source.rank; axis++)
    mapping->indices[axis] = substituted(mapping->indices[axis], pairs);
  mapping->valid = substituted(mapping->valid, pairs);
  PaddingList old = view->paddings;
  view->paddings = (PaddingList){0};
  FOR_EACH (padding, &old) add_padding(view, (Padding){substituted(padding->inside, pairs), padding->fill});
}

static tg_view *with_values(const ViewRequest *request, Substitution pairs) {
  return take_view_step(request->context, request->view,
                        &(ViewStep){.apply = substitute, .substitution = pairs});
}

static void add_pair(const ViewRequest *request, Substitution *pairs, Expr symbol, Expr value) {
  PUSH(&request->context->arena, &pairs->variables, symbol);
  PUSH(&request->context->arena, &pairs->values, value);
}

static ExprList symbols_of(const tg_view *view) {
  Arena *arena = &view->context->arena;
  const View *mapping = &view->view;
  ExprList symbols = {0};
  for (int axis = 0; axis < mapping->shape.rank; axis++)
    expr_collect_symbols(arena, mapping->shape.sizes[axis], &symbols);
  for (int axis = 0; axis < mapping->source.rank; axis++) {
    expr_collect_symbols(arena, mapping->source.sizes[axis], &symbols);
    expr_collect_symbols(arena, mapping->indices[axis], &symbols);
  }
  for (int i = 0; i < view->paddings.count; i++)
    expr_collect_symbols(arena, view->paddings.items[i].inside, &symbols);
  for (int i = 0; i < view->conditions.guards.count; i++)
    expr_collect_symbols(arena, view->conditions.guards.items[i].condition, &symbols);
  return symbols;
}

static tg_view *request_substitution(const ViewRequest *request) {
  return with_values(request, unwrap_substitution(request->context, request->sizes, request->count,
                                                  request->replacements, request->replacement_count));
}

static tg_view *request_unification(const ViewRequest *request) {
  check_view(request->partner);
  if (request->partner->context != request->context)
    raise_error(TG_ERROR_ARGUMENT, "a view belongs to another context");
  const Shape *own = &request->view->view.shape, *other = &request->partner->view.shape;
  Substitution pairs = {0};
  for (int distance = 1; distance <= own->rank && distance <= other->rank; distance++) {
    Expr size = own->sizes[own->rank - distance], partner = other->sizes[other->rank - distance];
    if (expr_is_unknown(size) && !expr_contains(partner, size) &&
        (!expr_is_unknown(partner) || partner->id < size->id))
      add_pair(request, &pairs, size, partner);
  }
  return with_values(request, pairs);
}

static tg_view *request_defaults(const ViewRequest *request) {
  ExprList symbols = symbols_of(request->view);
  Substitution pairs = {0};
  FOR_EACH (symbol, &symbols) {
    if (expr_is_unknown(*symbol)) add_pair(request, &pairs, *symbol, expr_constant((*symbol)->pool, 1));
  }
  return with_values(request, pairs);
}

static tg_view *request_resolution(const ViewRequest *request) {
  check_list(request->bindings, request->count, "bindings");
  ExprList symbols = symbols_of(request->view);
  Substitution pairs = {0};
  FOR_EACH (symbol, &symbols) {
    int64_t value = bound_value((*symbol)->symbol->name, request->bindings, request->count);
    add_pair(request, &pairs, *symbol, expr_constant((*symbol)->pool, value));
  }
  return with_values(request, pairs);
}

static tg_view *request_other_source(const ViewRequest *request) {
  tg_context *context = request->context;
  LIST(const ViewStep *) steps = {0};
  const tg_view *source = request->view;
  for (; source->before; source = source->before) PUSH(&context->arena, &steps, &source->step);
  ViewStep first = source->step;
  first.sizes = unwrap_sizes(context, request->sizes, request->count);
  if (first.sizes.rank != source->step.sizes.rank)
    raise_error(TG_ERROR_SHAPE, "cannot replace the sizes %s by %s: the ranks must be equal",
                shape_text(&context->arena, &source->step.sizes), shape_text(&context->arena, &first.sizes));
  tg_view *view = take_view_step(context, NULL, &first);
  while (steps.count) view = take_view_step(context, view, steps.items[--steps.count]);
  return view;
}

tg_view *tg_view_replace_sizes(tg_view *view, tg_expr *const *sizes, int rank) {
  return build_view(
      (ViewRequest){.fulfil = request_other_source, .view = view, .sizes = sizes, .count = rank});
}

tg_view *tg_view_substitute(tg_view *view, tg_expr *const *symbols, int symbol_count,
                            tg_expr *const *replacements, int replacement_count) {
  return build_view((ViewRequest){.fulfil = request_substitution,
                                  .view = view,
                                  .sizes = symbols,
                                  .count = symbol_count,
                                  .replacements = replacements,
                                  .replacement_count = replacement_count});
}

tg_view *tg_view_unify(tg_view *view, tg_view *partner) {
  return build_view((ViewRequest){.fulfil = request_unification, .view = view, .partner = partner});
}

tg_view *tg_view_default_unknowns(tg_view *view) {
  return build_view((ViewRequest){.fulfil = request_defaults, .view = view});
}

tg_view *tg_view_resolve(tg_view *view, const tg_binding *bindings, int binding_count) {
  return build_view((ViewRequest){
      .fulfil = request_resolution, .view = view, .bindings = bindings, .count = binding_count});
}
