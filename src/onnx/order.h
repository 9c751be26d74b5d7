// Puts a graph's nodes in an order in which they can be built.
#pragma once

#include "onnx/proto.h"

typedef LIST(OnnxNode *) OnnxNodeList;

// The nodes that the outputs need, each after those that it reads and otherwise in the file's order.
// Raises on a cycle, and on a tensor that two nodes make.
OnnxNodeList onnx_order_nodes(Arena *arena, OnnxGraph *graph);
// Its inputs, and what its subgraphs read from the graphs around them.
NameList onnx_node_reads(Arena *arena, OnnxNode *node);
// Its name, or else that of its first output.
const char *onnx_node_name(OnnxNode *node);
