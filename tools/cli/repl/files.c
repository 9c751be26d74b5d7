// load and save: the ending of a path says what kind of file it is.
#include <string.h>

#include "evaluate.h"

typedef enum { FILE_NPY, FILE_SAFETENSORS, FILE_ONNX, FILE_JSON } FileKind;

static FileKind kind_of(Session *session, const char *path) {
  static const char *const endings[] = {".npy", ".safetensors", ".onnx", ".json"};
  const char *ending = strrchr(path, '.');
  for (FileKind kind = FILE_NPY; ending && kind <= FILE_JSON; kind++)
    if (strcasecmp(ending, endings[kind]) == 0) return kind;
  refuse(session, "'%s' must end with .npy, .safetensors, .onnx or .json, which says what it holds", path);
}

// ---- Loading ----

// Takes the array over.
static Value *shared_constant(Session *session, tg_array array) {
  return tensor_value(session, tg_constant_shared(session->context, array), (Lineage){0});
}

static Value *load_npy(Session *session, const char *path) {
  tg_array array;
  tg_error error;
  check_status(session, tg_npy_load(path, &array, &error), &error);
  return shared_constant(session, array);
}

static void close_safetensors(void *file) { tg_safetensors_close(file); }

static Value *load_safetensors(Session *session, const char *path) {
  tg_error error;
  tg_safetensors *file = defer(session, close_safetensors, tg_safetensors_open(path, &error));
  check_status(session, file ? TG_OK : error.code, &error);
  Value *dict = value_new(session, VALUE_DICT);
  const char *name;
  for (int i = 0; (name = tg_safetensors_name(file, i)); i++) {
    tg_array array;
    check_status(session, tg_safetensors_read(file, name, &array, &error), &error);
    container_put(dict, name, shared_constant(session, array));
  }
  return dict;
}

static void declare_symbols(Session *session, const tg_tensor *input) {
  for (int axis = 0; axis < tg_tensor_rank(input); axis++) {
    tg_expr *size = tg_tensor_size(input, axis);
    for (int i = 0; tg_expr_symbol_name(size, i); i++)
      if (*tg_expr_symbol_name(size, i) != '?') declare_symbol(session, tg_expr_symbol_name(size, i));
  }
}

// An output whose rank depends on the inputs' values is poisoned, and None stands for it.
static Value *model_ports(Session *session, tg_tensor *const *tensors, int count, Lineage lineage) {
  Value *ports = value_new(session, VALUE_TUPLE);
  for (int i = 0; i < count; i++) {
    const char *name = tg_tensor_name(tensors[i]);
    if (!name || container_find(ports, name)) name = formatted(session, "output_%d", i);
    container_put(ports, name,
                  tg_tensor_status(tensors[i], NULL) ? none_value(session)
                                                     : tensor_value(session, tensors[i], lineage));
  }
  return ports;
}

// A model cannot be kept as a tensor can, so it is loaded outside the statement's scope, into one that
// renew_scope keeps until no model is left.
static Value *load_model(Session *session, const char *path, FileKind kind, Value *variables) {
  if (session->now.is_in_callback) refuse(session, "a gradient's function cannot load a model");
  if (variables->kind == VALUE_TEXT) variables = container_add(value_new(session, VALUE_LIST), variables);
  const char **names = temporary(session, (size_t)variables->count, sizeof *names);
  for (int i = 0; i < variables->count; i++) names[i] = to_text(session, variables->items[i]);
  tg_onnx_options options = {sizeof options, .variables = names, .variable_count = variables->count};
  tg_error error;
  tg_scope_end(session->context);
  tg_model *model = kind == FILE_ONNX ? tg_onnx_load(session->context, path, &options, &error)
                                      : tg_json_load(session->context, path, &error);
  tg_scope_begin(session->context);
  session->models.loaded++;
  check_status(session, model ? TG_OK : error.code, &error);

  Value *value = value_new(session, VALUE_MODEL);
  value->model = model;
  session->models.live++;
  Lineage of_outputs = {.is_open = true, .reads_variables = tg_model_variable_count(model) > 0};
  container_add(value, model_ports(session, tg_model_inputs(model), tg_model_input_count(model),
                                   (Lineage){.is_open = true}));
  container_add(value,
                model_ports(session, tg_model_outputs(model), tg_model_output_count(model), of_outputs));
  container_add(value, model_ports(session, tg_model_variables(model), tg_model_variable_count(model),
                                   (Lineage){.reads_variables = true}));
  for (int i = 0; i < tg_model_input_count(model); i++) declare_symbols(session, tg_model_inputs(model)[i]);
  return value;
}

