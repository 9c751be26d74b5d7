// Long division and greatest common divisors of polynomials.
#include "symbolic/factor.h"

#include "base/integer.h"

typedef struct {
  int64_t coefficient;
  Expr monomial;
} Term;

static Term term_of(Expr e, int i) { return (Term){coefficient_at(e, i), term_at(e, i)}; }

// For a > 0, or where the result fits.
static int64_t gcd(int64_t a, int64_t b) {
  while (a != 0) {
    int64_t remainder = floor_mod(b, a);
    b = a;
    a = remainder;
  }
  return b < 0 ? -b : b;
}

// Sorts the factors of `a` by whether `b` has them too, and gives the product of one sort.
static Expr sift_factors(Expr a, Expr b, bool shared) {
  Expr factors[EXPR_MAX_FACTORS];
  int count = 0;
  for (int i = 0, j = 0; i < factor_count(a); i++) {
    while (j < factor_count(b) && factor_at(b, j)->id < factor_at(a, i)->id) j++;
    bool in_both = j < factor_count(b) && factor_at(b, j) == factor_at(a, i);
    j += in_both;
    if (in_both == shared) factors[count++] = factor_at(a, i);
  }
  return monomial_of(a->pool, factors, count);
}

static bool monomial_divides(Expr divisor, Expr monomial) {
  int found = 0;
  for (int i = 0; i < factor_count(monomial) && found < factor_count(divisor); i++)
    found += factor_at(monomial, i) == factor_at(divisor, found);
  return found == factor_count(divisor);
}

// The monomial is NULL when the division is not exact.
static Term divide_terms(Term a, Term b) {
  if (a.coefficient % b.coefficient || !monomial_divides(b.monomial, a.monomial)) return (Term){0};
  return (Term){a.coefficient / b.coefficient, sift_factors(a.monomial, b.monomial, false)};
}

// An order that multiplication keeps, which is what makes long division end.
static bool monomial_precedes(Expr a, Expr b) {
  if (factor_count(a) != factor_count(b)) return factor_count(a) < factor_count(b);
  for (int i = factor_count(a) - 1; i >= 0; i--)
    if (factor_at(a, i) != factor_at(b, i)) return factor_at(a, i)->id < factor_at(b, i)->id;
  return false;
}

static Term leading_term(Expr e) {
  if (expr_is_constant(e)) return (Term){e->value, e->pool->one};
  int leading = 0;
  for (int i = 1; i < term_count(e); i++)
    if (monomial_precedes(term_at(e, leading), term_at(e, i))) leading = i;
  return term_of(e, leading);
}

static Division divide_by_term(Expr a, Term b) {
  Sum quotient, remainder;
  sum_start(&quotient, a->pool);
  sum_start(&remainder, a->pool);
  remainder.constant = constant_term(a);
  if (expr_is_constant(b.monomial)) {
    quotient.constant = floor_div(constant_term(a), b.coefficient);
    remainder.constant = floor_mod(constant_term(a), b.coefficient);
  }
  for (int i = 0; i < term_count(a); i++) {
    Term part = divide_terms(term_of(a, i), b);
    if (part.monomial)
      sum_add(&quotient, part.coefficient, part.monomial);
    else
      sum_add(&remainder, coefficient_at(a, i), term_at(a, i));
  }
  Expr finished_quotient = sum_finish(&quotient);
  return (Division){finished_quotient, sum_finish(&remainder)};
}

static bool has_all_monomials(Expr e, Expr of) {
  for (int i = 0; i < term_count(of); i++)
    if (!poly_coefficient(e, term_at(of, i))) return false;
  return true;
}

