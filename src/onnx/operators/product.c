// Matrix products.
#include <math.h>

#include "onnx/operator.h"

Node *onnx_matmul(Operation *op) {
  require_one_dtype(op, 0, 2);
  return nd_matmul(op->inputs[0], op->inputs[1]);
}

static Node *gemm_matrix(const Operation *op, int input, const char *role, const char *transposed) {
  Node *x = op->inputs[input];
  require_rank(x, role, 2, 2);
  return integer_attribute(op, transposed, 0) ? nd_swap_axes(x, 0, 1) : x;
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

Node *onnx_einsum(Operation *op) {
  require_one_dtype(op, 0, op->input_count);
  const Field *equation = &required_attribute(op, "equation", ATTRIBUTE_STRING)->string;
  return nd_einsum(field_string(op->arena, equation), op->inputs, op->input_count);
}
