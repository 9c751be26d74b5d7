// Dimensions whose names are expressions, such as "past + 1". An exporter's name holds for the call that was
// traced, and often for no other, so it is a symbol of its own unless the graph's guards demand that it is
// true.
#pragma once

#include "onnx/import.h"

// Adds the names that are true in every valid call to the fixings' expressions. False when there are none.
bool onnx_prove_dimension_names(Arena *arena, const OnnxImport *import, Fixings *fixings);
