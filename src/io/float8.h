// The 8-bit floats. They are no dtypes: files hold them, and reading widens them exactly.
#pragma once

#include "base/dtype.h"

typedef struct Float8Format Float8Format;

// By its name in safetensors, such as "F8_E4M3". NULL for any other.
const Float8Format *float8_format(const char *name);
// Whether the dtype holds every value of the format, as f32 does.
bool float8_fits(const Float8Format *format, tg_dtype dtype);
void float8_widen(const Float8Format *format, const uint8_t *codes, size_t count, tg_dtype dtype, char *to);
