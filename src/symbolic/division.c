// Floor division and modulo. Each rule gives both, so that they always simplify in step and
// arithmetic.c can put them together again. A rule that does not apply gives a NULL quotient.
#include "symbolic/division.h"

#include "base/integer.h"
#include "symbolic/prover.h"

static const Division NO_RULE = {0};

static bool is_complete(Division division) { return division.quotient && division.remainder; }

static Division unsimplified(Expr a, Expr d, bool divisor_positive) {
  struct ExprNode form = {.kind = EXPR_DIV,
                          .pool = a->pool,
                          .divisor_positive = divisor_positive,
                          .operand_count = 2,
                          .operands = (Expr[]){a, d}};
  Expr quotient = pool_intern(&form);
  form.kind = EXPR_MOD;
  return (Division){quotient, pool_intern(&form)};
}

// The only value that a / d can have if it is a constant; false when the samples show two.
static bool guess_quotient(Expr a, Expr d, int64_t *guess) {
  bool guessed = false;
  for (int i = 0; i < EXPR_SAMPLES; i++) {
    if (!(a->sampled & d->sampled & bit(i)) || d->samples[i] <= 0) continue;
    int64_t quotient = floor_div(a->samples[i], d->samples[i]);
    if (guessed && quotient != *guess) return false;
    *guess = quotient;
    guessed = true;
  }
  return true;
}

// With 0 <= a - k*d < d:   a / d  ->  k,   a % d  ->  a - k*d
static Division within_one_period(Expr a, Expr d, bool divisor_positive) {
  int64_t k = 0;
  if (!guess_quotient(a, d, &k)) return NO_RULE;
  Expr remainder = poly_sub(a, poly_affine(d, k, 0));
  if (!prove_given(remainder, &d, divisor_positive) ||
      !prove_given(poly_affine(poly_sub(d, remainder), 1, -1), &d, divisor_positive))
    return NO_RULE;
  return (Division){expr_constant(a->pool, k), remainder};
}

static bool splits_at(Expr e, Expr factor, bool factor_positive, Digits *digits) {
  Division pulled = poly_pull_multiples(e, factor);
  if (expr_is(pulled.quotient, 0)) return false;
  Division rest = within_one_period(pulled.remainder, factor, factor_positive);
  *digits = (Digits){factor, {poly_add(pulled.quotient, rest.quotient), rest.remainder}};
  return is_complete(digits->division);
}

bool find_digits(Expr e, Expr multiple, Digits *digits) {
  Expr factors[MAX_FACTS];
  int count = poly_common_factors(e, multiple, factors);
  for (int i = 0; i < count; i++)
    if (factors[i] != multiple && splits_at(e, factors[i], multiple && factors[i]->bounds.low >= 0, digits))
      return true;
  // A factor that is a sum, such as past + seq, shows as the extent of the low digit.
  count = implied_positives(e, factors);
  for (int i = 0; i < count; i++)
    if (factors[i]->kind == EXPR_SUM && factors[i] != multiple &&
        (!multiple || expr_exact_quotient(multiple, factors[i])) && splits_at(e, factors[i], true, digits))
      return true;
  return false;
}

// With 0 <= l < g:   (g*v + l) / (g*d)  ->  v / d,   (g*v + l) % (g*d)  ->  g*(v % d) + l
static Division by_common_factor(Expr a, Expr d) {
  Digits digits;
  Expr smaller = find_digits(a, d, &digits) ? expr_exact_quotient(d, digits.factor) : NULL;
  if (!smaller) return NO_RULE;
  Division high = divide_positive(digits.division.quotient, smaller);
  return (Division){high.quotient,
                    poly_add(poly_mul(digits.factor, high.remainder), digits.division.remainder)};
}

// x % (m*d) / d  ->  x / d % m,   x % (m*d) % d  ->  x % d
static Division of_remainder(Expr a, Expr d) {
  Expr m = a->kind == EXPR_MOD && a->divisor_positive ? expr_exact_quotient(a->operands[1], d) : NULL;
  if (!m) return NO_RULE;
  Division inner = divide_positive(a->operands[0], d);
  return (Division){divide_positive(inner.quotient, m).remainder, inner.remainder};
}

// Merged divisors stay far from 64 bits, so that evaluating the result overflows no sooner.
static bool is_moderate(Expr divisor) { return divisor && divisor->bounds.low < (int64_t)1 << 48; }

