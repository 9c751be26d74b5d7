// The public operations that graphs begin with, and assignments.
#include "base/array.h"
#include "composite/creation.h"
#include "composite/movement.h"
#include "context/operation.h"
#include "ops/halves.h"

OPERATION(input, "A tensor whose elements, and symbolic sizes, each call gives.",
          .attributes = {{"name", TG_ATTRIBUTE_TEXT}, DTYPE(TG_F32), SHAPE}) {
  if (!*text_at(use, 0)) raise_error(TG_ERROR_ARGUMENT, "the name is empty");
  const char *name = arena_format(&use->graph->arena, "%s", text_at(use, 0));
  Shape shape = shape_at(use, 2);
  require_sizes(use->graph, &shape);
  use->graph->layer->name = name;
  return op_input(use->graph, name, dtype_at(use, 1), &shape);
}

tg_tensor *tg_input(tg_context *context, const char *name, tg_dtype dtype, const char *shape) {
  return apply_source(context, &input_row, GIVEN(given_text(name), given_integer(dtype), given_text(shape)));
}

tg_tensor *tg_input_sized(tg_context *context, const char *name, tg_dtype dtype, tg_expr *const *sizes,
                          int rank) {
  return apply_source(context, &input_row,
                      GIVEN(given_text(name), given_integer(dtype), given_exprs(sizes, rank)));
}

OPERATION(constant, "A tensor with the elements of an array.",
          .attributes = {{"array", TG_ATTRIBUTE_ARRAY}}) {
  const tg_array *array = use->values[0].array;
  Shape shape = shape_of_constants(use->graph->pool, array->sizes, array->rank);
  if (array_is_row_major(array)) return op_constant(use->graph, array->dtype, &shape, array->data);
  Blob *blob = blob_allocate(&use->graph->arena, array_bytes(array));
  array_copy_row_major(blob_data(blob), array);
  return op_constant_in(use->graph, array->dtype, &shape, blob, blob_data(blob));
}

tg_tensor *tg_constant(tg_context *context, tg_array array) {
  return apply_source(context, &constant_row, GIVEN(given_array(&array)));
}

OPERATION(variable_zeros, "Storage that starts with zeros, and can be assigned.",
          .attributes = {{"name", TG_ATTRIBUTE_TEXT, OPTIONAL}, DTYPE(TG_F32), SHAPE}) {
  Shape shape = shape_at(use, 2);
  return new_variable(use, dtype_at(use, 1), &shape);
}

tg_tensor *tg_variable_zeros(tg_context *context, const char *name, tg_dtype dtype, const char *shape) {
  return apply_source(context, &variable_zeros_row,
                      GIVEN(given_text(name), given_integer(dtype), given_text(shape)));
}

OPERATION(assign, "The value, which whatever computes it also stores in the variable.",
          {"variable", "value"}) {
  Node *variable = use->operands[0];
  if (!tg_is_variable(use->tensors[0])) raise_error(TG_ERROR_ARGUMENT, "only a variable can be assigned");
  Node *value = nd_broadcast_to(op_rounded(use->operands[1], variable->dtype), &variable->shape);
  op_assign(variable, value);
  return value;
}

tg_tensor *tg_assign(tg_tensor *variable, tg_tensor *value) {
  return apply_op(&assign_row, TG_LIST(variable, value), NO_ATTRIBUTES);
}

OPERATION(with, "The first operand, together with the assignments that the others make.", {"value"},
          .is_variadic = true, .apart = ~1U) {
  return use->operands[0];
}

tg_tensor *tg_with(tg_tensor *value, tg_tensor *const *effects, int count) {
  return apply_op_to_list(&with_row, TG_LIST(value), effects, count, NO_ATTRIBUTES);
}
