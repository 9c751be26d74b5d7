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

typedef struct {
  Node *weights;  // one a class; or NULL
  double smoothing;
  Expr ignored;  // or NULL
} Classes;

typedef struct {
  Node *each;
  Node *shares;  // what each adds to the count that a mean divides by; NULL for 1
} Losses;

static Node *soft_losses(Node *logits, Node *probabilities, Node *weights) {
  Node *terms = nd_log_softmax(logits, class_axis(logits));
  if (probabilities) terms = nd_mul(probabilities, terms);
  if (weights) terms = nd_mul(terms, weights);
  return op_unary(OP_NEG, nd_reduce(OP_ADD, terms, class_axis(logits), false));
}

// What is left of `x`, and the mean of `even` over the classes in place of the rest.
static Node *smoothed(Node *x, Node *even, Node *logits, double smoothing) {
  Node *classes = nd_size_value(logits->graph, logits->dtype, node_size(logits, -1));
  return nd_add(nd_times(x, 1 - smoothing), nd_div(nd_times(even, smoothing), classes));
}

static Losses against_probabilities(Node *logits, Node *targets, const Classes *classes) {
  if (classes->ignored)
    raise_error(TG_ERROR_DTYPE, "ignore_index needs class numbers as targets, not %s",
                node_type_text(targets));
  targets = op_cast(nd_conform(targets, "the probabilities", &logits->shape), logits->dtype);
  if (classes->smoothing != 0) targets = smoothed(targets, nd_number(logits, 1), logits, classes->smoothing);
  return (Losses){soft_losses(logits, targets, classes->weights)};
}

static Losses against_numbers(Node *logits, Node *targets, const Classes *classes) {
  Losses losses = {class_losses(logits, targets)};
  if (classes->weights) {
    losses.shares = nd_take(classes->weights, nd_ids(targets, node_size(logits, -1)), 0);
    losses.each = nd_mul(losses.each, nd_conform(losses.shares, "the class numbers", &losses.each->shape));
  }
  if (classes->smoothing != 0)
    losses.each =
        smoothed(losses.each, soft_losses(logits, NULL, classes->weights), logits, classes->smoothing);
  return losses;
}

// Those that are ignored give a loss and a gradient of 0.
static Losses against_some_numbers(Node *logits, Node *targets, const Classes *classes) {
  Node *counts =
      nd_not_equal(op_cast(targets, TG_I64), nd_size_value(logits->graph, TG_I64, classes->ignored));
  Losses all = against_numbers(logits, nd_where(counts, targets, nd_number(targets, 0)), classes);
  Node *zero = nd_number(all.each, 0);
  return (Losses){nd_where(counts, all.each, zero), all.shares ? nd_where(counts, all.shares, zero) : counts};
}

// The classes run along the last axis. Integer targets are class numbers, and others probabilities.
static Losses nd_cross_entropy(Node *logits, Node *targets, Classes classes) {
  require_rank(logits, "the logits", 1, MAX_RANK);
  logits = nd_widen(logits);
  if (classes.weights)
    classes.weights = op_cast(nd_conform_vector(classes.weights, "the class weights", node_size(logits, -1)),
                              logits->dtype);
  if (!dtype_is_integer(targets->dtype)) return against_probabilities(logits, targets, &classes);
  return (classes.ignored ? against_some_numbers : against_numbers)(logits, targets, &classes);
}

// The targets are one number, or have the same shape: [n, 1] against [n] would broadcast to what nobody
// means.
static Node *nd_squared_error(Node *predictions, Node *targets) {
  if (targets->shape.rank) targets = nd_conform(targets, "the targets", &predictions->shape);
  return nd_square(nd_sub(nd_widen(predictions), targets));
}

// ---- The public operations ----

static const char *const reductions[] = {"mean", "sum", "none", "count", NULL};

static Node *reduced_loss(const Application *use, Losses losses) {
  Node *loss = losses.each;
  AxisSet axes = all_axes(loss->shape.rank);
  int64_t reduction = integer_at(use, 0);
  if (reduction != TG_REDUCTION_NONE) {
    Node *count = losses.shares ? nd_reduce(OP_ADD, losses.shares, axes, false)
                                : nd_size_value(use->graph, TG_I64, reduced_count(loss, axes));
    if (reduction == TG_REDUCTION_COUNT) return count;
    loss = nd_reduce(OP_ADD, loss, axes, false);
    if (reduction == TG_REDUCTION_MEAN) loss = nd_div(loss, count);
  }
  return dtype_is_half(use->operands[0]->dtype) ? op_cast(loss, use->operands[0]->dtype) : loss;
}

OPERATION(cross_entropy, "The loss of logits, classes last, against class numbers or probabilities.",
          {"logits", "targets", "class_weights"},
          {CHOICE("reduction", reductions),
           {"ignore_index", TG_ATTRIBUTE_EXPR, OPTIONAL},
           NUMBER("label_smoothing", 0)},
          .optional_operands = 1, .apart = 1 << 1 | 1 << 2) {
  Classes classes = {use->operands[2], fraction_at(use, 2), expr_at(use, 1)};
  return reduced_loss(use, nd_cross_entropy(use->operands[0], use->operands[1], classes));
}

tg_tensor *tg_cross_entropy(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction) {
  return apply_op(&cross_entropy_row, TG_LIST(logits, targets), GIVEN(given_integer(reduction)));
}

tg_tensor *tg_cross_entropy_ignoring(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction,
                                     int64_t ignore_index) {
  return apply_op(&cross_entropy_row, TG_LIST(logits, targets),
                  GIVEN(given_integer(reduction), given_integer(ignore_index)));
}

tg_tensor *tg_cross_entropy_with(tg_tensor *logits, tg_tensor *targets,
                                 const tg_cross_entropy_options *options) {
  tg_cross_entropy_options own;
  if (!copy_options(&own, sizeof own, options)) return refuse_options(&cross_entropy_row, logits);
  Attribute ignored = {
      .kind = HOLDS_INTEGERS, .count = own.ignore_index != NULL, .integers = own.ignore_index};
  return apply_op(&cross_entropy_row, TG_LIST(logits, targets, own.class_weights),
                  GIVEN(given_integer(own.reduction), ignored, given_number(own.label_smoothing)));
}

OPERATION(mean_squared_error, "The loss (predictions - targets) ** 2.", {"predictions", "targets"},
          {CHOICE("reduction", reductions)}) {
  return reduced_loss(use, (Losses){nd_squared_error(use->operands[0], use->operands[1])});
}

tg_tensor *tg_mean_squared_error(tg_tensor *predictions, tg_tensor *targets, tg_reduction reduction) {
  return apply_op(&mean_squared_error_row, TG_LIST(predictions, targets), GIVEN(given_integer(reduction)));
}
