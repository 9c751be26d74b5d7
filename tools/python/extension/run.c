// Session.run and Stream.run. They take a dict of plain arrays as it is, and leave all other feeds to Python
// to tidy.
#include "arrays.h"
#include "caller.h"
#include "device.h"
#include "labels.h"
#include "ranks.h"
#include "recycler.h"
#include "stream.h"

// Smaller outputs are cheaper to take from NumPy's own allocator than to recycle.
enum { RECYCLED_BYTES = 16 << 10 };

// ---- Inputs ----

static void hold(PyObject **place, PyObject *object) {
  PyObject *before = *place;
  *place = Py_XNewRef(object);
  Py_XDECREF(before);
}

static bool stays_in_stream(const Caller *caller, const Port *port) {
  return caller->stream && port->is_carried;
}

bool port_takes(const Port *port, PyObject *object) {
  if (!object || !PyArray_Check(object)) return false;
  PyArrayObject *array = (PyArrayObject *)object;
  return (PyArray_DESCR(array) == port->descr || PyArray_EquivTypes(PyArray_DESCR(array), port->descr)) &&
         PyArray_ISALIGNED(array) && PyArray_NDIM(array) <= TG_MAX_RANK;
}

// Returns how many of them the feeds have in a regular form.
static int bind_optional_feeds(const Program *self, Caller *caller, PyObject *feeds) {
  int count = 0;
  for (int i = 0; i < self->optional_inputs.count; i++) {
    const Port *port = &self->optional_inputs.items[i];
    PyObject **held = &caller->inputs[self->inputs.count + i];
    hold(held, PyDict_GetItem(feeds, port->name));
    if (!port_takes(port, *held)) continue;
    tg_call_set_input(caller->call, tg_port_name(tg_program_optional_input(self->program, i)),
                      borrow_array((PyArrayObject *)*held, port->dtype));
    count++;
  }
  return count;
}

static bool bind_input(const Program *self, Caller *caller, int index) {
  const Port *port = &self->inputs.items[index];
  PyObject *object = caller->inputs[index];
  if (port_takes(port, object)) {
    tg_call_set_input_at(caller->call, index, borrow_array((PyArrayObject *)object, port->dtype));
    return true;
  }
  if (!object || !is_device_array(object) || !take_device_array(caller, object, false)) return false;
  tg_call_set_device_input(caller->call, tg_port_name(tg_program_input(self->program, index)),
                           ((DeviceArray *)object)->array);
  return true;
}

// False after raising or, with no exception, when the feeds need tidying first.
static bool bind_regular_feeds(const Program *self, Caller *caller, PyObject *feeds) {
  if (!PyDict_Check(feeds)) return false;
  if (caller->stream) tg_call_set_stream(caller->call, caller->stream->stream);
  Py_ssize_t others = PyDict_Size(feeds);
  for (int i = 0; i < self->inputs.count; i++) {
    const Port *port = &self->inputs.items[i];
    if (stays_in_stream(caller, port)) continue;
    others--;
    hold(&caller->inputs[i], PyDict_GetItem(feeds, port->name));
    if (!bind_input(self, caller, i)) return false;
  }
  return !others || others == bind_optional_feeds(self, caller, feeds);
}

static bool bind_feeds(Program *self, Caller *caller, PyObject *feeds) {
  if (bind_regular_feeds(self, caller, feeds)) return true;
  if (PyErr_Occurred()) return false;
  PyObject *owner = caller->stream ? (PyObject *)caller->stream : (PyObject *)self;
  PyObject *tidy = PyObject_CallMethod(owner, "_regular_feeds", "(O)", feeds);
  if (!tidy) return false;
  tg_call_reset(caller->call);
  bool bound = bind_regular_feeds(self, caller, tidy);
  Py_DECREF(tidy);
  if (!bound && !PyErr_Occurred())
    raise_status(TG_ERROR_INTERNAL, PyUnicode_FromString("the inputs could not be converted"));
  return bound;
}

// ---- Outputs ----

// -1 after raising.
static long output_index(const Program *self, PyObject *name) {
  PyObject *index = PyDict_GetItem(self->output_indices, name);
  if (index) return PyLong_AsLong(index);
  PyObject *known = PyDict_Keys(self->output_indices);
  if (known)
    raise_status(TG_ERROR_ARGUMENT,
                 PyUnicode_FromFormat("unknown output %R (the model has %R)", name, known));
  Py_XDECREF(known);
  return -1;
}

