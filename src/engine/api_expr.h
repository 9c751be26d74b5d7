// What stands behind tg_expr, for the public functions that take or give one.
#pragma once

#include "engine/context.h"
#include "tgjit/expr.h"

struct tg_expr {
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
