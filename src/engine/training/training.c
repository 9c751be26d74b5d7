// The public gradients, losses, and layers that behave differently in training.
#include "engine/training/training.h"
#include "ops/gradient/gradient.h"
#include "tgjit/lazy.h"
#include "tgjit/training.h"

// ---- Gradients ----

// The tensor's own node, which for a weak scalar is not the operand that a builder gets.
static Node *source_at(const Application *a, int operand, int first_source) {
  const tg_tensor *x = a->tensors[operand];
  if (!dtype_is_float(x->node->dtype))
    raise_error(TG_ERROR_DTYPE, "gradients are taken with respect to floats, and xs[%d] is %s",
                operand - first_source, node_type_text(x->node));
  if (!node_is_own(x->node, x->layer))
    raise_error(TG_ERROR_UNSUPPORTED, "xs[%d] is a constant of a model, which has been folded into its uses",
                operand - first_source);
  return x->node;
}

// The operands are y, perhaps the weights, and from `first_source` on the xs.
static Node *gradients_of(Application *a, Node *weights, int first_source) {
  Node *y = a->operands[0];
  if (!dtype_is_float(y->dtype))
    raise_error(TG_ERROR_DTYPE, "only floats have gradients, and y is %s", node_type_text(y));
  int count = a->operand_count - first_source;
  Node **xs = NEW_ARRAY(&a->graph->arena, Node *, count),
       **gradients = NEW_ARRAY(&a->graph->arena, Node *, count);
  for (int i = 0; i < count; i++) xs[i] = source_at(a, first_source + i, first_source);
  Node *seed = nd_broadcast_to(op_cast(weights, y->dtype), &y->shape);
  differentiate(&y, &seed, 1, xs, count, gradients);
  for (int i = 0; i < count; i++) {
    if (!gradients[i]) gradients[i] = nd_full(a->graph, xs[i]->dtype, &xs[i]->shape, 0);
    if (i) add_result(a, gradients[i]);
  }
  return gradients[0];
}

static Node *build_grad(Application *a) {
  Node *y = a->operands[0];
  require(graph_conditions(a->graph), expr_equal(shape_count(&y->shape), graph_integer(a->graph, 1)),
          "y must have one element, and is %s: sum it, or use vjp", node_type_text(y));
  return gradients_of(a, nd_number(y, 1), 1);
}

static Node *build_vjp(Application *a) { return gradients_of(a, a->operands[1], 2); }

// ---- Losses ----

static const char *const reductions[] = {"mean", "sum", "none", NULL};

// `counts` tells which losses a mean counts; NULL stands for all.
static Node *reduced_loss(const Application *a, Node *losses, Node *counts) {
  AxisSet axes = all_axes(losses->shape.rank);
  int64_t reduction = a->values[0].integer;
  if (reduction != TG_REDUCTION_NONE) {
    Node *count = counts ? nd_reduce(OP_ADD, counts, axes, false)
                         : nd_size_value(a->graph, TG_I64, reduced_count(losses, axes));
    losses = nd_reduce(OP_ADD, losses, axes, false);
    if (reduction == TG_REDUCTION_MEAN) losses = nd_div(losses, count);
  }
  return dtype_is_half(a->operands[0]->dtype) ? op_cast(losses, a->operands[0]->dtype) : losses;
}

static Node *build_cross_entropy(Application *a) {
  Expr ignored = a->values[1].expr;
  if (!ignored) return reduced_loss(a, nd_cross_entropy(a->operands[0], a->operands[1]), NULL);
  Node *counts, *losses = nd_cross_entropy_ignoring(a->operands[0], a->operands[1], ignored, &counts);
  return reduced_loss(a, losses, counts);
}

static Node *build_squared_error(Application *a) {
  return reduced_loss(a, nd_squared_error(a->operands[0], a->operands[1]), NULL);
}

// ---- The generator ----

void reset_generator(tg_context *context) {
  uint64_t state[GENERATOR_WORDS] = {[GENERATOR_SEED] = context->seed};
  if (context->generator)
    tg_variable_write(context->generator, tg_array_wrap(state, TG_U64, TG_SIZES(GENERATOR_WORDS)), NULL);
}

tg_tensor *tg_context_generator(tg_context *context) {
  if (!context) return tensor_poisoned(NULL, NULL);
  if (context->generator) return tensor_pass_on(context->generator);
  tg_tensor *generator =
      apply_source(context, "variable_zeros",
                   GIVEN(given_text("generator"), given_integer(TG_U64), given_integer(GENERATOR_WORDS)));
  if (generator->error) return generator;
  context->generator = tg_keep(generator);
  reset_generator(context);
  return tensor_pass_on(generator);
}

// ---- Layers with two modes ----

Node *variable_operand(const Application *a, int operand) {
  if (a->operands[operand] && !tg_is_variable(a->tensors[operand]))
    raise_error(TG_ERROR_ARGUMENT, "'%s' must be a variable", a->op->operands[operand]);
  return a->operands[operand];
}

