// An optimiser's step. Gradients are weighted by their batch, summed over the ranks and over calls, divided
// by the total weight and clipped, each only if the options ask for it, and then the parameters are updated.
#include "engine/training/optimizer.h"

typedef struct {
  Arena *scratch;
  const OptimizerState *state;
  tg_tensor *loss, *weight;
  TensorList gradients, effects;
  tg_tensor *is_due;  // whether this call updates; NULL if each does
} Draft;

static tg_tensor *number(const Draft *draft, double value) { return tg_scalar(draft->loss->context, value); }

static tg_tensor *parameter_at(const Draft *draft, int index) {
  return draft->state->parameters.items[index].variable;
}

static tg_tensor *const *parameters_of(const Draft *draft) { return draft->state->variables.items; }

static void take_results(Draft *draft, tg_tensor *first) {
  checked(first);
  draft->gradients.count = 0;
  for (int i = 0; i < draft->state->parameters.count; i++)
    PUSH(draft->scratch, &draft->gradients, tg_result(first, i));
}

// ---- Weights ----

static tg_tensor *as_scalar(tg_tensor *x, const char *role) {
  Expr count = shape_count(&checked(x)->node->shape);
  if (expr_is_constant(count) && count->value != 1)
    raise_error(TG_ERROR_SHAPE, "the %s must have one element, and is %s", role, node_type_text(x->node));
  return x->node->shape.rank ? checked(tg_reshape(x, "")) : x;
}

// The mean of no examples is NaN, and must add nothing.
static tg_tensor *unless_weightless(const Draft *draft, tg_tensor *x) {
  return tg_where(tg_greater(draft->weight, number(draft, 0)), x, number(draft, 0));
}

static tg_tensor *times_weight(const Draft *draft, tg_tensor *x, tg_dtype dtype) {
  return tg_mul(tg_cast(x, dtype), tg_cast(draft->weight, dtype));
}

// In exactly its parameter's sizes, before a message or a sum could hide a difference.
static tg_tensor *conformed(const Draft *draft, int index) {
  tg_tensor *gradient = checked(draft->gradients.items[index]);
  const Node *given = gradient->node, *wanted = parameter_at(draft, index)->node;
  bool fits = given->shape.rank == wanted->shape.rank;
  for (int axis = 0; fits && axis < given->shape.rank; axis++)
    fits = !expr_is_constant(node_size(given, axis)) || node_size(given, axis) == node_size(wanted, axis);
  if (!fits)
    raise_error(TG_ERROR_SHAPE, "gradient %d is %s, and its parameter %s", index, node_type_text(given),
                node_type_text(wanted));
  if (shape_equal(&given->shape, &wanted->shape)) return gradient;
  return tg_reshape(gradient, shape_text(draft->scratch, &wanted->shape));
}

// The weight goes in where the backward pass begins, so that it also holds behind a sum over the ranks.
static void take_weighted_gradients(Draft *draft) {
  tg_tensor *loss = as_scalar(draft->loss, "loss");
  tg_tensor *weight = draft->weight ? draft->weight : batch_weight(draft->scratch, draft->loss);
  draft->weight = tg_cast(as_scalar(weight, "weight"), TG_F64);
  draft->weight = unless_weightless(draft, draft->weight);
  bool are_given = draft->gradients.count;
  if (!are_given)
    take_results(draft, tg_vjp(loss, draft->weight, parameters_of(draft), draft->state->parameters.count));
  for (int i = 0; i < draft->gradients.count; i++) {
    tg_dtype dtype = state_dtype(parameter_at(draft, i));
    tg_tensor *gradient = conformed(draft, i);
    gradient = are_given ? times_weight(draft, gradient, dtype) : tg_cast(gradient, dtype);
    draft->gradients.items[i] = unless_weightless(draft, gradient);
  }
}

// The loss and the weight travel with the gradients.
static void sum_over_ranks(Draft *draft) {
  tg_dtype dtype = TG_F32;
  FOR_EACH (parameter, &draft->state->parameters) {
    if (state_dtype(parameter->variable) == TG_F64) dtype = TG_F64;
  }
  TensorList *all = &draft->gradients;
  tg_tensor *loss = tg_reshape(draft->loss, "");
  PUSH(draft->scratch, all, unless_weightless(draft, times_weight(draft, loss, dtype)));
  PUSH(draft->scratch, all, tg_cast(draft->weight, dtype));
  sum_in_messages(draft->scratch, draft->state->options.ranks, all);
  tg_tensor *weight = all->items[--all->count];
  loss = tg_cast(tg_div(all->items[--all->count], weight), draft->loss->node->dtype);
  draft->weight = tg_cast(weight, TG_F64);
  draft->loss = checked(tg_reshape(loss, shape_text(draft->scratch, &draft->loss->node->shape)));
}

// Gives the total, which the variable keeps until a call updates.
static tg_tensor *keep_until_due(Draft *draft, tg_tensor *variable, tg_tensor *total) {
  tg_tensor *kept = tg_where(draft->is_due, tg_integer(variable->context, 0), total);
  PUSH(draft->scratch, &draft->effects, checked(tg_assign(variable, kept)));
  return total;
}

