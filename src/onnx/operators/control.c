// Operators that pass values on, or choose between them at import.
#include "onnx/operator.h"

Node *onnx_identity(Operation *op) { return op->inputs[0]; }

Node *onnx_if(Operation *op) {
  bool holds = known_integer(op, op->inputs[0], "the condition");
  import_branch(op, required_attribute(op, holds ? "then_branch" : "else_branch", ATTRIBUTE_GRAPH)->graph);
  return op->outputs[0];
}
