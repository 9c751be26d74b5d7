#include "ops/composite/loss.h"

#include "ops/composite/composite.h"
#include "ops/tap.h"

static AxisSet class_axis(const Node *logits) { return one_axis(-1, logits->shape.rank); }

// The softmax less the one-hot target, which takes no scatter.
static void class_rule(const RuleUse *use, Node **gradients) {
  Node *logits = use->operands[0], *probabilities = nd_softmax(logits, class_axis(logits));
  Node *excess = nd_sub(probabilities, nd_one_hot(use->operands[1], node_size(logits, -1)));
  gradients[0] = nd_mul(excess, nd_insert_axis(use->result_gradients[0], -1));
}

static Node *class_losses(Node *logits, Node *targets) {
  Shape examples = shape_of(logits->graph->pool, logits->shape.sizes, logits->shape.rank - 1);
  targets = nd_conform(targets, "the class numbers", &examples);
  Node *ids = nd_insert_axis(nd_ids(targets, node_size(logits, -1)), -1);
  Node *chosen = nd_gather_elements(nd_log_softmax(logits, class_axis(logits)), ids, -1);
  Node *losses = nd_squeeze(nd_sub(nd_number(chosen, 0), chosen), class_axis(logits));
  op_with_rule(&(GradientRule){.apply = class_rule}, (Node *[]){logits, targets}, 2, &losses, 1);
  return losses;
}

Node *nd_cross_entropy(Node *logits, Node *targets) {
  require_rank(logits, "the logits", 1, MAX_RANK);
  logits = nd_widen(logits);
  if (dtype_is_integer(targets->dtype)) return class_losses(logits, targets);
  targets = op_cast(nd_conform(targets, "the probabilities", &logits->shape), logits->dtype);
  Node *terms = nd_mul(targets, nd_log_softmax(logits, class_axis(logits)));
  return op_unary(OP_NEG, nd_reduce(OP_ADD, terms, class_axis(logits), false));
}

Node *nd_cross_entropy_ignoring(Node *logits, Node *targets, Expr ignored, Node **counts) {
  if (!dtype_is_integer(targets->dtype))
    raise_error(TG_ERROR_DTYPE, "ignore_index needs class numbers as targets, not %s",
                node_type_text(targets));
  *counts = nd_not_equal(op_cast(targets, TG_I64), nd_size_value(logits->graph, TG_I64, ignored));
  Node *losses = nd_cross_entropy(logits, nd_where(*counts, targets, nd_number(targets, 0)));
  return nd_where(*counts, losses, nd_number(losses, 0));
}

Node *nd_squared_error(Node *predictions, Node *targets) {
  if (targets->shape.rank) targets = nd_conform(targets, "the targets", &predictions->shape);
  return nd_square(nd_sub(nd_widen(predictions), targets));
}
