// The C library does the rounding. Its decimal point is skipped when reading, and never written.
#include "base/decimal.h"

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

Decimal decimal_shortest(double value, tg_dtype dtype) {
  for (int count = 1; count < DIGITS_OF_ANY_DOUBLE; count++) {
    Decimal decimal = decimal_round(value, count);
    if (reads_as(&decimal, value, dtype)) return decimal;
    // Floats lie twice as far apart above a power of two, so the next decimal up may do where the nearest
    // fails.
    if (decimal.digits[count - 1]++ != '9' && reads_as(&decimal, value, dtype)) return decimal;
  }
  return decimal_round(value, DIGITS_OF_ANY_DOUBLE);
}
