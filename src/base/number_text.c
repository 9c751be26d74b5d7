// The rules are those of NumPy 2.3 and later, with its default print options. It has no bf16, which is
// written as f32.
#include "base/number_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/decimal.h"
#include "base/integer.h"

enum { FRACTION_LIMIT = 8 };

typedef struct {
  char text[48];
  int length;
} Word;

static void put(Word *word, char character) { word->text[word->length++] = character; }

static tg_dtype shown_dtype(tg_dtype dtype) { return dtype == TG_BF16 ? TG_F32 : dtype; }

// An integer, a bool, or a float that is not finite.
static Word plain_word(tg_dtype dtype, Scalar value) {
  Word word;
  if (dtype_is_float(dtype)) {
    word.length = sprintf(word.text, "%s", isnan(value.f) ? "nan" : value.f < 0 ? "-inf" : "inf");
  } else if (dtype == TG_BOOL) {
    word.length = sprintf(word.text, "%s", value.u ? "True" : "False");
  } else if (dtype_is_signed(dtype)) {
    word.length = sprintf(word.text, "%" PRId64, value.i);
  } else {
    word.length = sprintf(word.text, "%" PRIu64, value.u);
  }
  return word;
}

static bool has_digits(tg_dtype dtype, Scalar value) { return dtype_is_float(dtype) && isfinite(value.f); }

static int fraction_digits(const Decimal *decimal, bool scientific) {
  return max_int(decimal->count - 1 - (scientific ? 0 : decimal->exponent), 0);
}

// The sign, the digits before the point, the point, and `fraction` digits after it.
static Word digits_word(double value, const Decimal *decimal, bool scientific, int fraction) {
  Word word = {0};
  int units = scientific ? decimal->exponent : 0;
  if (signbit(value)) put(&word, '-');
  for (int place = max_int(decimal->exponent, units); place >= units - fraction; place--) {
    put(&word, decimal_digit(decimal, place));
    if (place == units) put(&word, '.');
  }
  return word;
}

static void put_exponent(Word *word, const Decimal *decimal, int digits) {
  word->length += sprintf(word->text + word->length, "e%+0*d", digits + 1, decimal->exponent);
}

// From here on, a float's digits before the point would not all be significant.
static double scientific_from(tg_dtype dtype, double for_f64) {
  return dtype == TG_F16 ? 1e3 : dtype == TG_F32 ? 1e6 : for_f64;
}

void text_append_number(Text *text, tg_dtype dtype, Scalar value) {
  dtype = shown_dtype(dtype);
  if (!has_digits(dtype, value)) {
    text_append(text, "%s", plain_word(dtype, value).text);
    return;
  }
  double magnitude = fabs(value.f);
  bool scientific = magnitude != 0 && (magnitude < 1e-4 || magnitude >= scientific_from(dtype, 1e16));
  Decimal decimal = decimal_shortest(value.f, dtype);
  int fraction = max_int(fraction_digits(&decimal, scientific), scientific ? 0 : 1);
  Word word = digits_word(value.f, &decimal, scientific, fraction);
  if (fraction == 0) word.length--;
  if (scientific) put_exponent(&word, &decimal, 2);
  text_append(text, "%s", word.text);
}

static double narrow(tg_dtype dtype, double value) { return scalar_narrow(dtype, (Scalar){.f = value}).f; }

static bool needs_exponents(tg_dtype dtype, const Scalar *values, int count) {
  double least = INFINITY, most = 0;
  for (int i = 0; i < count; i++) {
    if (!has_digits(dtype, values[i]) || values[i].f == 0) continue;
    least = fmin(least, fabs(values[i].f));
    most = fmax(most, fabs(values[i].f));
  }
  return most > 0 && (most >= scientific_from(dtype, 1e8) || least < narrow(dtype, 1e-4) ||
                      narrow(dtype, most / least) > 1000);
}

// The shortest digits, unless too many of them would follow the point.
static Decimal limited_digits(const NumberStyle *style, double value) {
  Decimal decimal = decimal_shortest(value, style->dtype);
  int excess = fraction_digits(&decimal, style->scientific) - FRACTION_LIMIT;
  return excess > 0 ? decimal_trim(decimal_round(value, decimal.count - excess)) : decimal;
}

NumberStyle number_style(tg_dtype dtype, const Scalar *values, int count) {
  dtype = shown_dtype(dtype);
  NumberStyle style = {dtype, needs_exponents(dtype, values, count), .exponent_digits = 2};
  if (dtype == TG_BOOL) style.width = (int)strlen("False");
  int through_point = 0;
  for (int i = 0; i < count; i++) {
    if (!has_digits(dtype, values[i])) {
      style.width = max_int(style.width, plain_word(dtype, values[i]).length);
      continue;
    }
    Decimal decimal = limited_digits(&style, values[i].f);
    through_point = max_int(through_point, digits_word(values[i].f, &decimal, style.scientific, 0).length);
    style.fraction_digits = max_int(style.fraction_digits, fraction_digits(&decimal, style.scientific));
    if (abs(decimal.exponent) >= 100) style.exponent_digits = 3;
  }
  int exponent = style.scientific ? (int)strlen("e+") + style.exponent_digits : 0;
  style.width = max_int(style.width, through_point + style.fraction_digits + exponent);
  return style;
}

// With exponents, all elements have as many digits as the longest; without, spaces fill up.
static Word float_word(const NumberStyle *style, double value) {
  Decimal decimal = limited_digits(style, value);
  int fraction = fraction_digits(&decimal, style->scientific);
  if (!style->scientific) {
    Word word = digits_word(value, &decimal, false, fraction);
    for (; fraction < style->fraction_digits; fraction++) put(&word, ' ');
    return word;
  }
  if (fraction < style->fraction_digits) decimal = decimal_round(value, style->fraction_digits + 1);
  Word word = digits_word(value, &decimal, true, style->fraction_digits);
  put_exponent(&word, &decimal, style->exponent_digits);
  return word;
}

void text_append_styled(Text *text, const NumberStyle *style, Scalar value) {
  Word word = has_digits(style->dtype, value) ? float_word(style, value.f) : plain_word(style->dtype, value);
  text_append(text, "%*s", style->width, word.text);
}
