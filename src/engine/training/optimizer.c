// Optimisers: the variables that they keep, and their steps.
#include <math.h>

#include "base/memory.h"
#include "composite/update.h"
#include "context/operation.h"
#include "tgjit/lazy.h"
#include "tgjit/training.h"

static const double DEFAULT_ADAMW_DECAY = 0.01;

enum { MOST_STATES = 2 };

// What tells one optimiser from another.
typedef struct {
  const char *name, *op;
  bool counts_steps;
  const char *states[MOST_STATES];  // the endings of their names; NULL past the last
  double settings[MOST_SETTINGS];   // the attributes of its operation
} Method;

struct tg_optimizer {
  Arena arena;
  tg_context *context;
  Method method;
  int parameter_count;
  // The parameters, the rate, the steps if they are counted, and then each kind of state for all parameters.
  LIST(tg_tensor *) variables;
};

static void release_tensor(void *tensor) { tg_release(tensor); }

static void hold(tg_optimizer *optimizer, tg_tensor *variable) {
  if (variable->error) raise_again(variable->error);
  arena_defer(&optimizer->arena, release_tensor, tg_keep(variable));
  PUSH(&optimizer->arena, &optimizer->variables, variable);
}

static void hold_parameters(tg_optimizer *optimizer, tg_tensor *const *parameters) {
  Map seen = {0};
  for (int i = 0; i < optimizer->parameter_count; i++) {
    tg_tensor *parameter = tensor_or_poison(parameters[i]);
    if (parameter->error) raise_again(parameter->error);
    if (parameter->context != optimizer->context)
      raise_error(TG_ERROR_ARGUMENT, "parameter %d is of another context", i);
    if (!tg_is_variable(parameter)) raise_error(TG_ERROR_ARGUMENT, "parameter %d is not a variable", i);
    if (!dtype_is_float(parameter->node->dtype))
      raise_error(TG_ERROR_DTYPE, "parameter %d does not hold floats", i);
    if (!map_add(&optimizer->arena, &seen, parameter->node->attributes.variable))
      raise_error(TG_ERROR_ARGUMENT, "parameter %d is listed twice", i);
    hold(optimizer, parameter->name
                        ? parameter
                        : tg_named(parameter, arena_format(&optimizer->arena, "parameter_%d", i)));
  }
}

// What all parameters share is named after the first, so that one checkpoint can hold several optimisers.
static void add_variable(tg_optimizer *optimizer, int parameter, const char *ending, tg_dtype dtype,
                         bool is_scalar) {
  const tg_tensor *owner = optimizer->variables.items[parameter];
  const char *name = arena_format(&optimizer->arena, "%s.%s_%s", owner->name, optimizer->method.name, ending);
  const char *shape = is_scalar ? "" : shape_text(&optimizer->arena, &owner->node->shape);
  hold(optimizer, tg_variable_zeros(optimizer->context, name, dtype, shape));
}

static void add_state(tg_optimizer *optimizer) {
  const Method *method = &optimizer->method;
  add_variable(optimizer, 0, "rate", TG_F64, true);
  if (method->counts_steps) add_variable(optimizer, 0, "steps", TG_I64, true);
  for (int state = 0; state < MOST_STATES && method->states[state]; state++) {
    for (int i = 0; i < optimizer->parameter_count; i++) {
      bool is_double = optimizer->variables.items[i]->node->dtype == TG_F64;
      add_variable(optimizer, i, method->states[state], is_double ? TG_F64 : TG_F32, false);
    }
  }
}

// Raises for settings that make no sense.
typedef Method MethodReader(const void *options);

static void set_up(tg_optimizer *optimizer, tg_tensor *const *parameters, double rate) {
  if (!parameters || optimizer->parameter_count < 1)
    raise_error(TG_ERROR_ARGUMENT, "there are no parameters");
  optimizer->context = tg_tensor_context(parameters[0]);
  hold_parameters(optimizer, parameters);
  add_state(optimizer);
  tg_error error;
  if (tg_optimizer_set_rate(optimizer, rate, &error)) raise_again(&error);
}

