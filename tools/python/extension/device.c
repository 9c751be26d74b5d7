// Devices, and the arrays that stay on them.
#include "device.h"

#include "arrays.h"
#include "context.h"

PyObject *list_devices(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
  PyObject *list = PyList_New(0);
  for (int i = 0; list && tg_device_name(i); i++) {
    PyObject *item = Py_BuildValue("sN", tg_device_name(i), text_from_name(tg_device_description(i)));
    if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
    Py_XDECREF(item);
  }
  return list;
}

PyObject *find_device(PyObject *Py_UNUSED(module), PyObject *arguments) {
  const char *name;
  if (!PyArg_ParseTuple(arguments, "z", &name)) return NULL;
  tg_error error;
  int index = tg_device_find(name, &error);
  return index < 0 ? raise_tg_error(&error) : PyUnicode_FromString(tg_device_name(index));
}

// ---- Arrays ----

bool device_array_take(DeviceArray *self, bool writes) {
  if (self->is_written || (writes && self->readers))
    return raise_status(
        TG_ERROR_ARGUMENT,
        PyUnicode_FromString("a run cannot write a device array while that is read or written otherwise"));
  self->is_written = writes;
  self->readers += !writes;
  return true;
}

void device_array_return(DeviceArray *self) {
  self->readers -= !self->is_written;
  self->is_written = false;
}

static tg_dtype dtype_named(const char *name) {
  tg_dtype dtype = 0;
  while (tg_dtype_name(dtype) && strcmp(tg_dtype_name(dtype), name) != 0) dtype++;
  return dtype;
}

// Takes the device's name, an aligned array of at most TG_MAX_RANK axes, and the name of its dtype.
static PyObject *device_array_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  const char *device, *dtype;
  PyArrayObject *source;
  if (!PyArg_ParseTuple(arguments, "sO!s:DeviceArray", &device, &PyArray_Type, &source, &dtype)) return NULL;
  if (PyArray_NDIM(source) > TG_MAX_RANK)
    return PyErr_Format(PyExc_ValueError, "the rank is %d, and the limit is %d", PyArray_NDIM(source),
                        TG_MAX_RANK);
  DeviceArray *self = (DeviceArray *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  tg_error error;
  tg_array values = borrow_array(source, dtype_named(dtype));
  WITHOUT_GIL(self->array = tg_device_array_new(device, &values, &error));
  if (self->array) return (PyObject *)self;
  Py_DECREF(self);
  return raise_tg_error(&error);
}

static void device_array_dealloc(DeviceArray *self) {
  tg_device_array_free(self->array);
  object_free((PyObject *)self);
}

// The name of its dtype, and its sizes.
static PyObject *device_array_describe(DeviceArray *self, PyObject *Py_UNUSED(nothing)) {
  if (!device_array_take(self, false)) return NULL;
  tg_array shape = tg_device_array_shape(self->array);
  device_array_return(self);
  return Py_BuildValue("sN", tg_dtype_name(shape.dtype), PyArray_IntTupleFromIntp(shape.rank, shape.sizes));
}

static PyObject *read_taken(const DeviceArray *self) {
  tg_array shape = tg_device_array_shape(self->array);
  PyArray_Descr *descr = descr_from_dtype(shape.dtype);
  PyArrayObject *copy = descr ? (PyArrayObject *)PyArray_NewFromDescr(&PyArray_Type, descr, shape.rank,
                                                                      shape.sizes, NULL, NULL, 0, NULL)
                              : NULL;
  if (!copy) return NULL;
  tg_error error;
  tg_status status;
  void *data = PyArray_DATA(copy);
  WITHOUT_GIL(status = tg_device_array_read(
                  self->array, data, (size_t)tg_array_count(&shape) * tg_dtype_size(shape.dtype), &error));
  if (!status) return (PyObject *)copy;
  Py_DECREF(copy);
  return raise_tg_error(&error);
}

static PyObject *device_array_numpy(DeviceArray *self, PyObject *Py_UNUSED(nothing)) {
  if (!device_array_take(self, false)) return NULL;
  PyObject *copy = read_taken(self);
  device_array_return(self);
  return copy;
}

PyDoc_STRVAR(numpy_doc, "numpy($self, /)\n--\n\nA copy of its elements in the host's memory.");

static PyMethodDef methods[] = {{"numpy", (PyCFunction)device_array_numpy, METH_NOARGS, numpy_doc},
                                {"_describe", (PyCFunction)device_array_describe, METH_NOARGS, NULL},
                                {0}};
static PyType_Slot slots[] = {{Py_tp_new, (void *)device_array_new},
                              {Py_tp_dealloc, (void *)device_array_dealloc},
                              {Py_tp_methods, methods},
                              {0}};
PyType_Spec device_array_spec = {"tgjit._core.DeviceArray", sizeof(DeviceArray), 0,
                                 TYPE_FLAGS | Py_TPFLAGS_BASETYPE, slots};
