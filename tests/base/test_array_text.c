// Printing and comparing arrays. tests/python/test_tensor_files.py checks the text against NumPy's.
#include <criterion/criterion.h>
#include <math.h>

#include "tgjit/core.h"

static void expect_text(tg_array array, const char *expected) {
  char *text = tg_array_text(&array, NULL);
  cr_assert_str_eq(text, expected);
  tg_text_free(text);
}

Test(array_text, follows_numpy) {
  expect_text(tg_array_wrap((float[]){1, -2.5F, NAN, 0.1F}, TG_F32, TG_SIZES(2, 2)),
              "[[ 1.  -2.5]\n [ nan  0.1]]");
  expect_text(tg_array_wrap((double[]){1e-300, 1.5}, TG_F64, TG_SIZES(2)), "[1.0e-300 1.5e+000]");
  expect_text(tg_array_wrap((uint16_t[]){0x3fc0}, TG_BF16, NULL, 0), "1.5");
  expect_text((tg_array){(int8_t[]){7}, TG_I8, 1, .sizes = {1001}}, "[7 7 7 ... 7 7 7]");
  cr_assert_null(tg_array_text(&(tg_array){.rank = -1}, NULL));
}

Test(array_compare, names_the_worst_element) {
  tg_array actual = tg_array_wrap((float[]){1.5F, NAN, 9, INFINITY}, TG_F32, TG_SIZES(2, 2));
  tg_array expected = tg_array_wrap((double[]){1, NAN, 3, INFINITY}, TG_F64, TG_SIZES(2, 2));
  tg_error error;
  cr_assert_eq(tg_array_compare(&actual, &expected, 0.1, 0, &error), TG_ERROR_MISMATCH);
  cr_assert_str_eq(error.message, "2 of 4 elements differ; the worst, at [1, 0], is 9.0 and should be 3.0");
  cr_assert_eq(tg_array_compare(&actual, &expected, 1, 3, NULL), TG_OK);
  expected.rank = 1;
  cr_assert_eq(tg_array_compare(&actual, &expected, 1, 3, NULL), TG_ERROR_SHAPE);
}

Test(array_compare, is_exact_for_large_integers) {
  tg_array a = tg_array_wrap((int64_t[]){INT64_MAX}, TG_I64, NULL, 0),
           b = tg_array_wrap((uint64_t[]){1ULL << 63}, TG_U64, NULL, 0);
  cr_assert_eq(tg_array_compare(&a, &b, 0, 0, NULL), TG_ERROR_MISMATCH);
}
