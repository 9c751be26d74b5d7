// Scopes, and the handles (tensors and expressions) that they hold.
#pragma once

#include "base/arena.h"

// The first member of a tensor or an expression, which is freed once it has neither a scope nor a keep.
typedef struct Handle {
  struct HandleList *list;  // NULL in the static handles that all contexts share
  struct Handle *previous, *next, *next_in_scope;
  int64_t keeps;
  bool is_scoped;
  bool is_old;  // it has outlived a collection
} Handle;

typedef struct HandleList {
  Handle *first, *last;  // oldest first
  int count;
} HandleList;

typedef struct Scope {
  struct OuterScope *outer;  // NULL in the context's own
  Handle *handles;
  LIST(struct tg_view *) views;
  int merged;  // scopes begun inside it when there was no memory, which are one with it
} Scope;

// A scope that waits for those inside it to end.
typedef struct OuterScope {
  Scope scope;
  Arena arena;
} OuterScope;

// Raises. Zeroed memory that begins with a Handle, which the innermost scope holds.
void *handle_new(tg_context *context, HandleList *list, size_t bytes);
// For a handle that is handed out again: has the innermost scope hold it, unless a scope does.
void handle_lend(tg_context *context, Handle *handle);
// Never raises. A copy in the innermost scope, or NULL when memory runs out.
const char *scope_text(tg_context *context, const char *text);
// Ends every scope, and frees every handle, kept or not.
void scopes_free(tg_context *context);
