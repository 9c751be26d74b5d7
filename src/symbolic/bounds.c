// Symbolic bounds: expressions without certain variables that enclose one with them.
#include "base/integer.h"
#include "symbolic/polynomial.h"
#include "symbolic/prover.h"
#include "symbolic/walk.h"

// Which variables must go, and which bound is wanted.
typedef struct {
  uint64_t slots;
  bool counters;
  bool upper;
} Side;

static Expr bound(Expr e, Side side);

static bool varies(Expr e, Side side) {
  return (e->indices & side.slots) || (side.counters && e->has_counters);
}

static Side facing(Side side, bool upper) {
  side.upper = upper;
  return side;
}

static Expr outermost(Expr a, Expr b, Side side) {
  if (!a || !b) return NULL;
  return side.upper ? expr_max(a, b) : expr_min(a, b);
}

// Where either one is a bound.
static Expr innermost(Expr a, Expr b, Side side) {
  if (!a || !b) return a ? a : b;
  return side.upper ? expr_min(a, b) : expr_max(a, b);
}

// A bound of coefficient * atom, with the atom gone. `whole` is what it is part of.
static Expr bound_term(Expr whole, Expr coefficient, Expr atom, Side side) {
  Expr positives[MAX_FACTS];
  int count = expr_is_constant(coefficient) ? 0 : implied_positives(whole, positives);
  if (prove_given(coefficient, positives, count)) return poly_mul(coefficient, bound(atom, side));
  Expr at_far_end = poly_mul(coefficient, bound(atom, facing(side, !side.upper)));
  if (prove_given(poly_affine(coefficient, -1, 0), positives, count)) return at_far_end;
  if (varies(coefficient, side)) return NULL;
  return outermost(at_far_end, poly_mul(coefficient, bound(atom, side)), side);
}

static Expr bound_polynomial(Expr e, Side side) {
  Expr result = e;
  while (result && varies(result, side)) {
    Expr atom = poly_next_atom(result, NULL);
    while (!varies(atom, side)) atom = poly_next_atom(result, atom);
    Linear linear = poly_split(result, atom);
    result = poly_add(bound_term(e, linear.coefficient, atom, side), linear.rest);
  }
  return result;
}

static Expr bound_variable(Expr e, Side side) {
  if (!side.upper) return e->pool->zero;
  Expr extent = fixed_extent(e);
  return extent ? bound(poly_affine(extent, 1, -1), side) : NULL;
}

static Expr bound_quotient(Expr e, Side side) {
  Expr divisor = e->operands[1];
  if (varies(divisor, side) || (!e->divisor_positive && divisor->bounds.low < 0)) return NULL;
  Expr dividend = bound(e->operands[0], side);
  if (!dividend) return NULL;
  return e->divisor_positive ? expr_div_positive(dividend, divisor) : expr_div(dividend, divisor);
}

static Expr bound_remainder(Expr e, Side side) {
  if (!side.upper || !e->divisor_positive) return NULL;
  Expr by_divisor = bound(poly_affine(e->operands[1], 1, -1), side);
  Expr by_dividend = expr_proves_nonnegative(e->operands[0]) ? bound(e->operands[0], side) : NULL;
  return innermost(by_divisor, by_dividend, side);
}

static Expr bound_choice(Expr e, Side side) {
  Expr a = bound(e->operands[e->operand_count - 2], side), b = bound(e->operands[e->operand_count - 1], side);
  if (e->kind == (side.upper ? EXPR_MIN : EXPR_MAX)) return innermost(a, b, side);
  if (e->kind == EXPR_SELECT && a && b && !varies(e->operands[0], side))
    return expr_select(e->operands[0], a, b);
  return outermost(a, b, side);
}

// The lower bound of a condition says that it always holds, and the upper one that it may.
static Expr bound_nonnegative(Expr e, Side side) {
  ExprPool *pool = e->pool;
  Expr end = bound(e, side);
  return end ? expr_less_equal(pool->zero, end) : expr_constant(pool, side.upper);
}

static Expr bound_zero(Expr e, Side side) {
  Expr negated = poly_affine(e, -1, 0);
  if (!negated) return expr_constant(e->pool, side.upper);
  Expr at_least = bound_nonnegative(e, side);
  return expr_and(at_least, bound_nonnegative(negated, side));
}

static Expr bound_clauses(Expr e, Side side) {
  Expr result = bound(e->operands[0], side);
  for (int i = 1; i < e->operand_count; i++)
    result = (e->kind == EXPR_AND ? expr_and : expr_or)(result, bound(e->operands[i], side));
  return result;
}

static Expr bound_by_operands(Expr e, Side side) {
  switch (e->kind) {
    case EXPR_SYMBOL:
    case EXPR_INDEX: return bound_variable(e, side);
    case EXPR_SUM:
    case EXPR_PRODUCT: return bound_polynomial(e, side);
    case EXPR_DIV: return bound_quotient(e, side);
    case EXPR_MOD: return bound_remainder(e, side);
    case EXPR_NONNEGATIVE: return bound_nonnegative(e->operands[0], side);
    case EXPR_ZERO: return bound_zero(e->operands[0], side);
    case EXPR_NONZERO: return expr_not(bound_zero(e->operands[0], facing(side, !side.upper)));
    case EXPR_AND:
    case EXPR_OR: return bound_clauses(e, side);
    case EXPR_CONSTANT: return e;
    case EXPR_MIN:
    case EXPR_MAX:
    case EXPR_SELECT: break;
  }
  return bound_choice(e, side);
}

static Expr bound(Expr e, Side side) {
  static const Topic topics[2][2] = {{ASK_LOWER_BOUND, ASK_UPPER_BOUND},
                                     {ASK_LOWER_BOUND_OVER_COUNTERS, ASK_UPPER_BOUND_OVER_COUNTERS}};
  if (!e || !varies(e, side)) return e;
  Question question = {topics[side.counters][side.upper], e, e->indices & side.slots};
  const Answer *answer = pool_recall(question);
  if (answer) return answer->first;
  Expr result = bound_by_operands(e, side);
  int64_t end = side.upper ? e->bounds.high : e->bounds.low;
  if (!result && end != INT64_MIN && end != INT64_MAX) result = expr_constant(e->pool, end);
  return pool_remember(question, result, NULL);
}

Expr expr_lower_bound(Expr e, uint64_t slots) { return bound(e, (Side){.slots = slots}); }
Expr expr_upper_bound(Expr e, uint64_t slots) { return bound(e, (Side){.slots = slots, .upper = true}); }

static const Side FOR_ALL = {.slots = UINT64_MAX, .counters = true};

// The condition that some variable of `e` has no value to take.
static Visited any_extent_is_empty(Walk *walk, Expr e) {
  Expr extent = fixed_extent(e), empty = e->pool->zero;
  if (extent) return (Visited){.expr = bound(expr_less_equal(extent, e->pool->zero), FOR_ALL)};
  for (int i = 0; i < e->operand_count && varies(e, FOR_ALL); i++)
    empty = expr_or(empty, walk_into(walk, e->operands[i]).expr);
  return (Visited){.expr = empty};
}

Expr expr_for_all(Expr condition) {
  if (!varies(condition, FOR_ALL)) return condition;
  Expr always = bound(expr_not(expr_not(condition)), FOR_ALL);
  return expr_or(always, walk_from(condition, any_extent_is_empty, NULL).expr);
}
