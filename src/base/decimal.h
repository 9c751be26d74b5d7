// Floats as decimal digits, whatever the C locale.
#pragma once

#include "tgjit/core.h"

// A magnitude: the first digit stands at 10^exponent. Zero is the one digit "0".
typedef struct {
  char digits[24];
  int count, exponent;
} Decimal;

// The magnitude of a finite value, correctly rounded to 1 to 20 digits.
Decimal decimal_round(double value, int count);
// The fewest digits that read back, in this float dtype, as the magnitude of a finite value.
Decimal decimal_shortest(double value, tg_dtype dtype);
// Without trailing zeros.
Decimal decimal_trim(Decimal decimal);
// The digit that stands at 10^place.
char decimal_digit(const Decimal *decimal, int place);
