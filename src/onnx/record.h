// What a layer keeps of its ONNX node, for displays and for building it again.
#pragma once

#include "onnx/storage.h"

// Records the node's opset and attributes in the current layer. `depth` is how many subgraphs lie around it.
void onnx_record_node(Storage *storage, const OnnxNode *node, int64_t opset, int depth);
// The attribute that an option was recorded from. Raises TG_ERROR_FORMAT where there can be none.
OnnxAttribute onnx_recorded_attribute(Arena *arena, const LayerOption *option);
