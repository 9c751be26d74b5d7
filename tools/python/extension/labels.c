#include "labels.h"

static PyObject *label_at(const tg_labels *labels, int index) {
  return labels->texts ? text_from_name(labels->texts[index]) : PyLong_FromLongLong(labels->integers[index]);
}

PyObject *labels_new(const tg_labels *labels) {
  PyObject *list = PyList_New(labels->count);
  for (int i = 0; list && i < labels->count; i++) {
    PyObject *item = labels->are_keys ? Py_BuildValue("Ni", label_at(labels, i), i) : label_at(labels, i);
    if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
  }
  if (list && labels->are_keys && PyList_Sort(list) < 0) Py_CLEAR(list);
  if (!list || labels->are_keys) return list;
  PyObject *array = PyArray_FromAny(list, PyArray_DescrFromType(NPY_OBJECT), 1, 1, 0, NULL);
  Py_DECREF(list);
  return array;
}

static PyObject *map_of(PyObject *keys, const float *row) {
  PyObject *map = PyDict_New();
  for (Py_ssize_t i = 0, count = PyList_Size(keys); map && i < count; i++) {
    PyObject *pair = PyList_GetItem(keys, i);
    PyObject *score = PyFloat_FromDouble(row[PyLong_AsLong(PyTuple_GetItem(pair, 1))]);
    if (!score || PyDict_SetItem(map, PyTuple_GetItem(pair, 0), score) < 0) Py_CLEAR(map);
    Py_XDECREF(score);
  }
  return map;
}

PyObject *labels_apply(PyObject *labels, PyObject *output) {
  if (!PyList_Check(labels)) return PyArray_TakeFrom((PyArrayObject *)labels, output, 0, NULL, NPY_RAISE);
  PyArrayObject *scores = (PyArrayObject *)output;
  npy_intp rows = PyArray_DIM(scores, 0), columns = PyArray_DIM(scores, 1);
  if (columns != PyList_Size(labels)) return PyErr_Format(PyExc_ValueError, "parts cannot cut a map's keys");
  PyObject *maps = PyList_New(rows);
  for (npy_intp i = 0; maps && i < rows; i++) {
    PyObject *map = map_of(labels, (const float *)PyArray_DATA(scores) + i * columns);
    if (!map || PyList_SetItem(maps, i, map) < 0) Py_CLEAR(maps);
  }
  return maps;
}
