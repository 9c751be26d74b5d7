// Puts the model and its weights in files, without copying the weights. The numbers are onnx.proto's.
#include <string.h>
#include <unistd.h>

#include "io/file.h"
#include "onnx/save/writer.h"

enum {
  LARGEST_MESSAGE = INT32_MAX,
  SMALLEST_EXTERNAL = 1024,  // shapes and scalars stay in the model, where shape inference can see them
  DATA_ALIGNMENT = 4096,
};

typedef struct {
  Arena *arena;
  LIST(FilePart) parts;
  size_t bytes;
} Contents;

static void add_part(Contents *contents, const void *data, size_t bytes) {
  PUSH(contents->arena, &contents->parts, (FilePart){data, bytes});
  contents->bytes += bytes;
}

static void put_entry(Message *tensor, const char *key, const char *value) {
  Message entry = {.arena = tensor->arena};
  put_string(&entry, 1, key);
  put_string(&entry, 2, value);
  put_message(tensor, 13, entry);
}

static void move_out(Message *tensor, const Initializer *weights, Contents *data, const char *location) {
  static const char zeros[DATA_ALIGNMENT] = {0};
  add_part(data, zeros, -data->bytes % DATA_ALIGNMENT);
  put_integer(tensor, 14, 1);
  put_entry(tensor, "location", location);
  put_entry(tensor, "offset", arena_format(tensor->arena, "%zu", data->bytes));
  put_entry(tensor, "length", arena_format(tensor->arena, "%zu", weights->bytes));
  add_part(data, weights->data, weights->bytes);
}

static void add_initializer(Contents *graph, const Initializer *weights, Contents *data,
                            const char *location) {
  Message field = {.arena = graph->arena};
  Message tensor = encode_tensor_heading(graph->arena, weights->name, weights->dtype, weights->sizes.items,
                                         weights->sizes.count);
  size_t inside = 0;
  if (location && weights->bytes >= SMALLEST_EXTERNAL) {
    move_out(&tensor, weights, data, location);
  } else {
    inside = weights->bytes;
    put_length(&tensor, TENSOR_RAW_DATA, inside);
  }
  put_length(&field, GRAPH_INITIALIZER, tensor.count + inside);
  message_append(&field, tensor);
  add_part(graph, field.bytes, field.count);
  add_part(graph, weights->data, inside);
}

// With a location, large weights go to `data`.
static Contents model_contents(const Writer *w, Contents *data, const char *location) {
  Contents model = {.arena = w->arena};
  add_part(&model, NULL, 0);
  add_part(&model, w->main.graph.bytes, w->main.graph.count);
  FOR_EACH (weights, &w->initializers) add_initializer(&model, weights, data, location);
  Message heading = encode_model_heading(w->arena, w->opset, model.bytes);
  model.parts.items[0] = (FilePart){heading.bytes, heading.count};
  model.bytes += heading.count;
  return model;
}

// `made`, unless it is NULL, is a file that is of no use without this one.
static void replace(const char *path, const Contents *contents, const char *made) {
  tg_error error;
  if (!file_replace(path, contents->parts.items, contents->parts.count, &error)) return;
  if (made) unlink(made);
  prefix_error(&error, "%s", path);
  raise_again(&error);
}

static const char *file_name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static bool has_data_in(Arena *arena, const char *path, const char *data_path) {
  Blob *file = blob_map_file(arena, path);
  OnnxGraph *graph = onnx_decode(arena, blob_data(file), blob_bytes(file)).graph;
  FOR_EACH (tensor, &graph->initializers) {
    if ((*tensor)->is_external && strcmp((*tensor)->location, file_name_of(data_path)) == 0) return true;
  }
  return false;
}

// Whether there is a model at `path`, and it keeps weights in that file.
static bool is_in_use(Arena *arena, const char *path, const char *data_path) {
  if (access(data_path, F_OK) != 0) return false;
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) {
    if (error.code == TG_ERROR_MEMORY) raise_again(&error);
    return false;
  }
  bool uses = has_data_in(arena, path, data_path);
  trap_leave(&trap);
  return uses;
}

// Two files cannot be replaced at once. So the weights take whichever of two names the old model does not
// use, and its own go only when it has.
static void write_two_files(const Writer *w, const char *path) {
  const char *first = arena_format(w->arena, "%s.data", path),
             *second = arena_format(w->arena, "%s.data2", path);
  bool uses_first = is_in_use(w->arena, path, first);
  const char *fresh = uses_first ? second : first;
  const char *stale = uses_first ? first : is_in_use(w->arena, path, second) ? second : NULL;
  Contents data = {.arena = w->arena}, model = model_contents(w, &data, file_name_of(fresh));
  if (model.bytes > LARGEST_MESSAGE)
    raise_error(TG_ERROR_LIMIT, "the graph takes over 2 GB even without its weights");
  if (data.bytes) replace(fresh, &data, NULL);
  replace(path, &model, data.bytes ? fresh : NULL);
  if (stale) unlink(stale);
}

void write_files(Writer *w, const char *path, bool external_data) {
  Contents whole = model_contents(w, NULL, NULL);
  if (external_data || whole.bytes > LARGEST_MESSAGE) {
    write_two_files(w, path);
  } else {
    replace(path, &whole, NULL);
  }
}
