// Python's values as the C API's and back. What these point to lasts as long as the visit.
#pragma once

#include "context.h"

typedef struct {
  tg_tensor **items;
  int count;
} Tensors;

typedef struct {
  const char **items;
  int count;
} Texts;

typedef struct {
  tg_binding *items;
  int count;
} Bindings;

typedef struct {
  const char *file;
  int line;
} Position;

// Reads a tuple into one destination a letter; false after raising. None gives NULL for a tensor or a text.
//   t tg_tensor *    T Tensors    o tg_optimizer *    s const char *    S Texts    B Bindings, from pairs
//   i int    l int64_t    d double    b bool    a tg_array, from (array, dtype)    p Position    O PyObject *
bool unpack(Visit *visit, PyObject *tuple, const char *letters, ...);
#define ARGUMENTS(visit, ...) unpack(visit, (visit)->arguments, __VA_ARGS__)

// Zeroed. NULL after raising.
void *visit_allocate(Visit *visit, Py_ssize_t count, size_t size);

// Each gives NULL for a poisoned tensor, whose error becomes the visit's.
PyObject *from_tensor(Visit *visit, tg_tensor *tensor);
PyObject *from_tensors(Visit *visit, tg_tensor *const *tensors, int count);
// A list of all the results of a builder that was called from `position`.
PyObject *from_results(Visit *visit, tg_tensor *first, Position position);
PyObject *from_status(tg_status status);

// Takes `item` over. If it is NULL or cannot be added, drops the list and returns NULL.
PyObject *list_append(PyObject *list, PyObject *item);
