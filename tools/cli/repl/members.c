// What stands after a dot and is no method.
#include <string.h>

#include "evaluate.h"

Value *shape_of(Session *session, const Value *tensor) {
  Value *shape = value_new(session, VALUE_TUPLE);
  for (int axis = 0; axis < tg_tensor_rank(tensor->tensor); axis++)
    container_add(shape, size_value(session, tg_tensor_size(tensor->tensor, axis)));
  return shape;
}

static Value *shape(Session *session, Value *tensor) { return shape_of(session, tensor); }
static Value *rank(Session *session, Value *tensor) {
  return integer_value(session, tg_tensor_rank(tensor->tensor));
}
static Value *transposed(Session *session, Value *tensor) {
  return operate(session, "transpose", tensor, NULL);
}

static Value *matrices_transposed(Session *session, Value *tensor) {
  return operate(session, "swap_axes", tensor, integer_value(session, -2), integer_value(session, -1), NULL);
}

static Value *dtype(Session *session, Value *tensor) {
  Value *value = value_new(session, VALUE_DTYPE);
  value->integer = tg_tensor_dtype(tensor->tensor);
  return value;
}

static Value *element_count(Session *session, Value *tensor) {
  tg_expr *count = tg_expr_constant(session->context, 1);
  for (int axis = 0; axis < tg_tensor_rank(tensor->tensor); axis++)
    count = tg_expr_mul(count, tg_tensor_size(tensor->tensor, axis));
  return size_value(session, count);
}

static Value *place(Session *session, Value *tensor) {
  return container_add(value_new(session, VALUE_PLACE), tensor);
}

static const struct {
  const char *name;
  Value *(*get)(Session *session, Value *tensor);
} tensor_members[] = {{"shape", shape},        {"ndim", rank},
                      {"size", element_count}, {"dtype", dtype},
                      {"T", transposed},       {"mT", matrices_transposed},
                      {"at", place},           {0}};

// "ops" has the library's table as it stands; "np" and its parts have all that is always there.
static Value *module_member(Session *session, const char *module, const char *name) {
  if (strcmp(module, "ops") == 0) {
    Value *operation = value_new(session, VALUE_OPERATION);
    operation->operation = tg_op_find(name);
    return operation->operation ? operation : NULL;
  }
  static const char *const unlike_numpys[] = {"fft", "put", "put_along_axis", "resize", NULL};
  for (int i = 0; unlike_numpys[i]; i++)
    if (strcmp(name, unlike_numpys[i]) == 0)
      refuse(session, "there is no np.%s; %s alone is the library's, which means something else", name, name);
  return look_up_builtin(session, name);
}

static Value *model_member(const Value *model, const char *name) {
  if (strcmp(name, "inputs") == 0) return model->items[0];
  if (strcmp(name, "outputs") == 0) return model->items[1];
  if (strcmp(name, "variables") == 0) return model->items[2];
  Value *output = container_find(model->items[1], name);
  return output ? output : container_find(model->items[0], name);
}

Value *find_member(Session *session, Value *object, const char *name) {
  if (object->kind == VALUE_MODULE) return module_member(session, object->text, name);
  Value *member = object->kind == VALUE_MODEL ? model_member(object, name) : NULL;
  if (object->kind == VALUE_TUPLE || object->kind == VALUE_DICT) member = container_find(object, name);
  if (member) return value_hold(session, member);
  bool is_array = object->kind == VALUE_TENSOR || object->kind == VALUE_LIST || is_scalar(object);
  for (int i = 0; is_array && tensor_members[i].name; i++)
    if (strcmp(tensor_members[i].name, name) == 0)
      return tensor_members[i].get(session, to_tensor(session, object));
  return NULL;
}

Value *member_names(Session *session, const Value *object) {
  if (object->kind == VALUE_MODULE) return known_names(session, true);
  if (object->kind == VALUE_TUPLE || object->kind == VALUE_DICT) return keys_of(session, object);
  Value *names = value_new(session, VALUE_LIST);
  for (int i = 0; object->kind == VALUE_TENSOR && tensor_members[i].name; i++)
    container_add(names, text_value(session, VALUE_TEXT, tensor_members[i].name));
  for (int side = 0; object->kind == VALUE_MODEL && side < 2; side++) {
    container_add(names, text_value(session, VALUE_TEXT, side ? "outputs" : "inputs"));
    for (int i = 0; i < object->items[side]->count; i++)
      container_add(names, text_value(session, VALUE_TEXT, object->items[side]->keys[i]));
  }
  return names;
}
