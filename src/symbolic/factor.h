// Dividing polynomials, and finding the factors that their terms share.
#pragma once

#include "symbolic/polynomial.h"

typedef struct {
  Expr quotient, remainder;
} Division;

// a = quotient * b + remainder, where the quotient takes the multiples of b that stand in `a`.
Division poly_pull_multiples(Expr a, Expr b);
// The greatest common divisor of the coefficients, the constant aside; 0 for a constant.
int64_t poly_content(Expr e);
// Divides by the content and rounds the constant down, which keeps whether it is at least 0.
Expr poly_primitive(Expr e);

enum { MAX_COMMON_FACTORS = 16 };

// Lists the positive multiples of monomials, other than 1, that divide some terms of `e` and have no
// index. Each also divides `multiple`, unless that is NULL.
int poly_common_factors(Expr e, Expr multiple, Expr factors[MAX_COMMON_FACTORS]);