static void sum_over_calls(Draft *draft) {
  const OptimizerState *state = draft->state;
  tg_context *context = draft->loss->context;
  tg_tensor *calls = tg_add(state->calls, tg_integer(context, 1));
  draft->is_due = tg_greater_equal(calls, tg_integer(context, state->options.accumulate));
  keep_until_due(draft, state->calls, calls);
  draft->weight = keep_until_due(draft, state->weight, tg_add(state->weight, draft->weight));
  for (int i = 0; i < draft->gradients.count; i++) {
    tg_tensor *sum = state->parameters.items[i].sum;
    draft->gradients.items[i] = keep_until_due(draft, sum, tg_add(sum, draft->gradients.items[i]));
  }
}

static void take_mean_gradients(Draft *draft) {
  take_weighted_gradients(draft);
  if (draft->state->options.ranks) sum_over_ranks(draft);
  if (draft->state->calls) sum_over_calls(draft);
  tg_tensor *factor = unless_weightless(draft, tg_div(number(draft, 1), draft->weight));
  FOR_EACH (gradient, &draft->gradients)
    *gradient = tg_mul(*gradient, tg_cast(factor, checked(*gradient)->node->dtype));
}

// ---- Updates ----

static tg_tensor *update(const Draft *draft, const Trained *parameter, tg_tensor *gradient) {
  const Group *group = &draft->state->groups.items[parameter->group];
  const Method *method = &group->method;
  const tg_op *op = tg_op_find(method->op);
  tg_tensor *operands[MAX_OPERANDS] = {parameter->variable, gradient, group->rate};
  int count = 3;
  if (group->steps) operands[count++] = group->steps;
  for (int i = 0; i < MOST_STATES && parameter->states[i]; i++) operands[count++] = parameter->states[i];
  operands[operand_name_count(op) - 1] = draft->is_due;
  static const int64_t flags[] = {false, true};
  Attribute settings[MOST_SETTINGS];
  for (int i = 0; i < MOST_SETTINGS; i++)
    settings[i] = op->attributes[i].kind == TG_ATTRIBUTE_FLAG
                      ? given_integers(&flags[method->settings[i] != 0], 1)
                      : (Attribute){.kind = HOLDS_NUMBERS, .count = 1, .numbers = &method->settings[i]};
  return apply_op(op, operands, operand_name_count(op), settings, MOST_SETTINGS);
}

static tg_tensor *build_step(Draft *draft) {
  const OptimizerState *state = draft->state;
  int count = state->parameters.count;
  if (state->options.ranks || state->calls) {
    take_mean_gradients(draft);
  } else if (!draft->gradients.count) {
    take_results(draft, tg_grad(draft->loss, parameters_of(draft), count));
  }
  if (state->options.max_norm != 0)
    take_results(draft, tg_clip_by_global_norm(draft->gradients.items, count, state->options.max_norm));
  for (int i = 0; i < count; i++)
    PUSH(draft->scratch, &draft->effects,
         checked(update(draft, &state->parameters.items[i], draft->gradients.items[i])));
  return tg_with(draft->loss, draft->effects.items, draft->effects.count);
}

// ---- The public functions ----

typedef struct {
  const tg_optimizer *optimizer;
  tg_tensor *loss, *weight, *const *gradients;
  int count;
  bool needs_gradients;
} Request;

static tg_tensor *fulfil(Arena *scratch, const Request *request) {
  if (!request->optimizer) raise_error(TG_ERROR_ARGUMENT, "minimize: the optimiser is NULL");
  Draft draft = {scratch, &request->optimizer->state, request->loss, request->weight};
  if (request->gradients ? request->count != draft.state->parameters.count : request->needs_gradients)
    raise_error(TG_ERROR_ARGUMENT, "minimize: there must be one gradient for each parameter");
  for (int i = 0; request->gradients && i < request->count; i++)
    PUSH(scratch, &draft.gradients, request->gradients[i]);
  return build_step(&draft);
}

static tg_tensor *try_fulfilling(Arena *scratch, const Request *request, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  tg_tensor *step = fulfil(scratch, request);
  trap_leave(&trap);
  return step;
}

// The step has the name of the loss, as a program's output.
static tg_tensor *named_like(tg_tensor *step, const tg_tensor *loss) {
  if (step->error || !loss->name) return step;
  step = tg_named(step, loss->name);
  if (step->context) step->awaits_position = true;
  return step;
}

static tg_tensor *minimize(Request request) {
  if (!request.loss || request.loss->error) return tensor_pass_on(request.loss);
  tg_error error;
  Arena scratch = {0};
  tg_tensor *step = try_fulfilling(&scratch, &request, &error);
  arena_free(&scratch);
  return step ? named_like(step, request.loss) : tensor_poisoned(request.loss->context, &error);
}

tg_tensor *tg_minimize(tg_optimizer *optimizer, tg_tensor *loss) {
  return minimize((Request){optimizer, loss});
}

tg_tensor *tg_minimize_with(tg_optimizer *optimizer, tg_tensor *loss, tg_tensor *const *gradients,
                            int count) {
  return minimize((Request){optimizer, loss, NULL, gradients, count, .needs_gradients = true});
}

tg_tensor *tg_minimize_weighted(tg_optimizer *optimizer, tg_tensor *loss, tg_tensor *weight,
                                tg_tensor *const *gradients, int count) {
  return minimize((Request){optimizer, loss, weight, gradients, count, .needs_gradients = count != 0});
}
