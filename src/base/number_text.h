// Single elements as NumPy writes them, alone or lined up with the others of an array.
#pragma once

#include "base/arena.h"
#include "base/dtype.h"

// How all the elements of one array are written.
typedef struct {
  tg_dtype dtype;
  bool scientific;
  int width;  // of every element
  int fraction_digits, exponent_digits;
} NumberStyle;

NumberStyle number_style(tg_dtype dtype, const Scalar *values, int count);
// Exactly style->width characters.
void text_append_styled(Text *text, const NumberStyle *style, Scalar value);
// On its own, with all the digits that tell it from its neighbours: "0.1", "1e+20", "True".
void text_append_number(Text *text, tg_dtype dtype, Scalar value);