static Value *builtin_load(Session *session, Value **given) {
  const char *path = to_text(session, given[0]);
  FileKind kind = kind_of(session, path);
  if (is_given(given[1]) && kind != FILE_ONNX)
    refuse(session, "only an ONNX model's weights can be loaded as variables");
  if (kind == FILE_NPY) return load_npy(session, path);
  return kind == FILE_SAFETENSORS
             ? load_safetensors(session, path)
             : load_model(session, path, kind, given[1] ? given[1] : none_value(session));
}

// ---- Saving ----

static void add_entry(Session *session, Value *entries, const char *name, Value *value) {
  if (!name) refuse(session, "a tensor has no name to be saved under; write save(path, name=tensor)");
  if (container_find(entries, name)) refuse(session, "two tensors are named '%s'", name);
  container_put(entries, name, value);
}

// Tensors go by their keywords or keys, else by their own names.
static void add_entries(Session *session, Value *entries, Value *value) {
  if (value->kind == VALUE_TENSOR)
    add_entry(session, entries, tg_tensor_name(value->tensor), value);
  else if (!is_sequence(value) && value->kind != VALUE_DICT)
    refuse(session, "expected tensors to save, got %s", kind_text(value));
  descend(session);
  for (int i = 0; i < value->count; i++)
    value->keys ? add_entry(session, entries, value->keys[i], value->items[i])
                : add_entries(session, entries, value->items[i]);
  ascend(session);
}

static tg_status save_safetensors(Session *session, const char *path, const Value *entries, tg_error *error) {
  tg_array *arrays = temporary(session, (size_t)entries->count, sizeof *arrays);
  for (int i = 0; i < entries->count; i++) arrays[i] = *to_array(session, entries->items[i]);
  return tg_safetensors_save(path, (const char *const *)entries->keys, arrays, entries->count, error);
}

static tg_status save_graph(Session *session, const char *path, FileKind kind, Value *subject,
                            tg_error *error) {
  Ports ports = ports_of(session, subject);
  if (kind == FILE_ONNX)
    return tg_onnx_save(path, ports.inputs, ports.input_count, ports.outputs, ports.output_count, NULL,
                        error);
  if (subject->kind == VALUE_MODEL) return tg_json_save_model(path, subject->model, error);
  return tg_json_save(path, ports.outputs, ports.output_count, error);
}

static Value *builtin_save(Session *session, Value **given) {
  const char *path = to_text(session, given[0]);
  FileKind kind = kind_of(session, path);
  bool is_single = given[1]->count == 1 && !given[2]->count;
  Value *entries = value_new(session, VALUE_DICT);
  if (kind == FILE_NPY && !is_single) refuse(session, "an .npy file holds one tensor, without a name");
  if (!is_single || kind == FILE_SAFETENSORS) {
    add_entries(session, entries, given[1]);
    add_entries(session, entries, given[2]);
  }
  Value *subject = is_single ? given[1]->items[0] : entries;
  tg_error error;
  tg_status status = kind == FILE_NPY           ? tg_npy_save(path, to_array(session, subject), &error)
                     : kind == FILE_SAFETENSORS ? save_safetensors(session, path, entries, &error)
                                                : save_graph(session, path, kind, subject, &error);
  check_status(session, status, &error);
  return none_value(session);
}

const Builtin file_builtins[] = {
    {"load", "path, variables=None", builtin_load,
     "A tensor from .npy, a dict of them from .safetensors, or a model from .onnx or .json."},
    {"save", "path, *tensors, **named", builtin_save,
     "Writes values to .npy or .safetensors, or a graph to .onnx or .json."},
    {0},
};
