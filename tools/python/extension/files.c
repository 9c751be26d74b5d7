// Arrays and graphs to and from files, and pictures of graphs.
#include "convert.h"

// ---- Arrays ----

// It takes the array over, and copies it, since other programs rewrite files in place.
static PyObject *constant_from(Visit *visit, tg_array *array) {
  tg_tensor *tensor;
  WITHOUT_GIL(tensor = tg_constant(visit->context, *array));
  tg_array_release(array);
  return from_tensor(visit, tensor);
}

static PyObject *load_npy(Visit *visit) {
  const char *path;
  tg_array array;
  tg_status status;
  if (!ARGUMENTS(visit, "s", &path)) return NULL;
  WITHOUT_GIL(status = tg_npy_load(path, &array, &visit->error));
  return status ? NULL : from_tensor(visit, tg_constant_shared(visit->context, array));
}

static PyObject *save_npy(Visit *visit) {
  const char *path;
  tg_array array;
  tg_status status;
  if (!ARGUMENTS(visit, "sa", &path, &array)) return NULL;
  WITHOUT_GIL(status = tg_npy_save(path, &array, &visit->error));
  return from_status(status);
}

static PyObject *list_entries(Visit *visit, const tg_safetensors *file) {
  PyObject *pairs = PyList_New(0);
  for (int i = 0; pairs && i < tg_safetensors_count(file); i++) {
    const char *name = tg_safetensors_name(file, i);
    tg_array array;
    PyObject *tensor =
        tg_safetensors_read(file, name, &array, &visit->error) ? NULL : constant_from(visit, &array);
    pairs = list_append(pairs, tensor ? Py_BuildValue("sN", name, tensor) : NULL);
  }
  return pairs;
}

static PyObject *list_metadata(Visit *Py_UNUSED(visit), const tg_safetensors *file) {
  PyObject *pairs = PyList_New(0);
  const char *key;
  for (int i = 0; pairs && (key = tg_safetensors_metadata_key(file, i)); i++)
    pairs = list_append(pairs, Py_BuildValue("ss", key, tg_safetensors_metadata(file, key)));
  return pairs;
}

static PyObject *list_from_file(Visit *visit, PyObject *(*list)(Visit *, const tg_safetensors *)) {
  const char *path;
  tg_safetensors *file = ARGUMENTS(visit, "s", &path) ? tg_safetensors_open(path, &visit->error) : NULL;
  PyObject *pairs = file ? list(visit, file) : NULL;
  tg_safetensors_close(file);
  return pairs;
}

static PyObject *load_safetensors(Visit *visit) { return list_from_file(visit, list_entries); }
static PyObject *load_metadata(Visit *visit) { return list_from_file(visit, list_metadata); }

static PyObject *save_safetensors(Visit *visit) {
  const char *path;
  Texts names, keys, values;
  PyObject *given;
  if (!ARGUMENTS(visit, "sSOSS", &path, &names, &given, &keys, &values)) return NULL;
  tg_array *arrays = visit_allocate(visit, names.count, sizeof *arrays);
  for (int i = 0; arrays && i < names.count; i++) {
    PyObject *one = PyTuple_GetSlice(given, i, i + 1);
    if (!one || !unpack(visit, one, "a", &arrays[i])) arrays = NULL;
    Py_XDECREF(one);
  }
  if (!arrays) return NULL;
  tg_status status;
  WITHOUT_GIL(status = tg_safetensors_save_with_metadata(path, names.items, arrays, names.count, keys.items,
                                                         values.items, keys.count, &visit->error));
  return from_status(status);
}

// ---- Graphs ----

// Its inputs, outputs and variables.
static PyObject *from_model(Visit *visit, const tg_model *model) {
  PyObject *lists = model ? PyList_New(0) : NULL;
  if (lists)
    lists = list_append(lists, from_tensors(visit, tg_model_inputs(model), tg_model_input_count(model)));
  if (lists)
    lists = list_append(lists, from_tensors(visit, tg_model_outputs(model), tg_model_output_count(model)));
  return lists ? list_append(lists,
                             from_tensors(visit, tg_model_variables(model), tg_model_variable_count(model)))
               : NULL;
}

