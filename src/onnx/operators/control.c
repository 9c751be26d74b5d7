// Operators that pass values on, or choose between them at import.
#include "onnx/operator.h"

Node *onnx_identity(Operation *op) { return op->inputs[0]; }

static bool drops_elements(const Operation *op) {
  Node *ratio = scalar_input(op, 1), *training = optional_input(op, 2);
  Scalar value;
  if (ratio && dtype_is_float(ratio->dtype) && node_uniform_value(ratio, &value) && value.f == 0)
    return false;
  return training && known_integer(op, training, "training_mode");
}

// The mask has the input's dtype before opset 10.
Node *onnx_dropout(Operation *op) {
  Node *x = op->inputs[0];
  if (drops_elements(op)) raise_error(TG_ERROR_UNSUPPORTED, "training_mode = true is not supported");
  if (wants_output(op, 1))
    set_output(op, 1, nd_full(op->graph, op->opset < 10 ? x->dtype : TG_BOOL, &x->shape, 1));
  return x;
}

Node *onnx_if(Operation *op) {
  bool holds = known_integer(op, op->inputs[0], "the condition");
  import_branch(op, required_attribute(op, holds ? "then_branch" : "else_branch", ATTRIBUTE_GRAPH)->graph);
  return op->outputs[0];
}
