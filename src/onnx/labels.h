// Maps and strings, which graphs lack. A value of such a type is a tensor, and has labels that say how to
// read it. It can only be an output.
#pragma once

#include "base/table.h"
#include "onnx/order.h"
#include "tgjit/onnx.h"

// The labels of a classifier's or a ZipMap's classes. Raises unless it has some, of one kind.
tg_labels onnx_class_labels(Arena *arena, OnnxNode *node);
// From the name of each value that has labels to its tg_labels. Raises if a node computes with one.
NameMap onnx_labelled_values(Arena *arena, const OnnxNodeList *ordered);
tg_labels *labels_copy(Arena *arena, const tg_labels *labels);
