// Optimisers: their groups of parameters, and the variables that they keep.
#include "engine/training/optimizer.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "engine/training/ranks.h"

static const double DEFAULT_ADAMW_DECAY = 0.01;

// ---- Methods ----

// Raises for settings that make no sense.
typedef Method MethodReader(const void *options);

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

// ---- Variables ----

static void release_tensor(void *tensor) { tg_release(tensor); }

static tg_tensor *hold(tg_optimizer *optimizer, tg_tensor *variable) {
  arena_defer(&optimizer->arena, release_tensor, tg_keep(checked(variable)));
  return variable;
}

static tg_tensor *hold_parameter(tg_optimizer *optimizer, Map *seen, tg_tensor *parameter) {
  int number = optimizer->state.parameters.count;
  if (checked(parameter)->context != optimizer->context)
    raise_error(TG_ERROR_ARGUMENT, "parameter %d is of another context", number);
  if (!tg_is_variable(parameter)) raise_error(TG_ERROR_ARGUMENT, "parameter %d is not a variable", number);
  if (!dtype_is_float(parameter->node->dtype))
    raise_error(TG_ERROR_DTYPE, "parameter %d does not hold floats", number);
  if (!map_add(&optimizer->arena, seen, parameter->node->attributes.variable))
    raise_error(TG_ERROR_ARGUMENT, "parameter %d is listed twice", number);
  if (parameter->name) return hold(optimizer, parameter);
  return hold(optimizer, tg_named(parameter, arena_format(&optimizer->arena, "parameter_%d", number)));
}

// What several parameters share is named after the first, so that one checkpoint can hold several optimisers.
static tg_tensor *new_zeros(tg_optimizer *optimizer, const Trained *owner, const char *ending, tg_dtype dtype,
                            const char *shape) {
  const char *method = optimizer->state.groups.items[owner->group].method.name;
  const char *name = arena_format(&optimizer->arena, "%s.%s_%s", owner->variable->name, method, ending);
  return hold(optimizer, tg_variable_zeros(optimizer->context, name, dtype, shape));
}

static tg_tensor *new_state(tg_optimizer *optimizer, const Trained *owner, const char *ending) {
  return new_zeros(optimizer, owner, ending, state_dtype(owner->variable),
                   shape_text(&optimizer->arena, &owner->variable->node->shape));
}

static void add_sums(tg_optimizer *optimizer) {
  OptimizerState *state = &optimizer->state;
  if (!state->calls) {
    state->calls = new_zeros(optimizer, state->parameters.items, "summed_calls", TG_I64, "");
    state->weight = new_zeros(optimizer, state->parameters.items, "summed_weight", TG_F64, "");
  }
  FOR_EACH (parameter, &state->parameters) {
    if (!parameter->sum) parameter->sum = new_state(optimizer, parameter, "sum");
  }
}

static void list(tg_optimizer *optimizer, tg_tensor *variable) {
  if (variable) PUSH(&optimizer->arena, &optimizer->state.variables, variable);
}

static void list_variables(tg_optimizer *optimizer) {
  OptimizerState *state = &optimizer->state;
  state->variables = (TensorList){0};
  FOR_EACH (parameter, &state->parameters) list(optimizer, parameter->variable);
  FOR_EACH (group, &state->groups) {
    list(optimizer, group->rate);
    list(optimizer, group->steps);
  }
  for (int i = 0; i < MOST_STATES; i++) {
    FOR_EACH (parameter, &state->parameters) list(optimizer, parameter->states[i]);
  }
  if (!state->calls) return;
  list(optimizer, state->calls);
  list(optimizer, state->weight);
  FOR_EACH (parameter, &state->parameters) list(optimizer, parameter->sum);
}

// ---- Rates ----

static tg_status check_rate(double rate, tg_error *error) {
  if (rate >= 0 && isfinite(rate)) return TG_OK;
  return set_error(error, TG_ERROR_ARGUMENT, "the learning rate must be at least 0 and finite, not %g", rate);
}

