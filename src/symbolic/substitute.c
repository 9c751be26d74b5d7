// Rebuilding expressions with other values in place of their variables.
#include "symbolic/substitute.h"

#include "base/integer.h"
#include "symbolic/arithmetic.h"
#include "symbolic/polynomial.h"
#include "symbolic/walk.h"

// Not inlined, so that only sums pay for its frame in a deep walk.
__attribute__((noinline)) static Expr rebuild_sum(ExprPool *pool, Expr e, Transform *transform, void *state) {
  Sum sum;
  sum_start(&sum, pool);
  sum.constant = e->value;
  for (int i = 0; i < e->operand_count; i++)
    sum_add(&sum, e->coefficients[i], transform(state, e->operands[i]));
  return recombine(sum_finish(&sum));
}

typedef Expr Binary(Expr a, Expr b);

static Expr rebuild_with(Binary *combine, Expr e, Transform *transform, void *state) {
  Expr result = transform(state, e->operands[0]);
  for (int i = 1; i < e->operand_count; i++) result = combine(result, transform(state, e->operands[i]));
  return result;
}

static Expr rebuild_select(Expr e, Expr condition, Transform *transform, void *state) {
  if (expr_is_constant(condition)) return transform(state, e->operands[condition->value ? 1 : 2]);
  Expr then = transform(state, e->operands[1]);
  return expr_select(condition, then, transform(state, e->operands[2]));
}

Expr expr_rebuild(ExprPool *pool, Expr e, Transform *transform, void *state) {
  bool is_positive = e->divisor_positive;
  switch (e->kind) {
    case EXPR_CONSTANT: return expr_constant(pool, e->value);
    case EXPR_SUM: return rebuild_sum(pool, e, transform, state);
    case EXPR_PRODUCT: return rebuild_with(expr_mul, e, transform, state);
    case EXPR_DIV: return rebuild_with(is_positive ? expr_div_positive : expr_div, e, transform, state);
    case EXPR_MOD: return rebuild_with(is_positive ? expr_mod_positive : expr_mod, e, transform, state);
    case EXPR_MIN: return rebuild_with(expr_min, e, transform, state);
    case EXPR_MAX: return rebuild_with(expr_max, e, transform, state);
    case EXPR_AND: return rebuild_with(expr_and, e, transform, state);
    case EXPR_OR: return rebuild_with(expr_or, e, transform, state);
    case EXPR_INDEX: return expr_index(e->slot, transform(state, e->operands[0]));
    case EXPR_NONNEGATIVE: return expr_less_equal(pool->zero, transform(state, e->operands[0]));
    case EXPR_ZERO: return expr_equal(transform(state, e->operands[0]), pool->zero);
    case EXPR_NONZERO: return expr_not(expr_equal(transform(state, e->operands[0]), pool->zero));
    case EXPR_SELECT: return rebuild_select(e, transform(state, e->operands[0]), transform, state);
    case EXPR_SYMBOL: break;
  }
  raise_error(TG_ERROR_INTERNAL, "a symbol has no operands to rebuild it from");
}

static Expr walk_operand(void *walk, Expr operand) { return walk_into(walk, operand).expr; }

typedef struct {
  uint64_t slots;
  const Expr *values;  // by slot
} IndexValues;

static Visited replace_indices(Walk *walk, Expr e) {
  const IndexValues *indices = walk->state;
  if (!(e->indices & indices->slots)) return (Visited){e};
  if (e->kind == EXPR_INDEX) return (Visited){indices->values[e->slot]};
  return (Visited){expr_rebuild(e->pool, e, walk_operand, walk)};
}

Expr expr_substitute_indices(Expr e, const Expr *values, int count) {
  IndexValues indices = {.values = values};
  for (int slot = 0; slot < count; slot++)
    if (values[slot]) indices.slots |= bit(slot);
  return walk_from(e, replace_indices, &indices).expr;
}

Expr expr_substitute_index(Expr e, int slot, Expr value) {
  Expr values[INDEX_SLOTS];
  values[slot] = value;
  return walk_from(e, replace_indices, &(IndexValues){bit(slot), values}).expr;
}

typedef struct {
  const Expr *parts, *values;
  int count;
} PartValues;

static Visited replace_parts(Walk *walk, Expr e) {
  const PartValues *parts = walk->state;
  for (int i = 0; i < parts->count; i++)
    if (parts->parts[i] == e) return (Visited){parts->values[i]};
  return (Visited){e->operand_count ? expr_rebuild(e->pool, e, walk_operand, walk) : e};
}

Expr expr_substitute(Expr e, const Expr *parts, const Expr *values, int count) {
  return walk_from(e, replace_parts, &(PartValues){parts, values, count}).expr;
}
