// Builds an ONNX model in a graph, one layer a node.
#pragma once

#include "onnx/inputs.h"
#include "onnx/storage.h"

typedef struct {
  const char *name;
  Node *node;
  Layer *layer;
  int result;
} OnnxValue;

typedef LIST(OnnxValue) OnnxValueList;

typedef struct {
  OnnxValueList inputs, outputs, variables;
  // Where import has stopped at a value that it needs: why, and what stands in for `outputs`.
  const tg_error *stop;
  DeclaredPorts declared_outputs;
} OnnxImport;

// Raises. The lists and their names live in `arena`, of which the graph needs nothing.
OnnxImport onnx_import(Arena *arena, Graph *graph, OnnxSource source);
// The same, but TG_ERROR_VARIANT comes back as `stop`.
OnnxImport onnx_try_import(Arena *arena, Graph *graph, OnnxSource source);
// Builds one node as a layer. `values` are those that it and its subgraphs read.
Layer *onnx_import_node(Storage *storage, OnnxNode *node, int64_t opset, const OnnxValueList *values);
