// Making a Program from an ONNX model, and describing it.
#include "program.h"

#include "convert.h"
#include "labels.h"
#include "recycler.h"
#include "tgjit/device.h"
#include "tgjit/onnx.h"
#include "tgjit/stream.h"

typedef const tg_port *PortGetter(const tg_program *program, int index);

typedef struct {
  const char *source;  // the model, or its path
  Py_ssize_t source_bytes;
  int source_is_path;
  tg_onnx_options onnx;
  tg_compile_options compile;
} Request;

static bool ports_init(Ports *ports, const tg_program *program, PortGetter *get, int count) {
  ports->items = PyMem_Calloc((size_t)count, sizeof(Port));
  if (!ports->items) return PyErr_NoMemory();
  ports->count = count;
  for (int i = 0; i < count; i++) {
    Port *port = &ports->items[i];
    port->dtype = tg_port_dtype(get(program, i));

    port->name = text_from_name(tg_port_name(get(program, i)));
    port->descr = port->name ? descr_from_dtype(port->dtype) : NULL;
    if (!port->descr) return false;
    PyUnicode_InternInPlace(&port->name);
  }
  return true;
}

static void ports_free(Ports *ports) {
  for (int i = 0; i < ports->count; i++) {
    Py_XDECREF(ports->items[i].name);
    Py_XDECREF(ports->items[i].descr);
    Py_XDECREF(ports->items[i].labels);
  }
  PyMem_Free(ports->items);
}

// Takes `value` over.
static bool set_item(PyObject *dict, PyObject *key, PyObject *value) {
  bool done = key && value && PyDict_SetItem(dict, key, value) == 0;
  Py_XDECREF(value);
  return done;
}

static PyObject *index_by_name(const Ports *ports) {
  PyObject *indices = PyDict_New();
  for (int i = 0; indices && i < ports->count; i++)
    if (!set_item(indices, ports->items[i].name, PyLong_FromLong(i))) Py_CLEAR(indices);
  return indices;
}

bool program_adopt(Program *self, tg_program *program) {
  if (self->program) {
    tg_program_free(program);
    PyErr_SetString(PyExc_RuntimeError, "the session already has a model");
    return false;
  }
  self->program = program;
  self->ready = ports_init(&self->inputs, program, tg_program_input, tg_program_input_count(program)) &&
                ports_init(&self->optional_inputs, program, tg_program_optional_input,
                           tg_program_optional_input_count(program)) &&
                ports_init(&self->outputs, program, tg_program_output, tg_program_output_count(program)) &&
                (self->output_indices = index_by_name(&self->outputs)) && (self->recycler = recycler_new());
  for (int i = 0; self->ready && i < self->inputs.count; i++) {
    int output = tg_program_carried_output(program, i);
    if (output >= 0) self->inputs.items[i].is_carried = self->outputs.items[output].is_carried = true;
  }
  return self->ready;
}

// What only the model knows.
static bool take_notes(Program *self, const tg_model *model) {
  for (int i = 0; i < self->outputs.count; i++) {
    const tg_labels *labels = tg_model_output_labels(model, i);
    if (labels && !(self->outputs.items[i].labels = labels_new(labels))) return false;
  }
  self->data_files = PyList_New(0);
  for (int i = 0; self->data_files && tg_model_data_file(model, i); i++)
    self->data_files = list_append(self->data_files, PyUnicode_DecodeFSDefault(tg_model_data_file(model, i)));
  return self->data_files;
}

static tg_model *load_model(tg_context *context, const Request *request, tg_error *error) {
  return request->source_is_path ? tg_onnx_load(context, request->source, &request->onnx, error)
                                 : tg_onnx_load_bytes(context, request->source, (size_t)request->source_bytes,
                                                      &request->onnx, error);
}

// False after raising.
static bool compile_request(Program *self, const Request *request) {
  if (request->source_is_path && memchr(request->source, 0, (size_t)request->source_bytes))
    return PyErr_Format(PyExc_ValueError, "the path has a null byte in it");
  tg_context *context = tg_context_new(NULL);
  if (!context) return raise_tg_error(&(tg_error){TG_ERROR_MEMORY, "out of memory"});
  tg_error error;
  tg_model *model;
  tg_program *program;
  WITHOUT_GIL(model = load_model(context, request, &error);
              program = model ? tg_model_compile(model, &request->compile, &error) : NULL);
  if (!program) raise_tg_error(&error);
  bool is_done = program && program_adopt(self, program) && (self->ready = take_notes(self, model));
  WITHOUT_GIL(tg_context_free(context));
  return is_done;
}

