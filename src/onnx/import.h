// Builds an ONNX model in a graph, one layer a node.
#pragma once

#include "onnx/storage.h"

typedef struct {
  const char *name;
  Node *node;
  Layer *layer;
  int result;
} OnnxValue;

typedef LIST(OnnxValue) OnnxValueList;

typedef struct {
  OnnxValueList inputs, outputs;
} OnnxImport;

// Raises. The lists and their names live in `arena`, of which the graph needs nothing.
OnnxImport onnx_import(Arena *arena, Graph *graph, OnnxSource source);
