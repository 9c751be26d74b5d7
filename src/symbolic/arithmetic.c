// Addition and multiplication, which undo the divisions that a reshape and its inverse leave in a sum.
#include "symbolic/arithmetic.h"

#include "symbolic/division.h"

// A sum as scale * (x % d) + rest.
typedef struct {
  Expr scale, x, d, rest;
  Expr quotient;  // x / d
} LowDigit;

// rest - part, where every term of `part` cancels; else NULL.
static Expr cancel(Expr rest, Expr part) {
  if (!part) return NULL;
  for (int i = 0; i < term_count(part); i++)
    if (poly_coefficient(rest, term_at(part, i)) != coefficient_at(part, i)) return NULL;
  return poly_sub(rest, part);
}

// x/d*d + x%d  ->  x
static Expr join_quotient(const LowDigit *low) {
  Expr rest = cancel(low->rest, poly_mul(poly_mul(low->scale, low->d), low->quotient));
  return rest ? poly_add(rest, poly_mul(low->scale, low->x)) : NULL;
}

// (x/d + t) % m * d + x%d  ->  (x + t*d) % (m*d)
static Expr join_remainder(const LowDigit *low, Expr high) {
  Expr t = cancel(high->operands[0], low->quotient);
  Expr rest = t ? cancel(low->rest, poly_mul(poly_mul(low->scale, low->d), high)) : NULL;
  if (!rest) return NULL;
  Expr dividend = poly_add(low->x, poly_mul(t, low->d)), divisor = poly_mul(high->operands[1], low->d);
  if (!dividend || !divisor) return NULL;
  return poly_add(rest, poly_mul(low->scale, divide_positive(dividend, divisor).remainder));
}

static bool is_positive_remainder(Expr e) { return e->kind == EXPR_MOD && e->divisor_positive; }

// NULL when nothing in the sum joins this remainder.
static Expr join(Expr sum, Expr remainder) {
  Linear linear = poly_split(sum, remainder);
  LowDigit low = {linear.coefficient, remainder->operands[0], remainder->operands[1], linear.rest, NULL};
  low.quotient = divide_positive(low.x, low.d).quotient;
  Expr joined = join_quotient(&low);
  for (Expr atom = poly_next_atom(low.rest, NULL); atom && !joined; atom = poly_next_atom(low.rest, atom))
    if (is_positive_remainder(atom)) joined = join_remainder(&low, atom);
  return joined;
}

static int count_divisions(Expr sum) {
  int count = 0;
  for (int i = 0; i < term_count(sum); i++)
    for (int j = 0; j < factor_count(term_at(sum, i)); j++)
      count += is_division(factor_at(term_at(sum, i), j));
  return count;
}

static Expr join_any(Expr sum) {
  // The search is cubic in them, and no index has as many.
  enum { MOST_DIVISIONS = 96 };
  int divisions = count_divisions(sum);
  if (divisions < 2 || divisions > MOST_DIVISIONS) return NULL;
  for (Expr atom = poly_next_atom(sum, NULL); atom; atom = poly_next_atom(sum, atom)) {
    Expr joined = is_positive_remainder(atom) ? join(sum, atom) : NULL;
    if (joined && joined != sum) return joined;
  }
  return NULL;
}

Expr recombine(Expr sum) {
  enum { MAX_JOINS = 64 };
  sum = poly_checked(sum);
  for (int joins = 0; joins < MAX_JOINS; joins++) {
    Expr joined = join_any(sum);
    if (!joined) break;
    sum = joined;
  }
  return sum;
}

Expr expr_add(Expr a, Expr b) { return recombine(poly_add(a, b)); }
Expr expr_sub(Expr a, Expr b) { return recombine(poly_sub(a, b)); }
Expr expr_mul(Expr a, Expr b) { return poly_checked(poly_mul(a, b)); }
Expr expr_plus(Expr a, int64_t b) { return poly_checked(poly_affine(a, 1, b)); }
Expr expr_times(Expr a, int64_t b) { return poly_checked(poly_affine(a, b, 0)); }
Expr expr_ceil_div(Expr a, int64_t b) { return expr_div(expr_plus(a, b - 1), expr_constant(a->pool, b)); }
Expr expr_round_up(Expr a, int64_t b) { return expr_times(expr_ceil_div(a, b), b); }
