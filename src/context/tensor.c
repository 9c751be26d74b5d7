// Public tensors: making them, poisoning them and asking about them.
#include "context/tensor.h"

#include <string.h>

#include "context/expr.h"
#include "shape/movement.h"
#include "tgjit/tensor.h"

// Shared by all threads, and never written: neither awaits a position.
static const tg_error null_error = {TG_ERROR_ARGUMENT, "a tensor is NULL"};
static const tg_error no_context_error = {TG_ERROR_ARGUMENT, "the context or a tensor is NULL"};
static const tg_tensor null_tensor = {.error = &null_error}, no_context_tensor = {.error = &no_context_error},
                       memory_tensor = {.error = &NO_MEMORY_ERROR};

tg_tensor *tensor_new(tg_context *context, LayerInput source, const char *name) {
  tg_tensor *tensor = handle_new(context, &context->tensors, sizeof *tensor + (name ? strlen(name) + 1 : 0));
  LayerResult result = source.layer->results.items[source.result];
  *tensor = (tg_tensor){tensor->handle, context,       result.node,
                        source.layer,   source.result, .is_weak = result.is_weak};
  if (name) tensor->name = memcpy(tensor + 1, name, strlen(name) + 1);
  if (!source.layer->origin.opset) tensor->result_count = source.layer->results.count;
  return tensor;
}

tg_tensor *tensor_new_poisoned(tg_context *context, const tg_error *error, const char *name) {
  size_t name_bytes = name ? strlen(name) + 1 : 0;
  tg_tensor *tensor = handle_new(context, &context->tensors, sizeof *tensor + sizeof *error + name_bytes);
  tensor->context = context;
  tensor->error = memcpy(tensor + 1, error, sizeof *error);
  if (name) tensor->name = memcpy((char *)(tensor + 1) + sizeof *error, name, name_bytes);
  return tensor;
}

tg_tensor *tensor_poisoned(tg_context *context, const tg_error *error) {
  if (!context) return (tg_tensor *)&no_context_tensor;
  Trap trap;
  if (TRAPPED(&trap, NULL)) return (tg_tensor *)&memory_tensor;
  tg_tensor *tensor = tensor_new_poisoned(context, error, NULL);
  tensor->awaits_position = true;
  trap_leave(&trap);
  return tensor;
}

tg_tensor *tensor_or_poison(const tg_tensor *tensor) { return (tg_tensor *)(tensor ? tensor : &null_tensor); }

tg_tensor *tensor_pass_on(const tg_tensor *given) {
  tg_tensor *tensor = tensor_or_poison(given);
  if (tensor->awaits_position) tensor->awaits_position = false;
  handle_lend(tensor->context, &tensor->handle);
  return tensor;
}

tg_context *check_same_context(tg_tensor *const *tensors, int count, const char *role) {
  if (count < 0 || (count && !tensors)) raise_error(TG_ERROR_ARGUMENT, "the list of %ss is not valid", role);
  for (int i = 0; i < count; i++) {
    if (!tensors[i]) raise_error(TG_ERROR_ARGUMENT, "%s %d is NULL", role, i);
    if (tensors[i]->error) raise_again(tensors[i]->error);
    if (tensors[i]->context != tensors[0]->context)
      raise_error(TG_ERROR_ARGUMENT, "%s %d is of another context", role, i);
  }
  return count ? tensors[0]->context : NULL;
}

LayerList layers_behind(Arena *arena, tg_tensor *const *tensors, int count) {
  Layer **roots = NEW_ARRAY(arena, Layer *, count);
  for (int i = 0; i < count; i++) roots[i] = tensors[i]->layer;
  return graph_live_layers(arena, roots, count);
}

// ---- Asking ----

static const Node *node_of(const tg_tensor *tensor) { return tensor ? tensor->node : NULL; }

tg_status tg_tensor_status(const tg_tensor *tensor, tg_error *error) {
  return node_of(tensor) ? TG_OK : copy_error(error, tensor_or_poison(tensor)->error);
}