// The context's generator becomes the operand that was left out.
static Node *generator_operand(Application *a) {
  if (a->operands[1]) return variable_operand(a, 1);
  Layer *layer = a->graph->layer;
  const tg_tensor *generator = tg_context_generator(a->context);
  if (generator->error) raise_again(generator->error);
  a->graph->layer = layer;
  layer->inputs.items[1] = tensor_source(generator);
  return generator->node;
}

static double fraction_at(const Application *a, int attribute) {
  double value = a->values[attribute].number;
  if (!(value >= 0 && value <= 1))
    raise_error(TG_ERROR_ARGUMENT, "the %s must be from 0 to 1, not %g", a->op->attributes[attribute].name,
                value);
  return value;
}

static Node *build_dropout(Application *a) {
  double rate = fraction_at(a, 0);
  if (!a->values[1].integer || rate == 0) return nd_to_float(a->operands[0]);
  return nd_dropout(a->operands[0], rate, generator_operand(a));
}

static Node *build_batch_norm_training(Application *a) {
  RunningStatistics running = {variable_operand(a, 1), variable_operand(a, 2), fraction_at(a, 1)};
  return nd_batch_norm_training(a->operands[0], a->operands[3], a->operands[4], &running,
                                a->values[0].number);
}

#define REDUCTION {"reduction", TG_ATTRIBUTE_CHOICE, OPTIONAL, TG_REDUCTION_MEAN, reductions}

const tg_op training_ops[] = {
    {"grad", build_grad, {"y", "xs"}, .is_variadic = true, .apart = ~0U},
    {"vjp", build_vjp, {"y", "weights", "xs"}, .is_variadic = true, .apart = ~0U},
    {"stop_gradient", build_unary, {"x"}, .unary = op_stop_gradient, .scalars = SCALARS_STAY},
    {"cross_entropy",
     build_cross_entropy,
     {"logits", "targets"},
     {REDUCTION, {"ignore_index", TG_ATTRIBUTE_EXPR, OPTIONAL}},
     .apart = 1 << 1},
    {"mean_squared_error", build_squared_error, {"predictions", "targets"}, {REDUCTION}},
    {"dropout",
     build_dropout,
     {"x", "generator"},
     {{"rate", TG_ATTRIBUTE_NUMBER, OPTIONAL, 0.5}, {"training", TG_ATTRIBUTE_FLAG, OPTIONAL, true}},
     .optional_operands = 1,
     .apart = 1 << 1},
    {"batch_norm_training",
     build_batch_norm_training,
     {"x", "mean", "variance", "scale", "bias"},
     {{"epsilon", TG_ATTRIBUTE_NUMBER, OPTIONAL, 1e-5}, {"momentum", TG_ATTRIBUTE_NUMBER, OPTIONAL, 0.1}},
     .optional_operands = 4},
    {0},
};

// ---- Typed functions ----

tg_tensor *tg_grad(tg_tensor *y, tg_tensor *const *xs, int count) {
  return apply_op_to_list("grad", TG_LIST(y), xs, count);
}

tg_tensor *tg_vjp(tg_tensor *y, tg_tensor *weights, tg_tensor *const *xs, int count) {
  return apply_op_to_list("vjp", TG_LIST(y, weights), xs, count);
}

tg_tensor *tg_stop_gradient(tg_tensor *x) { return apply_op("stop_gradient", TG_LIST(x), NO_ATTRIBUTES); }

tg_tensor *tg_cross_entropy(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction) {
  return apply_op("cross_entropy", TG_LIST(logits, targets), GIVEN(given_integer(reduction)));
}

tg_tensor *tg_cross_entropy_ignoring(tg_tensor *logits, tg_tensor *targets, tg_reduction reduction,
                                     int64_t ignore_index) {
  return apply_op("cross_entropy", TG_LIST(logits, targets),
                  GIVEN(given_integer(reduction), given_integer(ignore_index)));
}

tg_tensor *tg_mean_squared_error(tg_tensor *predictions, tg_tensor *targets, tg_reduction reduction) {
  return apply_op("mean_squared_error", TG_LIST(predictions, targets), GIVEN(given_integer(reduction)));
}

tg_tensor *tg_dropout(tg_tensor *x, double rate, bool training) {
  return apply_op("dropout", TG_LIST(x), GIVEN(given_number(rate), given_integer(training)));
}

tg_tensor *tg_batch_norm_training(tg_tensor *x, tg_tensor *mean, tg_tensor *variance, tg_tensor *scale,
                                  tg_tensor *bias, double epsilon, double momentum) {
  return apply_op("batch_norm_training", TG_LIST(x, mean, variance, scale, bias),
                  GIVEN(given_number(epsilon), given_number(momentum)));
}
