// Runs on row-major memory that another library owns, outputs included. The symbols say what shape each input
// and output has, so all that is needed of one is its address, and its size as a check.
#include "arrays.h"
#include "caller.h"

// False after raising.
static bool read_memory(PyObject *list, int index, const tg_array *shape, const Port *port, void **data) {
  PyObject *address = PyList_GetItem(list, 2L * index), *size = PyList_GetItem(list, 2L * index + 1);
  if (!address || !size) return false;
  *data = PyLong_AsVoidPtr(address);
  size_t bytes = PyLong_AsSize_t(size), needed = row_major_bytes(shape);
  if (PyErr_Occurred()) return false;
  return bytes == needed ||
         raise_status(TG_ERROR_SHAPE, PyUnicode_FromFormat("%R should have %zu bytes, and has %zu",
                                                           port->name, needed, bytes));
}

static bool bind_symbols(tg_call *call, PyObject *values) {
  for (int i = 0; i < PyList_Size(values); i++)
    tg_call_set_symbol_at(call, i, PyLong_AsLongLong(PyList_GetItem(values, i)));
  return !PyErr_Occurred();
}

static bool bind_inputs(const Program *self, tg_call *call, PyObject *memory) {
  for (int i = 0; i < self->inputs.count; i++) {
    tg_array array;
    tg_error error;
    if (tg_call_input_shape(call, i, &array, &error)) return raise_tg_error(&error);
    if (!read_memory(memory, i, &array, &self->inputs.items[i], &array.data)) return false;
    tg_call_set_input_at(call, i, array);
  }
  return true;
}

static bool bind_outputs(const Program *self, tg_call *call, PyObject *memory) {
  for (int i = 0; i < self->outputs.count; i++) {
    const tg_array *output = tg_call_output(call, i);
    void *data;
    if (!read_memory(memory, i, output, &self->outputs.items[i], &data)) return false;
    tg_call_set_output_at(call, i, data, row_major_bytes(output));
  }
  return true;
}

PyObject *program_run_at(Program *self, PyObject *arguments) {
  PyObject *symbols, *inputs, *outputs;
  if (!program_is_ready(self) || !PyArg_ParseTuple(arguments, "OOO", &symbols, &inputs, &outputs))
    return NULL;
  Caller *caller = take_caller(self);
  if (!caller) return PyErr_NoMemory();
  caller->stop = NULL;
  bool has_run = bind_symbols(caller->call, symbols) && bind_inputs(self, caller->call, inputs) &&
                 caller_prepare(caller) && bind_outputs(self, caller->call, outputs) && caller_run(caller);
  return_caller(self, caller);
  return has_run ? Py_NewRef(Py_None) : NULL;
}
