// Variables and assignments.
#include <string.h>

#include "base/array.h"
#include "engine/ops/ops.h"
#include "runtime/forks.h"
#include "tgjit/lazy.h"
#include "tgjit/variable.h"

static void release_array(void *array) { tg_array_release(array); }

static void fill_from(Variable *variable, tg_tensor *initial, Arena *scratch) {
  tg_error error;
  tg_array *values = NEW(scratch, tg_array);
  arena_defer(scratch, release_array, values);
  tg_read_options options = {sizeof options, .share = true};
  if (tg_tensor_read_with(initial, &options, values, &error)) raise_again(&error);
  array_copy_row_major(variable_data(variable), values);
  arena_free(scratch);
}

static Node *new_variable(Application *a, tg_dtype dtype, const Shape *shape) {
  const char *name = a->values[0].text;
  if (name && !*name) raise_error(TG_ERROR_ARGUMENT, "the name is empty");
  if (name) a->graph->layer->name = arena_format(&a->graph->arena, "%s", name);
  return op_new_variable(a->graph, dtype, shape);
}

static Node *build_variable(Application *a) {
  Node *variable = new_variable(a, a->operands[0]->dtype, &a->operands[0]->shape);
  tg_tensor *initial = a->tensors[0]->is_weak ? tg_cast(a->tensors[0], variable->dtype) : a->tensors[0];
  a->graph->layer = variable->layer;
  fill_from(variable->attributes.variable, initial, arena_child(&a->context->arena));
  a->graph->layer = variable->layer;
  variable->layer->inputs.count = 0;  // it has the values, and no more need of where they came from
  return variable;
}

static Node *build_variable_zeros(Application *a) {
  Shape shape = value_shape(a, 2);
  return new_variable(a, (tg_dtype)a->values[1].integer, &shape);
}

static Node *build_assign(Application *a) {
  Node *variable = a->operands[0];
  if (!tg_is_variable(a->tensors[0])) raise_error(TG_ERROR_ARGUMENT, "only a variable can be assigned");
  Node *value = nd_broadcast_to(op_rounded(a->operands[1], variable->dtype), &variable->shape);
  op_assign(variable, value);
  return value;
}

static Node *build_with(Application *a) { return a->operands[0]; }

#define NAME {"name", TG_ATTRIBUTE_TEXT, OPTIONAL}

const tg_op variable_ops[] = {
    {"variable", build_variable, {"initial"}, {NAME}},
    {"variable_zeros", build_variable_zeros,
     .attributes = {NAME, {"dtype", TG_ATTRIBUTE_DTYPE, OPTIONAL, TG_F32}, {"shape", TG_ATTRIBUTE_EXPRS}}},
    {"assign", build_assign, {"variable", "value"}},
    {"with", build_with, {"value"}, .is_variadic = true, .apart = ~1U},
    {0},
};

tg_tensor *tg_variable(tg_tensor *initial, const char *name) {
  return apply_op("variable", TG_LIST(initial), GIVEN(given_text(name)));
}

tg_tensor *tg_variable_zeros(tg_context *context, const char *name, tg_dtype dtype, const char *shape) {
  return apply_source(context, "variable_zeros",
                      GIVEN(given_text(name), given_integer(dtype), given_text(shape)));
}

tg_tensor *tg_assign(tg_tensor *variable, tg_tensor *value) {
  return apply_op("assign", TG_LIST(variable, value), NO_ATTRIBUTES);
}

tg_tensor *tg_with(tg_tensor *value, tg_tensor *const *effects, int count) {
  return apply_op_to_list("with", TG_LIST(value), effects, count);
}

// An operation that changes nothing, such as a cast to the same dtype, has the variable's node too.
bool tg_is_variable(const tg_tensor *tensor) {
  return tensor && tensor->node && tensor->node->op == OP_VARIABLE && tensor->node->layer == tensor->layer;
}

static bool fits(const tg_array *array, const Node *node) {
  bool is_alike = array->dtype == node->dtype && array->rank == node->shape.rank;
  for (int axis = 0; is_alike && axis < array->rank; axis++)
    is_alike = expr_is(node_size(node, axis), array->sizes[axis]);
  return is_alike;
}

tg_status variable_check(const tg_tensor *variable, const tg_array *values, tg_error *error) {
  if (tg_tensor_status(variable, error)) return tg_tensor_status(variable, NULL);
  if (!tg_is_variable(variable)) return set_error(error, TG_ERROR_ARGUMENT, "the tensor is not a variable");
  tg_status status = values ? array_validate(values, error) : TG_OK;
  if (status || !values || fits(values, variable->node)) return status;
  return set_error(error, values->dtype == variable->node->dtype ? TG_ERROR_SHAPE : TG_ERROR_DTYPE,
                   "variable '%.100s' is %s%s, and the values are %s", variable->name ? variable->name : "",
                   dtype_name(variable->node->dtype), tg_tensor_shape_text(variable),
                   array_type_text(values).text);
}

tg_status tg_variable_write(tg_tensor *variable, tg_array values, tg_error *error) {
  tg_status status = variable_check(variable, &values, error);
  if (status) return status;
  Variable *storage = variable->node->attributes.variable;
  variable_lock(storage, true);
  forks_hold_off();
  array_copy_row_major(variable_data(storage), &values);
  forks_allow();
  variable_unlock(storage);
  return TG_OK;
}