tg_context *tg_tensor_context(const tg_tensor *tensor) { return tensor ? tensor->context : NULL; }

tg_dtype tg_tensor_dtype(const tg_tensor *tensor) {
  return node_of(tensor) ? tensor->node->dtype : (tg_dtype)DTYPE_COUNT;
}

int tg_tensor_rank(const tg_tensor *tensor) { return node_of(tensor) ? tensor->node->shape.rank : -1; }

const char *tg_tensor_name(const tg_tensor *tensor) { return tensor ? tensor->name : NULL; }

tg_expr *tg_tensor_size(const tg_tensor *tensor, int axis) {
  if (!node_of(tensor)) return poisoned_expr(tg_tensor_context(tensor), tensor_or_poison(tensor)->error);
  Trap trap;
  if (TRAPPED(&trap, NULL)) return poisoned_expr(tensor->context, caught_error());
  tg_expr *size =
      wrap_expr(tensor->context, node_size(tensor->node, resolve_axis(axis, tensor->node->shape.rank)));
  trap_leave(&trap);
  return size;
}

const char *tg_tensor_shape_text(const tg_tensor *tensor) {
  static const char failure[] = "<error>";
  if (!node_of(tensor)) return failure;
  Trap trap;
  if (TRAPPED(&trap, NULL)) return failure;
  const char *text = shape_text(&tensor->context->arena, &tensor->node->shape);
  trap_leave(&trap);
  return text;
}

// ---- Names, results and positions ----

tg_tensor *tg_named(tg_tensor *tensor, const char *name) {
  if (!node_of(tensor)) return tensor_pass_on(tensor);
  Trap trap;
  if (TRAPPED(&trap, NULL)) return tensor_poisoned(tensor->context, caught_error());
  if (!name || !*name) raise_error(TG_ERROR_ARGUMENT, "named: the name is NULL or empty");
  tg_tensor *named = tensor_new(tensor->context, tensor_source(tensor), name);
  if (!named->layer->name) named->layer->name = arena_format(&tensor->context->graph->arena, "%s", name);
  trap_leave(&trap);
  return named;
}

int tg_result_count(const tg_tensor *tensor) {
  return tensor && tensor->result_count ? tensor->result_count : 1;
}

static tg_tensor *tensor_or_failure(tg_context *context, LayerInput source) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return tensor_poisoned(context, caught_error());
  tg_tensor *tensor = tensor_new(context, source, NULL);
  trap_leave(&trap);
  return tensor;
}

tg_tensor *tg_result(tg_tensor *tensor, int index) {
  if (!node_of(tensor)) return tensor_pass_on(tensor);
  int count = tg_result_count(tensor);
  if (index == (count > 1 ? tensor->result : 0)) return tensor_pass_on(tensor);
  if (index >= 0 && index < count)
    return tensor_or_failure(tensor->context, (LayerInput){tensor->layer, index});
  tg_error error;
  set_error(&error, TG_ERROR_ARGUMENT, "there is no result %d: %s has %d", index, tensor->layer->op, count);
  return tensor_poisoned(tensor->context, &error);
}

// With no memory for it the position stays unknown: the tensor may be all that is left of a realization.
static tg_tensor *locate_layer(tg_tensor *tensor, const char *file, int line) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return tensor;
  tensor->layer->position = (SourcePosition){arena_format(&tensor->context->graph->arena, "%s", file), line};
  trap_leave(&trap);
  return tensor;
}

tg_tensor *tg_locate(tg_tensor *tensor, const char *file, int line) {
  if (!tensor || !tensor->awaits_position || !file) return tensor_or_poison(tensor);
  tensor->awaits_position = false;
  if (tensor->node) return locate_layer(tensor, file, line);
  prefix_error((tg_error *)tensor->error, "%s:%d", file, line);
  return tensor;
}