typedef struct {
  const char *name;
  MethodReader *read_method;
  tg_tensor *const *parameters;
  int count;
  double rate;
  const void *options;
} Request;

static bool try_setting_up(tg_optimizer *optimizer, const Request *request, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  if (!optimizer) raise_out_of_memory();
  optimizer->method = request->read_method(request->options);
  optimizer->parameter_count = request->count;
  set_up(optimizer, request->parameters, request->rate);
  trap_leave(&trap);
  return true;
}

static tg_optimizer *optimizer_new(Request request, tg_error *error) {
  tg_optimizer *optimizer = memory_allocate(sizeof *optimizer);
  if (try_setting_up(optimizer, &request, error)) return optimizer;
  if (error) prefix_error(error, "%s", request.name);
  tg_optimizer_free(optimizer);
  return NULL;
}

void tg_optimizer_free(tg_optimizer *optimizer) {
  if (!optimizer) return;
  arena_free(&optimizer->arena);
  memory_free(optimizer);
}

static void read_options(void *own, size_t size, const void *given) {
  if (!copy_options(own, size, given))
    raise_error(TG_ERROR_ARGUMENT,
                "the options' size is not set, or they use fields that this version lacks");
}

static Method read_sgd(const void *options) {
  tg_sgd_options own;
  read_options(&own, sizeof own, options);
  check_sgd(own.weight_decay, own.momentum, own.nesterov);
  return (Method){"sgd",
                  "sgd_update",
                  false,
                  {own.momentum != 0 ? "velocity" : NULL},
                  {own.weight_decay, own.momentum, own.nesterov}};
}

// 0 asks for the default, and TG_ZERO, which is -0, for 0.
static double or_default(double value, double fallback) {
  if (value != 0) return value;
  return signbit(value) ? 0 : fallback;
}

static Method adam_method(const void *options, bool decoupled) {
  const Parameter *defaults = tg_op_find("adam_update")->attributes;
  tg_adam_options own;
  read_options(&own, sizeof own, options);
  double decay = or_default(own.weight_decay, decoupled ? DEFAULT_ADAMW_DECAY : 0);
  double beta1 = or_default(own.beta1, defaults[BETA1].fallback),
         beta2 = or_default(own.beta2, defaults[BETA2].fallback);
  double epsilon = or_default(own.epsilon, defaults[EPSILON_SETTING].fallback);
  check_adam(decay, beta1, beta2, epsilon);
  return (Method){"adam", "adam_update", true, {"m", "v"}, {decay, beta1, beta2, epsilon, decoupled}};
}

static Method read_adam(const void *options) { return adam_method(options, false); }
static Method read_adamw(const void *options) { return adam_method(options, true); }

tg_optimizer *tg_sgd(tg_tensor *const *parameters, int count, double rate, const tg_sgd_options *options,
                     tg_error *error) {
  return optimizer_new((Request){"sgd", read_sgd, parameters, count, rate, options}, error);
}

tg_optimizer *tg_adam(tg_tensor *const *parameters, int count, double rate, const tg_adam_options *options,
                      tg_error *error) {
  return optimizer_new((Request){"adam", read_adam, parameters, count, rate, options}, error);
}

tg_optimizer *tg_adamw(tg_tensor *const *parameters, int count, double rate, const tg_adam_options *options,
                       tg_error *error) {
  return optimizer_new((Request){"adamw", read_adamw, parameters, count, rate, options}, error);
}

tg_status tg_optimizer_set_rate(tg_optimizer *optimizer, double rate, tg_error *error) {
  if (!optimizer) return set_error(error, TG_ERROR_ARGUMENT, "the optimiser is NULL");
  if (!(rate >= 0 && isfinite(rate)))
    return set_error(error, TG_ERROR_ARGUMENT, "the learning rate must be at least 0 and finite, not %g",
                     rate);
  return tg_variable_write(optimizer->variables.items[optimizer->parameter_count],
                           tg_array_wrap(&rate, TG_F64, NULL, 0), error);
}