// Moves one multiple of `b` from the remainder to the quotient; false when there is none.
static bool take_multiple(Division *division, Expr b, bool may_add_terms) {
  Term leading = leading_term(b);
  for (int i = term_count(division->remainder) - 1; i >= 0; i--) {
    Term part = divide_terms(term_of(division->remainder, i), leading);
    Expr times = poly_affine(part.monomial, part.coefficient, 0);
    Expr multiple = poly_mul(times, b);
    if (!multiple || (!may_add_terms && !has_all_monomials(division->remainder, multiple))) continue;
    Expr quotient = poly_add(division->quotient, times), remainder = poly_sub(division->remainder, multiple);
    if (!quotient || !remainder) continue;
    *division = (Division){quotient, remainder};
    return true;
  }
  return false;
}

static Division long_division(Expr a, Expr b, bool may_add_terms) {
  enum { MAX_STEPS = 256 };
  Division division = {a->pool->zero, a};
  if (expr_is(b, 0)) return division;
  if (expr_is(b, -1)) {
    Expr negated = poly_affine(a, -1, 0);
    return negated ? (Division){negated, a->pool->zero} : division;
  }
  if (term_count(b) + (constant_term(b) != 0) == 1) return divide_by_term(a, leading_term(b));
  int steps = 0;
  while (steps < MAX_STEPS && take_multiple(&division, b, may_add_terms)) steps++;
  return division;
}

Division poly_pull_multiples(Expr a, Expr b) { return long_division(a, b, false); }

Expr expr_exact_quotient(Expr a, Expr b) {
  if (expr_is(b, 0)) return NULL;
  Division division = long_division(a, b, true);
  return expr_is(division.remainder, 0) ? division.quotient : NULL;
}

int64_t poly_content(Expr e) {
  int64_t content = 0;
  for (int i = 0; i < term_count(e) && content != 1; i++) content = gcd(content, coefficient_at(e, i));
  return content;
}

Expr poly_primitive(Expr e) {
  int64_t content = poly_content(e);
  return content > 1 ? divide_by_term(e, (Term){content, e->pool->one}).quotient : e;
}

// ---- Common factors ----

typedef struct {
  Term items[MAX_COMMON_FACTORS];
  int count;
} Factors;

static Term common_factor(Term a, Term b) {
  return (Term){gcd(a.coefficient, b.coefficient), sift_factors(a.monomial, b.monomial, true)};
}

static Term without_indices(Term term) {
  Expr factors[EXPR_MAX_FACTORS];
  int count = 0;
  for (int i = 0; i < factor_count(term.monomial); i++)
    if (!factor_at(term.monomial, i)->indices) factors[count++] = factor_at(term.monomial, i);
  return (Term){gcd(0, term.coefficient), monomial_of(term.monomial->pool, factors, count)};
}

// `e` is not INT64_MIN.
static Term factor_of_all_terms(Expr e) {
  Term common = without_indices(leading_term(e));
  for (int i = 0; i < term_count(e); i++) common = common_factor(common, term_of(e, i));
  return constant_term(e) ? common_factor(common, (Term){constant_term(e), e->pool->one}) : common;
}

static void add_factor(Factors *factors, Term factor) {
  if (factors->count == MAX_COMMON_FACTORS || (factor.coefficient == 1 && expr_is(factor.monomial, 1)))
    return;
  for (int i = 0; i < factors->count; i++)
    if (factors->items[i].coefficient == factor.coefficient && factors->items[i].monomial == factor.monomial)
      return;
  factors->items[factors->count++] = factor;
}

int poly_common_factors(Expr e, Expr multiple, Expr factors[MAX_COMMON_FACTORS]) {
  Factors found = {0};
  Term limit = multiple ? factor_of_all_terms(multiple) : (Term){0};
  for (int i = 0; i < term_count(e); i++) {
    Term factor = multiple ? common_factor(limit, term_of(e, i)) : without_indices(term_of(e, i));
    int earlier = found.count;
    add_factor(&found, factor);
    for (int j = 0; j < earlier; j++) add_factor(&found, common_factor(found.items[j], factor));
  }
  for (int i = 0; i < found.count; i++)
    factors[i] = poly_affine(found.items[i].monomial, found.items[i].coefficient, 0);
  return found.count;
}
