// What tells variables from other tensors, and writing to one.
#include "base/array.h"
#include "context/operation.h"
#include "runtime/forks.h"

Node *new_variable(Application *use, tg_dtype dtype, const Shape *shape) {
  const char *name = text_at(use, 0);
  if (name && !*name) raise_error(TG_ERROR_ARGUMENT, "the name is empty");
  if (name) use->graph->layer->name = arena_format(&use->graph->arena, "%s", name);
  return op_new_variable(use->graph, dtype, shape);
}

Node *variable_operand(const Application *use, int operand) {
  if (use->operands[operand] && !tg_is_variable(use->tensors[operand]))
    raise_error(TG_ERROR_ARGUMENT, "'%s' must be a variable", use->op->operands[operand]);
  return use->operands[operand];
}

// An operation that changes nothing, such as a cast to the same dtype, has the variable's node too.
bool tg_is_variable(const tg_tensor *tensor) {
  return tensor && tensor->node && tensor->node->op == OP_VARIABLE && tensor->node->layer == tensor->layer;
}

const void *tg_variable_identity(const tg_tensor *tensor) {
  return tg_is_variable(tensor) ? tensor->node->attributes.variable : NULL;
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
  variable_written(storage, &cpu_device);
  forks_allow();
  variable_unlock(storage);
  return TG_OK;
}
