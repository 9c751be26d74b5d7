// Recursive walks that take linear time over shared operands, and leave the pool alone.
#pragma once

#include "symbolic/expr.h"

typedef union {
  Expr expr;
  int64_t value;
  double real;
} Visited;

typedef struct Walk Walk;
// Reaches the operands of `e` through walk_into.
typedef Visited Visit(Walk *walk, Expr e);

struct Walk {
  Visit *visit;
  void *state;
  Arena *arena;  // NULL in a walk that is too short to be worth a memo
  Map memo;
};

Visited walk_from(Expr root, Visit *visit, void *state);
Visited walk_into(Walk *walk, Expr e);
