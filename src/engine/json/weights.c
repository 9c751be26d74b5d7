// The file of weights beside a graph's JSON. It and the graph carry the same stamp, by which loading knows
// one that belongs to another graph.
#include <inttypes.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "display/text.h"
#include "engine/json/json.h"
#include "io/safetensors.h"

#define STAMP_KEY "tgjit.graph.stamp"

const char *weights_stamp(Arena *arena, const GraphWeights *weights) {
  uint64_t hash = 0;
  FOR_EACH (array, &weights->arrays) hash = XXH3_64bits_withSeed(array->data, array_bytes(array), hash);
  return arena_format(arena, "%016" PRIx64, hash);
}

FileParts weights_encode(Arena *arena, const GraphWeights *weights, const char *stamp) {
  Metadata metadata = {0};
  PUSH(arena, &metadata, (Metadatum){STAMP_KEY, stamp});
  return safetensors_encode(arena, weights->keys.items, weights->arrays.items, weights->arrays.count,
                            &metadata);
}

static void close_weights(void *file) { tg_safetensors_close(file); }

tg_safetensors *weights_open(Arena *arena, const char *path, const char *stamp) {
  tg_error error;
  tg_safetensors *file = tg_safetensors_open(path, &error);
  if (!file) raise_again(&error);
  arena_defer(arena, close_weights, file);
  const char *own = tg_safetensors_metadata(file, STAMP_KEY);
  if (stamp && own && strcmp(stamp, own) != 0)
    raise_error(TG_ERROR_FORMAT,
                "'%.500s' holds the weights of another save; to use those, remove the graph's \"stamp\"",
                safe_text(arena, path));
  return file;
}
