// Files that are cut, altered or no models at all give errors. The sanitizers check the rest.
#include <stdlib.h>

#include "base/integer.h"
#include "base/memory.h"
#include "writer.h"

TestSuite(onnx_damage, .fini = free_models);

static Bytes sample(void) {
  Bytes branch = JOIN(node("Relu", "product", "r"), output("r"));
  return MODEL(
      input("x", FLOAT, "batch,4"), initializer("w", FLOAT, "2,1", raw_data(BYTES_OF(float, 1, 2))),
      initializer("yes", BOOL, "", integer_field(5, 1)), integers("tail", "-1,2"), integers("zero", "0"),
      integers("one", "1"), node("Shape", "x", "s"), node("Slice", "s,zero,one", "head"),
      node_with("Concat", "head,tail", "shape", int_attribute("axis", 0)), node("Reshape", "x,shape", "rows"),
      node_with("Einsum", "rows,w", "product", string_attribute("equation", "...i,ij")),
      node_with("If", "yes", "y",
                JOIN(graph_attribute("then_branch", branch), graph_attribute("else_branch", branch))),
      output("y"));
}

static void decode(const char *bytes, size_t count) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return;
  onnx_decode(&arena, bytes, count);
  trap_leave(&trap);
}

// A blob has slack at its end, so the decoder also reads a copy that has none.
static Outcome import_tightly(const char *bytes, size_t count) {
  char *copy = malloc(count);
  cr_assert_not_null(copy);
  decode(memcpy(copy, bytes, count), count);
  free(copy);
  return import_bytes((Bytes){bytes, count});
}

Test(onnx_damage, every_truncation_is_an_error) {
  Bytes whole = sample();
  cr_assert_str_eq(node_type_text(imported(whole)), "f32[batch, 2, 1]");
  EXPECT_ERROR(import_bytes((Bytes){0}), TG_ERROR_FORMAT, "empty");
  for (size_t count = 1; count < whole.count; count++)
    EXPECT_ERROR(import_tightly(whole.data, count), TG_ERROR_FORMAT, "truncated");
}

Test(onnx_damage, an_altered_byte_gives_a_model_or_a_message) {
  static const uint8_t flips[] = {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0xff};
  Bytes whole = sample();
  char bytes[1024];
  cr_assert_leq(whole.count, sizeof bytes);
  memcpy(bytes, whole.data, whole.count);
  size_t errors = 0, silent = 0;
  for (size_t at = 0; at < whole.count; at++)
    for (int i = 0; i < COUNT_OF(flips); i++) {
      bytes[at] = (char)(bytes[at] ^ flips[i]);
      Outcome outcome = import_tightly(bytes, whole.count);
      errors += outcome.error.code != TG_OK;
      silent += outcome.error.code == TG_OK ? !outcome.model.outputs.count : !*outcome.error.message;
      bytes[at] = (char)(bytes[at] ^ flips[i]);
      free_models();
    }
  cr_expect_eq(silent, 0);
  cr_expect_gt(errors, whole.count);
}

Test(onnx_damage, other_files_are_recognised) {
  const char *pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 90316136\n";
  const char *page = "<!DOCTYPE html><title>Not found</title>";
  EXPECT_ERROR(import_tightly(pointer, strlen(pointer)), TG_ERROR_FORMAT, "Git LFS pointer");
  EXPECT_ERROR(import_tightly(page, strlen(page)), TG_ERROR_FORMAT, "not ONNX");
}

Test(onnx_damage, lengths_and_numbers_are_bounded) {
  EXPECT_ERROR(import_bytes(JOIN(varint(7 << 3 | WIRE_BYTES), varint(-1))), TG_ERROR_FORMAT, "truncated");
  EXPECT_ERROR(import_bytes(JOIN(varint(1 << 3), BYTES_OF(int64_t, -1, -1))), TG_ERROR_FORMAT,
               "does not end");
}

Test(onnx_damage, nesting_is_bounded) {
  Bytes graph = output("y");
  for (int depth = 0; depth < 200; depth++)
    graph = node_with("If", "c", "y", graph_attribute("then_branch", graph));
  EXPECT_ERROR(import_bytes(MODEL(graph)), TG_ERROR_LIMIT, "nest");
}

static int allocations_left;

static bool allow_allocation(size_t bytes) {
  (void)bytes;
  return allocations_left-- > 0;
}

Test(onnx_damage, memory_may_run_out_at_any_allocation) {
  for (int allowed = 0;; allowed++) {
    Bytes whole = sample();
    Blob *blob = blob_allocate(&arena, whole.count);
    memcpy(blob_data(blob), whole.data, whole.count);
    allocations_left = allowed;
    memory_set_hook(allow_allocation);
    Outcome outcome = import_source((OnnxSource){.bytes = blob});
    memory_set_hook(NULL);
    free_models();
    if (outcome.error.code == TG_OK) break;
    cr_assert_eq(outcome.error.code, TG_ERROR_MEMORY, "%s", outcome.error.message);
  }
}
