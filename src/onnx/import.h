// Builds an ONNX model in a graph, one layer a node.
#pragma once

#include "onnx/inputs.h"
#include "onnx/sequence.h"
#include "onnx/storage.h"

typedef struct {
  const char *name;
  Node *node;
  Layer *layer;
  int result;
  // Of a sequence or an empty optional, whose `node` only gives its length; else NULL.
  const Content *content;
} OnnxValue;

typedef LIST(OnnxValue) OnnxValueList;

typedef struct {
  OnnxValueList inputs, outputs, variables;
  // Where import has stopped at a value that it needs: why, and what stands in for `outputs`.
  const tg_error *stop;
  DeclaredPorts declared_outputs;
  DeclaredPorts optional_inputs;  // those whose initializer has been taken
  NameMap labels;                 // of the values that have some: see labels.h
} OnnxImport;

// Raises. The lists and their names live in `arena`, of which the graph needs nothing.
OnnxImport onnx_import(Arena *arena, Graph *graph, OnnxSource source);
// The same, but TG_ERROR_VARIANT comes back as `stop`.
OnnxImport onnx_try_import(Arena *arena, Graph *graph, OnnxSource source);
// Builds one node as a layer. `values` are those that it and its subgraphs read; its outputs are added.
Layer *onnx_import_node(Storage *storage, OnnxNode *node, int64_t opset, OnnxValueList *values);

// ---- The main graph a step at a time, for a caller that goes on past errors. All raise. ----

typedef struct Environment Environment;

void onnx_check_opset(int64_t opset);
void onnx_check_opsets(const OnnxModel *model);
Environment *onnx_open_scope(Storage *storage, const OnnxModel *model);
// NULL for one that is a constant.
const OnnxValue *onnx_scope_add_input(Environment *environment, const OnnxPort *port,
                                      NameMap *dimension_names);
void onnx_scope_add_node(Environment *environment, OnnxNode *node);
const OnnxValue *onnx_scope_value(Environment *environment, const char *name);
