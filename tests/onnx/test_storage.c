// The places where a tensor's elements may lie.
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ops/reference.h"
#include "writer.h"

static char root[] = "/tmp/tgjit-onnx-XXXXXX";

static const char *path_of(const char *name) { return arena_format(&arena, "%s/%s", root, name); }

static void write_file(const char *name, Bytes bytes) {
  FILE *file = fopen(path_of(name), "wb");
  cr_assert_not_null(file);
  cr_expect_eq(fwrite(bytes.data, 1, bytes.count, file), bytes.count);
  fclose(file);
}

static void make_folders(void) {
  cr_assert_not_null(mkdtemp(root));
  cr_assert_eq(mkdir(path_of("model"), 0700), 0);
  cr_assert_eq(mkdir(path_of("model-other"), 0700), 0);
  write_file("model/weights", BYTES_OF(float, 1, 2, 3));
  write_file("model-other/weights", BYTES_OF(float, 4, 5, 6));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status;
  (void)kind;
  (void)place;
  return remove(path);
}

static void remove_folders(void) {
  nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
  free_models();
}

TestSuite(onnx_storage, .init = make_folders, .fini = remove_folders);

static Bytes constant(int type, const char *sizes, Bytes elements) {
  return MODEL(initializer("w", type, sizes, elements), output("w"));
}

static void expect_elements(Outcome outcome, Bytes expected) {
  cr_assert_eq(outcome.error.code, TG_OK, "%s", outcome.error.message);
  Dense result;
  reference_evaluate(&arena, NULL, &outcome.model.outputs.items[0].node, 1, &result);
  cr_expect_arr_eq(result.data, expected.data, expected.count);
}

static Outcome import_file(const char *name) {
  return import_source((OnnxSource){.bytes = blob_open_file(&arena, path_of(name)), .path = path_of(name)});
}

static Outcome import_external(const char *location, const char *offset) {
  write_file("model/model.onnx", constant(FLOAT, "2", external_data(location, offset)));
  return import_file("model/model.onnx");
}

Test(onnx_storage, weights_stay_in_the_file) {
  enum { FLOAT_DATA = 4, RAW_DATA = 9, COUNT = 4096 };
  float *weights = NEW_ARRAY(&arena, float, COUNT);
  for (int i = 0; i < COUNT; i++) weights[i] = (float)i;
  Bytes bytes = {(const char *)weights, COUNT * sizeof(float)};
  for (int field = FLOAT_DATA; field <= RAW_DATA; field += RAW_DATA - FLOAT_DATA) {
    write_file("model/model.onnx", constant(FLOAT, "64,64", bytes_field(field, bytes)));
    Blob *file = blob_open_file(&arena, path_of("model/model.onnx"));
    Outcome outcome = import_source((OnnxSource){.bytes = file});
    expect_elements(outcome, bytes);
    cr_expect_null(blob_resident(file));
    cr_expect_null(blob_resident(deferred_elements(outcome.model.outputs.items[0].node)));
  }
}

Test(onnx_storage, typed_fields_packed_or_not) {
  expect_elements(import_bytes(constant(
                      INT8, "3", JOIN(bytes_field(5, JOIN(varint(-128), varint(5))), integer_field(5, -1)))),
                  BYTES_OF(int8_t, -128, 5, -1));
  expect_elements(import_bytes(constant(FLOAT16, "2", bytes_field(5, JOIN(varint(0x3c00), varint(0xc000))))),
                  BYTES_OF(uint16_t, 0x3c00, 0xc000));
  expect_elements(import_bytes(constant(INT64, "2", bytes_field(7, JOIN(varint(INT64_MIN), varint(7))))),
                  BYTES_OF(int64_t, INT64_MIN, 7));
  expect_elements(import_bytes(constant(FLOAT, "3",
                                        JOIN(bytes_field(4, BYTES_OF(float, 1, 2)),
                                             varint(4 << 3 | WIRE_FIXED32), BYTES_OF(float, 3)))),
                  BYTES_OF(float, 1, 2, 3));
  cr_expect_str_eq(node_type_text(imported(constant(FLOAT, "0,3", (Bytes){0}))), "f32[0, 3]");
}

Test(onnx_storage, sizes_must_match_the_elements) {
  Bytes two = raw_data(BYTES_OF(float, 1, 2));
  EXPECT_ERROR(import_bytes(constant(FLOAT, "3", two)), TG_ERROR_FORMAT,
               "initializer 'w': f32[3] needs 12 bytes");
  EXPECT_ERROR(import_bytes(constant(INT64, "1000000000000", integer_field(7, 1))), TG_ERROR_FORMAT,
               "the file gives 8");
  EXPECT_ERROR(import_bytes(constant(FLOAT, "-1,-2", two)), TG_ERROR_FORMAT, "negative");
  EXPECT_ERROR(import_bytes(constant(FLOAT, "4294967296,4294967296", two)), TG_ERROR_FORMAT, "too large");
}

Test(onnx_storage, external_data_at_an_offset) {
  expect_elements(import_external("./weights", "4"), BYTES_OF(float, 2, 3));
  EXPECT_ERROR(import_external("weights", "8"), TG_ERROR_FORMAT, "'weights' is truncated");
  EXPECT_ERROR(import_external("weights", "-4"), TG_ERROR_FORMAT, "offset");
  EXPECT_ERROR(import_external("absent", "0"), TG_ERROR_IO, "model/absent");
}

Test(onnx_storage, external_data_stays_inside_the_folder) {
  cr_assert_eq(symlink("../model-other/weights", path_of("model/link")), 0);
  EXPECT_ERROR(import_external("../model-other/weights", "0"), TG_ERROR_FORMAT, "outside");
  EXPECT_ERROR(import_external(path_of("model-other/weights"), "0"), TG_ERROR_FORMAT, "outside");
  EXPECT_ERROR(import_external("link", "0"), TG_ERROR_FORMAT, "outside");
}

Test(onnx_storage, a_model_and_its_data_may_link_into_one_store) {
  write_file("model-other/stored", constant(FLOAT, "2", external_data("data", "0")));
  cr_assert_eq(symlink("../model-other/stored", path_of("model/model.onnx")), 0);
  cr_assert_eq(symlink("../model-other/weights", path_of("model/data")), 0);
  expect_elements(import_file("model/model.onnx"), BYTES_OF(float, 4, 5));
}

Test(onnx_storage, a_model_in_memory_needs_a_data_folder) {
  write_file("model/model.onnx", constant(FLOAT, "2", external_data("weights", "0")));
  OnnxSource source = {.bytes = blob_open_file(&arena, path_of("model/model.onnx"))};
  EXPECT_ERROR(import_source(source), TG_ERROR_ARGUMENT, "data folder");
  source.data_folder = path_of("model-other");
  expect_elements(import_source(source), BYTES_OF(float, 4, 5));
}
