// The public face of ONNX import.
#include "engine/onnx/model.h"

#include <string.h>

#include "context/expr.h"
#include "context/tensor.h"
#include "engine/program/blueprint.h"
#include "engine/program/program.h"
#include "onnx/dimensions.h"
#include "onnx/labels.h"
#include "tgjit/onnx.h"

struct tg_model {
  tg_context *context;
  tg_tensor **inputs, **outputs, **variables;
  int input_count, output_count, variable_count;
  const Blueprint *blueprint;  // where some call may need another import; else NULL
  const tg_labels **labels;    // by output
  NameList data_files;
};

typedef struct {
  const char *path;  // NULL for a model in memory
  const void *bytes;
  size_t byte_count;
  const tg_onnx_options *options;
  Blob *blob;  // where the bytes are at hand
  tg_context *context;
  tg_model *model;  // the result
} Request;

static const char *checked_name(const char *name, const char *role) {
  if (!name) raise_error(TG_ERROR_ARGUMENT, "one of the %s has no name", role);
  return name;
}

static Fixings fixings_of(Arena *arena, const tg_onnx_options *options) {
  Fixings fixed = {.separates_dimensions = options->separate_dimensions,
                   .calls = variable_new(arena, sizeof(uint64_t))};
  check_list(options->fixed_inputs, options->fixed_input_count, "fixed inputs");
  check_list(options->fixed_symbols, options->fixed_symbol_count, "fixed symbols");
  check_list((const void *)options->variables, options->variable_count, "variables");
  for (int i = 0; i < options->fixed_input_count; i++) {
    const tg_fixed_input *input = &options->fixed_inputs[i];
    fixings_add_input(arena, &fixed, checked_name(input->name, "fixed inputs"), &input->value);
  }
  for (int i = 0; i < options->fixed_symbol_count; i++) {
    tg_binding symbol = options->fixed_symbols[i];
    PUSH(arena, &fixed.symbols, (FixedSymbol){checked_name(symbol.name, "fixed symbols"), symbol.value});
    if (symbol.value < 0)
      raise_error(TG_ERROR_ARGUMENT, "symbol '%.200s' is a size, and cannot be negative", symbol.name);
  }
  check_list(options->batch_axes, options->batch_axis_count, "batch axes");
  fixed.batch.is_wanted = options->free_batch || options->batch_axis_count;
  for (int i = 0; i < options->batch_axis_count; i++) {
    tg_binding axis = options->batch_axes[i];
    PUSH(arena, &fixed.batch.axes, (FixedSymbol){checked_name(axis.name, "batch axes"), axis.value});
  }
  for (int i = 0; i < options->variable_count; i++)
    PUSH(arena, &fixed.variable_patterns, checked_name(options->variables[i], "variables"));
  return fixed;
}

