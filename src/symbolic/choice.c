// Minimum, maximum and selection.
#include "symbolic/polynomial.h"

static Expr extremum(ExprKind kind, Expr a, Expr b);

// Whether the minimum or maximum of the two is proved to be `a`.
static bool wins(ExprKind kind, Expr a, Expr b) {
  return expr_proves_nonnegative(kind == EXPR_MIN ? poly_sub(b, a) : poly_sub(a, b));
}

// With b <= x + t:   min(min(x, y) + t, b)  ->  min(y + t, b),   and so for t - max(-x, -y)
static Expr absorb_nested(ExprKind kind, Expr a, Expr b) {
  ExprKind opposite = kind == EXPR_MIN ? EXPR_MAX : EXPR_MIN;
  for (int i = 0; i < term_count(a); i++) {
    Expr nested = term_at(a, i);
    int64_t scale = coefficient_at(a, i);
    if (nested->kind != (scale > 0 ? kind : opposite)) continue;
    Expr t = poly_sub(a, poly_affine(nested, scale, 0));
    Expr first = poly_add(t, poly_affine(nested->operands[0], scale, 0));
    Expr second = poly_add(t, poly_affine(nested->operands[1], scale, 0));
    if (!first || !second) continue;
    if (wins(kind, b, first)) return extremum(kind, second, b);
    if (wins(kind, b, second)) return extremum(kind, first, b);
  }
  return NULL;
}

static Expr fold_extremum(ExprKind kind, Expr a, Expr b) {
  if (wins(kind, b, a)) return b;
  if (wins(kind, a, b)) return a;
  Expr absorbed = absorb_nested(kind, a, b);
  if (!absorbed) absorbed = absorb_nested(kind, b, a);
  return absorbed ? absorbed : pool_node(kind, (Expr[]){a, b}, 2);
}

static bool is_surely_at_most(Expr a, Expr b) {
  if (expr_is_constant(a) && expr_is_constant(b)) return a->value <= b->value;
  return a->bounds.high <= b->bounds.low && a->bounds.high != INT64_MAX && b->bounds.low != INT64_MIN;
}

static Expr extremum(ExprKind kind, Expr a, Expr b) {
  if (a == b || is_surely_at_most(a, b)) return kind == EXPR_MIN ? a : b;
  if (is_surely_at_most(b, a)) return kind == EXPR_MIN ? b : a;
  // Operands go by id, but a constant last, as people write it.
  bool in_order = expr_is_constant(b) || (!expr_is_constant(a) && a->id < b->id);
  Expr first = in_order ? a : b, second = in_order ? b : a;
  Question question = {kind == EXPR_MIN ? ASK_MIN : ASK_MAX, first, (uint64_t)second->id};
  const Answer *answer = pool_recall(question);
  return answer ? answer->first : pool_remember(question, fold_extremum(kind, first, second), NULL);
}

Expr expr_min(Expr a, Expr b) { return extremum(EXPR_MIN, a, b); }
Expr expr_max(Expr a, Expr b) { return extremum(EXPR_MAX, a, b); }

// select(c, select(c, x, y), z)  ->  select(c, x, z)
static Expr branch_given(Expr branch, Expr condition) {
  if (branch->kind != EXPR_SELECT) return branch;
  if (branch->operands[0] == condition) return branch->operands[1];
  return branch->operands[0] == expr_not(condition) ? branch->operands[2] : branch;
}

static bool is_truth_value(Expr e) { return is_condition(e) || expr_is(e, 0) || expr_is(e, 1); }

// select(c, x, 0)  ->  c && x,   select(c, 1, y)  ->  c || y,   and their mirror images
static Expr select_between_conditions(Expr condition, Expr then, Expr otherwise) {
  if (!is_truth_value(then) || !is_truth_value(otherwise)) return NULL;
  if (expr_is_constant(otherwise))
    return otherwise->value ? expr_or(expr_not(condition), then) : expr_and(condition, then);
  if (expr_is_constant(then))
    return then->value ? expr_or(condition, otherwise) : expr_and(expr_not(condition), otherwise);
  return NULL;
}

// select(a == b, a, b)  ->  b
// select(n == 1, 0, i)  ->  i,   for i < n
static Expr select_on_equality(Expr condition, Expr then, Expr otherwise) {
  Expr difference = poly_sub(then, otherwise), extent = fixed_extent(otherwise);
  if (difference && expr_exact_quotient(difference, condition->operands[0])) return otherwise;
  if (extent && expr_is(then, 0) && condition == expr_equal(extent, then->pool->one)) return otherwise;
  return NULL;
}

// select(a >= b, a, b)  ->  max(a, b),   select(a < b, a, b)  ->  min(a, b)
static Expr select_on_order(Expr condition, Expr then, Expr otherwise) {
  Expr margin = condition->operands[0], difference = poly_sub(then, otherwise);
  for (int sign = -1; difference && sign <= 1; sign += 2) {
    if (!poly_same_terms(difference, margin, sign)) continue;
    Expr gap = poly_sub(poly_affine(difference, sign, 0), margin);
    if (gap && (expr_is(gap, 0) || expr_is(gap, 1)))
      return extremum(sign > 0 ? EXPR_MAX : EXPR_MIN, then, otherwise);
  }
  return NULL;
}

Expr expr_select(Expr condition, Expr then, Expr otherwise) {
  Expr negation = expr_not(condition);
  if (expr_is_constant(negation)) return negation->value ? otherwise : then;
  if (negation->kind == EXPR_ZERO) return expr_select(negation, otherwise, then);
  if (!is_condition(condition)) condition = expr_not(negation);
  then = branch_given(then, condition);
  otherwise = branch_given(otherwise, negation);
  if (then == otherwise) return then;
  Expr folded = select_between_conditions(condition, then, otherwise);
  if (!folded && condition->kind == EXPR_ZERO) folded = select_on_equality(condition, then, otherwise);
  if (!folded && condition->kind == EXPR_NONNEGATIVE) folded = select_on_order(condition, then, otherwise);
  return folded ? folded : pool_node(EXPR_SELECT, (Expr[]){condition, then, otherwise}, 3);
}
