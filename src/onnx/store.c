#include "onnx/store.h"

#include <string.h>

#include "base/integer.h"

// A shorter field is read whole. A longer run has too many elements for import to look at them.
enum { LONGEST_READ = 8192, READ_AHEAD = 4096, FIELD_HEAD_BYTES = 20 };

typedef struct {
  const char *location;  // empty for the model's own file
  size_t offset, bytes;
  Blob *blob;
  bool needs_source;
} Part;

struct ModelStore {
  Arena *arena;
  Blob *structure;
  LIST(Part *) parts;
  Table by_place;
  Map by_blob;
  NameList files;
};

// ---- Parts ----

static uint64_t hash_place(const Part *part) { return hash_mix(hash_string(part->location), part->offset); }

static bool same_place(const void *first, const void *second) {
  const Part *a = first, *b = second;
  return a->offset == b->offset && a->bytes == b->bytes && strcmp(a->location, b->location) == 0;
}

static void release_part(void *part) { blob_release(((Part *)part)->blob); }

static Blob *add_part(ModelStore *store, Part like) {
  like.location = arena_format(store->arena, "%s", like.location);
  Part *part = COPY_ARRAY(store->arena, Part, &like, 1);
  blob_retain(part->blob);
  arena_defer(store->arena, release_part, part);
  PUSH(store->arena, &store->parts, part);
  table_add(store->arena, &store->by_place, hash_place(part), part);
  map_put(store->arena, &store->by_blob, part->blob, part);
  return part->blob;
}

void store_note_file(ModelStore *store, const char *path) {
  if (!is_named_in(&store->files, path))
    PUSH(store->arena, &store->files, arena_format(store->arena, "%s", path));
}

NameList store_files(const ModelStore *store) { return store->files; }

Blob *store_add_external(ModelStore *store, const char *location, Blob *file, size_t offset, size_t bytes) {
  Arena *scratch = arena_child(store->arena);
  Blob *blob =
      add_part(store, (Part){location, offset, bytes, blob_part(scratch, file, offset, bytes), true});
  arena_free(scratch);
  return blob;
}

Blob *store_external(const ModelStore *store, const char *location, size_t offset, size_t bytes) {
  Part wanted = {location, offset, .bytes = bytes};
  const Part *part = table_find(&store->by_place, hash_place(&wanted), same_place, &wanted);
  return part ? part->blob : NULL;
}

Blob *store_run(const ModelStore *store, Wire run) {
  if (!store || wire_bytes(run) <= LONGEST_READ) return NULL;
  return store_external(store, "", (size_t)(run.at - run.file), wire_bytes(run));
}

// ---- Reading the structure ----

typedef enum { PLAIN, MODEL, FUNCTION, GRAPH, NODE, ATTRIBUTE, TENSOR, ELEMENTS } Kind;

// The ways from a model to its elements, by onnx.proto's field numbers.
static const struct {
  Kind outer;
  unsigned field;
  Kind inner;
} ways[] = {{MODEL, 7, GRAPH},     {MODEL, 25, FUNCTION}, {FUNCTION, 7, NODE},    {GRAPH, 1, NODE},
            {GRAPH, 5, TENSOR},    {NODE, 5, ATTRIBUTE},  {ATTRIBUTE, 5, TENSOR}, {ATTRIBUTE, 6, GRAPH},
            {TENSOR, 4, ELEMENTS}, {TENSOR, 9, ELEMENTS}, {TENSOR, 10, ELEMENTS}};

typedef struct {
  ModelStore *store;
  Blob *bytes;
  size_t done;  // all that is needed before this offset has been read
} Reading;

static Kind kind_of(Kind outer, const Field *field) {
  for (int i = 0; wire_bytes(field->payload) > LONGEST_READ && i < COUNT_OF(ways); i++)
    if (ways[i].outer == outer && ways[i].field == field->number) return ways[i].inner;
  return PLAIN;
}

static void fetch(Reading *reading, Wire from, size_t bytes) {
  int64_t offset = from.at - from.file, end = offset + (int64_t)bytes;
  if (end <= (int64_t)reading->done) return;
  size_t first = (size_t)max_i64(offset, (int64_t)reading->done);
  reading->done = (size_t)min_i64(end + READ_AHEAD, (int64_t)blob_bytes(reading->bytes));
  blob_read(reading->bytes, first, reading->done - first, blob_data(reading->store->structure) + first);
}

static void read_message(Reading *reading, Wire message, Kind kind, int depth) {
  if (kind == ELEMENTS) {
    store_add_external(reading->store, "", reading->bytes, (size_t)(message.at - message.file),
                       wire_bytes(message));
  } else if (kind == PLAIN || depth > MAX_GRAPH_DEPTH) {
    fetch(reading, message, wire_bytes(message));
  } else {
    for (Field field; fetch(reading, message, FIELD_HEAD_BYTES), wire_next_field(&message, &field);)
      read_message(reading, field.payload, kind_of(kind, &field), depth + (kind == GRAPH));
  }
}

ModelStore *store_open(Arena *arena, Blob *bytes) {
  ModelStore *store = NEW(arena, ModelStore);
  *store = (ModelStore){.arena = arena, .structure = blob_allocate_sparse(arena, blob_bytes(bytes))};
  Wire whole = wire_over(blob_data(store->structure), blob_bytes(bytes));
  read_message(&(Reading){store, bytes, 0}, whole, wire_bytes(whole) > LONGEST_READ ? MODEL : PLAIN, 0);
  return store;
}

ModelStore *store_copy(Arena *arena, const ModelStore *store) {
  ModelStore *copy = NEW(arena, ModelStore);
  *copy = (ModelStore){.arena = arena, .structure = store->structure};
  blob_share(arena, store->structure);
  FOR_EACH (part, &store->parts) add_part(copy, **part);
  return copy;
}

Blob *store_structure(const ModelStore *store) { return store->structure; }

// ---- Leaving the files ----

void store_replace(ModelStore *store, const Blob *original, Blob *stand_in) {
  Part *part = map_get(&store->by_blob, original);
  if (!part || part->blob != original) return;
  map_put(store->arena, &store->by_blob, stand_in, part);
  blob_release(part->blob);
  part->blob = blob_retain(stand_in);
  part->needs_source = false;
}

void store_detach(ModelStore *store) {
  FOR_EACH (part, &store->parts) {
    if (!(*part)->needs_source) continue;
    Arena *scratch = arena_child(store->arena);
    Blob *copy = blob_allocate(scratch, (*part)->bytes);
    blob_read((*part)->blob, 0, (*part)->bytes, blob_data(copy));
    store_replace(store, (*part)->blob, copy);
    arena_free(scratch);
  }
}
