// Element types: their traits, rounding to half floats, and casts.
#include <criterion/criterion.h>
#include <math.h>

#include "base/dtype.h"

static unsigned half_bits(tg_dtype dtype, double value) {
  uint16_t bits = 0;
  scalar_store(dtype, &bits, (Scalar){.f = value});
  return bits;
}

static double half_value(tg_dtype dtype, unsigned bits) { return scalar_load(dtype, &(uint16_t){bits}).f; }

Test(dtype, names_and_sizes) {
  cr_expect_str_eq(tg_dtype_name(TG_BF16), "bf16");
  cr_expect_eq(tg_dtype_size(TG_U32), 4);
  cr_expect_null(tg_dtype_name((tg_dtype)13));
  cr_expect_eq(tg_dtype_size((tg_dtype)-1), 0);
}

Test(dtype, half_floats_have_their_known_values) {
  cr_expect_eq(half_value(TG_F16, 0x3c00), 1);
  cr_expect_eq(half_value(TG_F16, 0xfbff), -65504);
  cr_expect_eq(half_value(TG_F16, 0x0001), 0x1p-24);
  cr_expect_eq(half_value(TG_F16, 0x7c00), INFINITY);
  cr_expect_eq(half_value(TG_BF16, 0xc049), -3.140625);
  cr_expect_eq(half_bits(TG_F16, -0.0), 0x8000);
  cr_expect_eq(half_bits(TG_F16, 65519), 0x7bff);
  cr_expect_eq(half_bits(TG_F16, 65520), 0x7c00);
  cr_expect_eq(half_bits(TG_BF16, 1e39), 0x7f80);
  cr_expect(isnan(half_value(TG_F16, half_bits(TG_F16, NAN))));
  cr_expect(isnan(half_value(TG_BF16, half_bits(TG_BF16, NAN))));
}

static bool rounds_to_nearest_even(tg_dtype dtype, unsigned bits) {
  double low = half_value(dtype, bits), high = half_value(dtype, bits + 1);
  float middle = (float)((low + high) / 2);
  return low < high && half_bits(dtype, low) == bits && half_bits(dtype, middle) == bits + bits % 2 &&
         half_bits(dtype, nextafterf(middle, 0)) == bits &&
         half_bits(dtype, nextafterf(middle, INFINITY)) == bits + 1;
}

Test(dtype, every_half_float_rounds_to_nearest_even) {
  for (unsigned bits = 0; bits < 0x7bff; bits++)
    if (!rounds_to_nearest_even(TG_F16, bits)) cr_assert_fail("f16 %#x", bits);
  for (unsigned bits = 0; bits < 0x7f7f; bits++)
    if (!rounds_to_nearest_even(TG_BF16, bits)) cr_assert_fail("bf16 %#x", bits);
}

Test(dtype, floats_saturate_and_integers_wrap) {
  cr_expect_eq(scalar_cast((Scalar){.f = -2.9}, TG_F32, TG_I8).i, -2);
  cr_expect_eq(scalar_cast((Scalar){.f = 300}, TG_F32, TG_I8).i, 127);
  cr_expect_eq(scalar_cast((Scalar){.f = -1}, TG_F32, TG_U8).u, 0);
  cr_expect_eq(scalar_cast((Scalar){.f = 0x1p63}, TG_F64, TG_I64).i, INT64_MAX);
  cr_expect_eq(scalar_cast((Scalar){.f = 0x1p63}, TG_F64, TG_U64).u, (uint64_t)1 << 63);
  cr_expect_eq(scalar_cast((Scalar){.f = -INFINITY}, TG_F16, TG_I64).i, INT64_MIN);
  cr_expect_eq(scalar_cast((Scalar){.f = NAN}, TG_F32, TG_I32).i, 0);
  cr_expect_eq(scalar_cast((Scalar){.f = NAN}, TG_F32, TG_BOOL).u, 1);
  cr_expect_eq(scalar_cast((Scalar){.i = 200}, TG_I32, TG_I8).i, -56);
  cr_expect_eq(scalar_cast((Scalar){.i = -1}, TG_I8, TG_U16).u, 65535);
  cr_expect_eq(scalar_cast((Scalar){.i = 256}, TG_I32, TG_BOOL).u, 1);
  cr_expect_eq(scalar_load(TG_BOOL, "\x80").u, 1);
}

Test(dtype, an_integer_is_rounded_to_f32_once) {
  int64_t just_over_a_tie = ((int64_t)1 << 60) + ((int64_t)1 << 36) + 1;
  cr_expect_eq(scalar_cast((Scalar){.i = just_over_a_tie}, TG_I64, TG_F32).f, 0x1p60 + 0x1p37);
  cr_expect_eq(scalar_cast((Scalar){.u = UINT64_MAX}, TG_U64, TG_F64).f, 0x1p64);
}
