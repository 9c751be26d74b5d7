// Decodes a model and builds its graph. Given no folder, import opens no file of external data.
#include "library.h"
#include "onnx/import.h"

static void import(Arena *arena, const uint8_t *bytes, size_t count) {
  Graph *graph = graph_new(arena);
  graph->byte_limit = 256 << 20;
  Blob *blob = blob_adopt(arena, (void *)bytes, count, NULL, NULL);
  OnnxImport model = onnx_try_import(arena, graph, (OnnxSource){.bytes = blob});
  if (model.stop) return;
  FOR_EACH (output, &model.outputs) REQUIRE(*node_type_text(output->node));
}

static bool try_import(Arena *arena, const uint8_t *bytes, size_t count, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  import(arena, bytes, count);
  trap_leave(&trap);
  return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  limit_allocations();
  Arena arena = {0};
  tg_error error = {0};
  if (!try_import(&arena, bytes, count, &error)) require_refusal(&error);
  arena_free(&arena);
  return 0;
}
