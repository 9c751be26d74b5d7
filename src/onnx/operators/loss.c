// Classification losses, over scores [batch, classes, ...] and targets [batch, ...].
#include "onnx/operator.h"

enum { REDUCE_TO_MEAN, REDUCE_TO_SUM, KEEP_EACH };

// Sets `*counts` to which targets are not ignored, and gives the others a class that exists.
static Node *valid_targets(const Operation *op, Node **counts) {
  const Shape *scores = &op->inputs[0]->shape;
  Shape shape = shape_of(scores->pool, scores->sizes + 1, scores->rank - 1);
  shape.sizes[0] = scores->sizes[0];
  Node *targets = nd_conform(op->inputs[1], "the targets", &shape);
  const OnnxAttribute *ignored = find_attribute(op, "ignore_index", ATTRIBUTE_INT);
  *counts = ignored ? nd_not_equal(targets, op_scalar(op->graph, TG_I64, (Scalar){.i = ignored->integer}))
                    : nd_full(op->graph, TG_BOOL, &shape, 1);
  return nd_where(*counts, targets, nd_number(targets, 0));
}

static Node *loss_of(const Operation *op, Node *log_probabilities) {
  Node *counts, *targets = valid_targets(op, &counts), *class_weights = optional_input(op, 2);
  Node *picked = nd_gather_elements(log_probabilities, nd_insert_axis(targets, 1), 1),
       *zero = nd_number(picked, 0);
  Node *weights = nd_number(picked, 1);
  if (class_weights)
    weights =
        nd_take(nd_widen(nd_conform_vector(class_weights, "the weights", node_size(log_probabilities, 1))),
                targets, 0);
  Node *losses = nd_mul(op_unary(OP_NEG, nd_squeeze(picked, one_axis(1, picked->shape.rank))), weights);
  losses = nd_where(counts, losses, zero);

  int reduction = choice_attribute(op, "reduction", "mean sum none");
  AxisSet axes = all_axes(targets->shape.rank);
  if (reduction != KEEP_EACH) losses = nd_reduce(OP_ADD, losses, axes, false);
  if (reduction == REDUCE_TO_MEAN)
    losses = nd_div(losses, nd_reduce(OP_ADD, nd_where(counts, weights, zero), axes, false));
  return nd_narrow(losses, op->inputs[0]);
}

static Node *scores_of(const Operation *op) {
  require_rank(op->inputs[0], "the scores", 2, TG_MAX_RANK);
  return nd_widen(op->inputs[0]);
}

Node *onnx_likelihood_loss(Operation *op) { return loss_of(op, scores_of(op)); }

Node *onnx_cross_entropy(Operation *op) {
  Node *scores = scores_of(op), *log_probabilities = nd_log_softmax(scores, one_axis(1, scores->shape.rank));
  set_output(op, 1, nd_narrow(log_probabilities, op->inputs[0]));
  return loss_of(op, log_probabilities);
}
