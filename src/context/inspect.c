// What a context holds, and what made a tensor.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/integer.h"
#include "base/job.h"
#include "base/number_text.h"
#include "context/expr.h"
#include "context/operation.h"
#include "tgjit/lazy.h"

// ---- Contexts ----

const char *tg_context_statistic_name(tg_context_statistic_kind statistic) {
  static const char *const names[] = {"live_tensors", "bytes", "realizations", "compilations"};
  return (int)statistic >= 0 && (int)statistic < COUNT_OF(names) ? names[statistic] : NULL;
}

int64_t tg_context_statistic(const tg_context *context, tg_context_statistic_kind statistic) {
  if (!context) return 0;
  switch (statistic) {
    case TG_CONTEXT_LIVE_TENSORS: return context->tensors.count;
    case TG_CONTEXT_BYTES: return (int64_t)graph_held_bytes(context->graph);
    case TG_CONTEXT_REALIZATIONS: return context->realizations;
    case TG_CONTEXT_COMPILATIONS: return context->compilations;
    default: return 0;
  }
}

int tg_context_tensors(const tg_context *context, tg_tensor **found, int capacity) {
  if (!context) return 0;
  Handle *handle = context->tensors.first;
  for (int i = 0; found && handle && i < capacity; i++, handle = handle->next) found[i] = (tg_tensor *)handle;
  return context->tensors.count;
}

// ---- Leaves ----

typedef struct {
  Op op;
  tg_tensor *const *tensors;
  int count;
  tg_tensor **found;
  int capacity, found_count;
} Search;

static tg_tensor *tensor_at(tg_context *context, LayerInput source) {
  const Layer *layer = source.layer;
  const char *name = layer->results.items[source.result].name;
  bool is_named_leaf = !name && !layer->inputs.count && layer->results.count == 1;
  return tensor_new(context, source, is_named_leaf ? layer->name : name);
}

static void find_leaves(Arena *scratch, void *data) {
  Search *search = data;
  tg_context *context = check_same_context(search->tensors, search->count, "tensor");
  LayerList roots = {0};
  for (int i = 0; i < search->count; i++) PUSH(scratch, &roots, search->tensors[i]->layer);
  LayerList layers = graph_pending_layers(scratch, roots.items, roots.count);
  int count = 0;
  FOR_EACH (layer, &layers) {
    for (int i = 0; i < (*layer)->results.count; i++) {
      const Node *node = (*layer)->results.items[i].node;
      if (!node || node->op != search->op || node->layer != *layer) continue;
      if (search->found && count < search->capacity)
        search->found[count] = tensor_at(context, (LayerInput){*layer, i});
      count++;
    }
  }
  search->found_count = count;
}

static int find(Search search) {
  return run_with_scratch(find_leaves, &search, NULL) ? -1 : search.found_count;
}

int tg_find_inputs(tg_tensor *const *tensors, int count, tg_tensor **found, int capacity) {
  return find((Search){OP_INPUT, tensors, count, found, capacity});
}

int tg_find_variables(tg_tensor *const *tensors, int count, tg_tensor **found, int capacity) {
  return find((Search){OP_VARIABLE, tensors, count, found, capacity});
}

// ---- What made a tensor ----

static const Layer *layer_of(const tg_tensor *tensor) { return tensor ? tensor->layer : NULL; }

const char *tg_tensor_op(const tg_tensor *tensor) {
  if (!layer_of(tensor)) return NULL;
  const tg_op *op = tg_op_find(tensor->layer->op);
  return op ? op->name : scope_text(tensor->context, tensor->layer->op);
}

int tg_tensor_operand_count(const tg_tensor *tensor) {
  return layer_of(tensor) ? tensor->layer->inputs.count : 0;
}

tg_tensor *tg_tensor_operand(const tg_tensor *tensor, int index) {
  if (index < 0 || index >= tg_tensor_operand_count(tensor)) return NULL;
  if (!tensor->layer->inputs.items[index].layer) return NULL;
  Trap trap;
  if (TRAPPED(&trap, NULL)) return tensor_poisoned(tensor->context, caught_error());
  tg_tensor *operand = tensor_at(tensor->context, tensor->layer->inputs.items[index]);
  trap_leave(&trap);
  return operand;
}

tg_attribute *tg_tensor_attribute(const tg_tensor *tensor, int index) {
  if (!layer_of(tensor) || index < 0 || index >= tensor->layer->attributes.count) return NULL;
  return attribute_handle(tensor->context, &tensor->layer->attributes.items[index]);
}

// ---- Attributes ----

const char *tg_attribute_name(const tg_attribute *attribute) {
  return attribute ? attribute->value.name : NULL;
}

int tg_attribute_count(const tg_attribute *attribute) {
  return attribute && attribute->value.kind != HOLDS_TEXTS && attribute->value.kind != HOLDS_ARRAY
             ? attribute->value.count
             : 0;
}

static bool holds(const tg_attribute *attribute, AttributeKind kind, int index) {
  return index >= 0 && index < tg_attribute_count(attribute) && attribute->value.kind == kind;
}

double tg_attribute_as_number(const tg_attribute *attribute, int index) {
  if (holds(attribute, HOLDS_NUMBERS, index)) return attribute->value.numbers[index];
  if (holds(attribute, HOLDS_INTEGERS, index)) return (double)attribute->value.integers[index];
  int64_t value = 0;
  return holds(attribute, HOLDS_HANDLES, index) &&
                 tg_expr_is_constant(attribute->value.handles[index], &value)
             ? (double)value
             : NAN;
}

tg_expr *tg_attribute_as_expr(const tg_attribute *attribute, int index) {
  static const tg_error none = {TG_ERROR_ARGUMENT, "the attribute holds no integer or expression there"};
  if (holds(attribute, HOLDS_HANDLES, index)) return attribute->value.handles[index];
  if (holds(attribute, HOLDS_INTEGERS, index))
    return tg_expr_constant(attribute->context, attribute->value.integers[index]);
  return poisoned_expr(attribute ? attribute->context : NULL, &none);
}

static const char *value_text(Arena *arena, const Attribute *value) {
  Text text = {.arena = arena};
  if (value->kind == HOLDS_ARRAY && !array_validate(value->array, NULL))
    text_append_array(&text, value->array);
  if (value->is_list) text_append(&text, "[");
  for (int i = 0; i < value->count; i++) {
    if (i) text_append(&text, ", ");
    if (value->kind == HOLDS_INTEGERS) text_append(&text, "%" PRId64, value->integers[i]);
    if (value->kind == HOLDS_NUMBERS) text_append_number(&text, TG_F64, (Scalar){.f = value->numbers[i]});
    if (value->kind == HOLDS_HANDLES) text_append(&text, "%s", tg_expr_text(value->handles[i]));
    if (value->kind == HOLDS_TEXTS) text_append(&text, "%s", value->texts[i]);
  }
  if (value->is_list) text_append(&text, "]");
  return text_string(&text);
}

const char *tg_attribute_value_text(const tg_attribute *attribute) {
  if (!attribute) return NULL;
  if (attribute->error) return attribute->error->message;
  Trap trap;
  if (TRAPPED(&trap, NULL)) return NO_MEMORY_ERROR.message;
  const char *text = value_text(&attribute->context->arena, &attribute->value);
  trap_leave(&trap);
  return text;
}
