// The module tgjit._core, and its ways into the package's Python side.
#define IMPORTS_NUMPY
#include "module.h"

#include "arrays.h"
#include "context.h"
#include "device.h"
#include "ranks.h"
#include "stream.h"

PyObject *call_python(const char *module_name, const char *function_name, PyObject *arguments) {
  if (!arguments) return NULL;
  PyObject *module = PyImport_ImportModule(module_name);
  PyObject *result = module ? PyObject_CallMethod(module, function_name, "O", arguments) : NULL;
  Py_XDECREF(module);
  Py_DECREF(arguments);
  return result;
}

PyObject *raise_status(tg_status code, PyObject *message) {
  PyObject *exception = call_python("tgjit._errors", "Error", Py_BuildValue("(iN)", (int)code, message));
  if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
  Py_XDECREF(exception);
  return NULL;
}

// All ranks raise the same, and the exception of the one that failed becomes its cause.
static PyObject *raise_from_exception(const tg_error *error) {
  PyObject *type, *cause, *traceback, *exception;
  PyErr_Fetch(&type, &cause, &traceback);
  PyErr_NormalizeException(&type, &cause, &traceback);
  if (traceback) PyException_SetTraceback(cause, traceback);
  Py_DECREF(type);
  Py_XDECREF(traceback);
  raise_tg_error(error);
  PyErr_Fetch(&type, &exception, &traceback);
  PyErr_NormalizeException(&type, &exception, &traceback);
  PyException_SetCause(exception, cause);
  PyErr_Restore(type, exception, traceback);
  return NULL;
}

PyObject *raise_tg_error(const tg_error *error) {
  if (PyErr_Occurred())
    return error->code == TG_ERROR_RANK && PyErr_ExceptionMatches(PyExc_Exception)
               ? raise_from_exception(error)
               : NULL;
  Py_ssize_t length = (Py_ssize_t)strlen(error->message);
  return raise_status(error->code, PyUnicode_DecodeUTF8(error->message, length, "backslashreplace"));
}

PyObject *text_from_name(const char *name) {
  return PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "surrogateescape");
}

PyArray_Descr *descr_from_dtype(tg_dtype dtype) {
  PyObject *arguments = Py_BuildValue("(s)", tg_dtype_name(dtype));
  return (PyArray_Descr *)call_python("tgjit._dtypes", "numpy_dtype", arguments);
}

PyTypeObject *context_type, *handle_type, *program_type, *stream_type, *device_array_type;

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type) {
  *type = (PyTypeObject *)PyType_FromSpec(spec);
  return *type && PyModule_AddType(module, *type) == 0;
}

// Each object holds its type.
void object_free(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

static PyMethodDef functions[] = {{"declarations", declarations, METH_VARARGS, NULL},
                                  {"find_device", find_device, METH_VARARGS, NULL},
                                  {"list_devices", list_devices, METH_NOARGS, NULL},
                                  {"list_operations", list_operations, METH_NOARGS, NULL},
                                  {"list_synonyms", list_synonyms, METH_O, NULL},
                                  {"numpy_from_capsule", numpy_from_capsule, METH_O, NULL},
                                  {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tgjit._core", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
  import_array();
  PyObject *module = PyModule_Create(&definition);
  if (!module) return NULL;
  if (!add_visitors(module, tensor_visitors) || !add_visitors(module, training_visitors) ||
      !add_visitors(module, file_visitors) || !add_visitors(module, custom_visitors) ||
      !add_visitors(module, tracing_visitors) || !add_visitors(module, ranks_visitors) ||
      !add_type(module, &context_spec, &context_type) || !add_type(module, &handle_spec, &handle_type) ||
      !add_type(module, &program_spec, &program_type) || !add_type(module, &stream_spec, &stream_type) ||
      !add_type(module, &device_array_spec, &device_array_type) ||
      PyModule_AddStringConstant(module, "__version__", tg_version()) < 0 ||
      PyModule_AddIntConstant(module, "MAX_RANK", TG_MAX_RANK) < 0)
    Py_CLEAR(module);
  return module;
}
