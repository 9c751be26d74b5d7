// Model-local functions, which are written out in place before anything else looks at the graph.
#pragma once

#include "onnx/proto.h"

typedef struct {
  const char *domain, *name, *overload;
  NameList inputs, outputs;
  OnnxAttributes defaults;
  OnnxGraph body;     // nodes alone
  int64_t opset;      // of the default domain; 0 when it is not imported
  int64_t expansion;  // how many nodes a call stands for; 0 until they are counted
  bool is_open;
} OnnxFunction;

typedef LIST(OnnxFunction) OnnxFunctions;

// Replaces every call by the function's nodes, with the call's name before theirs: "call/node". Raises for a
// function that calls itself.
OnnxGraph *onnx_inline_functions(Arena *arena, OnnxGraph *graph, OnnxFunctions *functions);