static tg_status write_rate(const Group *group, double rate, tg_error *error) {
  return tg_variable_write(group->rate, tg_array_wrap(&rate, TG_F64, NULL, 0), error);
}

static tg_status refuse_no_optimizer(tg_error *error) {
  return set_error(error, TG_ERROR_ARGUMENT, "the optimiser is NULL");
}

tg_status tg_optimizer_set_rate(tg_optimizer *optimizer, double rate, tg_error *error) {
  if (!optimizer) return refuse_no_optimizer(error);
  tg_status status = check_rate(rate, error);
  FOR_EACH (group, &optimizer->state.groups) {
    if (!status) status = write_rate(group, rate * group->share, error);
  }
  if (!status) optimizer->rate = rate;
  return status;
}

tg_status tg_optimizer_set_group_rate(tg_optimizer *optimizer, int group, double rate, tg_error *error) {
  if (!optimizer) return refuse_no_optimizer(error);
  if (group < 0 || group >= optimizer->state.groups.count)
    return set_error(error, TG_ERROR_ARGUMENT, "there is no group %d: the optimiser has %d", group,
                     optimizer->state.groups.count);
  Group *chosen = &optimizer->state.groups.items[group];
  tg_status status = check_rate(rate, error);
  if (!status) status = write_rate(chosen, rate, error);
  if (!status && optimizer->rate > 0) chosen->share = rate / optimizer->rate;
  return status;
}

// ---- Changes ----

// A new group or, without a reader of its method, new step options.
typedef struct {
  const char *name;
  MethodReader *read_method;
  tg_tensor *const *parameters;
  int count;
  double rate;
  const void *options;
} Change;

static void add_parameters(tg_optimizer *optimizer, const Change *change, const Method *method) {
  OptimizerState *state = &optimizer->state;
  Map seen = {0};
  FOR_EACH (known, &state->parameters)
    map_add(&optimizer->arena, &seen, known->variable->node->attributes.variable);
  for (int i = 0; i < change->count; i++) {
    Trained parameter = {hold_parameter(optimizer, &seen, change->parameters[i]), state->groups.count - 1};
    for (int kind = 0; kind < MOST_STATES && method->states[kind]; kind++)
      parameter.states[kind] = new_state(optimizer, &parameter, method->states[kind]);
    PUSH(&optimizer->arena, &state->parameters, parameter);
  }
}

static void add_group(tg_optimizer *optimizer, const Change *change) {
  OptimizerState *state = &optimizer->state;
  Method method = change->read_method(change->options);
  if (state->groups.count && strcmp(state->groups.items[0].method.name, method.name) != 0)
    raise_error(TG_ERROR_ARGUMENT, "the optimiser is of another kind");
  if (!change->parameters || change->count < 1) raise_error(TG_ERROR_ARGUMENT, "there are no parameters");
  if (!optimizer->context) optimizer->context = tg_tensor_context(change->parameters[0]);
  PUSH(&optimizer->arena, &state->groups, (Group){method, .share = 1});
  add_parameters(optimizer, change, &method);
  Group *group = &state->groups.items[state->groups.count - 1];
  const Trained *first = &state->parameters.items[state->parameters.count - change->count];
  group->rate = new_zeros(optimizer, first, "rate", TG_F64, "");
  if (method.counts_steps) group->steps = new_zeros(optimizer, first, "steps", TG_I64, "");
  tg_error error;
  if (tg_optimizer_set_group_rate(optimizer, first->group, change->rate, &error)) raise_again(&error);
}

static void set_options(tg_optimizer *optimizer, const void *given) {
  tg_step_options *own = &optimizer->state.options;
  read_options(own, sizeof *own, given);
  if (own->ranks && own->ranks->context != optimizer->context)
    raise_error(TG_ERROR_ARGUMENT, "the ranks are of another context");
  if (!(own->max_norm >= 0))
    raise_error(TG_ERROR_ARGUMENT, "'max_norm' must be above 0, not %g", own->max_norm);
  if (own->accumulate < 0)
    raise_error(TG_ERROR_ARGUMENT, "'accumulate' must be at least 1, not %d", own->accumulate);
}