int tg_optimizer_variable_count(const tg_optimizer *optimizer) {
  return optimizer ? optimizer->variables.count : 0;
}

tg_tensor *const *tg_optimizer_variables(const tg_optimizer *optimizer) {
  return optimizer ? optimizer->variables.items : NULL;
}

// ---- Steps ----

static tg_tensor *update_parameter(const tg_optimizer *optimizer, int parameter, tg_tensor *gradient) {
  const Method *method = &optimizer->method;
  tg_tensor *const *variables = optimizer->variables.items,
                   *operands[MAX_OPERANDS] = {variables[parameter], gradient};
  int count = 2, first_state = optimizer->parameter_count + 1 + method->counts_steps;
  for (int i = optimizer->parameter_count; i < first_state; i++) operands[count++] = variables[i];
  for (int i = first_state + parameter; i < optimizer->variables.count; i += optimizer->parameter_count)
    operands[count++] = variables[i];
  const tg_op *op = tg_op_find(method->op);
  static const int64_t flags[] = {false, true};
  Attribute settings[MOST_SETTINGS];
  for (int i = 0; i < MOST_SETTINGS; i++)
    settings[i] = op->attributes[i].kind == TG_ATTRIBUTE_FLAG
                      ? given_integers(&flags[method->settings[i] != 0], 1)
                      : (Attribute){.kind = HOLDS_NUMBERS, .count = 1, .numbers = &method->settings[i]};
  return apply_op(op, operands, count, settings, MOST_SETTINGS);
}

static tg_tensor *refuse_step(const tg_tensor *loss, tg_status code, const char *reason) {
  if (!loss || loss->error) return tensor_pass_on(loss);
  tg_error error;
  set_error(&error, code, "minimize: %s", reason);
  return tensor_poisoned(loss->context, &error);
}

// The step has the name of the loss, as a program's output.
static tg_tensor *named_like(tg_tensor *step, const tg_tensor *loss) {
  if (step->error || !loss->name) return step;
  step = tg_named(step, loss->name);
  if (step->context) step->awaits_position = true;
  return step;
}

// Takes a gradient for each parameter from `gradients` or, where that is NULL, from the results of `all`.
static tg_tensor *minimize(const tg_optimizer *optimizer, tg_tensor *loss, tg_tensor *const *gradients,
                           tg_tensor *all) {
  int count = optimizer->parameter_count;
  tg_tensor **updates = (tg_tensor **)memory_allocate((size_t)count * sizeof(tg_tensor *)), *step = NULL;
  if (!updates) return refuse_step(loss, TG_ERROR_MEMORY, "out of memory");
  for (int i = 0; i < count && !step; i++) {
    updates[i] = update_parameter(optimizer, i, gradients ? gradients[i] : tg_result(all, i));
    if (updates[i]->error) step = updates[i];
  }
  if (!step) step = named_like(tg_with(loss, updates, count), loss);
  memory_free((void *)updates);
  return step;
}

tg_tensor *tg_minimize(tg_optimizer *optimizer, tg_tensor *loss) {
  if (!optimizer) return refuse_step(loss, TG_ERROR_ARGUMENT, "the optimiser is NULL");
  tg_tensor *gradients = tg_grad(loss, optimizer->variables.items, optimizer->parameter_count);
  return gradients->error ? gradients : minimize(optimizer, loss, NULL, gradients);
}

tg_tensor *tg_minimize_with(tg_optimizer *optimizer, tg_tensor *loss, tg_tensor *const *gradients,
                            int count) {
  if (!loss || loss->error || !optimizer)
    return refuse_step(loss, TG_ERROR_ARGUMENT, "the optimiser is NULL");
  if (!gradients || count != optimizer->parameter_count)
    return refuse_step(loss, TG_ERROR_ARGUMENT, "there must be one gradient for each parameter");
  return minimize(optimizer, loss, gradients, NULL);
}
