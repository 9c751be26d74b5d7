#include "composite/update.h"

#include <math.h>

#include <float.h>

#include "composite/composite.h"
#include "context/operation.h"

static Node *assigned(const Update *update, Node *variable, Node *value) {
  if (update->when) value = nd_where(update->when, value, variable);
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
    assigned(update, velocity, direction);
    if (nesterov) direction = nd_add(gradient, nd_times(direction, momentum));
  }
  Node *step = scaled(direction, rate_of(update));
  return assigned(update, update->parameter, nd_sub(nd_widen(update->parameter), step));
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
  Node *steps = op_cast(assigned(update, adam->steps, nd_plus(adam->steps, 1)), TG_F64),
       *rate = rate_of(update);
  Node *root = op_unary(OP_SQRT, filled_share(adam->beta2, steps));
  Node *step_size = nd_div(rate, filled_share(adam->beta1, steps));
  step_size = nd_mul(step_size, root);

  Node *gradient = gradient_with_decay(update, adam->decoupled ? 0 : update->weight_decay);
  Node *mean = flushed_to_zero(moving_average(update, adam->mean, gradient, adam->beta1));
  Node *mean_square = moving_average(update, adam->mean_square, nd_square(gradient), adam->beta2);
  if (adam->epsilon > 0) mean_square = flushed_to_zero(mean_square);  // else it alone is the divisor
  assigned(update, adam->mean, mean);
  assigned(update, adam->mean_square, mean_square);
  Node *deviation = op_unary(OP_SQRT, mean_square);
  deviation = nd_add(deviation, op_cast(nd_times(root, adam->epsilon), deviation->dtype));
  Node *parameter = nd_widen(update->parameter);
  if (adam->decoupled) parameter = scaled(parameter, one_minus(nd_times(rate, update->weight_decay)));
  return assigned(update, update->parameter, nd_sub(parameter, nd_div(scaled(mean, step_size), deviation)));
}

// ---- The public operations ----

static void check_below(const char *name, double value, double limit) {
  if (value >= 0 && value < limit) return;
  raise_error(TG_ERROR_ARGUMENT, "'%s' must be at least 0 and %s, not %g", name,
              limit == 1 ? "below 1" : "finite", value);
}

void check_sgd(double weight_decay, double momentum, bool nesterov) {
  check_below("weight_decay", weight_decay, INFINITY);
  check_below("momentum", momentum, INFINITY);
  if (nesterov && momentum == 0) raise_error(TG_ERROR_ARGUMENT, "'nesterov' needs a momentum");
}

void check_adam(double weight_decay, double beta1, double beta2, double epsilon) {
  check_below("weight_decay", weight_decay, INFINITY);
  check_below("beta1", beta1, 1);
  check_below("beta2", beta2, 1);
  check_below("epsilon", epsilon, INFINITY);
}

static Node *float_variable(const Application *use, int operand) {
  Node *variable = variable_operand(use, operand);
  if (!dtype_is_float(variable->dtype))
    raise_error(TG_ERROR_DTYPE, "'%s' must hold floats", use->op->operands[operand]);
  return variable;
}

static Update update_of(const Application *use) {
  Node *when = use->operands[use->operand_count - 1];
  if (when) require_rank(when, "'when'", 0, 0);
  return (Update){float_variable(use, 0), use->operands[1], use->operands[2], number_at(use, WEIGHT_DECAY),
                  when};
}

OPERATION(sgd_update, "A parameter after one step of SGD, which is also assigned, as is its velocity.",
          {"parameter", "gradient", "rate", "velocity", "when"},
          {NUMBER("weight_decay", 0), NUMBER("momentum", 0), FLAG("nesterov", false)}, .optional_operands = 2,
          .scalars = SCALARS_APART) {
  Update update = update_of(use);
  double momentum = number_at(use, MOMENTUM);
  check_sgd(update.weight_decay, momentum, integer_at(use, NESTEROV));
  if (momentum != 0 && !use->operands[3]) raise_error(TG_ERROR_ARGUMENT, "a momentum needs a 'velocity'");
  Node *velocity = use->operands[3] ? float_variable(use, 3) : NULL;
  return nd_sgd_update(&update, velocity, momentum, integer_at(use, NESTEROV));
}

OPERATION(adam_update, "A parameter after one step of Adam, which is also assigned, as is its state.",
          {"parameter", "gradient", "rate", "steps", "mean", "mean_square", "when"},
          {NUMBER("weight_decay", 0), NUMBER("beta1", 0.9), NUMBER("beta2", 0.999), NUMBER("epsilon", 1e-8),
           FLAG("decoupled", false)},
          .optional_operands = 1, .scalars = SCALARS_APART) {
  Update update = update_of(use);
  Adam adam = {variable_operand(use, 3),  float_variable(use, 4), float_variable(use, 5),
               number_at(use, BETA1),     number_at(use, BETA2),  number_at(use, EPSILON_SETTING),
               integer_at(use, DECOUPLED)};
  check_adam(update.weight_decay, adam.beta1, adam.beta2, adam.epsilon);
  return nd_adam_update(&update, &adam);
}
