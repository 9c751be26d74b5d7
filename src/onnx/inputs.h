// The declared types of a graph's inputs. Those of its outputs are often stale, and are never read.
#pragma once

#include "onnx/proto.h"
#include "ops/graph.h"

// The names that the inputs give to their dimensions.
NameMap onnx_dimension_names(Arena *arena, OnnxGraph *graph);
// Adds the names that it makes up to `names`.
Node *onnx_input(Arena *arena, Graph *graph, const OnnxPort *port, NameMap *names);
