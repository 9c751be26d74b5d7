// Every expression is an expanded polynomial over atoms, which are the nodes that are no constant, sum
// or product. A monomial is 1, an atom or a product.
//
// The arithmetic here gives NULL where a result is past the limits, and passes NULL on, so that a rule
// or a proof can try a step and let it go.
#pragma once

#include "symbolic/pool.h"

// Terms leave out the constant.
static inline int term_count(Expr e) { return e->kind == EXPR_SUM ? e->operand_count : !expr_is_constant(e); }
static inline Expr term_at(Expr e, int i) { return e->kind == EXPR_SUM ? e->operands[i] : e; }
static inline int64_t coefficient_at(Expr e, int i) { return e->kind == EXPR_SUM ? e->coefficients[i] : 1; }
static inline int64_t constant_term(Expr e) { return e->value; }

static inline int factor_count(Expr monomial) {
  return monomial->kind == EXPR_PRODUCT ? monomial->operand_count : !expr_is_constant(monomial);
}

static inline Expr factor_at(Expr monomial, int i) {
  return monomial->kind == EXPR_PRODUCT ? monomial->operands[i] : monomial;
}

// ---- Sums under construction ----

enum { FEW_TERMS = 16 };

// Not to be copied: it points into itself until it outgrows the stack.
typedef struct {
  ExprPool *pool;
  bool failed;
  int count, capacity;
  int64_t constant;
  Expr *terms, few_terms[FEW_TERMS];
  int64_t *coefficients, few_coefficients[FEW_TERMS];
} Sum;

void sum_start(Sum *sum, ExprPool *pool);
void sum_add(Sum *sum, int64_t scale, Expr e);
Expr sum_finish(const Sum *sum);

// ---- Arithmetic ----

Expr poly_add(Expr a, Expr b);
Expr poly_sub(Expr a, Expr b);
Expr poly_mul(Expr a, Expr b);
// scale * e + offset
Expr poly_affine(Expr e, int64_t scale, int64_t offset);
// Raises TG_ERROR_LIMIT in place of NULL.
Expr poly_checked(Expr e);

Expr monomial_of(ExprPool *pool, const Expr *sorted_factors, int count);

// ---- Taking apart ----

typedef struct {
  Expr coefficient, rest;
} Linear;

// e = coefficient * atom + rest, where no term of the rest has that factor.
Linear poly_split(Expr e, Expr atom);
// The coefficient of exactly this monomial, which is not 1.
int64_t poly_coefficient(Expr e, Expr monomial);
// Runs over the atoms from the newest to the oldest, so each comes before those inside it. Starts with
// NULL, and ends with it.
Expr poly_next_atom(Expr e, Expr previous);
// Whether a - sign * b is a constant.
bool poly_same_terms(Expr a, Expr b, int sign);