static PyObject *load_onnx(Visit *visit) {
  const char *path;
  Texts variables;
  tg_onnx_options options = {.size = sizeof options};
  if (!ARGUMENTS(visit, "ssS", &path, &options.data_folder, &variables)) return NULL;
  options.variables = variables.items;
  options.variable_count = variables.count;
  const tg_model *model;
  WITHOUT_GIL(model = tg_onnx_load(visit->context, path, &options, &visit->error));
  return from_model(visit, model);
}

static PyObject *save_onnx(Visit *visit) {
  const char *path;
  Tensors inputs, outputs;
  tg_onnx_save_options options = {.size = sizeof options};
  tg_status status;
  if (!ARGUMENTS(visit, "sTTb", &path, &inputs, &outputs, &options.external_data)) return NULL;
  WITHOUT_GIL(status = tg_onnx_save(path, inputs.items, inputs.count, outputs.items, outputs.count, &options,
                                    &visit->error));
  return from_status(status);
}

// Pairs of a message, and whether it is only a warning.
static PyObject *check_onnx(Visit *visit) {
  const char *path;
  if (!ARGUMENTS(visit, "s", &path)) return NULL;
  tg_onnx_graph *graph;
  tg_onnx_report *report;
  WITHOUT_GIL(graph = tg_onnx_graph_open(path, &visit->error));
  WITHOUT_GIL(report = graph ? tg_onnx_graph_check(graph, NULL, &visit->error) : NULL);
  PyObject *faults = report ? PyList_New(0) : NULL;
  for (int i = 0; faults && i < tg_onnx_report_fault_count(report); i++)
    faults = list_append(faults, Py_BuildValue("NN", text_from_name(tg_onnx_report_message(report, i)),
                                               PyBool_FromLong(tg_onnx_report_is_warning(report, i))));
  tg_onnx_report_free(report);
  tg_onnx_graph_free(graph);
  return faults;
}

static PyObject *load_json(Visit *visit) {
  const char *path;
  Tensors shared;
  if (!ARGUMENTS(visit, "sT", &path, &shared)) return NULL;
  const tg_model *model;
  WITHOUT_GIL(model = tg_json_load_sharing(visit->context, path, shared.items, shared.count, &visit->error));
  return from_model(visit, model);
}

static PyObject *variable_identity(Visit *visit) {
  tg_tensor *variable;
  return ARGUMENTS(visit, "t", &variable) ? PyLong_FromVoidPtr((void *)tg_variable_identity(variable)) : NULL;
}

static PyObject *save_json(Visit *visit) {
  const char *path;
  Tensors outputs;
  tg_status status;
  if (!ARGUMENTS(visit, "sT", &path, &outputs)) return NULL;
  WITHOUT_GIL(status = tg_json_save(path, outputs.items, outputs.count, &visit->error));
  return from_status(status);
}

static PyObject *list_formats(Visit *Py_UNUSED(visit)) {
  PyObject *names = PyList_New(0);
  for (tg_format i = 0; names && tg_format_name(i); i++)
    names = list_append(names, text_from_name(tg_format_name(i)));
  return names;
}

// With no outputs, the whole context.
static PyObject *display(Visit *visit) {
  Tensors outputs;
  int format;
  Bindings symbols;
  tg_display_options options = {.size = sizeof options};
  if (!ARGUMENTS(visit, "TiBibbs", &outputs, &format, &symbols, &options.width, &options.left_to_right,
                 &options.box_kernels, &options.pass))
    return NULL;
  options.symbols = symbols.items;
  options.symbol_count = symbols.count;
  char *text;
  WITHOUT_GIL(text =
                  outputs.count
                      ? tg_display(outputs.items, outputs.count, (tg_format)format, &options, &visit->error)
                      : tg_display_context(visit->context, (tg_format)format, &options, &visit->error));
  PyObject *result = text ? text_from_name(text) : NULL;
  tg_text_free(text);
  return result;
}

Visitor file_visitors[] = {VISITOR(load_npy),          VISITOR(save_npy),         VISITOR(load_safetensors),
                           VISITOR(load_metadata),     VISITOR(save_safetensors), VISITOR(load_onnx),
                           VISITOR(save_onnx),         VISITOR(check_onnx),       VISITOR(load_json),
                           VISITOR(save_json),         VISITOR(list_formats),     VISITOR(display),
                           VISITOR(variable_identity), {.function = NULL}};
