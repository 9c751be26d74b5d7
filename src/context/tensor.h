// Makes and checks the tensors of the public API.
#pragma once

#include "context/context.h"

// Raises. The name, which may be NULL, is copied.
tg_tensor *tensor_new(tg_context *context, LayerInput source, const char *name);
static inline LayerInput tensor_source(const tg_tensor *tensor) {
  return (LayerInput){tensor->layer, tensor->result};
}
// Raises. A tensor that carries a copy of the error.
tg_tensor *tensor_new_poisoned(tg_context *context, const tg_error *error, const char *name);
// The same, but it never raises, and never returns NULL. Without a context, the error is that there is none.
tg_tensor *tensor_poisoned(tg_context *context, const tg_error *error);
// The tensor itself, or a poisoned one in place of NULL.
tg_tensor *tensor_or_poison(const tg_tensor *tensor);
// The same, for a builder that returns its operand: the builder's position is not the operand's, and
// the result lasts as long as the scope.
tg_tensor *tensor_pass_on(const tg_tensor *given);

// Raises the first error in a list, and unless all are of one context. Returns that; NULL for an empty list.
tg_context *check_same_context(tg_tensor *const *tensors, int count, const char *role);
// Every layer that valid tensors descend from, by id.
LayerList layers_behind(Arena *arena, tg_tensor *const *tensors, int count);

// TG_OK for a variable that `values`, unless it is NULL, would fit.
tg_status variable_check(const tg_tensor *variable, const tg_array *values, tg_error *error);
