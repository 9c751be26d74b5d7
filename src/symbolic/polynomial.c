// Sums and products in canonical form: expanded, with terms and factors ordered by id.
#include "symbolic/polynomial.h"

#include <string.h>

#include "base/integer.h"

void sum_start(Sum *sum, ExprPool *pool) {
  sum->pool = pool;
  sum->failed = false;
  sum->count = 0;
  sum->capacity = FEW_TERMS;
  sum->constant = 0;
  sum->terms = sum->few_terms;
  sum->coefficients = sum->few_coefficients;
}

static void grow(Sum *sum) {
  sum->capacity *= 2;
  Expr *terms = NEW_ARRAY(sum->pool->arena, Expr, sum->capacity);
  int64_t *coefficients = NEW_ARRAY(sum->pool->arena, int64_t, sum->capacity);
  memcpy((void *)terms, (const void *)sum->terms, (size_t)sum->count * sizeof(Expr));
  memcpy(coefficients, sum->coefficients, (size_t)sum->count * sizeof(int64_t));
  sum->terms = terms;
  sum->coefficients = coefficients;
}

static void insert_term(Sum *sum, int at, Expr monomial) {
  if (sum->count == sum->capacity) grow(sum);
  for (int i = sum->count++; i > at; i--) {
    sum->terms[i] = sum->terms[i - 1];
    sum->coefficients[i] = sum->coefficients[i - 1];
  }
  sum->terms[at] = monomial;
  sum->coefficients[at] = 0;
}

static void remove_term(Sum *sum, int at) {
  sum->count--;
  for (int i = at; i < sum->count; i++) {
    sum->terms[i] = sum->terms[i + 1];
    sum->coefficients[i] = sum->coefficients[i + 1];
  }
}

static bool accumulate(int64_t *total, int64_t a, int64_t b) {
  __int128 result = *total + (__int128)a * b;
  *total = (int64_t)result;
  return result >= INT64_MIN && result <= INT64_MAX;
}

// 2*x + 3*x  ->  5*x
// x - x      ->  0
static void add_term(Sum *sum, int64_t scale, int64_t coefficient, Expr monomial) {
  int at = sum->count;
  while (at > 0 && sum->terms[at - 1]->id >= monomial->id) at--;
  if (at == sum->count || sum->terms[at] != monomial) insert_term(sum, at, monomial);
  // INT64_MIN is left out so that every coefficient can be negated.
  if (!accumulate(&sum->coefficients[at], scale, coefficient) || sum->coefficients[at] == INT64_MIN ||
      sum->count > EXPR_MAX_TERMS)
    sum->failed = true;
  if (sum->coefficients[at] == 0) remove_term(sum, at);
}

void sum_add(Sum *sum, int64_t scale, Expr e) {
  if (!e || !accumulate(&sum->constant, scale, constant_term(e))) {
    sum->failed = true;
    return;
  }
  for (int i = 0; scale && i < term_count(e) && !sum->failed; i++)
    add_term(sum, scale, coefficient_at(e, i), term_at(e, i));
}

Expr sum_finish(const Sum *sum) {
  if (sum->failed) return NULL;
  if (sum->count == 0) return expr_constant(sum->pool, sum->constant);
  if (sum->count == 1 && sum->coefficients[0] == 1 && sum->constant == 0) return sum->terms[0];
  return pool_intern(&(struct ExprNode){.kind = EXPR_SUM,
                                        .pool = sum->pool,
                                        .value = sum->constant,
                                        .operand_count = sum->count,
                                        .operands = sum->terms,
                                        .coefficients = sum->coefficients});
}

static Expr add_scaled(Expr a, int64_t scale, Expr b) {
  if (!a || !b) return NULL;
  if (expr_is(b, 0)) return a;
  Sum sum;
  sum_start(&sum, a->pool);
  sum_add(&sum, 1, a);
  sum_add(&sum, scale, b);
  return sum_finish(&sum);
}

Expr poly_add(Expr a, Expr b) { return add_scaled(a, 1, b); }
Expr poly_sub(Expr a, Expr b) { return add_scaled(a, -1, b); }

Expr poly_affine(Expr e, int64_t scale, int64_t offset) {
  if (!e || (scale == 1 && offset == 0)) return e;
  Sum sum;
  sum_start(&sum, e->pool);
  sum.constant = offset;
  sum_add(&sum, scale, e);
  return sum_finish(&sum);
}

Expr monomial_of(ExprPool *pool, const Expr *sorted_factors, int count) {
  if (count == 0) return pool->one;
  return count == 1 ? sorted_factors[0] : pool_node(EXPR_PRODUCT, sorted_factors, count);
}

