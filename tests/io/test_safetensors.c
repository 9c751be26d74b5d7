// safetensors under the sanitizers. tests/python/test_tensor_files.py checks it against its own package.
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "tgjit/io.h"

static char path[] = "/tmp/tgjit-safetensors-XXXXXX";

static void make_file(void) { cr_assert_eq(close(mkstemp(path)), 0); }
static void remove_file(void) { unlink(path); }

TestSuite(safetensors, .init = make_file, .fini = remove_file);

static const char header[] =
    "{\"a\":{\"dtype\":\"I32\",\"shape\":[1],\"data_offsets\":[1,5]},"
    "\"b\":{\"dtype\":\"F6_E3M2\",\"shape\":[],\"data_offsets\":[0,1]}}";

// Returns the file's length.
static long write_sample(void) {
  FILE *file = fopen(path, "wb");
  cr_assert(file);
  fwrite(&(uint64_t){(sizeof header + 7) / 8 * 8}, 8, 1, file);
  fprintf(file, "%-*s?", (int)(sizeof header + 7) / 8 * 8, header);
  fwrite(&(int32_t){-7}, 4, 1, file);
  long length = ftell(file);
  fclose(file);
  return length;
}

Test(safetensors, aligns_what_it_reads_and_skips_unknown_dtypes) {
  write_sample();
  tg_safetensors *file = tg_safetensors_open(path, NULL);
  tg_array array;
  cr_assert_str_eq(tg_safetensors_name(file, 1), "b");
  cr_assert_null(tg_safetensors_name(file, 2));
  cr_assert_eq(tg_safetensors_read(file, "b", &array, NULL), TG_ERROR_UNSUPPORTED);
  cr_assert_eq(tg_safetensors_read(file, "c", &array, NULL), TG_ERROR_ARGUMENT);
  cr_assert_eq(tg_safetensors_read(file, "a", &array, NULL), TG_OK);
  tg_safetensors_close(file);
  cr_assert((uintptr_t)array.data % 4 == 0 && *(int32_t *)array.data == -7);
  tg_array_release(&array);
}

Test(safetensors, refuses_a_file_cut_anywhere) {
  for (long length = write_sample() - 1; length >= 0; length--) {
    tg_error error;
    cr_assert_eq(truncate(path, length), 0);
    cr_assert_null(tg_safetensors_open(path, &error));
    cr_assert(error.code == TG_ERROR_FORMAT && strstr(error.message, path));
  }
}

static int allocations_left;
static bool ration(size_t bytes) { return (void)bytes, allocations_left-- != 0; }

static tg_status round_trip(tg_error *error) {
  const int16_t values[] = {1, 2, 3};
  tg_array saved = {(void *)&values[2], TG_I16, 1, {3}, .strides = {-1}}, loaded;
  const char *names[] = {"x"};
  if (tg_safetensors_save_with_metadata(path, names, &saved, 1, names, names, 1, error)) return error->code;
  tg_safetensors *file = tg_safetensors_open(path, error);
  if (!file) return error->code;
  cr_assert_str_eq(tg_safetensors_metadata(file, "x"), "x");
  tg_status status = tg_safetensors_read(file, "x", &loaded, error);
  tg_safetensors_close(file);
  if (!status) status = tg_array_compare(&loaded, &saved, 0, 0, error);
  tg_array_release(&loaded);
  return status;
}

Test(safetensors, survives_each_failed_allocation) {
  memory_set_hook(ration);
  tg_error error;
  int allowed = 0;
  for (allocations_left = 0; round_trip(&error); allocations_left = ++allowed)
    cr_assert_eq(error.code, TG_ERROR_MEMORY, "%s", error.message);
  memory_set_hook(NULL);
  cr_assert_gt(allowed, 3);
}
