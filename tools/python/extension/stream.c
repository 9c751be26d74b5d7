// What Python does to a stream between its runs.
#include "stream.h"

#include "arrays.h"

bool stream_is_ready(const Stream *self) {
  if (!self->stream) PyErr_SetString(PyExc_RuntimeError, "the stream has no session");
  if (self->is_running)
    PyErr_SetString(PyExc_RuntimeError, "the stream is running; give each thread a stream of its own");
  return self->stream && !self->is_running;
}

static PyObject *none_unless(tg_status status, const tg_error *error) {
  return status ? raise_tg_error(error) : Py_NewRef(Py_None);
}

// Takes a program, and the stream to copy or None.
static int stream_init(Stream *self, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  Program *program;
  Stream *original = NULL;
  if (!PyArg_ParseTuple(arguments, "O!|O!:Stream", program_type, &program, stream_type, &original) ||
      !program_is_ready(program) || (original && !stream_is_ready(original)))
    return -1;
  if (self->stream) {
    PyErr_SetString(PyExc_RuntimeError, "the stream already has a session");
    return -1;
  }
  tg_error error;
  self->stream =
      original ? tg_stream_copy(original->stream, &error) : tg_stream_new(program->program, &error);
  if (!self->stream) {
    raise_tg_error(&error);
    return -1;
  }
  self->program = (Program *)Py_NewRef(original ? original->program : program);
  return 0;
}

static void stream_dealloc(Stream *self) {
  tg_stream_free(self->stream);
  Py_XDECREF(self->program);
  object_free((PyObject *)self);
}

static PyObject *stream_reset(Stream *self, PyObject *Py_UNUSED(nothing)) {
  if (!stream_is_ready(self)) return NULL;
  tg_stream_reset(self->stream);
  Py_RETURN_NONE;
}

static PyObject *stream_truncate(Stream *self, PyObject *arguments, PyObject *keywords) {
  static char *parameters[] = {"length", NULL};
  long long length;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "L:truncate", parameters, &length) ||
      !stream_is_ready(self))
    return NULL;
  tg_error error;
  return none_unless(tg_stream_truncate(self->stream, length, &error), &error);
}

// Takes the bytes of the i64 rows.
static PyObject *stream_select(Stream *self, PyObject *arguments) {
  const char *rows;
  Py_ssize_t bytes;
  if (!PyArg_ParseTuple(arguments, "y#", &rows, &bytes) || !stream_is_ready(self)) return NULL;
  size_t count = (size_t)bytes / sizeof(int64_t);
  if (count > INT_MAX) return PyErr_Format(PyExc_ValueError, "there are too many rows");
  tg_error error;
  return none_unless(tg_stream_select(self->stream, (const int64_t *)rows, (int)count, &error), &error);
}

// NULL after raising.
static const tg_port *input_at(const Stream *self, int index) {
  const tg_port *port = stream_is_ready(self) ? tg_program_input(self->program->program, index) : NULL;
  if (!port && !PyErr_Occurred()) PyErr_Format(PyExc_IndexError, "there is no input %d", index);
  return port;
}

// Takes an input's index, and an array that is regular for it.
static PyObject *stream_set(Stream *self, PyObject *arguments) {
  int index;
  PyObject *array;
  const tg_port *port = PyArg_ParseTuple(arguments, "iO", &index, &array) ? input_at(self, index) : NULL;
  if (!port) return NULL;
  if (!port_takes(&self->program->inputs.items[index], array))
    return PyErr_Format(PyExc_TypeError, "the value is not an array of the input's dtype");
  tg_error error;
  tg_array value = borrow_array((PyArrayObject *)array, tg_port_dtype(port));
  return none_unless(tg_stream_set(self->stream, tg_port_name(port), value, &error), &error);
}

// A copy of the value of the input with this index, or None.
static PyObject *stream_value(Stream *self, PyObject *arguments) {
  int index;
  const tg_port *port = PyArg_ParseTuple(arguments, "i", &index) ? input_at(self, index) : NULL;
  if (!port) return NULL;
  tg_error error;
  tg_array value;
  if (tg_stream_read(self->stream, tg_port_name(port), &value, &error)) return raise_tg_error(&error);
  if (!value.data) Py_RETURN_NONE;
  PyObject *array = numpy_from_array(&value);
  if (array) PyArray_ENABLEFLAGS((PyArrayObject *)array, NPY_ARRAY_WRITEABLE);
  return array;
}

static PyObject *stream_length(Stream *self, void *Py_UNUSED(closure)) {
  return stream_is_ready(self) ? PyLong_FromLongLong(tg_stream_length(self->stream)) : NULL;
}

static PyObject *stream_bytes(Stream *self, void *Py_UNUSED(closure)) {
  return stream_is_ready(self) ? PyLong_FromSize_t(tg_stream_bytes(self->stream)) : NULL;
}

PyDoc_STRVAR(run_doc,
             "run($self, /, output_names, input_feed, *, symbols=None, into=None)\n--\n\n"
             "Session.run, without the carried inputs and outputs. If it fails, the stream is as it was.");
PyDoc_STRVAR(truncate_doc,
             "truncate($self, /, length)\n--\n\n"
             "Keeps the first positions of the tensors to which runs append.");

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))stream_run, METH_VARARGS | METH_KEYWORDS, run_doc},
    {"truncate", (PyCFunction)(void (*)(void))stream_truncate, METH_VARARGS | METH_KEYWORDS, truncate_doc},
    {"_reset", (PyCFunction)stream_reset, METH_NOARGS, NULL},
    {"_select", (PyCFunction)stream_select, METH_VARARGS, NULL},
    {"_set", (PyCFunction)stream_set, METH_VARARGS, NULL},
    {"_value", (PyCFunction)stream_value, METH_VARARGS, NULL},
    {0},
};

static PyGetSetDef properties[] = {
    {"length", (getter)stream_length, NULL, "The length of the tensors to which runs append.", NULL},
    {"nbytes", (getter)stream_bytes, NULL, "The memory that it holds, with the room to grow.", NULL},
    {0},
};

static PyType_Slot stream_slots[] = {{Py_tp_new, (void *)PyType_GenericNew},
                                     {Py_tp_init, (void *)stream_init},
                                     {Py_tp_dealloc, (void *)stream_dealloc},
                                     {Py_tp_methods, methods},
                                     {Py_tp_getset, properties},
                                     {0}};
PyType_Spec stream_spec = {"tgjit._core.Stream", sizeof(Stream), 0, TYPE_FLAGS | Py_TPFLAGS_BASETYPE,
                           stream_slots};