static void apply_change(tg_optimizer *optimizer, const Change *change) {
  OptimizerState *state = &optimizer->state;
  if (change->read_method) {
    add_group(optimizer, change);
  } else {
    set_options(optimizer, change->options);
  }
  if (state->calls || state->options.accumulate > 1) add_sums(optimizer);
  list_variables(optimizer);
}

static bool try_changing(tg_optimizer *optimizer, const Change *change, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  apply_change(optimizer, change);
  trap_leave(&trap);
  return true;
}

// All or nothing. Ranks must start from the same values, since they will only ever take the same steps.
static tg_status make_change(tg_optimizer *optimizer, Change change, tg_error *error) {
  if (!optimizer) return refuse_no_optimizer(error);
  OptimizerState before = optimizer->state, *state = &optimizer->state;
  tg_error own;
  tg_status status = try_changing(optimizer, &change, &own) ? TG_OK : own.code;
  if (status) prefix_error(&own, "%s", change.name);
  tg_ranks *ranks = state->options.ranks;
  if (ranks)
    status = status ? tg_ranks_agree(ranks, own.message, &own)
                    : tg_ranks_broadcast(ranks, state->variables.items, state->variables.count, 0, &own);
  if (!status) return TG_OK;
  *state = before;
  return copy_error(error, &own);
}

static tg_optimizer *optimizer_new(Change first_group, tg_error *error) {
  tg_optimizer *optimizer = memory_allocate(sizeof *optimizer);
  if (!optimizer) {
    set_error(error, TG_ERROR_MEMORY, "%s: out of memory", first_group.name);
    return NULL;
  }
  optimizer->rate = first_group.rate;
  if (!make_change(optimizer, first_group, error)) return optimizer;
  tg_optimizer_free(optimizer);
  return NULL;
}

void tg_optimizer_free(tg_optimizer *optimizer) {
  if (!optimizer) return;
  arena_free(&optimizer->arena);
  memory_free(optimizer);
}

tg_optimizer *tg_sgd(tg_tensor *const *parameters, int count, double rate, const tg_sgd_options *options,
                     tg_error *error) {
  return optimizer_new((Change){"sgd", read_sgd, parameters, count, rate, options}, error);
}

tg_optimizer *tg_adam(tg_tensor *const *parameters, int count, double rate, const tg_adam_options *options,
                      tg_error *error) {
  return optimizer_new((Change){"adam", read_adam, parameters, count, rate, options}, error);
}

tg_optimizer *tg_adamw(tg_tensor *const *parameters, int count, double rate, const tg_adam_options *options,
                       tg_error *error) {
  return optimizer_new((Change){"adamw", read_adamw, parameters, count, rate, options}, error);
}

tg_status tg_sgd_add_group(tg_optimizer *optimizer, tg_tensor *const *parameters, int count, double rate,
                           const tg_sgd_options *options, tg_error *error) {
  return make_change(optimizer, (Change){"sgd", read_sgd, parameters, count, rate, options}, error);
}

tg_status tg_adam_add_group(tg_optimizer *optimizer, tg_tensor *const *parameters, int count, double rate,
                            const tg_adam_options *options, tg_error *error) {
  bool is_decoupled = optimizer && optimizer->state.groups.items[0].method.settings[DECOUPLED] != 0;
  MethodReader *reader = is_decoupled ? read_adamw : read_adam;
  return make_change(optimizer, (Change){"adam", reader, parameters, count, rate, options}, error);
}

tg_status tg_optimizer_configure(tg_optimizer *optimizer, const tg_step_options *options, tg_error *error) {
  return make_change(optimizer, (Change){"optimiser", .options = options}, error);
}

int tg_optimizer_variable_count(const tg_optimizer *optimizer) {
  return optimizer ? optimizer->state.variables.count : 0;
}

tg_tensor *const *tg_optimizer_variables(const tg_optimizer *optimizer) {
  return optimizer ? optimizer->state.variables.items : NULL;
}
