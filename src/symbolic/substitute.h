// The step that all rewriting shares.
#pragma once

#include "symbolic/expr.h"

typedef Expr Transform(void *state, Expr operand);

// Builds `e` again in `pool` from its transformed operands, and so simplifies it. `e` is no symbol.
Expr expr_rebuild(ExprPool *pool, Expr e, Transform *transform, void *state);
