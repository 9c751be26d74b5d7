// Losses, one for each example or element. They are at least f32, so that their sum can be.
#include "composite/composite.h"
#include "context/operation.h"
#include "ops/marker.h"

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

// The classes run along the last axis. Integer targets are class numbers, and others probabilities.
static Node *nd_cross_entropy(Node *logits, Node *targets) {
  require_rank(logits, "the logits", 1, MAX_RANK);
  logits = nd_widen(logits);
  if (dtype_is_integer(targets->dtype)) return class_losses(logits, targets);
  targets = op_cast(nd_conform(targets, "the probabilities", &logits->shape), logits->dtype);
  Node *terms = nd_mul(targets, nd_log_softmax(logits, class_axis(logits)));
  return op_unary(OP_NEG, nd_reduce(OP_ADD, terms, class_axis(logits), false));
}

// The same for class numbers, of which those that equal `ignored` give a loss and a gradient of 0. Sets
// `*counts` to which are the others.
static Node *nd_cross_entropy_ignoring(Node *logits, Node *targets, Expr ignored, Node **counts) {
  if (!dtype_is_integer(targets->dtype))
    raise_error(TG_ERROR_DTYPE, "ignore_index needs class numbers as targets, not %s",
                node_type_text(targets));
  *counts = nd_not_equal(op_cast(targets, TG_I64), nd_size_value(logits->graph, TG_I64, ignored));
  Node *losses = nd_cross_entropy(logits, nd_where(*counts, targets, nd_number(targets, 0)));
  return nd_where(*counts, losses, nd_number(losses, 0));
}

// The targets are one number, or have the same shape: [n, 1] against [n] would broadcast to what nobody
// means.
static Node *nd_squared_error(Node *predictions, Node *targets) {
  if (targets->shape.rank) targets = nd_conform(targets, "the targets", &predictions->shape);
  return nd_square(nd_sub(nd_widen(predictions), targets));
}

// ---- The public operations ----

static const char *const reductions[] = {"mean", "sum", "none", NULL};

// `counts` tells which losses a mean counts; NULL stands for all.
static Node *reduced_loss(const Application *use, Node *losses, Node *counts) {
  AxisSet axes = all_axes(losses->shape.rank);
  int64_t reduction = integer_at(use, 0);
  if (reduction != TG_REDUCTION_NONE) {
    Node *count = counts ? nd_reduce(OP_ADD, counts, axes, false)
                         : nd_size_value(use->graph, TG_I64, reduced_count(losses, axes));
    losses = nd_reduce(OP_ADD, losses, axes, false);
    if (reduction == TG_REDUCTION_MEAN) losses = nd_div(losses, count);
  }
  return dtype_is_half(use->operands[0]->dtype) ? op_cast(losses, use->operands[0]->dtype) : losses;
}

OPERATION(cross_entropy, "The loss of logits, classes last, against class numbers or probabilities.",
          {"logits", "targets"},
          {CHOICE("reduction", reductions), {"ignore_index", TG_ATTRIBUTE_EXPR, OPTIONAL}}, .apart = 1 << 1) {
  Expr ignored = expr_at(use, 1);
  if (!ignored) return reduced_loss(use, nd_cross_entropy(use->operands[0], use->operands[1]), NULL);
  Node *counts, *losses = nd_cross_entropy_ignoring(use->operands[0], use->operands[1], ignored, &counts);
  return reduced_loss(use, losses, counts);
}

tg_tensor *tg_cross_entropy(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction) {
  return apply_op(&cross_entropy_row, TG_LIST(logits, targets), GIVEN(given_integer(reduction)));
}

tg_tensor *tg_cross_entropy_ignoring(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction,
                                     int64_t ignore_index) {
  return apply_op(&cross_entropy_row, TG_LIST(logits, targets),
                  GIVEN(given_integer(reduction), given_integer(ignore_index)));
}

OPERATION(mean_squared_error, "The loss (predictions - targets) ** 2.", {"predictions", "targets"},
          {CHOICE("reduction", reductions)}) {
  return reduced_loss(use, nd_squared_error(use->operands[0], use->operands[1]), NULL);
}

tg_tensor *tg_mean_squared_error(tg_tensor *predictions, tg_tensor *targets, tg_reduction reduction) {
  return apply_op(&mean_squared_error_row, TG_LIST(predictions, targets), GIVEN(given_integer(reduction)));
}
