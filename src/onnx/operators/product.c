// Matrix products.
#include <math.h>

#include "onnx/operator.h"

Node *onnx_matmul(Operation *op) {
  require_one_dtype(op, 0, 2);
  return nd_matmul(op->inputs[0], op->inputs[1]);
}

static Node *gemm_matrix(const Operation *op, int input, const char *role, const char *transposed) {
  Node *x = op->inputs[input];
  bool has_any_rank = input == 0 && op->opset >= 29;
  require_rank(x, role, has_any_rank ? 1 : 2, has_any_rank ? TG_MAX_RANK : 2);
  return integer_attribute(op, transposed, 0) && x->shape.rank > 1 ? nd_swap_axes(x, -2, -1) : x;
}

static Node *gemm_scaled(const Operation *op, Node *x, const char *attribute) {
  double factor = float_attribute(op, attribute, 1);
  if (!dtype_is_float(x->dtype) && factor != floor(factor))
    raise_error(TG_ERROR_UNSUPPORTED, "%s = %g is not supported for integers", attribute, factor);
  return factor == 1 ? x : nd_times(x, factor);
}

// As in BLAS, C is not read when beta is 0.
Node *onnx_gemm(Operation *op) {
  require_one_dtype(op, 0, 3);
  Node *a = gemm_matrix(op, 0, "A", "transA"), *b = gemm_matrix(op, 1, "B", "transB"),
       *c = optional_input(op, 2);
  Node *product = gemm_scaled(op, nd_matmul(a, b), "alpha");
  if (!c || float_attribute(op, "beta", 1) == 0) return product;
  return nd_add(product, nd_broadcast_to(gemm_scaled(op, c, "beta"), &product->shape));
}

Node *onnx_grouped_matmul(Operation *op) {
  require_one_dtype(op, 0, 2);
  Node *x = op->inputs[0], *weights = op->inputs[1], *groups = op->inputs[2], *bias = optional_input(op, 3);
  require_rank(x, "the input", 2, 2);
  require_rank(weights, "the weights", 3, 3);
  require_rank(groups, "the group indices", 2, 2);
  if (integer_attribute(op, "transB", 0)) weights = nd_swap_axes(weights, 1, 2);
  x = nd_conform(x, "the input", &(Shape){op->graph->pool, 2, {node_size(groups, 0), node_size(weights, 1)}});
  groups = nd_ids(groups, node_size(weights, 0));
  Node *terms = nd_mul(nd_unsqueeze(nd_widen(x), TG_SIZES(1, 3)), nd_take(nd_widen(weights), groups, 0));
  Node *y = nd_reduce(OP_ADD, terms, one_axis(2, 4), false);
  Shape biases = {op->graph->pool, 2, {node_size(weights, 0), node_size(weights, 2)}};
  return nd_narrow(bias ? nd_add(y, nd_take(nd_conform(bias, "the bias", &biases), groups, 0)) : y, x);
}

Node *onnx_einsum(Operation *op) {
  require_one_dtype(op, 0, op->input_count);
  const Field *equation = &required_attribute(op, "equation", ATTRIBUTE_STRING)->string;
  return nd_einsum(field_string(op->arena, equation), op->inputs, op->input_count);
}
