// Solves sizes that are linear in their one unknown symbol, until there are no more.
#include "shape/solve.h"

// The one symbol of `size` that has no solution yet; else NULL.
static Expr only_unsolved(Arena *arena, const Map *solved, Expr size) {
  ExprList symbols = {0};
  Expr unsolved = NULL;
  expr_collect_symbols(arena, size, &symbols);
  FOR_EACH (symbol, &symbols) {
    if (map_get(solved, *symbol)) continue;
    if (unsolved) return NULL;
    unsolved = *symbol;
  }
  return unsolved;
}

static bool try_solving(Arena *arena, const Map *solved, Expr size, SolvedSymbol *solution) {
  Expr symbol = only_unsolved(arena, solved, size), zero = expr_constant(size->pool, 0);
  if (!symbol || symbol->symbol->source) return false;
  Expr rest = expr_substitute(size, &symbol, &zero, 1);
  Expr coefficient = expr_exact_quotient(expr_sub(size, rest), symbol);
  if (!coefficient || !expr_is_constant(coefficient) || !coefficient->value) return false;
  solution->symbol = symbol;
  solution->rest = rest;
  solution->coefficient = coefficient->value;
  return true;
}

SolvedSymbols shapes_solve(Arena *arena, const Shape *shapes, int count) {
  SolvedSymbols solutions = {0};
  Map solved = {0};
  for (int before = -1; before < solutions.count;) {
    before = solutions.count;
    for (int i = 0; i < count; i++)
      for (int axis = 0; axis < shapes[i].rank; axis++) {
        SolvedSymbol solution = {.shape = i, .axis = axis};
        if (!try_solving(arena, &solved, shapes[i].sizes[axis], &solution)) continue;
        PUSH(arena, &solutions, solution);
        map_add(arena, &solved, solution.symbol);
      }
  }
  return solutions;
}
