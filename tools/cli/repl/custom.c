// Functions with a gradient of their own. The function runs as any other does. Its arguments and results then
// become the operands of a registered operation, which passes the results on and has the user's gradient.
#include <stdlib.h>

#include "../terminal.h"
#include "evaluate.h"

// The context may call on it until it is freed, so the session holds the gradient's function until then.
typedef struct {
  Session *session;
  Value *gradient;
  int argument_count;
} Rule;

typedef struct {
  const Rule *rule;
  const tg_op_arguments *use;
  tg_tensor *const *results, *const *result_gradients;
  tg_tensor **gradients;
} Request;

static void pass_results(const tg_op_arguments *use, tg_tensor **results) {
  const Rule *rule = use->data;
  for (int i = rule->argument_count; i < use->operand_count; i++)
    results[i - rule->argument_count] = use->operands[i];
}

// The values that the gradient's function sees are not its to compute.
static void add_tensors(Session *session, Value *list, tg_tensor *const *tensors, int count) {
  for (int i = 0; i < count; i++)
    container_add(list, tensor_value(session, tensors[i], (Lineage){.is_open = true}));
}

static void call_gradient(Session *session, void *data) {
  const Request *request = data;
  int count = request->rule->argument_count, result_count = request->use->operand_count - count;
  session->now.is_in_callback = true;
  Arguments arguments = arguments_new(session);
  add_tensors(session, arguments.positional, request->use->operands, count);
  add_tensors(session, arguments.positional, request->results, result_count);
  add_tensors(session, arguments.positional, request->result_gradients, result_count);
  Value *gradients = call(session, request->rule->gradient, arguments);
  if (gradients->kind != VALUE_TUPLE) gradients = container_add(value_new(session, VALUE_TUPLE), gradients);
  if (gradients->count != count)
    refuse(session, "%s gave %d gradients for %d arguments", request->rule->gradient->definition->text,
           gradients->count, count);
  for (int i = 0; i < count; i++) {
    if (!is_given(gradients->items[i])) continue;
    tg_tensor *gradient = to_tensor(session, gradients->items[i])->tensor;
    request->gradients[i] = tg_cast(gradient, tg_tensor_dtype(request->use->operands[i]));
  }
}

// An error must not jump over the library, so it waits in the session while a poisoned tensor goes back.
static void differentiate(const tg_op_arguments *use, tg_tensor *const *results,
                          tg_tensor *const *result_gradients, tg_tensor **gradients) {
  Request request = {use->data, use, results, result_gradients, gradients};
  Session *session = request.rule->session;
  for (int i = 0; i < use->operand_count; i++) gradients[i] = NULL;
  if (session_try(session, call_gradient, &request)) return;
  session->has_waiting_fault = true;
  gradients[0] = tg_result(NULL, 0);
}

static const char *register_rule(Session *session, Value *gradient, int argument_count, int result_count) {
  const char *name = formatted(session, "%s_%p_%d_%d", gradient->definition->text, (void *)gradient,
                               argument_count, result_count);
  Value *known = container_find(session->rules, name);
  if (known) return known->items[1]->text;
  Value *entry = container_add(value_new(session, VALUE_TUPLE), gradient);
  container_add(entry,
                text_value(session, VALUE_TEXT, formatted(session, "custom_%d", session->rules->count + 1)));
  Rule *rule = allocate(1, sizeof *rule);
  *rule = (Rule){session, gradient, argument_count};
  tg_op_definition definition = {sizeof definition,
                                 entry->items[1]->text,
                                 argument_count + result_count,
                                 result_count,
                                 rule,
                                 free,
                                 .compose = pass_results,
                                 .gradient = differentiate};
  tg_error error;
  check_status(session, tg_op_register(session->context, &definition, &error), &error);
  container_put(session->rules, name, entry);
  return entry->items[1]->text;
}

Value *call_custom(Session *session, Value *custom, Arguments arguments) {
  if (arguments.keywords->count)
    refuse(session, "a function with a custom gradient takes its arguments by position");
  Value *operands = value_new(session, VALUE_LIST);
  int count = arguments.positional->count;
  for (int i = 0; i < count; i++) container_add(operands, to_tensor(session, arguments.positional->items[i]));
  descend(session);
  Value *result = call(session, custom->items[0], arguments);
  ascend(session);
  bool is_tuple = result->kind == VALUE_TUPLE;
  for (int i = 0; i < (is_tuple ? result->count : 1); i++)
    container_add(operands, to_tensor(session, is_tuple ? result->items[i] : result));
  tg_tensor **tensors = tensors_in(session, operands);
  if (tg_find_variables(tensors, operands->count, NULL, 0) > tg_find_variables(tensors, count, NULL, 0))
    refuse(session,
           "a custom gradient reaches only the function's arguments, so pass it the variables that it reads");
  const char *name = register_rule(session, custom->items[1], count, operands->count - count);
  Value *results = results_of(session, tg_apply(session->context, name, tensors, operands->count, NULL, 0),
                              lineage_of(session, &operands, 1));
  return is_tuple ? results : results->items[0];
}

static Value *builtin_custom_gradient(Session *session, Value **given) {
  if (given[1]->kind != VALUE_FUNCTION)
    refuse(session, "the gradient is a function from def, and got %s", kind_text(given[1]));
  return container_add(container_add(value_new(session, VALUE_CUSTOM), given[0]), given[1]);
}

const Builtin custom_builtins[] = {
    {"custom_gradient", "function, gradient", builtin_custom_gradient,
     "The function, differentiated by gradient(arguments..., results..., the results' gradients...)."},
    {0},
};
