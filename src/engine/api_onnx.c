// The public face of ONNX import.
#include <string.h>

#include "engine/api_tensor.h"
#include "onnx/import.h"
#include "tgjit/onnx.h"

struct tg_model {
  tg_tensor **inputs, **outputs;
  int input_count, output_count;
};

typedef struct {
  const char *path;  // NULL for a model in memory
  const void *bytes;
  size_t byte_count;
  const tg_onnx_options *options;
} Request;

static const char *data_folder_of(const tg_onnx_options *options) {
  if (!options) return NULL;
  if (options->size < sizeof *options)
    raise_error(TG_ERROR_ARGUMENT, "the options' `size` must be sizeof(tg_onnx_options), and is %zu",
                options->size);
  return options->data_folder;
}

static Blob *bytes_of(Arena *scratch, const Request *request) {
  if (request->path) return blob_map_file(scratch, request->path);
  Blob *copy = blob_allocate(scratch, request->byte_count);
  if (request->byte_count) memcpy(blob_data(copy), request->bytes, request->byte_count);
  return copy;
}

static tg_tensor **tensors_of(tg_context *context, OnnxValueList values) {
  tg_tensor **tensors = NEW_ARRAY(&context->arena, tg_tensor *, values.count);
  for (int i = 0; i < values.count; i++)
    tensors[i] = tensor_new(context, (LayerInput){values.items[i].layer, values.items[i].result},
                            values.items[i].name);
  return tensors;
}

static tg_model *import_model(tg_context *context, Arena *scratch, const Request *request) {
  const char *data_folder = data_folder_of(request->options);
  OnnxSource source = {bytes_of(scratch, request), request->path, data_folder};
  OnnxImport imported = onnx_import(scratch, context->graph, source);
  tg_model *model = NEW(&context->arena, tg_model);
  model->inputs = tensors_of(context, imported.inputs);
  model->input_count = imported.inputs.count;
  model->outputs = tensors_of(context, imported.outputs);
  model->output_count = imported.outputs.count;
  return model;
}

static tg_model *try_import(tg_context *context, Arena *scratch, const Request *request, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  tg_model *model = import_model(context, scratch, request);
  trap_leave(&trap);
  return model;
}

static tg_model *load(tg_context *context, const Request *request, tg_error *error) {
  Arena scratch = {0};
  tg_model *model = try_import(context, &scratch, request, error);
  arena_free(&scratch);
  // Errors of the system name the file already.
  if (!model && error && request->path && error->code != TG_ERROR_IO)
    prefix_error(error, "%s", request->path);
  return model;
}

static tg_model *refuse_null(const char *what, tg_error *error) {
  set_error(error, TG_ERROR_ARGUMENT, "cannot load a model: %s is NULL", what);
  return NULL;
}

tg_model *tg_onnx_load(tg_context *context, const char *path, const tg_onnx_options *options,
                       tg_error *error) {
  if (!context || !path) return refuse_null(context ? "the path" : "the context", error);
  return load(context, &(Request){.path = path, .options = options}, error);
}

tg_model *tg_onnx_load_bytes(tg_context *context, const void *bytes, size_t byte_count,
                             const tg_onnx_options *options, tg_error *error) {
  if (!context || (!bytes && byte_count))
    return refuse_null(context ? "the pointer to its bytes" : "the context", error);
  return load(context, &(Request){.bytes = bytes, .byte_count = byte_count, .options = options}, error);
}

int tg_model_input_count(const tg_model *model) { return model ? model->input_count : 0; }
int tg_model_output_count(const tg_model *model) { return model ? model->output_count : 0; }
tg_tensor *const *tg_model_inputs(const tg_model *model) { return model ? model->inputs : NULL; }
tg_tensor *const *tg_model_outputs(const tg_model *model) { return model ? model->outputs : NULL; }
