// Finds all that is wrong with a model, where import stops at the first. These raise only for lack of memory.
#pragma once

#include "onnx/check/links.h"
#include "onnx/storage.h"
#include "tgjit/onnx_graph.h"

typedef struct {
  tg_onnx_fault kind;
  bool is_warning;
  const char *message;
} OnnxFault;

typedef struct {
  Arena *arena;
  OnnxModel model;
  Links links;  // of the main graph
  LIST(OnnxFault) faults;
  NameMap ambiguous;  // the tensors that have two producers
  NameMap types;      // from a tensor's name to "f32[batch, 784]", as far as check_nodes got
} Findings;

PRINTF_LIKE(4)
void add_fault(Findings *findings, tg_onnx_fault kind, bool is_warning, const char *format, ...);
// What shows in the names alone.
Findings check_structure(Arena *arena, OnnxModel model);
// Builds every needed node whose operands could be built, and notes those that fail.
void check_nodes(Findings *findings, OnnxSource source);
// Notes an error of import as a fault of its kind.
void add_import_fault(Findings *findings, const tg_error *error);

// Raises unless the arrays are what those inputs declare.
void check_arrays(Arena *arena, OnnxGraph *graph, const char *const *names, const tg_array *arrays,
                  int count);