static Expr multiply_monomials(Expr a, Expr b) {
  int a_count = factor_count(a), b_count = factor_count(b);
  if (a_count + b_count > EXPR_MAX_FACTORS) return NULL;
  Expr factors[EXPR_MAX_FACTORS];
  for (int i = 0, j = 0; i + j < a_count + b_count;) {
    bool from_a = j == b_count || (i < a_count && factor_at(a, i)->id < factor_at(b, j)->id);
    factors[i + j] = from_a ? factor_at(a, i) : factor_at(b, j);
    i += from_a;
    j += !from_a;
  }
  return monomial_of(a->pool, factors, a_count + b_count);
}

// (a + 1) * (b + 2)  ->  a*b + 2*a + b + 2
Expr poly_mul(Expr a, Expr b) {
  if (!a || !b) return NULL;
  if (expr_is_constant(a)) return poly_affine(b, a->value, 0);
  if (expr_is_constant(b)) return poly_affine(a, b->value, 0);
  if (term_count(a) * term_count(b) > EXPR_MAX_TERMS) return NULL;
  Sum sum;
  sum_start(&sum, a->pool);
  sum_add(&sum, constant_term(a), b);
  for (int i = 0; i < term_count(a) && !sum.failed; i++) {
    add_term(&sum, coefficient_at(a, i), constant_term(b), term_at(a, i));
    for (int j = 0; j < term_count(b) && !sum.failed; j++) {
      Expr monomial = multiply_monomials(term_at(a, i), term_at(b, j));
      if (!monomial) return NULL;
      add_term(&sum, coefficient_at(a, i), coefficient_at(b, j), monomial);
    }
  }
  return sum_finish(&sum);
}

Expr poly_checked(Expr e) {
  if (e) return e;
  raise_error(TG_ERROR_LIMIT,
              "an expression has a constant that does not fit in 64 bits, more than %d terms or more than %d "
              "factors in a term",
              EXPR_MAX_TERMS, EXPR_MAX_FACTORS);
}

// NULL when the monomial lacks the factor.
static Expr without_factor(Expr monomial, Expr atom) {
  Expr factors[EXPR_MAX_FACTORS];
  int count = 0;
  bool found = false;
  for (int i = 0; i < factor_count(monomial); i++) {
    if (!found && factor_at(monomial, i) == atom)
      found = true;
    else
      factors[count++] = factor_at(monomial, i);
  }
  return found ? monomial_of(atom->pool, factors, count) : NULL;
}

Linear poly_split(Expr e, Expr atom) {
  Sum coefficient, rest;
  sum_start(&coefficient, e->pool);
  sum_start(&rest, e->pool);
  rest.constant = constant_term(e);
  for (int i = 0; i < term_count(e); i++) {
    Expr others = without_factor(term_at(e, i), atom);
    sum_add(others ? &coefficient : &rest, coefficient_at(e, i), others ? others : term_at(e, i));
  }
  Expr finished_coefficient = sum_finish(&coefficient);
  return (Linear){finished_coefficient, sum_finish(&rest)};
}

int64_t poly_coefficient(Expr e, Expr monomial) {
  for (int i = 0; i < term_count(e); i++)
    if (term_at(e, i) == monomial) return coefficient_at(e, i);
  return 0;
}

Expr poly_next_atom(Expr e, Expr previous) {
  Expr next = NULL;
  for (int i = 0; i < term_count(e); i++)
    for (int j = 0; j < factor_count(term_at(e, i)); j++) {
      Expr atom = factor_at(term_at(e, i), j);
      if ((!previous || atom->id < previous->id) && (!next || atom->id > next->id)) next = atom;
    }
  return next;
}

bool poly_same_terms(Expr a, Expr b, int sign) {
  if (term_count(a) != term_count(b)) return false;
  for (int i = 0; i < term_count(a); i++)
    if (term_at(a, i) != term_at(b, i) || coefficient_at(a, i) != sign * coefficient_at(b, i)) return false;
  return true;
}

// The index that is the only use of the slot in a monomial that uses it, else NULL.
static Expr linear_index(Expr monomial, int slot) {
  Expr index = NULL;
  for (int i = 0; i < factor_count(monomial); i++) {
    Expr factor = factor_at(monomial, i);
    if (!(factor->indices & bit(slot))) continue;
    if (index || factor->kind != EXPR_INDEX) return NULL;
    index = factor;
  }
  return index;
}

bool expr_split_linear(Expr e, int slot, Expr *coefficient, Expr *rest) {
  Linear result = {e->pool->zero, e};
  // One slot may appear with several extents.
  for (int i = 0; i < term_count(e); i++) {
    if (!(term_at(e, i)->indices & bit(slot))) continue;
    Expr index = linear_index(term_at(e, i), slot);
    if (!index) return false;
    Linear part = poly_split(result.rest, index);
    result = (Linear){poly_checked(poly_add(result.coefficient, part.coefficient)), part.rest};
  }
  *coefficient = result.coefficient;
  *rest = result.rest;
  return true;
}