// `names` is a tuple, and an empty one asks for everything.
static bool choose_outputs(const Program *self, Caller *caller, PyObject *names) {
  for (int i = 0; i < self->outputs.count; i++)
    caller->results[i].wanted = PyTuple_Size(names) == 0 && !stays_in_stream(caller, &self->outputs.items[i]);
  for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++) {
    long index = output_index(self, PyTuple_GetItem(names, i));
    if (index < 0) return false;
    if (stays_in_stream(caller, &self->outputs.items[index]))
      return raise_status(TG_ERROR_ARGUMENT,
                          PyUnicode_FromFormat("output %R is carried by the stream, whose state() has it",
                                               PyTuple_GetItem(names, i)));
    caller->results[index].wanted = true;
  }
  return true;
}

static bool bind_device_outputs(const Program *self, Caller *caller, PyObject *into) {
  if (!into || into == Py_None) return true;
  if (!PyDict_Check(into)) return PyErr_Format(PyExc_TypeError, "into must be a dict");
  PyObject *name, *array;
  for (Py_ssize_t at = 0; PyDict_Next(into, &at, &name, &array);) {
    long index = output_index(self, name);
    if (index < 0) return false;
    if (!is_device_array(array)) return PyErr_Format(PyExc_TypeError, "into[%R] must be a DeviceArray", name);
    if (!take_device_array(caller, array, true)) return false;
    hold(&caller->results[index].array, array);
    tg_call_set_device_output(caller->call, tg_port_name(tg_program_output(self->program, (int)index)),
                              ((DeviceArray *)array)->array);
  }
  return true;
}

static bool is_sized(const tg_array *output) {
  for (int axis = 0; axis < output->rank; axis++)
    if (output->sizes[axis] < 0) return false;
  return true;
}

static PyObject *new_array(const tg_array *output, const Port *port) {
  npy_intp sizes[TG_MAX_RANK];
  for (int axis = 0; axis < output->rank; axis++) sizes[axis] = output->sizes[axis];
  // The ports of a program with variants have only what the file declares.
  PyArray_Descr *descr = output->dtype == port->dtype ? (PyArray_Descr *)Py_NewRef(port->descr)
                                                      : descr_from_dtype(output->dtype);
  return descr ? PyArray_NewFromDescr(&PyArray_Type, descr, output->rank, sizes, NULL, NULL, 0, NULL) : NULL;
}

// The shape of an output that the run can write straight into its array, else NULL.
static const tg_array *direct_output(const Caller *caller, int index) {
  const tg_array *output = caller->results[index].wanted ? tg_call_output(caller->call, index) : NULL;
  return output && is_sized(output) ? output : NULL;
}

static bool bind_new_arrays(const Program *self, Caller *caller) {
  for (int i = 0; i < self->outputs.count; i++) {
    const tg_array *output = direct_output(caller, i);
    if (!output) continue;
    const Port *port = &self->outputs.items[i];
    PyObject *array = caller->results[i].array = new_array(output, port);
    if (!array) return false;
    tg_call_set_output_at(caller->call, i, PyArray_DATA((PyArrayObject *)array), row_major_bytes(output));
  }
  return true;
}

static bool bind_outputs(const Program *self, Caller *caller) {
  size_t bytes = 0;
  for (int i = 0; i < self->outputs.count; i++) {
    const tg_array *output = direct_output(caller, i);
    if (output) bytes += row_major_bytes(output);
  }
  if (bytes < RECYCLED_BYTES) return bind_new_arrays(self, caller);
  PyObject *usual = recycler_enter(self->recycler);
  if (!usual) return false;
  bool bound = bind_new_arrays(self, caller);
  return recycler_leave(self->recycler, usual) && bound;
}

// An output whose size only the run revealed is still in the call's memory.
static PyObject *take_result(const Program *self, Caller *caller, long index) {
  Result *result = &caller->results[index];
  const Port *port = &self->outputs.items[index];
  if (!result->array) {
    const tg_array *output = tg_call_output(caller->call, (int)index);
    size_t bytes = row_major_bytes(output);
    result->array = new_array(output, port);
    if (result->array && bytes) memcpy(PyArray_DATA((PyArrayObject *)result->array), output->data, bytes);
  }
  bool has_labels = port->labels && result->array && !is_device_array(result->array);
  return has_labels ? labels_apply(port->labels, result->array) : Py_XNewRef(result->array);
}

