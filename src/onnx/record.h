// What a layer keeps of its ONNX node, for displays and for building it again.
#pragma once

#include "onnx/storage.h"

// Records the node's opset and attributes in the current layer. `depth` is how many subgraphs lie around it.
void onnx_record_node(Storage *storage, const OnnxNode *node, int64_t opset, int depth);
// Gives a node the attributes that options were recorded from, or raises TG_ERROR_FORMAT. Returns the one
// blob in which the encoded ones lie, as they do in a model's file.
Blob *onnx_restore_attributes(Arena *arena, OnnxNode *node, const Attribute *options, int count);
