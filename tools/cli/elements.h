// The elements of row-major arrays, in any dtype.
#pragma once

#include "tgjit/core.h"

// Floats get values in [-1, 1) that depend only on the seed. The rest get 1, which is both an index
// into almost any table and a mask that hides nothing.
void elements_generate(const tg_array *array, uint64_t seed);

// "f32[2, 3] = 0.5 1 ...", for the caller to free.
char *elements_preview(const tg_array *array);