// Takes tuples of tuples, whose names it borrows. The caller frees the two lists, even after false.
static bool read_port_options(PyObject *pairs, PyObject *cuts, tg_compile_options *options) {
  tg_carry *carry = PyMem_Calloc((size_t)PyTuple_Size(pairs), sizeof *carry);
  tg_part *parts = PyMem_Calloc((size_t)PyTuple_Size(cuts), sizeof *parts);
  options->carry = carry;
  options->parts = parts;
  if (!carry || !parts) return PyErr_NoMemory();
  for (; options->carry_count < PyTuple_Size(pairs); options->carry_count++, carry++)
    if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, options->carry_count), "yy", &carry->output, &carry->input))
      return false;
  for (; options->part_count < PyTuple_Size(cuts); options->part_count++, parts++)
    if (!PyArg_ParseTuple(PyTuple_GetItem(cuts, options->part_count), "yill", &parts->output, &parts->axis,
                          &parts->start, &parts->stop))
      return false;
  return true;
}

// The same for the batch's axes.
static bool read_batch_axes(PyObject *pairs, tg_onnx_options *options) {
  tg_binding *axes = PyMem_Calloc((size_t)PyTuple_Size(pairs), sizeof *axes);
  options->batch_axes = axes;
  if (!axes) return PyErr_NoMemory();
  for (; options->batch_axis_count < PyTuple_Size(pairs); options->batch_axis_count++, axes++)
    if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, options->batch_axis_count), "yl", &axes->name, &axes->value))
      return false;
  return true;
}

static int program_init(Program *self, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  Request request = {.onnx.size = sizeof request.onnx, .compile.size = sizeof request.compile};
  Py_ssize_t folder_length, memory_limit;
  int forbid_variants, separate_dimensions, carry_auto, free_batch;
  PyObject *pairs, *cuts, *batch_axes;
  if (!PyArg_ParseTuple(arguments, "y#pz#izzppnzzO!pO!pO!z:Session", &request.source, &request.source_bytes,
                        &request.source_is_path, &request.onnx.data_folder, &folder_length,
                        &request.compile.threads, &request.compile.cpu, &request.compile.facts,
                        &forbid_variants, &separate_dimensions, &memory_limit, &request.compile.quantize,
                        &request.compile.padding, &PyTuple_Type, &pairs, &carry_auto, &PyTuple_Type, &cuts,
                        &free_batch, &PyTuple_Type, &batch_axes, &request.compile.device))
    return -1;
  request.compile.memory_limit = (size_t)memory_limit;
  request.onnx.separate_dimensions = separate_dimensions;
  request.compile.forbid_variants = forbid_variants;
  request.compile.carry_auto = carry_auto;
  request.onnx.free_batch = free_batch;
  bool is_read =
      read_port_options(pairs, cuts, &request.compile) && read_batch_axes(batch_axes, &request.onnx);
  bool is_done = is_read && compile_request(self, &request);
  PyMem_Free((void *)request.onnx.batch_axes);
  PyMem_Free((void *)request.compile.carry);
  PyMem_Free((void *)request.compile.parts);
  return is_done ? 0 : -1;
}

static void program_dealloc(Program *self) {
  free_idle_callers(self);
  tg_program_free(self->program);
  ports_free(&self->inputs);
  ports_free(&self->optional_inputs);
  ports_free(&self->outputs);
  Py_XDECREF(self->output_indices);
  Py_XDECREF(self->data_files);
  if (self->recycler) recycler_close(self->recycler);
  object_free((PyObject *)self);
}

bool program_is_ready(const Program *self) {
  if (!self->ready) PyErr_SetString(PyExc_RuntimeError, "the session has no model");
  return self->ready;
}

static PyObject *describe_shape(const tg_port *port) {
  PyObject *shape = PyList_New(tg_port_rank(port) < 0 ? 0 : tg_port_rank(port));
  for (int axis = 0; shape && axis < tg_port_rank(port); axis++) {
    int64_t size = tg_port_size(port, axis);
    PyObject *item = size >= 0 ? PyLong_FromLongLong(size) : text_from_name(tg_port_size_text(port, axis));
    PyList_SetItem(shape, axis, item);
    if (!item) Py_CLEAR(shape);
  }
  return shape;
}

static PyObject *describe_ports(const Program *self, const Ports *ports, PortGetter *get) {
  PyObject *list = program_is_ready(self) ? PyList_New(ports->count) : NULL;
  for (int i = 0; list && i < ports->count; i++) {
    const Port *port = &ports->items[i];
    PyObject *item =
        Py_BuildValue("OsN", port->name, tg_dtype_name(port->dtype), describe_shape(get(self->program, i)));
    PyList_SetItem(list, i, item);
    if (!item) Py_CLEAR(list);
  }
  return list;
}

static PyObject *program_inputs(Program *self, PyObject *Py_UNUSED(nothing)) {
  return describe_ports(self, &self->inputs, tg_program_input);
}

static PyObject *program_optional_inputs(Program *self, PyObject *Py_UNUSED(nothing)) {
  return describe_ports(self, &self->optional_inputs, tg_program_optional_input);
}

static PyObject *program_outputs(Program *self, PyObject *Py_UNUSED(nothing)) {
  return describe_ports(self, &self->outputs, tg_program_output);
}

