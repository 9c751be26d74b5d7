// Operations whose results have sizes that depend on values. Each counts first, and then fills.
#pragma once

#include "ops/build.h"

// The row-major positions of the elements that are not 0, as an i64 vector.
Node *nd_flat_nonzero(Node *x);
// Their coordinates, as i64[rank, count].
Node *nd_nonzero(Node *x);

// One entry for each distinct slice, but for `inverse`, which has one for each slice of the operand.
typedef struct {
  Node *values;
  Node *firsts;   // where it first appears
  Node *inverse;  // which of the distinct slices it is
  Node *counts;
} Distinct;

// The slices along an axis, in lexicographic order or else in that of appearance.
Distinct nd_unique(Node *x, int64_t axis, bool sorted, bool equal_nan);
