// What follows from a set of conditions, and the simplifications that it allows, within one pool.
#pragma once

#include "symbolic/expr.h"

typedef struct Knowledge Knowledge;

// `known`, which may be NULL and stays as it is, with one more condition; NULL when they conflict.
Knowledge *knowledge_with(Arena *arena, const Knowledge *known, Expr condition);
// An expression that equals `e` wherever the conditions hold.
Expr knowledge_simplify(Knowledge *knowledge, Expr e);