static Blob *bytes_of(Arena *scratch, const Request *request) {
  if (request->blob) return request->blob;
  if (request->path) return blob_open_file(scratch, request->path);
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

static tg_tensor **poisoned_outputs(tg_context *context, const OnnxImport *imported) {
  tg_error error;
  set_error(&error, TG_ERROR_VARIANT,
            "%.800s; compile the model with tg_model_compile, or fix that in tg_onnx_options",
            imported->stop->message);
  tg_tensor **tensors = NEW_ARRAY(&context->arena, tg_tensor *, imported->declared_outputs.count);
  for (int i = 0; i < imported->declared_outputs.count; i++)
    tensors[i] = tensor_new_poisoned(context, &error, imported->declared_outputs.items[i].name);
  return tensors;
}

OnnxSource source_with_options(Arena *arena, Blob *bytes, const char *path, const tg_onnx_options *options) {
  tg_onnx_options own;
  if (!copy_options(&own, sizeof own, options))
    raise_error(TG_ERROR_ARGUMENT, "the options' `size` must be sizeof(tg_onnx_options)");
  Specialization *specialization = NEW(arena, Specialization);
  specialization->fixed = fixings_of(arena, &own);
  return (OnnxSource){bytes, path, own.data_folder, specialization, .store = store_open(arena, bytes)};
}

tg_model *model_new(tg_context *context, const OnnxImport *ports) {
  tg_model *model = NEW(&context->arena, tg_model);
  model->context = context;
  model->inputs = tensors_of(context, ports->inputs);
  model->input_count = ports->inputs.count;
  model->variables = tensors_of(context, ports->variables);
  model->variable_count = ports->variables.count;
  model->outputs = ports->stop ? poisoned_outputs(context, ports) : tensors_of(context, ports->outputs);
  model->output_count = ports->stop ? ports->declared_outputs.count : ports->outputs.count;
  model->labels = NEW_ARRAY(&context->arena, const tg_labels *, model->output_count);
  for (int i = 0; ports->labels.table.count && i < model->output_count; i++) {
    const char *name = ports->stop ? ports->declared_outputs.items[i].name : ports->outputs.items[i].name;
    const tg_labels *labels = name_map_get(&ports->labels, name);
    if (labels) model->labels[i] = labels_copy(&context->arena, labels);
  }
  return model;
}

static bool repeats_a_dimension(Arena *arena, const OnnxValueList *inputs) {
  Map seen = {0};
  FOR_EACH (input, inputs) {
    for (int axis = 0; axis < input->node->shape.rank; axis++) {
      Expr size = node_size(input->node, axis);
      if (size->kind == EXPR_SYMBOL && !map_add(arena, &seen, size)) return true;
    }
  }
  return false;
}

tg_model *model_import(tg_context *context, Arena *scratch, OnnxSource source) {
  Specialization *specialization = source.specialization;
  OnnxImport imported = onnx_try_import(scratch, context->graph, source);
  if (!imported.stop && onnx_prove_dimension_names(scratch, &imported, &specialization->fixed)) {
    specialization->fixed.variable_patterns.count = 0;  // the variables exist by now
    specialization->guesses.count = 0;
    imported = onnx_try_import(scratch, context->graph, source);
  }
  tg_model *model = model_new(context, &imported);
  Blueprint blueprint = {source, specialization->fixed, imported.declared_outputs,
                         imported.stop ? (ExprList){0} : specialization->guesses, imported.optional_inputs};
  if (blueprint_has_variants(&blueprint) || imported.optional_inputs.count ||
      repeats_a_dimension(scratch, &imported.inputs)) {
    if (!source.is_gathered) source_gather(scratch, &blueprint.source);
    model->blueprint = blueprint_copy(&context->arena, &blueprint);
  }
  NameList files = store_files(source.store);
  FOR_EACH (path, &files)
    PUSH(&context->arena, &model->data_files, arena_format(&context->arena, "%s", *path));
  return model;
}

static void import_model(Arena *scratch, void *data) {
  Request *request = data;
  request->model =
      model_import(request->context, scratch,
                   source_with_options(scratch, bytes_of(scratch, request), request->path, request->options));
}

static tg_model *load(tg_context *context, Request *request, tg_error *error) {
  request->context = context;
  tg_status status = run_with_scratch(import_model, request, error);
  if (status == TG_ERROR_MEMORY && context_make_room(context))
    status = run_with_scratch(import_model, request, error);
  if (!status) return request->model;
  // Errors of the system name the file already.
  if (error && request->path && error->code != TG_ERROR_IO) prefix_error(error, "%s", request->path);
  return NULL;
}

tg_model *model_load(tg_context *context, Blob *bytes, const char *path, const tg_onnx_options *options,
                     tg_error *error) {
  return load(context, &(Request){.path = path, .options = options, .blob = bytes}, error);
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
int tg_model_variable_count(const tg_model *model) { return model ? model->variable_count : 0; }
tg_tensor *const *tg_model_variables(const tg_model *model) { return model ? model->variables : NULL; }

const tg_labels *tg_model_output_labels(const tg_model *model, int index) {
  return model && index >= 0 && index < model->output_count ? model->labels[index] : NULL;
}

const char *tg_model_data_file(const tg_model *model, int index) {
  return model ? name_at(&model->data_files, index) : NULL;
}

// ---- Values by name ----

typedef struct {
  const tg_model *model;
  const char *name;
  tg_tensor *found;
} Search;

static void find_value(Arena *scratch, void *data) {
  Search *search = data;
  const tg_model *model = search->model;
  check_same_context(model->outputs, model->output_count, "output");
  LayerList layers = layers_behind(scratch, model->outputs, model->output_count);
  FOR_EACH (layer, &layers) {
    for (int i = 0; !(*layer)->origin.depth && i < (*layer)->results.count; i++) {
      const LayerResult *result = &(*layer)->results.items[i];
      if (!result->node || !result->name || strcmp(result->name, search->name) != 0) continue;
      search->found = tensor_new(model->context, (LayerInput){*layer, i}, search->name);
      return;
    }
  }
  raise_error(TG_ERROR_ARGUMENT, "the model's outputs depend on no tensor '%.200s'", search->name);
}

tg_tensor *tg_model_value(const tg_model *model, const char *name) {
  if (!model) return tensor_or_poison(NULL);
  Search search = {model, name ? name : "", NULL};
  tg_error error;
  if (!run_with_scratch(find_value, &search, &error)) return search.found;
  return tensor_pass_on(tensor_poisoned(model->context, &error));
}

// ---- Compiling ----

ExprList model_guesses(const tg_model *model) {
  return model->blueprint ? model->blueprint->guesses : (ExprList){0};
}

tg_program *model_compile_beside(const tg_model *model, const Plan *relative,
                                 const tg_compile_options *options, tg_error *error) {
  tg_compile_options own;
  if (!model) {
    set_error(error, TG_ERROR_ARGUMENT, "the model is NULL");
    return NULL;
  }
  bool forbids = copy_options(&own, sizeof own, options) && own.forbid_variants;
  bool has_graph = !model->outputs[0]->error;
  if (has_graph && (forbids || !model->blueprint))
    return compile_with_variants(model->inputs, model->input_count, model->outputs, model->output_count, NULL,
                                 relative, options, error);
  if (forbids) {
    const char *cause = model->outputs[0]->error->message;
    set_error(error, TG_ERROR_VARIANT, "every call needs a further compilation, which is forbidden: %.*s",
              (int)(strrchr(cause, ';') - cause), cause);
    return NULL;
  }
  tg_program *program =
      compile_with_variants(model->inputs, model->input_count, model->outputs,
                            has_graph ? model->output_count : 0, model->blueprint, relative, options, error);
  if (program) program->find_sibling = sibling_program;
  return program;
}

tg_program *tg_model_compile(const tg_model *model, const tg_compile_options *options, tg_error *error) {
  return model_compile_beside(model, NULL, options, error);
}
