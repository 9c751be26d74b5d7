#include "ops/composite/update.h"

#include <float.h>

#include "ops/composite/composite.h"

static Node *assigned(Node *variable, Node *value) {
  value = op_rounded(value, variable->dtype);
  op_assign(variable, value);
  return value;
}

// In the parameter's shape, and in its dtype or f32.
static Node *like_parameter(const Update *update, Node *x, const char *role) {
  return op_cast(nd_conform(x, role, &update->parameter->shape), nd_widen(update->parameter)->dtype);
}

static Node *gradient_with_decay(const Update *update, double decay) {
  Node *gradient = like_parameter(update, update->gradient, "the gradient");
  return decay == 0 ? gradient : nd_add(gradient, nd_times(nd_widen(update->parameter), decay));
}

static Node *rate_of(const Update *update) {
  return op_cast(nd_squeeze(update->rate, all_axes(update->rate->shape.rank)), TG_F64);
}

// What is the same for all elements is computed once, in f64.
static Node *scaled(Node *x, Node *factor) { return nd_mul(x, op_cast(factor, x->dtype)); }

// Without a gradient, a state decays to a subnormal number and sticks there, since each step rounds back to
// it. Many processors take a hundred times as long over those.
static Node *flushed_to_zero(Node *x) {
  Node *smallest = nd_number(x, x->dtype == TG_F64 ? DBL_MIN : FLT_MIN);
  return nd_where(nd_less(op_unary(OP_ABS, x), smallest), nd_number(x, 0), x);
}

Node *nd_sgd_update(const Update *update, Node *velocity, double momentum, bool nesterov) {
  Node *gradient = gradient_with_decay(update, update->weight_decay), *direction = gradient;
  if (velocity) {
    direction = flushed_to_zero(
        nd_add(nd_times(like_parameter(update, velocity, "the velocity"), momentum), gradient));
    assigned(velocity, direction);
    if (nesterov) direction = nd_add(gradient, nd_times(direction, momentum));
  }
  Node *step = scaled(direction, rate_of(update));
  return assigned(update->parameter, nd_sub(nd_widen(update->parameter), step));
}

static Node *one_minus(Node *x) { return nd_sub(nd_number(x, 1), x); }

static Node *moving_average(const Update *update, Node *average, Node *sample, double beta) {
  Node *kept = nd_times(like_parameter(update, average, "the state"), beta);
  return nd_add(kept, nd_times(sample, 1 - beta));
}

// How much of an average that began at 0 has been filled by now.
static Node *filled_share(double beta, Node *steps) {
  return one_minus(nd_binary(OP_POW, nd_number(steps, beta), steps));
}

Node *nd_adam_update(const Update *update, const Adam *adam) {
  require_rank(adam->steps, "the steps", 0, 0);
  Node *steps = op_cast(assigned(adam->steps, nd_plus(adam->steps, 1)), TG_F64), *rate = rate_of(update);
  Node *root = op_unary(OP_SQRT, filled_share(adam->beta2, steps));
  Node *step_size = nd_div(rate, filled_share(adam->beta1, steps));
  step_size = nd_mul(step_size, root);

  Node *gradient = gradient_with_decay(update, adam->decoupled ? 0 : update->weight_decay);
  Node *mean = flushed_to_zero(moving_average(update, adam->mean, gradient, adam->beta1));
  Node *mean_square = moving_average(update, adam->mean_square, nd_square(gradient), adam->beta2);
  if (adam->epsilon > 0) mean_square = flushed_to_zero(mean_square);  // else it alone is the divisor
  assigned(adam->mean, mean);
  assigned(adam->mean_square, mean_square);
  Node *deviation = op_unary(OP_SQRT, mean_square);
  deviation = nd_add(deviation, op_cast(nd_times(root, adam->epsilon), deviation->dtype));
  Node *parameter = nd_widen(update->parameter);
  if (adam->decoupled) parameter = scaled(parameter, one_minus(nd_times(rate, update->weight_decay)));
  return assigned(update->parameter, nd_sub(parameter, nd_div(scaled(mean, step_size), deviation)));
}
