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

static const double DEFAULT_RATE = 1e-3;

static double number_or(Session *session, Value *value, double fallback) {
  return is_given(value) ? to_number(session, value) : fallback;
}

// For the fields in which 0 asks for the default.
static double field_of(Session *session, Value *value) {
  return !is_given(value) ? 0 : to_number(session, value) != 0 ? to_number(session, value) : TG_ZERO;
}

// The places of a builtin's arguments. A group may have its own of all but the last two.
enum { PARAMETERS, RATE, SETTINGS, MOST_ARGUMENTS = 8 };

// Adds a group to the optimiser in `value`, or makes one of it.
typedef tg_status Grouper(Session *session, Value *value, const Value *group, double rate, Value **settings,
                          tg_error *error);

typedef struct {
  Grouper *add;
  const char *keys[MOST_ARGUMENTS];
} Method;

static tg_status add_to_sgd(Session *session, Value *value, const Value *group, double rate, Value **settings,
                            tg_error *error) {
  tg_sgd_options options = {sizeof options, number_or(session, settings[0], 0),
                            number_or(session, settings[1], 0),
                            settings[2] && to_truth(session, settings[2])};
  tg_tensor **variables = tensors_in(session, group);
  if (value->optimizer)
    return tg_sgd_add_group(value->optimizer, variables, group->count, rate, &options, error);
  value->optimizer = tg_sgd(variables, group->count, rate, &options, error);
  return value->optimizer ? TG_OK : error->code;
}

static tg_status add_to_adam_kind(Session *session, Value *value, const Value *group, double rate,
                                  Value **settings, bool decouples_decay, tg_error *error) {
  tg_adam_options options = {sizeof options, field_of(session, settings[0]), field_of(session, settings[1]),
                             field_of(session, settings[2]), field_of(session, settings[3])};
  tg_tensor **variables = tensors_in(session, group);
  if (value->optimizer)
    return tg_adam_add_group(value->optimizer, variables, group->count, rate, &options, error);
  value->optimizer = (decouples_decay ? tg_adamw : tg_adam)(variables, group->count, rate, &options, error);
  return value->optimizer ? TG_OK : error->code;
}

static tg_status add_to_adam(Session *session, Value *value, const Value *group, double rate,
                             Value **settings, tg_error *error) {
  return add_to_adam_kind(session, value, group, rate, settings, false, error);
}

static tg_status add_to_adamw(Session *session, Value *value, const Value *group, double rate,
                              Value **settings, tg_error *error) {
  return add_to_adam_kind(session, value, group, rate, settings, true, error);
}

static int key_count(const Method *method) {
  int count = 0;
  while (method->keys[count]) count++;
  return count;
}

static Value *variables_in(Session *session, Value *parameters) {
  Value *variables = value_new(session, VALUE_LIST);
  if (!is_sequence(parameters) && parameters->kind != VALUE_DICT)
    container_add(variables, parameters);
  else
    for (int i = 0; i < parameters->count; i++) container_add(variables, parameters->items[i]);
  for (int i = 0; i < variables->count; i++)
    if (!is_variable(variables->items[i]))
      refuse(session, "an optimiser changes variables; make each with variable(...)");
  return variables;
}

static void read_group(Session *session, const Method *method, const Value *group, Value **arguments) {
  if (group->kind != VALUE_DICT || !container_find(group, "parameters"))
    refuse(session, "each group is a dict with the key \"parameters\"");
  for (int i = 0; i < group->count; i++) {
    int place = 0;
    while (method->keys[place] && strcmp(method->keys[place], group->keys[i]) != 0) place++;
    if (!method->keys[place]) refuse(session, "a group has no setting '%s'", group->keys[i]);
    arguments[place] = group->items[i];
  }
}

// `group` may be NULL. The optimiser's items are its parameters.
static void add_group(Session *session, Value *value, const Method *method, Value **given, const Value *group,
                      int number) {
  Value *own[MOST_ARGUMENTS] = {0};
  for (int i = 0; method->keys[i]; i++) own[i] = given[i];
  if (group) read_group(session, method, group, own);
  Value *variables = variables_in(session, own[PARAMETERS]);
  double rate = number_or(session, given[RATE], DEFAULT_RATE);
  tg_error error;
  check_status(session, method->add(session, value, variables, rate, own + SETTINGS, &error), &error);
  rate = number_or(session, own[RATE], rate);
  check_status(session, tg_optimizer_set_group_rate(value->optimizer, number, rate, &error), &error);
  for (int i = 0; i < variables->count; i++) container_add(value, variables->items[i]);
}

