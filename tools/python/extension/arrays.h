// The library's arrays as NumPy's, and as DLPack's capsules.
#pragma once

#include "module.h"

// `source` is aligned, and has this dtype and no more than TG_MAX_RANK axes.
tg_array borrow_array(PyArrayObject *source, tg_dtype dtype);
// A `release` for memory that a Python object owns. Any thread may call it.
void release_object(void *object);

// These take the array over. NumPy's is read-only.
PyObject *numpy_from_array(tg_array *array);
PyObject *capsule_from_array(tg_array *array, bool is_versioned, bool is_read_only);

// Consumes a capsule of either kind.
PyObject *numpy_from_capsule(PyObject *module, PyObject *capsule);

static inline size_t row_major_bytes(const tg_array *array) {
  return (size_t)tg_array_count(array) * tg_dtype_size(array->dtype);
}
