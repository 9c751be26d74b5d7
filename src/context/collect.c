// Frees the part of a context's graph that no handle reaches, by moving the rest to a new graph.
#include "base/integer.h"
#include "context/view.h"
#include "ops/compact.h"

// Less than this is not worth a collection, which also forgets what the pool has proved.
enum { LEAST_GARBAGE = 512 << 10 };

static void keep_shape(Compactor *compactor, Shape *shape) {
  for (int axis = 0; axis < shape->rank; axis++) compactor_keep_expr(compactor, &shape->sizes[axis]);
}

static void keep_view(Compactor *compactor, tg_view *view) {
  keep_shape(compactor, &view->view.shape);
  keep_shape(compactor, &view->view.source);
  for (int axis = 0; axis < view->view.source.rank; axis++)
    compactor_keep_expr(compactor, &view->view.indices[axis]);
  compactor_keep_expr(compactor, &view->view.valid);
  compactor_keep_expr(compactor, &view->flat_index);
  FOR_EACH (padding, &view->paddings) compactor_keep_expr(compactor, &padding->inside);
  FOR_EACH (guard, &view->conditions.guards) compactor_keep_expr(compactor, &guard->condition);
  FOR_EACH (assumption, &view->conditions.assumptions) compactor_keep_expr(compactor, assumption);
  keep_shape(compactor, &view->step.sizes);
  for (int i = 0; i < COUNT_OF(view->step.arguments); i++)
    compactor_keep_expr(compactor, &view->step.arguments[i]);
  FOR_EACH (variable, &view->step.substitution.variables) compactor_keep_expr(compactor, variable);
  FOR_EACH (value, &view->step.substitution.values) compactor_keep_expr(compactor, value);
}

static const Scope *outer_of(const Scope *scope) { return scope->outer ? &scope->outer->scope : NULL; }

static void keep_roots(Compactor *compactor, tg_context *context) {
  for (Handle *handle = context->tensors.first; handle; handle = handle->next) {
    compactor_keep_layer(compactor, &((tg_tensor *)handle)->layer);
    compactor_keep_node(compactor, &((tg_tensor *)handle)->node);
  }
  for (Handle *handle = context->exprs.first; handle; handle = handle->next)
    compactor_keep_expr(compactor, &((tg_expr *)handle)->expr);
  for (const Scope *scope = &context->scope; scope; scope = outer_of(scope))
    FOR_EACH (view, &scope->views) keep_view(compactor, *view);
}

// Values that every tensor reaches only through later ones are of no more use.
static void forget_hidden_values(tg_context *context, Arena *scratch) {
  LayerList roots = {0};
  for (Handle *handle = context->tensors.first; handle; handle = handle->next)
    PUSH(scratch, &roots, ((tg_tensor *)handle)->layer);
  LayerList pending = graph_pending_layers(scratch, roots.items, roots.count),
            all = graph_live_layers(scratch, roots.items, roots.count);
  Map in_use = {0};
  FOR_EACH (layer, &pending) map_add(scratch, &in_use, *layer);
  FOR_EACH (layer, &all)
    if (!map_get(&in_use, *layer)) (*layer)->values = NULL;
}

static Graph *try_compacting(tg_context *context, Arena *scratch, Arena *owner) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return NULL;
  if (context->remembers) forget_hidden_values(context, scratch);
  Compactor *compactor = compactor_new(scratch, context->graph);
  keep_roots(compactor, context);
  Graph *graph = compactor_move(compactor, owner);
  trap_leave(&trap);
  return graph;
}

static void settle_in(tg_context *context) {
  ExprPool *pool = context->graph->pool;
  for (const Scope *scope = &context->scope; scope; scope = outer_of(scope))
    FOR_EACH (view, &scope->views)
      (*view)->view.shape.pool = (*view)->view.source.pool = (*view)->step.sizes.pool = pool;
  for (Handle *handle = context->tensors.first; handle; handle = handle->next) handle->is_old = true;
}

// A collection that failed counts too, so that the next waits as long.
static void start_counting(tg_context *context) {
  context->collected.graph_bytes = graph_held_bytes(context->graph);
  context->collected.arena_bytes = context->graph->arena.bytes;
  context->collected.bytes_per_handle =
      graph_held_bytes(context->graph) / (size_t)max_int(context->tensors.count, 1);
  context->collected.suspected_bytes = 0;
}

bool context_collect(tg_context *context) {
  if (context->builders) return false;
  Arena scratch = {0}, unwanted = {0};
  Graph *graph = try_compacting(context, &scratch, &unwanted);
  arena_free(&scratch);
  if (graph) {
    Arena owner = unwanted;
    unwanted = context->graph_owner;
    context->graph_owner = owner;
    context->graph = graph;
    settle_in(context);
  }
  start_counting(context);
  arena_free(&unwanted);  // last, since it calls the user's release functions
  return graph != NULL;
}

// The work is that of copying the arena, since blobs stay where they are. Waiting for as many bytes of
// possible garbage keeps the time linear, and still frees a large constant at once.
void context_collect_if_due(tg_context *context) {
  size_t grown = graph_held_bytes(context->graph) - context->collected.graph_bytes;
  if (grown + context->collected.suspected_bytes > context->collected.arena_bytes + LEAST_GARBAGE)
    context_collect(context);
}