static PyObject *program_symbols(Program *self, PyObject *Py_UNUSED(nothing)) {
  PyObject *list = program_is_ready(self) ? PyList_New(0) : NULL;
  for (int i = 0; list && i < tg_program_symbol_count(self->program); i++)
    list = list_append(list, text_from_name(tg_program_symbol(self->program, i)));
  return list;
}

// For each input, the index of the output that is carried to it, or -1.
static PyObject *program_carried_outputs(Program *self, PyObject *Py_UNUSED(nothing)) {
  PyObject *list = program_is_ready(self) ? PyList_New(self->inputs.count) : NULL;
  for (int i = 0; list && i < self->inputs.count; i++) {
    PyObject *item = PyLong_FromLong(tg_program_carried_output(self->program, i));
    PyList_SetItem(list, i, item);
    if (!item) Py_CLEAR(list);
  }
  return list;
}

// For each output, its labels or None.
static PyObject *program_labels(Program *self, PyObject *Py_UNUSED(nothing)) {
  PyObject *list = program_is_ready(self) ? PyList_New(0) : NULL;
  for (int i = 0; list && i < self->outputs.count; i++)
    list =
        list_append(list, Py_NewRef(self->outputs.items[i].labels ? self->outputs.items[i].labels : Py_None));
  return list;
}

static PyObject *program_data_files(Program *self, PyObject *Py_UNUSED(nothing)) {
  return self->data_files ? Py_NewRef(self->data_files) : PyList_New(0);
}

static PyObject *program_stats(Program *self, PyObject *Py_UNUSED(nothing)) {
  PyObject *stats = program_is_ready(self) ? PyDict_New() : NULL;
  for (tg_statistic statistic = 0; stats && tg_statistic_name(statistic); statistic++) {
    PyObject *key = PyUnicode_FromString(tg_statistic_name(statistic));
    if (!set_item(stats, key, PyLong_FromLongLong(tg_program_statistic(self->program, statistic))))
      Py_CLEAR(stats);
    Py_XDECREF(key);
  }
  return stats;
}

static PyObject *program_device(Program *self, void *Py_UNUSED(closure)) {
  return program_is_ready(self) ? PyUnicode_FromString(tg_program_device(self->program)) : NULL;
}

static PyObject *program_trim(Program *self, PyObject *Py_UNUSED(nothing)) {
  if (!program_is_ready(self)) return NULL;
  recycler_trim(self->recycler);
  free_idle_callers(self);
  Py_RETURN_NONE;
}

PyDoc_STRVAR(
    run_doc,
    "run($self, /, output_names, input_feed, *, symbols=None, into=None)\n--\n\n"
    "Returns the named outputs (all of them for None) as new NumPy arrays.\n\n"
    "input_feed maps each input's name to an array of its dtype, which is read in place.\n"
    "symbols is a dict of values for the symbols that no input's shape fixes.\n"
    "into is a dict from outputs' names to the DeviceArrays that take them, and are returned for them.");
PyDoc_STRVAR(stats_doc,
             "stats($self, /)\n--\n\n"
             "Figures by name. \"compilations\" counts the times that machine code was made or loaded.");

PyDoc_STRVAR(trim_doc,
             "trim($self, /)\n--\n\n"
             "Gives back the memory that is kept for later runs. Runs in progress keep theirs.");

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))program_run, METH_VARARGS | METH_KEYWORDS, run_doc},
    {"stats", (PyCFunction)program_stats, METH_NOARGS, stats_doc},
    {"trim", (PyCFunction)program_trim, METH_NOARGS, trim_doc},
    {"_run_until", (PyCFunction)program_run_until, METH_VARARGS, NULL},
    {"_run_at", (PyCFunction)program_run_at, METH_VARARGS, NULL},
    {"_stop", (PyCFunction)program_stop, METH_O, NULL},
    {"_inputs", (PyCFunction)program_inputs, METH_NOARGS, NULL},
    {"_optional_inputs", (PyCFunction)program_optional_inputs, METH_NOARGS, NULL},
    {"_carried_outputs", (PyCFunction)program_carried_outputs, METH_NOARGS, NULL},
    {"_outputs", (PyCFunction)program_outputs, METH_NOARGS, NULL},
    {"_labels", (PyCFunction)program_labels, METH_NOARGS, NULL},
    {"_data_files", (PyCFunction)program_data_files, METH_NOARGS, NULL},
    {"_symbols", (PyCFunction)program_symbols, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"device", (getter)program_device, NULL, "Where it runs, such as 'opencl:0'.", NULL}, {0}};

static PyType_Slot program_slots[] = {{Py_tp_new, (void *)PyType_GenericNew},
                                      {Py_tp_init, (void *)program_init},
                                      {Py_tp_dealloc, (void *)program_dealloc},
                                      {Py_tp_methods, methods},
                                      {Py_tp_getset, properties},
                                      {0}};
PyType_Spec program_spec = {"tgjit._core.Program", sizeof(Program), 0, TYPE_FLAGS | Py_TPFLAGS_BASETYPE,
                            program_slots};
