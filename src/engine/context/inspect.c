// What a context holds, and what made a tensor.
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/integer.h"
#include "base/job.h"
#include "base/number_text.h"
#include "engine/ops/ops.h"
#include "engine/symbolic/expr.h"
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
  LayerList layers = layers_behind(scratch, search->tensors, search->count);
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
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) return tensor_poisoned(tensor->context, &error);
  tg_tensor *operand = tensor_at(tensor->context, tensor->layer->inputs.items[index]);
  trap_leave(&trap);
  return operand;
}

tg_attribute *tg_tensor_attribute(const tg_tensor *tensor, int index) {
  if (!layer_of(tensor) || index < 0 || index >= tensor->layer->options.count) return NULL;
  return attribute_of_option(tensor->context, &tensor->layer->options.items[index]);
}

// ---- Attributes ----

static Given given_in(const tg_attribute *attribute) { return attribute ? attribute->given : (Given){0}; }

const char *tg_attribute_name(const tg_attribute *attribute) { return attribute ? attribute->name : NULL; }

int tg_attribute_count(const tg_attribute *attribute) {
  Given given = given_in(attribute);
  return given.form == FORM_TEXT || given.form == FORM_ARRAY || given.form == FORM_NONE ? 0 : given.count;
}

static bool holds(const tg_attribute *attribute, int index) {
  return index >= 0 && index < tg_attribute_count(attribute);
}

static bool integer_at(Given given, int index, int64_t *value) {
  switch (given.form) {
    case FORM_INTEGER: *value = given.integer; return true;
    case FORM_INTEGERS: *value = given.integers[index]; return true;
    case FORM_EXPR: return tg_expr_is_constant(given.expr, value);
    case FORM_EXPRS: return tg_expr_is_constant(given.exprs[index], value);
    default: return false;
  }
}

double tg_attribute_as_number(const tg_attribute *attribute, int index) {
  if (!holds(attribute, index)) return NAN;
  if (attribute->given.form == FORM_NUMBER) return attribute->given.number;
  if (attribute->given.form == FORM_NUMBERS) return attribute->given.numbers[index];
  int64_t value = 0;
  return integer_at(attribute->given, index, &value) ? (double)value : NAN;
}

tg_expr *tg_attribute_as_expr(const tg_attribute *attribute, int index) {
  static const tg_error none = {TG_ERROR_ARGUMENT, "the attribute holds no integer or expression there"};
  tg_context *context = attribute ? attribute->context : NULL;
  Given given = given_in(attribute);
  int64_t value = 0;
  if (!holds(attribute, index)) return poisoned_expr(context, &none);
  if (given.form == FORM_EXPR) return (tg_expr *)given.expr;
  if (given.form == FORM_EXPRS) return given.exprs[index];
  return integer_at(given, index, &value) ? tg_expr_constant(context, value) : poisoned_expr(context, &none);
}

static void append_item(Text *text, const tg_attribute *attribute, int index) {
  Given given = attribute->given;
  int64_t value = 0;
  if (integer_at(given, index, &value)) {
    text_append(text, "%" PRId64, value);
  } else if (given.form == FORM_NUMBER || given.form == FORM_NUMBERS) {
    text_append_number(text, TG_F64, (Scalar){.f = tg_attribute_as_number(attribute, index)});
  } else {
    text_append(text, "%s", tg_expr_text(tg_attribute_as_expr(attribute, index)));
  }
}

static const char *value_text(const tg_attribute *attribute) {
  Given given = attribute->given;
  Text text = {.arena = &attribute->context->arena};
  if (given.form == FORM_ARRAY && !array_validate(given.array, NULL)) text_append_array(&text, given.array);
  bool is_list = given.form == FORM_INTEGERS || given.form == FORM_EXPRS || given.form == FORM_NUMBERS;
  if (is_list) text_append(&text, "[");
  for (int i = 0; holds(attribute, i); i++) {
    if (i) text_append(&text, ", ");
    append_item(&text, attribute, i);
  }
  if (is_list) text_append(&text, "]");
  return text_string(&text);
}

const char *tg_attribute_value_text(const tg_attribute *attribute) {
  if (!attribute) return NULL;
  if (attribute->error) return attribute->error->message;
  if (attribute->given.form == FORM_TEXT) return attribute->given.text;
  Trap trap;
  if (TRAPPED(&trap, NULL)) return NO_MEMORY_ERROR.message;
  const char *text = value_text(attribute);
  trap_leave(&trap);
  return text;
}
