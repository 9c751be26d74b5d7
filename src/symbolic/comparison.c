// Comparisons, each stored as a test of one difference against 0.
#include "symbolic/division.h"

static Expr nonnegative(Expr e);
static Expr zero(Expr e);

static Expr truth(ExprPool *pool, bool value) { return value ? pool->one : pool->zero; }
static bool proves_negative(Expr e) { return expr_proves_nonnegative(poly_affine(e, -1, -1)); }

// For a condition c:   3*c - 2 >= 0  ->  c,   c == 0  ->  !c
static Expr test_of_condition(Expr e, Expr (*test)(Expr)) {
  if (term_count(e) != 1 || !is_condition(term_at(e, 0))) return NULL;
  Expr otherwise = expr_constant(e->pool, constant_term(e));
  Expr then = poly_affine(otherwise, 1, coefficient_at(e, 0));
  return then ? expr_select(term_at(e, 0), test(then), test(otherwise)) : NULL;
}

// x/d >= k  ->  x >= k*d,   x/d <= k  ->  x < (k + 1)*d
// For a primitive `e`; gives the new difference, or NULL.
static Expr without_quotient(Expr e) {
  Expr quotient = term_at(e, 0);
  if (term_count(e) != 1 || quotient->kind != EXPR_DIV || !quotient->divisor_positive) return NULL;
  Expr x = quotient->operands[0], d = quotient->operands[1];
  // A large k times a size would overflow where the quotient does not.
  if (!expr_is_constant(d) && (constant_term(e) > INT32_MAX || constant_term(e) < INT32_MIN)) return NULL;
  Expr offset = poly_affine(d, constant_term(e), 0);
  return coefficient_at(e, 0) > 0 ? poly_add(x, offset)
                                  : poly_sub(poly_add(offset, poly_affine(d, 1, -1)), x);
}

// Sizes only, since loops are split at inequalities:   n <= 0  ->  n == 0,   n >= 1  ->  n != 0
static Expr at_end_of_range(Expr e) {
  if (e->indices) return NULL;
  if (e->bounds.high == 0) return zero(e);
  Expr shifted = e->bounds.low == -1 ? poly_affine(e, 1, 1) : NULL;
  return shifted ? expr_not(zero(shifted)) : NULL;
}

static Expr fold_nonnegative(Expr e) {
  // 4*n >= 6  ->  n >= 2
  if (poly_content(e) > 1) return nonnegative(poly_primitive(e));
  if (expr_proves_nonnegative(e)) return e->pool->one;
  if (proves_negative(e)) return e->pool->zero;
  // With 0 <= l < g:   g*v + l >= 0  ->  v >= 0
  Digits digits;
  if (e->indices && find_digits(e, NULL, &digits)) return nonnegative(digits.division.quotient);
  Expr undivided = without_quotient(e);
  if (undivided) return nonnegative(undivided);
  Expr folded = test_of_condition(e, nonnegative);
  if (!folded) folded = at_end_of_range(e);
  return folded ? folded : pool_node(EXPR_NONNEGATIVE, &e, 1);
}

static Expr nonnegative(Expr e) {
  if (e->bounds.low >= 0 || e->bounds.high < 0) return truth(e->pool, e->bounds.low >= 0);
  Question question = {ASK_NONNEGATIVE, e, 0};
  const Answer *answer = pool_recall(question);
  return answer ? answer->first : pool_remember(question, fold_nonnegative(e), NULL);
}

static Expr fold_zero(Expr e) {
  // 2*n == 6  ->  n == 3,   2*n == 5  ->  0
  int64_t content = poly_content(e);
  if (content > 1) return constant_term(e) % content ? e->pool->zero : zero(poly_primitive(e));
  Expr negated = poly_checked(poly_affine(e, -1, 0));
  if (coefficient_at(e, 0) < 0) return zero(negated);
  if (proves_negative(e) || proves_negative(negated)) return e->pool->zero;
  if (expr_proves_nonnegative(e) && expr_proves_nonnegative(negated)) return e->pool->one;
  Expr folded = test_of_condition(e, zero);
  return folded ? folded : pool_node(EXPR_ZERO, &e, 1);
}

static Expr zero(Expr e) {
  if (expr_is_constant(e) || e->bounds.low > 0 || e->bounds.high < 0) return truth(e->pool, expr_is(e, 0));
  Question question = {ASK_ZERO, e, 0};
  const Answer *answer = pool_recall(question);
  return answer ? answer->first : pool_remember(question, fold_zero(e), NULL);
}

// Constants are compared as they are, since their difference may not fit.
static bool are_constants(Expr a, Expr b) { return expr_is_constant(a) && expr_is_constant(b); }

Expr expr_less_equal(Expr a, Expr b) {
  return are_constants(a, b) ? truth(a->pool, a->value <= b->value) : nonnegative(expr_sub(b, a));
}

Expr expr_less(Expr a, Expr b) {
  return are_constants(a, b) ? truth(a->pool, a->value < b->value)
                             : nonnegative(expr_plus(expr_sub(b, a), -1));
}

Expr expr_equal(Expr a, Expr b) {
  return a == b || are_constants(a, b) ? truth(a->pool, a == b) : zero(expr_sub(a, b));
}
