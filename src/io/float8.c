#include "io/float8.h"

#include <math.h>
#include <string.h>

enum { CODES = 256, SIGN = 0x80, MAGNITUDE = 0x7f };

// Which codes are no finite numbers.
typedef enum {
  AS_IN_IEEE,     // the largest exponent is for infinity and NaN
  NAN_AT_TOP,     // only the largest magnitude, which is NaN
  NAN_AT_ZERO,    // only the code of -0, which is NaN
  POWERS_OF_TWO,  // only the largest code, which is NaN; there is neither a sign nor a zero
} Specials;

struct Float8Format {
  const char *name;
  int fraction_bits, bias;
  Specials specials;
};

static const Float8Format formats[] = {
    {"F8_E4M3", 3, 7, NAN_AT_TOP},       {"F8_E4M3FNUZ", 3, 8, NAN_AT_ZERO}, {"F8_E5M2", 2, 15, AS_IN_IEEE},
    {"F8_E5M2FNUZ", 2, 16, NAN_AT_ZERO}, {"F8_E8M0", 0, 127, POWERS_OF_TWO},
};

const Float8Format *float8_format(const char *name) {
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
    if (strcmp(formats[i].name, name) == 0) return &formats[i];
  return NULL;
}

bool float8_fits(const Float8Format *format, tg_dtype dtype) {
  return dtype_is_float(dtype) && (dtype != TG_F16 || format->specials != POWERS_OF_TWO);
}

static double magnitude_of(const Float8Format *format, int bits) {
  int one = 1 << format->fraction_bits, exponent = bits / one, fraction = bits % one;
  if (format->specials == AS_IN_IEEE && exponent == MAGNITUDE / one) return fraction ? NAN : INFINITY;
  if (format->specials == NAN_AT_TOP && bits == MAGNITUDE) return NAN;
  int scale = -format->bias - format->fraction_bits;
  return exponent ? ldexp(one + fraction, exponent + scale) : ldexp(fraction, 1 + scale);
}

static double value_of(const Float8Format *format, int code) {
  if (format->specials == POWERS_OF_TWO) return code == CODES - 1 ? NAN : ldexp(1, code - format->bias);
  if (format->specials == NAN_AT_ZERO && code == SIGN) return NAN;
  return copysign(magnitude_of(format, code & MAGNITUDE), code & SIGN ? -1 : 1);
}

// 2^-127 is subnormal in f32 and bf16, and converting it would heed the thread's flush-to-zero mode.
static void store_least_power(tg_dtype dtype, char *to) {
  if (dtype == TG_F32) memcpy(to, &(uint32_t){0x00400000}, sizeof(uint32_t));
  if (dtype == TG_BF16) memcpy(to, &(uint16_t){0x0040}, sizeof(uint16_t));
}

void float8_widen(const Float8Format *format, const uint8_t *codes, size_t count, tg_dtype dtype, char *to) {
  char table[CODES][sizeof(double)];
  for (int code = 0; code < CODES; code++)
    scalar_store(dtype, table[code], (Scalar){.f = value_of(format, code)});
  if (format->specials == POWERS_OF_TWO) store_least_power(dtype, table[0]);
  size_t width = (size_t)dtype_bytes(dtype);
  for (size_t i = 0; i < count; i++) memcpy(to + i * width, table[codes[i]], width);
}
