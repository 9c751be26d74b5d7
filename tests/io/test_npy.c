// .npy files, sound and damaged. tests/python/test_npy.py checks them against NumPy's.
#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/memory.h"
#include "tgjit/io.h"

#define PATH "a.npy"
#define HEADER(descr, order, shape) "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static char folder[] = "/tmp/tgjit-npy-XXXXXX";

static void enter_folder(void) { cr_assert(mkdtemp(folder) && chdir(folder) == 0); }

static void remove_folder(void) {
  unlink(PATH);
  cr_assert_eq(rmdir(folder), 0, "a draft was left behind");
}

TestSuite(npy, .init = enter_folder, .fini = remove_folder);

static void write_bytes(const char *mode, const void *data, size_t bytes) {
  FILE *file = fopen(PATH, mode);
  cr_assert(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

static void write_npy(int version, const char *header, const void *data, size_t bytes) {
  size_t length = strlen(header);
  write_bytes("wb", "\x93NUMPY", 6);
  write_bytes("ab", (uint8_t[]){version, 0, length % 256, length / 256, 0, 0}, version == 1 ? 4 : 6);
  write_bytes("ab", header, length);
  write_bytes("ab", data, bytes);
}

static void expect_array(const void *data, tg_dtype dtype, const int64_t *sizes, int rank) {
  tg_array got, want = tg_array_wrap(data, dtype, sizes, rank);
  tg_error error;
  cr_assert_eq(tg_npy_load(PATH, &got, &error), TG_OK, "%s", error.message);
  cr_assert(got.dtype == dtype && got.rank == rank && array_is_row_major(&got));
  cr_assert_arr_eq(got.sizes, want.sizes, sizeof got.sizes);
  cr_assert_arr_eq(got.data, data, array_bytes(&want));
  tg_array_release(&got);
}

static void expect_refusal(tg_status code, const char *cause) {
  tg_array array;
  tg_error error = {0};
  cr_assert_eq(tg_npy_load(PATH, &array, &error), code, "wanted '%s', got '%s'", cause, error.message);
  cr_assert(strstr(error.message, PATH) && strstr(error.message, cause), "%s", error.message);
  cr_assert_null(array.data);
  cr_assert_eq(tg_npy_load(PATH, &array, NULL), code);
}

static void save_and_expect(const void *data, tg_dtype dtype, const int64_t *sizes, int rank) {
  tg_array array = tg_array_wrap(data, dtype, sizes, rank);
  cr_assert_eq(tg_npy_save(PATH, &array, NULL), TG_OK);
  expect_array(data, dtype, sizes, rank);
}

Test(npy, round_trips_every_dtype_and_rank) {
  const char data[] = "forty-eight bytes, enough for six elements of f64";
  for (tg_dtype dtype = 0; tg_dtype_name(dtype); dtype++) {
    save_and_expect(data, dtype, NULL, 0);
    save_and_expect(data, dtype, TG_SIZES(6));
    save_and_expect(data, dtype, TG_SIZES(2, 0, 3));
    save_and_expect(data, dtype, TG_SIZES(1, 1, 2, 1, 1, 1, 1, 1, 1, 1, 3, 1));
  }
}

Test(npy, saves_strided_arrays_without_releasing_them) {
  tg_array array;
  cr_assert_eq(tg_array_new(&array, TG_U8, TG_SIZES(2, 3), NULL), TG_OK);
  memcpy(array.data, (uint8_t[]){1, 2, 3, 4, 5, 6}, 6);
  array.strides[0] = 1;
  array.strides[1] = 2;
  cr_assert_eq(tg_npy_save(PATH, &array, NULL), TG_OK);
  expect_array((uint8_t[]){1, 3, 5, 2, 4, 6}, TG_U8, TG_SIZES(2, 3));
  tg_array_release(&array);
}

Test(npy, reads_big_endian_fortran_order_in_each_version) {
  for (int version = 1; version <= 3; version++) {
    write_npy(version, HEADER("'>i2'", "True", "(2, 3)"), "\0\1\0\4\0\2\0\5\0\3\1\0", 12);
    expect_array((int16_t[]){1, 2, 3, 4, 5, 256}, TG_I16, TG_SIZES(2, 3));
  }
}

Test(npy, reads_headers_as_other_writers_spell_them) {
  write_npy(1, "{\"shape\":(1L,2L,),\t\"fortran_order\":False,\r\n\"descr\":\"u1\"}", "\7\6", 2);
  expect_array("\7\6", TG_U8, TG_SIZES(1, 2));
}

Test(npy, names_what_is_wrong_with_a_header) {
  static const struct {
    const char *header;
    tg_status code;
    const char *cause;
  } cases[] = {
      {HEADER("'<c8'", "False", "()"), TG_ERROR_UNSUPPORTED, "'<c8'"},
      {HEADER("'|O'", "False", "()"), TG_ERROR_UNSUPPORTED, "'|O'"},
      {HEADER("'|V2'", "False", "()"), TG_ERROR_UNSUPPORTED, "'|V2'"},
      {HEADER("''", "False", "()"), TG_ERROR_UNSUPPORTED, "''"},
      {HEADER("[('a', '<f4')]", "False", "()"), TG_ERROR_UNSUPPORTED, "records"},
      {HEADER("'<f4'", "0", "()"), TG_ERROR_FORMAT, "True or False"},
      {HEADER("'<f4'", "False", "(-1,)"), TG_ERROR_FORMAT, "a size"},
      {HEADER("'<f4'", "False", "(1 2)"), TG_ERROR_FORMAT, "expected )"},
      {HEADER("'<f4'", "False", "(99999999999999999999,)"), TG_ERROR_FORMAT, "below 2^63"},
      {HEADER("'<f4'", "False", "(4294967296, 4294967296)"), TG_ERROR_LIMIT, "2^63 bytes"},
      {HEADER("'<f4'", "False", "(1000000000000,)"), TG_ERROR_FORMAT, "4 of the 4000000000000 bytes"},
      {HEADER("'<f4'", "False", "(1,1,1,1,1,1,1,1,1,1,1,1,1)"), TG_ERROR_LIMIT, "rank"},
      {HEADER("'<f4'", "False", "(), 'unit': 'm'"), TG_ERROR_FORMAT, "unknown key 'unit'"},
      {HEADER("'<f4'", "False", "()") "x", TG_ERROR_FORMAT, "the end"},
      {"{'descr': '<f4', 'shape': ()}", TG_ERROR_FORMAT, "lacks the key 'fortran_order'"},
      {"{'descr", TG_ERROR_FORMAT, "a string"},
      {"", TG_ERROR_FORMAT, "expected {"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    write_npy(1, cases[i].header, "data", 4);
    expect_refusal(cases[i].code, cases[i].cause);
  }
}

Test(npy, names_what_is_wrong_with_a_file) {
  expect_refusal(TG_ERROR_IO, "No such file");
  write_bytes("wb", "", 0);
  expect_refusal(TG_ERROR_FORMAT, "empty");
  write_bytes("wb", "1, 2, 3\n", 8);
  expect_refusal(TG_ERROR_FORMAT, "not an .npy");
  write_bytes("wb", "PK\3\4....", 8);
  expect_refusal(TG_ERROR_FORMAT, ".npz");
  write_npy(4, "", "", 0);
  expect_refusal(TG_ERROR_UNSUPPORTED, "version 4.0");
  write_bytes("wb", "\x93NUMPY\2\0\xff\xff\xff\xff", 12);
  expect_refusal(TG_ERROR_LIMIT, "4294967295 bytes");
}

Test(npy, refuses_a_file_cut_anywhere) {
  save_and_expect((float[]){1, 2, 3}, TG_F32, TG_SIZES(3));
  struct stat info;
  cr_assert_eq(stat(PATH, &info), 0);
  for (off_t size = info.st_size - 1; size >= 6; size--) {
    cr_assert_eq(truncate(PATH, size), 0);
    expect_refusal(TG_ERROR_FORMAT, "cut short");
  }
}

static int allocations_left;
static bool allow_some(size_t bytes) { return (void)bytes, allocations_left-- > 0; }

Test(npy, survives_each_failed_allocation) {
  write_npy(1, HEADER("'|u1'", "True", "(2, 2)"), "abcd", 4);
  memory_set_hook(allow_some);
  for (int allowed = 0; allowed < 2; allowed++) {
    allocations_left = allowed;
    expect_refusal(TG_ERROR_MEMORY, "out of memory");
  }
  allocations_left = 2;
  expect_array("acbd", TG_U8, TG_SIZES(2, 2));
}

Test(npy, a_failed_save_keeps_the_old_file) {
  save_and_expect("old", TG_U8, TG_SIZES(3));
  static char large[1 << 16];
  tg_array array = tg_array_wrap(large, TG_U8, TG_SIZES(sizeof large));
  struct rlimit usual;
  cr_assert_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max});
  tg_status status = tg_npy_save(PATH, &array, NULL);
  setrlimit(RLIMIT_FSIZE, &usual);
  cr_assert_eq(status, TG_ERROR_IO);
  expect_array("old", TG_U8, TG_SIZES(3));
}

Test(npy, saving_keeps_permissions) {
  save_and_expect("old", TG_U8, TG_SIZES(3));
  cr_assert_eq(chmod(PATH, 0600), 0);
  save_and_expect("new", TG_U8, TG_SIZES(3));
  struct stat info;
  cr_assert(stat(PATH, &info) == 0 && (info.st_mode & 0777) == 0600);
}

Test(npy, refuses_bad_saves) {
  tg_array array = tg_array_wrap("x", TG_U8, NULL, 0);
  cr_assert_eq(tg_npy_save("missing/a.npy", &array, NULL), TG_ERROR_IO);
  cr_assert_eq(tg_npy_save(NULL, &array, NULL), TG_ERROR_ARGUMENT);
  cr_assert_eq(mkfifo(PATH, 0600), 0);
  cr_assert_eq(tg_npy_save(PATH, &array, NULL), TG_ERROR_IO);
  array.rank = 13;
  cr_assert_eq(tg_npy_save(PATH, &array, NULL), TG_ERROR_LIMIT);
}
