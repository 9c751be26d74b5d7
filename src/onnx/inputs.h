// The declared types of a graph's inputs. Those of its outputs are often stale, and only stand in.
#pragma once

#include "onnx/specialization.h"

// What exporters write for "unknown", which says nothing about equality.
bool onnx_is_placeholder(const char *name);
// How a file declares a size.
OnnxDimension onnx_dimension_of(Arena *arena, Expr size);
// "f32[batch, ?, 3]"
const char *onnx_port_text(Arena *arena, const OnnxPort *port);

// The names that the inputs give to their dimensions, each with the first that has it.
NameMap onnx_dimension_names(Arena *arena, OnnxGraph *graph);
// Adds the names that it makes up to `names`.
// A constant where the input is fixed. `fixed` may be NULL.
Node *onnx_input(Arena *arena, Graph *graph, const OnnxPort *port, NameMap *names, const Fixings *fixed);
// After all inputs have been made. Raises for a fixed input or symbol that the graph lacks.
void onnx_check_fixed_names(OnnxGraph *graph, const NameMap *dimension_names, const Fixings *fixed);

// What the file says of an input or output that import has not built.
typedef struct {
  const char *name;
  tg_dtype dtype;              // f32 when it does not say
  int rank;                    // -1 when it does not say
  int64_t sizes[TG_MAX_RANK];  // likewise
} DeclaredPort;

typedef LIST(DeclaredPort) DeclaredPorts;

DeclaredPort onnx_declared_port(const OnnxPort *port);