// (x/b + t) / d  ->  (x + t*b) / (b*d)
static Division of_quotient(Expr a, Expr d) {
  for (int i = 0; i < term_count(a); i++) {
    Expr inner = term_at(a, i);
    if (inner->kind != EXPR_DIV || !inner->divisor_positive || coefficient_at(a, i) != 1) continue;
    Expr x = inner->operands[0], b = inner->operands[1];
    Expr dividend = poly_add(x, poly_mul(poly_sub(a, inner), b)), divisor = poly_mul(b, d);
    if (!dividend || !is_moderate(divisor)) continue;
    Expr quotient = divide_positive(dividend, divisor).quotient;
    if (expr_is_constant(quotient)) return (Division){quotient, poly_sub(a, poly_mul(quotient, d))};
    return (Division){quotient, unsimplified(a, d, true).remainder};
  }
  return NO_RULE;
}

// For a dividend that holds no multiple of the divisor.
static Division divide_reduced(Expr a, Expr d) {
  Division division = within_one_period(a, d, true);
  if (!is_complete(division)) division = by_common_factor(a, d);
  if (!is_complete(division)) division = of_remainder(a, d);
  if (!is_complete(division)) division = of_quotient(a, d);
  return is_complete(division) ? division : unsimplified(a, d, true);
}

// (q*d + r) / d  ->  q + r/d,   (q*d + r) % d  ->  r % d
static Division by_positive_divisor(Expr a, Expr d) {
  Division pulled = poly_pull_multiples(a, d);
  Division division = divide_reduced(pulled.remainder, d);
  division.quotient = poly_add(pulled.quotient, division.quotient);
  return is_complete(division) ? division : unsimplified(a, d, true);
}

static bool is_positive_beside(Expr d, Expr a) {
  Expr positives[MAX_FACTS];
  int count = implied_positives(a, positives);
  if (prove_given(poly_affine(d, 1, -1), positives, count)) return true;
  for (int i = 0; i < count; i++)
    if (expr_exact_quotient(positives[i], d)) return prove_given(d, positives, count);
  return false;
}

// a / -d  ->  -a / d,   a % -d  ->  -(-a % d)
static Division by_negative_divisor(Expr a, Expr d) {
  Expr dividend = poly_affine(a, -1, 0), divisor = poly_affine(d, -1, 0);
  if (!dividend || !divisor) return NO_RULE;
  Division division = divide_positive(dividend, divisor);
  return (Division){division.quotient, poly_affine(division.remainder, -1, 0)};
}

static Division by_any_divisor(Expr a, Expr d) {
  if (d->bounds.high > 0 && is_positive_beside(d, a)) return divide_positive(a, d);
  Division division = d->bounds.high < 0 ? by_negative_divisor(a, d) : within_one_period(a, d, false);
  if (is_complete(division)) return division;
  division = unsimplified(a, d, false);
  // q*d % d  ->  0, even where d is 0. The quotient is not q there.
  if (expr_exact_quotient(a, d)) division.remainder = a->pool->zero;
  return division;
}

static Division divide(Expr a, Expr d, bool divisor_positive) {
  ExprPool *pool = a->pool;
  if (expr_is(a, 0) || expr_is(d, 0)) return (Division){pool->zero, pool->zero};
  if (expr_is(d, 1)) return (Division){a, pool->zero};
  if (expr_is(d, -1)) return (Division){poly_checked(poly_affine(a, -1, 0)), pool->zero};
  if (expr_is_constant(a) && expr_is_constant(d)) {
    Expr quotient = expr_constant(pool, floor_div(a->value, d->value));
    return (Division){quotient, expr_constant(pool, floor_mod(a->value, d->value))};
  }
  divisor_positive = d->bounds.low > 0 || (divisor_positive && d->bounds.high > 0);
  Question question = {divisor_positive ? ASK_POSITIVE_DIVISION : ASK_DIVISION, a, (uint64_t)d->id};
  const Answer *answer = pool_recall(question);
  if (answer) return (Division){answer->first, answer->second};
  Division division = divisor_positive ? by_positive_divisor(a, d) : by_any_divisor(a, d);
  pool_remember(question, division.quotient, division.remainder);
  return division;
}

Division divide_positive(Expr a, Expr divisor) { return divide(a, divisor, true); }

Expr expr_div(Expr a, Expr b) { return divide(a, b, false).quotient; }
Expr expr_mod(Expr a, Expr b) { return divide(a, b, false).remainder; }
Expr expr_div_positive(Expr a, Expr b) { return divide(a, b, true).quotient; }
Expr expr_mod_positive(Expr a, Expr b) { return divide(a, b, true).remainder; }
