// Outputs of ONNX's classifiers that are maps or strings, in the forms that onnxruntime gives them.
#pragma once

#include "module.h"
#include "tgjit/onnx.h"

// For maps, a sorted list of (key, column); for strings, an array of objects.
PyObject *labels_new(const tg_labels *labels);
// A list of dicts, or an array of strings, from an output's array.
PyObject *labels_apply(PyObject *labels, PyObject *output);
