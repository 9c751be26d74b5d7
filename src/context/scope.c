// Scopes and keeps, which decide how long handles live.

#include "base/memory.h"
#include "context/expr.h"
#include "context/tensor.h"
#include "tgjit/lazy.h"

// ---- Handles ----

void handle_lend(tg_context *context, Handle *handle) {
  if (!handle->list || handle->is_scoped) return;
  handle->is_scoped = true;
  handle->next_in_scope = context->scope.handles;
  context->scope.handles = handle;
}

void *handle_new(tg_context *context, HandleList *list, size_t bytes) {
  Handle *handle = memory_allocate(bytes);
  if (!handle) raise_out_of_memory();
  *handle = (Handle){.list = list, .previous = list->last};
  *(list->last ? &list->last->next : &list->first) = handle;
  list->last = handle;
  list->count++;
  handle_lend(context, handle);
  return handle;
}

static void free_if_unheld(tg_context *context, Handle *handle) {
  if (handle->is_scoped || handle->keeps) return;
  HandleList *list = handle->list;
  *(handle->previous ? &handle->previous->next : &list->first) = handle->next;
  *(handle->next ? &handle->next->previous : &list->last) = handle->previous;
  list->count--;
  if (handle->is_old) context->collected.suspected_bytes += context->collected.bytes_per_handle;
  memory_free(handle);
}

static void keep(Handle *handle) {
  if (handle->list) handle->keeps++;
}

static void release(tg_context *context, Handle *handle) {
  if (!handle->keeps) return;
  handle->keeps--;
  free_if_unheld(context, handle);
  context_collect_if_due(context);
}

tg_tensor *tg_keep(tg_tensor *tensor) {
  if (tensor) keep(&tensor->handle);
  return tensor;
}

void tg_release(tg_tensor *tensor) {
  if (tensor) release(tensor->context, &tensor->handle);
}

tg_expr *tg_expr_keep(tg_expr *expr) {
  if (expr) keep(&expr->handle);
  return expr;
}

void tg_expr_release(tg_expr *expr) {
  if (expr) release(expr->context, &expr->handle);
}

// ---- Scopes ----

void tg_scope_begin(tg_context *context) {
  if (!context) return;
  OuterScope *outer = memory_allocate(sizeof *outer);
  if (!outer) {
    context->scope.merged++;
    return;
  }
  *outer = (OuterScope){context->scope, context->arena};
  context->scope = (Scope){.outer = outer};
  context->arena = (Arena){0};
}

static void close_scope(tg_context *context) {
  OuterScope *outer = context->scope.outer;
  for (Handle *handle = context->scope.handles, *next = NULL; handle; handle = next) {
    next = handle->next_in_scope;
    handle->is_scoped = false;
    free_if_unheld(context, handle);
  }
  arena_free(&context->arena);
  context->scope = outer ? outer->scope : (Scope){0};
  if (outer) context->arena = outer->arena;
  memory_free(outer);
}

void tg_scope_end(tg_context *context) {
  if (!context) return;
  if (context->scope.merged) {
    context->scope.merged--;
  } else if (context->scope.outer) {
    close_scope(context);
    context_collect_if_due(context);
  }
}

tg_tensor *tg_scope_return(tg_tensor *tensor) {
  if (!tensor || !tensor->context) return tensor;
  tg_scope_end(tg_keep(tensor)->context);
  tensor->handle.keeps--;
  return tensor_pass_on(tensor);
}

const char *scope_text(tg_context *context, const char *text) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return NULL;
  const char *copy = arena_format(&context->arena, "%s", text);
  trap_leave(&trap);
  return copy;
}

static void free_handles(HandleList *list) {
  for (Handle *handle = list->first, *next = NULL; handle; handle = next) {
    next = handle->next;
    memory_free(handle);
  }
  *list = (HandleList){0};
}

void scopes_free(tg_context *context) {
  while (context->scope.outer) close_scope(context);
  close_scope(context);
  free_handles(&context->tensors);
  free_handles(&context->exprs);
}
