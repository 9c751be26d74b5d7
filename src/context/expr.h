// What stands behind tg_expr, for the public functions that take or give one.
#pragma once

#include "context/context.h"
#include "tgjit/expr.h"

struct tg_expr {
  Handle handle;
  tg_context *context;    // NULL only in the shared expressions that report a null argument or no memory
  Expr expr;              // NULL when poisoned
  const tg_error *error;  // the first error on the way to a poisoned expression, else NULL
};

// Raises when memory runs out.
tg_expr *wrap_expr(tg_context *context, Expr expr);
// Raises the error that `expr` carries, or one that says it is NULL or belongs to another context.
Expr unwrap_expr(const tg_context *context, const tg_expr *expr);
// Never raises. Copies the error; `context` may be NULL.
tg_expr *poisoned_expr(tg_context *context, const tg_error *error);

// ---- Shared with views ----

extern const tg_error NO_MEMORY_ERROR, NULL_ARGUMENT_ERROR;

// Never raises. A copy that lives as long as the innermost scope, or else one of the two above.
const tg_error *keep_error(tg_context *context, const tg_error *error);
// Raises unless the pointer and the count make a list.
void check_list(const void *items, int count, const char *what);

typedef struct {
  ExprList variables, values;
} Substitution;

// Requires the lists to pair variables with values that they may take. The result lives in the scope.
Substitution unwrap_substitution(tg_context *context, tg_expr *const *variables, int variable_count,
                                 tg_expr *const *values, int value_count);
// Raises unless there is one value that the user's bindings give the name.
int64_t bound_value(const char *name, const tg_binding *bindings, int count);