static PyObject *list_results(const Program *self, Caller *caller, PyObject *names) {
  Py_ssize_t named = PyTuple_Size(names), count = named ? named : self->outputs.count;
  PyObject *list = PyList_New(0);
  for (Py_ssize_t i = 0; list && i < count; i++) {
    long index = named ? output_index(self, PyTuple_GetItem(names, i)) : i;
    if (index >= 0 && !caller->results[index].wanted) continue;
    PyObject *array = index < 0 ? NULL : take_result(self, caller, index);
    if (!array || PyList_Append(list, array) < 0) Py_CLEAR(list);
    Py_XDECREF(array);
  }
  return list;
}

// ---- The call ----

static bool bind_symbols(const Caller *caller, PyObject *symbols) {
  if (symbols == Py_None) return true;
  if (!PyDict_Check(symbols)) return PyErr_Format(PyExc_TypeError, "symbols must be a dict");
  PyObject *key, *item;
  for (Py_ssize_t at = 0; PyDict_Next(symbols, &at, &key, &item);) {
    const char *name;
    long long value;
    if (!PyArg_Parse(key, "s", &name) || !PyArg_Parse(item, "L", &value)) return false;
    tg_call_set_symbol(caller->call, name, value);
  }
  return true;
}

typedef struct {
  PyObject *output_names, *feeds, *symbols, *into;
  Stream *stream;
  PyObject *stop;
} Order;

// False after raising.
static bool get_ready(Program *self, Caller *caller, PyObject *names, const Order *order) {
  return choose_outputs(self, caller, names) && bind_feeds(self, caller, order->feeds) &&
         bind_symbols(caller, order->symbols) && bind_device_outputs(self, caller, order->into) &&
         caller_prepare(caller) && bind_outputs(self, caller);
}

static PyObject *run(Program *self, Caller *caller, PyObject *names, const Order *order) {
  if (!get_ready(self, caller, names, order)) {
    withdraw_after_exception(caller->call);
    return NULL;
  }
  return caller_run(caller) ? list_results(self, caller, names) : NULL;
}

static PyObject *tuple_of_names(PyObject *names) {
  if (names == Py_None) return PyTuple_New(0);
  if (PyUnicode_Check(names) || PyDict_Check(names))
    return PyErr_Format(PyExc_TypeError, "output_names must be a list of names or None, and is a %s",
                        PyDict_Check(names) ? "dict" : "str");
  return PySequence_Tuple(names);
}

static PyObject *run_stoppably(Program *self, Caller *caller, PyObject *names, const Order *order) {
  caller->next = self->stoppable_callers;
  self->stoppable_callers = caller;
  PyObject *results = run(self, caller, names, order);
  Caller **link = &self->stoppable_callers;
  while (*link != caller) link = &(*link)->next;
  *link = caller->next;
  return results;
}

static PyObject *fulfil(Program *self, const Order *order) {
  PyObject *names = program_is_ready(self) ? tuple_of_names(order->output_names) : NULL;
  if (!names) return NULL;
  Caller *caller = take_caller(self);
  PyObject *results = caller ? NULL : PyErr_NoMemory();
  if (caller) {
    caller->stream = order->stream;
    caller->stop = order->stop;
    results = order->stop ? run_stoppably(self, caller, names, order) : run(self, caller, names, order);
    return_caller(self, caller);
  }
  Py_DECREF(names);
  return results;
}

static PyObject *run_on(Program *self, Stream *stream, PyObject *arguments, PyObject *keywords) {
  static char *parameters[] = {"output_names", "input_feed", "symbols", "into", NULL};
  Order order = {.symbols = Py_None, .stream = stream};
  return PyArg_ParseTupleAndKeywords(arguments, keywords, "OO|$OO:run", parameters, &order.output_names,
                                     &order.feeds, &order.symbols, &order.into)
             ? fulfil(self, &order)
             : NULL;
}

PyObject *program_run_until(Program *self, PyObject *arguments) {
  Order order = {.symbols = Py_None};
  return PyArg_ParseTuple(arguments, "OOO", &order.output_names, &order.feeds, &order.stop)
             ? fulfil(self, &order)
             : NULL;
}

PyObject *program_stop(Program *self, PyObject *stop) {
  for (const Caller *caller = self->stoppable_callers; caller; caller = caller->next)
    if (caller->stop == stop) tg_call_cancel(caller->call);
  Py_RETURN_NONE;
}

PyObject *program_run(Program *self, PyObject *arguments, PyObject *keywords) {
  return run_on(self, NULL, arguments, keywords);
}

PyObject *stream_run(Stream *self, PyObject *arguments, PyObject *keywords) {
  if (!stream_is_ready(self)) return NULL;
  self->is_running = true;
  PyObject *results = run_on(self->program, self, arguments, keywords);
  self->is_running = false;
  return results;
}
