// What comparisons and sums borrow from the rules of division.
#pragma once

#include "symbolic/factor.h"

// Both results, for a divisor that is positive wherever they are used.
Division divide_positive(Expr a, Expr divisor);

// e = factor * division.quotient + division.remainder, with 0 <= remainder < factor.
typedef struct {
  Expr factor;
  Division division;
} Digits;

// Looks for such a factor other than 1. Unless `multiple` is NULL it is positive, and the factor divides it.
bool find_digits(Expr e, Expr multiple, Digits *digits);
