// Puts the model and its weights in files, without copying the weights. The numbers are onnx.proto's.
#include "base/memory.h"
#include "io/data_file.h"
#include "onnx/save/writer.h"

enum {
  LARGEST_MESSAGE = INT32_MAX,
  SMALLEST_EXTERNAL = 1024,   // shapes and scalars stay in the model, where shape inference can see them
  LARGEST_PAGE = 64 << 10,    // of any system that may read the file
  SMALLEST_MAPPED = 1 << 20,  // a reader may map such a tensor alone, so it begins at a page
};

typedef struct {
  Arena *arena;
  FileParts parts;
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
  static const char zeros[LARGEST_PAGE] = {0};
  add_part(data, zeros, -data->bytes % (weights->bytes >= SMALLEST_MAPPED ? LARGEST_PAGE : CACHE_LINE));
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

static FileParts encode_model(void *writer, const char *location) {
  const Writer *w = writer;
  Contents model = model_contents(w, &(Contents){.arena = w->arena}, location);
  if (model.bytes > LARGEST_MESSAGE)
    raise_error(TG_ERROR_LIMIT, "the graph takes over 2 GB even without its weights");
  return model.parts;
}

static void write_one_file(Arena *scratch, const char *path, void *writer) {
  (void)scratch;
  FileParts model = encode_model(writer, NULL);
  tg_error error;
  if (file_replace(path, model.items, model.count, &error)) raise_again(&error);
}

static void write_two_files(Arena *scratch, const char *path, void *writer) {
  Contents data = {.arena = scratch};
  model_contents(writer, &data, "");
  if (data.bytes) {
    save_with_data_file(scratch, path, ".data", &data.parts, encode_model, writer);
  } else {
    write_one_file(scratch, path, writer);
  }
}

void write_files(Writer *w, const char *path, bool external_data) {
  bool is_split = external_data || model_contents(w, NULL, NULL).bytes > LARGEST_MESSAGE;
  tg_error error;
  if (file_work(path, is_split ? write_two_files : write_one_file, w, &error)) raise_again(&error);
}
