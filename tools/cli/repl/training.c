// Gradients and optimisers.
#include <string.h>

#include "evaluate.h"

// ---- Gradients ----

static bool is_one_list(const Value *rest) { return rest->count == 1 && is_sequence(rest->items[0]); }

static Value *differentiate(Session *session, Value *y, Value *weights, Value *rest) {
  Value *xs = is_one_list(rest) ? rest->items[0] : rest;
  if (y->kind != VALUE_TENSOR)
    refuse(session, "the gradient is of a tensor, as in grad(f(x), x); got %s", kind_text(y));
  if (!xs->count) refuse(session, "name the tensors to differentiate by, as in grad(y, x)");
  for (int i = 0; i < xs->count; i++) {
    if (xs->items[i]->kind != VALUE_TENSOR)
      refuse(session, "a gradient is with respect to a tensor, and got %s; make one with array",
             kind_text(xs->items[i]));
    check_history(session, y, xs->items[i]);
  }
  Value *gradients =
      weights ? operate(session, "vjp", y, weights, xs, NULL) : operate(session, "grad", y, xs, NULL);
  return xs->count == 1 && xs != rest ? container_add(value_new(session, VALUE_TUPLE), gradients) : gradients;
}

static Value *builtin_grad(Session *session, Value **given) {
  return differentiate(session, given[0], NULL, given[1]);
}
static Value *builtin_vjp(Session *session, Value **given) {
  return differentiate(session, given[0], given[1], given[2]);
}

// ---- Optimisers ----

static double number_or(Session *session, Value *value, double fallback) {
  return is_given(value) ? to_number(session, value) : fallback;
}

// For the fields in which 0 asks for the default.
static double field_of(Session *session, Value *value) {
  return !is_given(value) ? 0 : to_number(session, value) != 0 ? to_number(session, value) : TG_ZERO;
}

// Its items are its parameters.
static Value *optimizer_over(Session *session, Value *parameters) {
  Value *optimizer = value_new(session, VALUE_OPTIMIZER);
  if (!is_sequence(parameters) && parameters->kind != VALUE_DICT)
    container_add(optimizer, parameters);
  else
    for (int i = 0; i < parameters->count; i++) container_add(optimizer, parameters->items[i]);
  for (int i = 0; i < optimizer->count; i++)
    if (!is_variable(optimizer->items[i]))
      refuse(session, "an optimiser changes variables; make each with variable(...)");
  return optimizer;
}

static Value *builtin_sgd(Session *session, Value **given) {
  Value *value = optimizer_over(session, given[0]);
  tg_sgd_options options = {sizeof options, number_or(session, given[2], 0), number_or(session, given[3], 0),
                            given[4] && to_truth(session, given[4])};
  tg_error error;
  value->optimizer =
      tg_sgd(tensors_in(session, value), value->count, to_number(session, given[1]), &options, &error);
  check_status(session, value->optimizer ? TG_OK : error.code, &error);
  return value;
}

static Value *adam_kind(Session *session, Value **given, bool decouples_decay) {
  Value *value = optimizer_over(session, given[0]);
  tg_adam_options options = {sizeof options, field_of(session, given[2]), field_of(session, given[3]),
                             field_of(session, given[4]), field_of(session, given[5])};
  tg_error error;
  value->optimizer = (decouples_decay ? tg_adamw : tg_adam)(
      tensors_in(session, value), value->count, number_or(session, given[1], 1e-3), &options, &error);
  check_status(session, value->optimizer ? TG_OK : error.code, &error);
  return value;
}

static Value *builtin_adam(Session *session, Value **given) { return adam_kind(session, given, false); }
static Value *builtin_adamw(Session *session, Value **given) { return adam_kind(session, given, true); }

static tg_optimizer *to_optimizer(Session *session, const Value *value) {
  if (value->kind != VALUE_OPTIMIZER) refuse(session, "expected an optimiser, got %s", kind_text(value));
  return value->optimizer;
}

static Value *builtin_minimize(Session *session, Value **given) {
  tg_optimizer *optimizer = to_optimizer(session, given[0]);
  Value *loss = to_tensor(session, given[1]), *gradients = value_new(session, VALUE_LIST);
  for (int i = 0; is_given(given[2]) && i < item_count(session, given[2]); i++)
    container_add(gradients, to_tensor(session, item_at(session, given[2], i)));
  if (!is_given(given[2]) && given[0]->count) check_history(session, loss, given[0]->items[0]);
  Lineage lineage = lineage_of(session, (Value *[]){loss, gradients}, 2);
  lineage.assigns = lineage.reads_variables = true;
  tg_tensor *step = is_given(given[2]) ? tg_minimize_with(optimizer, loss->tensor,
                                                          tensors_in(session, gradients), gradients->count)
                                       : tg_minimize(optimizer, loss->tensor);
  Value *value = tensor_value(session, step, lineage);
  return lineage.is_open ? value : compute(session, value);
}

static Value *builtin_set_rate(Session *session, Value **given) {
  tg_error error;
  check_status(session,
               tg_optimizer_set_rate(to_optimizer(session, given[0]), to_number(session, given[1]), &error),
               &error);
  return none_value(session);
}

const Builtin training_builtins[] = {
    {"grad", "y, *xs", builtin_grad,
     "The gradient of y, which has one element, by a tensor; by several, a tuple."},
    {"vjp", "y, weights, *xs", builtin_vjp,
     "The gradients of sum(y * weights), with the weights held fixed."},
    {"sgd", "parameters, rate, momentum=0, weight_decay=0, nesterov=False", builtin_sgd,
     "An optimiser: gradient descent on a list of variables."},
    {"adam", "parameters, rate=0.001, beta1=0.9, beta2=0.999, epsilon=1e-8, weight_decay=0", builtin_adam,
     "An optimiser: Adam on a list of variables."},
    {"adamw", "parameters, rate=0.001, beta1=0.9, beta2=0.999, epsilon=1e-8, weight_decay=0.01",
     builtin_adamw, "An optimiser: Adam with decoupled weight decay."},
    {"minimize", "optimizer, loss, gradients=None", builtin_minimize,
     "The loss, with one step: taken now, or in each call if the loss depends on inputs."},
    {"set_rate", "optimizer, rate", builtin_set_rate, "Changes the learning rate, with no compilation."},
    {0},
};
