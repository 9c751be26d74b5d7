// The elements of row-major arrays, in any dtype.
#pragma once

#include "tgjit/core.h"

// Floats get values in [-1, 1) that depend only on the seed. The rest get 1, which is both an index
// into almost any table and a mask that hides nothing.
void elements_generate(const tg_array *array, uint64_t seed);

// The element at a position, in any dtype; for the second, any but a float.
double element_number(const tg_array *array, int64_t position);
int64_t element_integer(const tg_array *array, int64_t position);
// The first is for f32 and f64. The second is for the dtypes that are no floats, and wraps.
void element_set_number(const tg_array *array, int64_t position, double value);
void element_set_integer(const tg_array *array, int64_t position, int64_t value);

// "f32[2, 3] = 0.5 1 ...", for the caller to free.
char *elements_preview(const tg_array *array);