static void configure(Session *session, const Value *value, Value *max_norm, Value *accumulate) {
  tg_step_options options = {sizeof options, .max_norm = number_or(session, max_norm, 0)};
  int64_t steps = is_given(accumulate) ? to_integer(session, accumulate) : 1;
  if (steps < 1 || steps > INT32_MAX) refuse(session, "accumulate must be from 1 to %d", INT32_MAX);
  if (is_given(max_norm) && options.max_norm == 0) refuse(session, "max_norm must be above 0, or None");
  options.accumulate = (int)steps;
  tg_error error;
  check_status(session, tg_optimizer_configure(value->optimizer, &options, &error), &error);
}

static Value *optimizer_of(Session *session, const Method *method, Value **given) {
  Value *value = value_new(session, VALUE_OPTIMIZER), *groups = given[PARAMETERS];
  bool has_groups = is_sequence(groups) && groups->count && groups->items[0]->kind == VALUE_DICT;
  for (int i = 0; i < (has_groups ? groups->count : 1); i++)
    add_group(session, value, method, given, has_groups ? groups->items[i] : NULL, i);
  configure(session, value, given[key_count(method)], given[key_count(method) + 1]);
  return value;
}

static Value *builtin_sgd(Session *session, Value **given) {
  static const Method sgd = {add_to_sgd, {"parameters", "rate", "momentum", "weight_decay", "nesterov"}};
  to_number(session, given[RATE]);  // it has no default
  return optimizer_of(session, &sgd, given);
}

static Value *adam_kind(Session *session, Value **given, Grouper *add) {
  Method adam = {add, {"parameters", "rate", "beta1", "beta2", "epsilon", "weight_decay"}};
  return optimizer_of(session, &adam, given);
}

static Value *builtin_adam(Session *session, Value **given) { return adam_kind(session, given, add_to_adam); }
static Value *builtin_adamw(Session *session, Value **given) {
  return adam_kind(session, given, add_to_adamw);
}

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
  Value *weight = is_given(given[3]) ? to_tensor(session, given[3]) : NULL;
  Lineage lineage = lineage_of(session, (Value *[]){loss, gradients, weight}, weight ? 3 : 2);
  lineage.assigns = lineage.reads_variables = true;
  if (is_given(given[2]) && !gradients->count)
    refuse(session, "there must be one gradient for each parameter");
  tg_tensor *step =
      tg_minimize_weighted(optimizer, loss->tensor, weight ? weight->tensor : NULL,
                           gradients->count ? tensors_in(session, gradients) : NULL, gradients->count);
  Value *value = tensor_value(session, step, lineage);
  return lineage.is_open ? value : compute(session, value);
}

static Value *builtin_set_rate(Session *session, Value **given) {
  tg_optimizer *optimizer = to_optimizer(session, given[0]);
  double rate = to_number(session, given[1]);
  int64_t group = is_given(given[2]) ? to_integer(session, given[2]) : 0;
  if (group != (int)group) refuse(session, "there is no such group");
  tg_error error;
  check_status(session,
               is_given(given[2]) ? tg_optimizer_set_group_rate(optimizer, (int)group, rate, &error)
                                  : tg_optimizer_set_rate(optimizer, rate, &error),
               &error);
  return none_value(session);
}

const Builtin training_builtins[] = {
    {"grad", "y, *xs", builtin_grad,
     "The gradient of y, which has one element, by a tensor; by several, a tuple."},
    {"vjp", "y, weights, *xs", builtin_vjp,
     "The gradients of sum(y * weights), with the weights held fixed."},
    {"sgd", "parameters, rate, momentum=0, weight_decay=0, nesterov=False, max_norm=None, accumulate=1",
     builtin_sgd, "An optimiser: gradient descent on a list of variables, or of groups."},
    {"adam",
     "parameters, rate=0.001, beta1=0.9, beta2=0.999, epsilon=1e-8, weight_decay=0, max_norm=None, "
     "accumulate=1",
     builtin_adam, "An optimiser: Adam on a list of variables, or of groups."},
    {"adamw",
     "parameters, rate=0.001, beta1=0.9, beta2=0.999, epsilon=1e-8, weight_decay=0.01, max_norm=None, "
     "accumulate=1",
     builtin_adamw, "An optimiser: Adam with decoupled weight decay."},
    {"minimize", "optimizer, loss, gradients=None, weight=None", builtin_minimize,
     "The loss, with one step: taken now, or in each call if the loss depends on inputs."},
    {"set_rate", "optimizer, rate, group=None", builtin_set_rate,
     "Changes the learning rate, or one group's, with no compilation."},
    {0},
};
