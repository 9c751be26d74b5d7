// The public operations of gradients.
#include "composite/composite.h"
#include "context/operation.h"
#include "gradient/gradient.h"

// The tensor's own node, which for a weak scalar is not the operand that a builder gets.
static Node *source_at(const Application *use, int operand, int first_source) {
  const tg_tensor *x = use->tensors[operand];
  if (!dtype_is_float(x->node->dtype))
    raise_error(TG_ERROR_DTYPE, "gradients are taken with respect to floats, and xs[%d] is %s",
                operand - first_source, node_type_text(x->node));
  if (!node_is_own(x->node, x->layer))
    raise_error(TG_ERROR_UNSUPPORTED, "xs[%d] is a constant of a model, which has been folded into its uses",
                operand - first_source);
  return x->node;
}

// The operands are y, perhaps the weights, and from `first_source` on the xs.
static Node *gradients_of(Application *use, Node *weights, int first_source) {
  Node *y = use->operands[0];
  if (!dtype_is_float(y->dtype))
    raise_error(TG_ERROR_DTYPE, "only floats have gradients, and y is %s", node_type_text(y));
  int count = use->operand_count - first_source;
  Node **xs = NEW_ARRAY(&use->graph->arena, Node *, count),
       **gradients = NEW_ARRAY(&use->graph->arena, Node *, count);
  for (int i = 0; i < count; i++) xs[i] = source_at(use, first_source + i, first_source);
  Node *seed = nd_broadcast_to(op_cast(weights, y->dtype), &y->shape);
  differentiate(&y, &seed, 1, xs, count, gradients);
  for (int i = 0; i < count; i++) {
    if (!gradients[i]) gradients[i] = nd_full(use->graph, xs[i]->dtype, &xs[i]->shape, 0);
    if (i) add_result(use, gradients[i]);
  }
  return gradients[0];
}

OPERATION(grad, "The gradients of a tensor of one element with respect to others.", {"y", "xs"},
          .is_variadic = true, .scalars = SCALARS_APART) {
  Node *y = use->operands[0];
  require(graph_conditions(use->graph), expr_equal(shape_count(&y->shape), graph_integer(use->graph, 1)),
          "y must have one element, and is %s: sum it, or use vjp", node_type_text(y));
  return gradients_of(use, nd_number(y, 1), 1);
}

tg_tensor *tg_grad(tg_tensor *y, tg_tensor *const *xs, int count) {
  return apply_op_to_list(&grad_row, TG_LIST(y), xs, count, NO_ATTRIBUTES);
}

OPERATION(vjp, "The gradients of sum(y * weights), with the weights held fixed.", {"y", "weights", "xs"},
          .is_variadic = true, .scalars = SCALARS_APART) {
  return gradients_of(use, use->operands[1], 2);
}

tg_tensor *tg_vjp(tg_tensor *y, tg_tensor *weights, tg_tensor *const *xs, int count) {
  return apply_op_to_list(&vjp_row, TG_LIST(y, weights), xs, count, NO_ATTRIBUTES);
}

UNARY(stop_gradient, SCALARS_STAY, op_stop_gradient(x),
      "The same values, which gradients take for a constant.")
