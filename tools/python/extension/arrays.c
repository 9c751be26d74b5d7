// No element is copied here.
#include "arrays.h"

#include "tgjit/io.h"

#define VERSIONED "dltensor_versioned"
#define LEGACY "dltensor"

tg_array borrow_array(PyArrayObject *source, tg_dtype dtype) {
  tg_array array = {.data = PyArray_DATA(source), .dtype = dtype, .rank = PyArray_NDIM(source)};
  int size_shift = __builtin_ctzl(tg_dtype_size(dtype));
  for (int axis = 0; axis < array.rank; axis++) {
    array.sizes[axis] = PyArray_DIM(source, axis);
    array.strides[axis] = PyArray_STRIDE(source, axis) >> size_shift;
  }
  return array;
}

void release_object(void *object) {
  PyGILState_STATE state = PyGILState_Ensure();
  Py_DECREF(object);
  PyGILState_Release(state);
}

static void free_holder(PyObject *holder) {
  tg_array *array = PyCapsule_GetPointer(holder, NULL);
  tg_array_release(array);
  PyMem_Free(array);
}

static PyObject *holder_new(tg_array *array) {
  tg_array *held = PyMem_Malloc(sizeof *held);
  PyObject *holder =
      held ? PyCapsule_New(memcpy(held, array, sizeof *held), NULL, free_holder) : PyErr_NoMemory();
  if (holder) return holder;
  PyMem_Free(held);
  tg_array_release(array);
  return NULL;
}

PyObject *numpy_from_array(tg_array *array) {
  npy_intp sizes[TG_MAX_RANK], strides[TG_MAX_RANK];
  for (int axis = 0; axis < array->rank; axis++) {
    sizes[axis] = array->sizes[axis];
    strides[axis] = array->strides[axis] * (npy_intp)tg_dtype_size(array->dtype);
  }
  PyObject *holder = holder_new(array);
  PyArray_Descr *descr = holder ? descr_from_dtype(array->dtype) : NULL;
  PyObject *result =
      descr ? PyArray_NewFromDescr(&PyArray_Type, descr, array->rank, sizes, strides, array->data, 0, NULL)
            : NULL;
  if (result && PyArray_SetBaseObject((PyArrayObject *)result, Py_NewRef(holder)) < 0) Py_CLEAR(result);
  Py_XDECREF(holder);
  return result;
}

static tg_status import_tensor(void *tensor, bool is_versioned, tg_array *array, tg_error *error) {
  return is_versioned ? tg_array_from_dlpack(tensor, array, error)
                      : tg_array_from_legacy_dlpack(tensor, array, error);
}

static void delete_tensor(void *tensor, bool is_versioned) {
  tg_array array;
  if (!import_tensor(tensor, is_versioned, &array, NULL)) tg_array_release(&array);
}

// A consumer renames the capsule, and then owns its tensor.
static void free_unless_consumed(PyObject *capsule) {
  if (PyCapsule_IsValid(capsule, VERSIONED)) delete_tensor(PyCapsule_GetPointer(capsule, VERSIONED), true);
  if (PyCapsule_IsValid(capsule, LEGACY)) delete_tensor(PyCapsule_GetPointer(capsule, LEGACY), false);
}

PyObject *capsule_from_array(tg_array *array, bool is_versioned, bool is_read_only) {
  tg_error error;
  void *tensor = is_versioned ? (void *)tg_array_to_dlpack(array, is_read_only, &error)
                              : (void *)tg_array_to_legacy_dlpack(array, &error);
  tg_array_release(array);
  if (!tensor) return raise_tg_error(&error);
  PyObject *capsule = PyCapsule_New(tensor, is_versioned ? VERSIONED : LEGACY, free_unless_consumed);
  if (!capsule) delete_tensor(tensor, is_versioned);
  return capsule;
}

PyObject *numpy_from_capsule(PyObject *Py_UNUSED(module), PyObject *capsule) {
  bool is_versioned = PyCapsule_IsValid(capsule, VERSIONED);
  if (!is_versioned && !PyCapsule_IsValid(capsule, LEGACY))
    return PyErr_Format(PyExc_TypeError, "expected a DLPack capsule that has not been consumed");
  tg_array array;
  tg_error error;
  if (import_tensor(PyCapsule_GetPointer(capsule, is_versioned ? VERSIONED : LEGACY), is_versioned, &array,
                    &error))
    return raise_tg_error(&error);
  PyCapsule_SetName(capsule, is_versioned ? "used_" VERSIONED : "used_" LEGACY);
  return numpy_from_array(&array);
}
