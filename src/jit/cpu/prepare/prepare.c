#include "jit/cpu/prepare/prepare.h"

#include "jit/rewrite/constants.h"
#include "jit/rewrite/rewrite.h"

// A weight is packed once, however many batches repeat it; but not for a product that runs only once.
Node *packed_product(const Packer *packer, Node *left, Node *right) {
  if (is_thin_product(left, right)) return multiply_and_sum(left, right);
  Node *matrices = distinct_matrices(right);
  if (!left->is_static && matrices && is_view_of_constant(matrices))
    right = op_expand(packed_matrices(packer, matrices), &right->shape);
  return op_matmul(left, right);
}

static Node *prepared(Copier *copier, const Node *node, void *packer) {
  if (node->op != OP_MATMUL && node->op != OP_CONV) return NULL;
  Node *left = copier_get(copier, node->operands[0]), *right = copier_get(copier, node->operands[1]);
  if (node->op == OP_MATMUL) return sized_like(copier, node, packed_product(packer, left, right));
  ConvOptions options = node->attributes.conv;
  for (int axis = 0; axis < node->shape.rank - 2; axis++) {
    options.before[axis] = expr_rewrite(&copier->sizes, options.before[axis]);
    options.after[axis] = expr_rewrite(&copier->sizes, options.after[axis]);
  }
  return sized_like(copier, node, conv_as_product(packer, left, right, &options));
}

Computation prepare_for_cpu(const Packer *packer, const Computation *source) {
  Copier copier = copier_for_compiling(packer->weights->arena, packer->weights->arena);
  return computation_copy(source, &copier, prepared, (void *)packer);
}
