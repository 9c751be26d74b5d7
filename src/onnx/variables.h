// Initializers that become variables.
#pragma once

#include "onnx/storage.h"

// Gives storage, with the file's values, to each initializer that the patterns choose. Raises for a pattern
// that chooses none.
void onnx_choose_variables(Storage *storage, OnnxGraph *graph, Fixings *fixings);
// A variable where the initializer was chosen, else a constant.
Node *onnx_initializer(Storage *storage, OnnxTensor *tensor, bool may_be_variable);
