// The C library does the rounding. Its decimal point is skipped when reading, and never written.
#include "base/decimal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/dtype.h"

enum { DIGITS_OF_ANY_DOUBLE = 17 };

Decimal decimal_round(double value, int count) {
  char text[64];
  snprintf(text, sizeof text, "%.*e", count - 1, fabs(value));
  Decimal decimal = {0};
  const char *at = text;
  for (; *at != 'e'; at++)
    if (*at >= '0' && *at <= '9') decimal.digits[decimal.count++] = *at;
  decimal.exponent = (int)strtol(at + 1, NULL, 10);
  return decimal;
}

Decimal decimal_trim(Decimal decimal) {
  while (decimal.count > 1 && decimal.digits[decimal.count - 1] == '0')
    decimal.digits[--decimal.count] = '\0';
  return decimal;
}

char decimal_digit(const Decimal *decimal, int place) {
  int index = decimal->exponent - place;
  if (index < 0 || index >= decimal->count) return '0';
  return decimal->digits[index];
}

static bool reads_as(const Decimal *decimal, double value, tg_dtype dtype) {
  char text[64];
  snprintf(text, sizeof text, "%se%d", decimal->digits, decimal->exponent - decimal->count + 1);
  return scalar_narrow(dtype, (Scalar){.f = strtod(text, NULL)}).f == fabs(value);
}

// Every decimal this short survives a trip through a normal float, so rounding to that many digits finds it.
static int digits_that_survive(double value, tg_dtype dtype) {
  if (dtype == TG_F64) return isnormal(value) ? DBL_DIG : 1;
  return dtype == TG_F32 && isnormal((float)value) ? FLT_DIG : 1;
}

Decimal decimal_shortest(double value, tg_dtype dtype) {
  // Floats lie twice as far apart above a power of two, so the next decimal up may do where the nearest
  // fails.
  bool is_power_of_two = frexp(fabs(value), &(int){0}) == 0.5;
  for (int count = digits_that_survive(value, dtype); count < DIGITS_OF_ANY_DOUBLE; count++) {
    Decimal decimal = decimal_round(value, count);
    if (reads_as(&decimal, value, dtype) ||
        (is_power_of_two && decimal.digits[count - 1]++ != '9' && reads_as(&decimal, value, dtype)))
      return decimal_trim(decimal);
  }
  return decimal_round(value, DIGITS_OF_ANY_DOUBLE);
}
