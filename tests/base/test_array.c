// Making, checking and copying arrays.
#include <criterion/criterion.h>
#include <string.h>

#include "base/array.h"
#include "base/memory.h"

Test(array, wraps_row_major) {
  float data[24] = {0};
  tg_array array = tg_array_wrap(data, TG_F32, TG_SIZES(2, 3, 4));
  cr_assert_arr_eq(array.strides, ((int64_t[]){12, 4, 1}), 3 * sizeof(int64_t));
  cr_assert_eq(tg_array_count(&array), 24);
  cr_assert_eq(array_bytes(&array), sizeof data);
  cr_assert(array_is_row_major(&array));
  cr_assert_null(array.release);
}

Test(array, elements_are_converted_and_counted_in_row_major_order) {
  int8_t data[6] = {1, 2, 3, 4, 5, -6};
  tg_array transposed = {data, TG_I8, 2, {3, 2}, {1, 3}, .release = NULL};
  cr_assert_eq(tg_array_integer(&transposed, 1), 4);
  cr_assert_eq(tg_array_number(&transposed, 5), -6.0);
  tg_array_set_number(&transposed, 2, 1000.5);
  tg_array_set_integer(&transposed, 3, -7);
  tg_array_set_integer(&transposed, 6, 9);
  tg_array_set_number(&transposed, -1, 9);
  cr_assert_arr_eq(data, ((int8_t[]){1, 127, 3, 4, -7, -6}), sizeof data);
  cr_assert_eq(tg_array_integer(&transposed, 6), 0);
}

Test(array, new_is_zeroed_aligned_and_released_once) {
  tg_array array;
  cr_assert_eq(tg_array_new(&array, TG_I16, TG_SIZES(5, 7), NULL), TG_OK);
  cr_assert_eq((uintptr_t)array.data % CACHE_LINE, 0);
  cr_assert_arr_eq(array.data, (int16_t[35]){0}, 70);
  tg_array_release(&array);
  cr_assert_null(array.data);
  tg_array_release(&array);
}

static tg_status validate(const void *data, tg_dtype dtype, const int64_t *sizes, int rank) {
  tg_array array = tg_array_wrap(data, dtype, sizes, rank);
  return array_validate(&array, NULL);
}

Test(array, validation) {
  cr_assert_eq(validate("", TG_U8, NULL, 0), TG_OK);
  cr_assert_eq(validate(NULL, TG_U8, TG_SIZES(3, 0)), TG_OK);
  cr_assert_eq(validate(NULL, TG_U8, TG_SIZES(3)), TG_ERROR_ARGUMENT);
  cr_assert_eq(validate("", TG_U8, NULL, -1), TG_ERROR_ARGUMENT);
  cr_assert_eq(validate("", (tg_dtype)13, TG_SIZES(1)), TG_ERROR_DTYPE);
  cr_assert_eq(validate("", TG_U8, TG_SIZES(2, -1)), TG_ERROR_SHAPE);
  cr_assert_eq(validate("", TG_U8, (int64_t[13]){0}, 13), TG_ERROR_LIMIT);
  cr_assert_eq(validate("", TG_F32, TG_SIZES(1LL << 31, 1LL << 30)), TG_ERROR_LIMIT);
  cr_assert_eq(validate("", TG_F32, TG_SIZES(0, INT64_MAX, INT64_MAX)), TG_ERROR_LIMIT);
}

Test(array, new_reports_a_size_past_memory) {
  tg_array array;
  cr_assert_eq(tg_array_new(&array, TG_U8, TG_SIZES(1LL << 62), NULL), TG_ERROR_MEMORY);
  cr_assert_null(array.data);
}

Test(array, strides_of_single_and_empty_axes_do_not_matter) {
  tg_array array = {.data = "", .dtype = TG_U8, .rank = 3, .sizes = {2, 1, 3}, .strides = {3, -99, 1}};
  cr_assert(array_is_row_major(&array));
  array.strides[0] = 4;
  cr_assert_not(array_is_row_major(&array));
  array.sizes[1] = 0;
  cr_assert(array_is_row_major(&array));
}

static void check_copy(const tg_array *array, size_t width) {
  char copy[1 + 24 * 8], *at = copy + 1;
  array_copy_row_major(at, array);
  for (int64_t i = 0; i < 24; i++, at += width) {
    int64_t offset = i / 12 * array->strides[0] + i / 4 % 3 * array->strides[1] + i % 4 * array->strides[2];
    cr_assert_arr_eq(at, (char *)array->data + offset * (int64_t)width, width);
  }
}

Test(array, copies_any_strides_unaligned) {
  static const int64_t strides[][3] = {{12, 4, 1}, {1, 2, 6},  {20, 4, 1},    {15, 5, 1},
                                       {0, 0, 0},  {0, -4, 1}, {-12, -4, -1}, {4, 0, 1}};
  static const tg_dtype dtypes[] = {TG_U8, TG_F16, TG_I32, TG_F64};
  char memory[1024];
  for (size_t i = 0; i < sizeof memory; i++) memory[i] = (char)(i * 7 + i / 256);
  for (int d = 0; d < 4; d++) {
    for (size_t s = 0; s < sizeof strides / sizeof *strides; s++) {
      tg_array array = tg_array_wrap(memory + 511, dtypes[d], TG_SIZES(2, 3, 4));
      memcpy(array.strides, strides[s], sizeof strides[s]);
      check_copy(&array, tg_dtype_size(dtypes[d]));
    }
  }
}
