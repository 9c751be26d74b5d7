#include "jit/cpu/prepare/prepare.h"

#include "jit/cpu/positions.h"
#include "jit/rewrite/constants.h"
#include "jit/rewrite/rewrite.h"
#include "jit/rewrite/windows.h"
#include "ops/draft.h"

// A weight is packed once, however many batches repeat it; but not for a product that runs only once.
static Node *product_of_floats(const Packer *packer, Node *left, Node *right) {
  Node *matrices = distinct_matrices(right);
  if (left->is_static || !matrices || !is_view_of_constant(matrices) || !node_bytes(matrices))
    return op_matmul(left, right);
  const Packed *packed = packed_floats(packer, matrices);
  if (packed->panels->dtype != left->dtype) return product_by_panels(packed, left, NULL);
  return op_matmul(left, op_expand(packed->panels, &right->shape));
}

Node *packed_product(const Packer *packer, Node *left, Node *right, Expr run) {
  if (is_thin_product(right)) return multiply_and_sum(left, right);
  ScaledProduct scaled = scaled_product(packer->weights->arena, OP_MATMUL, left, right);
  switch (scaled.kind) {
    case SCALED_BYTES: return product_of_bytes(packer, &scaled);
    case SCALED_BLOCKS:
    case SCALED_WEIGHTS: return product_of_blocks(packer, &scaled, run);
    case NOT_SCALED: break;
  }
  return dtype_is_float(left->dtype) ? product_of_floats(packer, left, right) : multiply_and_sum(left, right);
}

static void require_short_positions(Copier *copier, const Node *argsort) {
  const Node *x = copier_get(copier, argsort->operands[0]);
  Expr length = node_size(x, argsort->attributes.axis);
  if (!sort_packs_positions(x->dtype, length)) return;
  Expr fits = expr_less_equal(length, graph_integer(copier->to, PACKED_POSITIONS));
  require(graph_conditions(copier->to), expr_or(fits, empty_condition(&x->shape)),
          "an axis of symbolic size whose positions are sorted may have at most 2^32 elements");
}

static Node *prepared(Copier *copier, const Node *node, void *packer) {
  if (node->op == OP_ARGSORT) require_short_positions(copier, node);
  if (node->op != OP_MATMUL && node->op != OP_CONV && node->op != OP_DIV) return NULL;
  Node *left = copier_get(copier, node->operands[0]), *right = copier_get(copier, node->operands[1]);
  if (node->op == OP_DIV) return requantized(packer, left, right);
  if (node->op == OP_MATMUL)
    return sized_like(copier, node, packed_product(packer, left, right, node_size(right, -2)));
  ConvOptions options = copied_conv_options(copier, node);
  return sized_like(copier, node, conv_as_product(packer, left, right, &options));
}

Computation prepare_for_cpu(const Target *target, Weights *weights, const Computation *source) {
  Packer packer = {target, weights, NEW(weights->arena, Map)};
  Copier copier = copier_for_compiling(weights->arena, weights->arena);
  Computation packed = computation_copy(source, &copier, prepared, &packer);
  return with_tables_in_panels(&packer, &packed);
}
