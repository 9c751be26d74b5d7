// Applies any operation of the library's table, going by what the table says of it.
#include <stdarg.h>
#include <string.h>

#include "evaluate.h"

static bool is_named(const tg_op *op, const char *name) { return strcmp(tg_op_name(op), name) == 0; }

int find_attribute(const tg_op *op, const char *name) {
  for (int i = 0; tg_op_attribute_name(op, i); i++)
    if (strcmp(tg_op_attribute_name(op, i), name) == 0) return i;
  return -1;
}

static int operand_count(const tg_op *op) {
  int count = 0;
  while (tg_op_operand_name(op, count)) count++;
  return count;
}

// ---- Parameters ----

// Those that must be given come before the others, and the dtype and the name last. arange keeps Python's
// order.
static int attribute_turn(const tg_op *op, int attribute) {
  const char *name = tg_op_attribute_name(op, attribute);
  if (strcmp(name, "name") == 0) return 3;
  if (strcmp(name, "dtype") == 0) return 2;
  return !tg_op_attribute_is_required(op, attribute) && !is_named(op, "arange");
}

Signature operation_signature(const tg_op *op) {
  Signature signature = {tg_op_name(op), .rest = -1, .takes_aliases = true};
  for (; tg_op_operand_name(op, signature.count); signature.count++) {
    signature.parameters[signature.count] = tg_op_operand_name(op, signature.count);
    signature.is_required[signature.count] = signature.count < tg_op_required_operands(op);
  }
  for (int turn = 0; turn <= 3; turn++) {
    for (int i = 0; tg_op_attribute_name(op, i); i++) {
      if (attribute_turn(op, i) != turn) continue;
      signature.is_required[signature.count] = turn < 3 && tg_op_attribute_is_required(op, i);
      signature.parameters[signature.count++] = tg_op_attribute_name(op, i);
    }
  }
  return signature;
}

// An operation with its arguments, by parameter.
typedef struct {
  const tg_op *op;
  Signature signature;
  int operand_count;
  Value *given[PARAMETER_LIMIT];
} Application;

static tg_attribute_kind kind_at(const Application *application, int parameter) {
  if (parameter < application->operand_count || parameter >= application->signature.count)
    return TG_ATTRIBUTE_NONE;
  return tg_op_attribute_kind(application->op,
                              find_attribute(application->op, application->signature.parameters[parameter]));
}

// A dtype or a string goes to the parameter that takes one, wherever it stands. Else -1.
static int parameter_by_kind(const Application *application, const Value *value) {
  for (int i = application->operand_count; i < application->signature.count; i++) {
    tg_attribute_kind kind = kind_at(application, i);
    tg_dtype dtype;
    bool is_dtype = value->kind == VALUE_DTYPE || value->kind == VALUE_BUILTIN ||
                    (value->kind == VALUE_TEXT && find_dtype(value->text, &dtype));
    bool is_text = value->kind == VALUE_TEXT && (kind == TG_ATTRIBUTE_TEXT || kind == TG_ATTRIBUTE_CHOICE);
    if (!application->given[i] && (is_dtype ? kind == TG_ATTRIBUTE_DTYPE : is_text)) return i;
  }
  return -1;
}

// Whether the arguments that follow join this one in a list, as in reshape(x, 2, 3) and concat(a, b).
static bool gathers(const Application *application, int parameter, const Value *first) {
  if (is_sequence(first) || !is_given(first)) return false;
  if (parameter < application->operand_count)
    return tg_op_is_variadic(application->op) && parameter == application->operand_count - 1;
  tg_attribute_kind kind = kind_at(application, parameter), next = kind_at(application, parameter + 1);
  return (kind == TG_ATTRIBUTE_EXPRS || kind == TG_ATTRIBUTE_INTEGERS) &&
         (next == TG_ATTRIBUTE_NONE || next == TG_ATTRIBUTE_DTYPE);
}

// Optional operands that must not take the places of the attributes after them.
static bool needs_keyword(const char *parameter) {
  return strcmp(parameter, "class_weights") == 0 || strcmp(parameter, "when") == 0;
}

static void bind_positional(Session *session, Application *application, const Value *positional) {
  Value *gathered = NULL;
  for (int i = 0, next = 0; i < positional->count; i++) {
    Value *value = positional->items[i];
    int parameter = parameter_by_kind(application, value);
    if (parameter < 0 && gathered) {
      container_add(gathered, value);
      continue;
    }
    while (next < application->signature.count &&
           (application->given[next] || needs_keyword(application->signature.parameters[next])))
      next++;
    if (parameter < 0 && next == application->signature.count)
      refuse(session, "%s takes at most %d arguments, and got %d", application->signature.name, next,
             positional->count);
    if (parameter < 0 && gathers(application, next, value))
      value = gathered = container_add(value_new(session, VALUE_LIST), value);
    application->given[parameter < 0 ? next : parameter] = value;
  }
}

// An input or a variable takes the name that it is assigned to.
static void supply_name(Session *session, Application *application, const char *target) {
  int parameter = find_parameter(&application->signature, "name");
  if (parameter < 0 || is_given(application->given[parameter])) return;
  if (!target) target = formatted(session, "%s_%d", tg_op_name(application->op), ++session->nameless);
  application->given[parameter] = text_value(session, VALUE_TEXT, target);
}

// ---- Operands and attributes ----

static Value *operands_of(Session *session, const Application *application) {
  Value *operands = value_new(session, VALUE_LIST);
  for (int i = 0; i < application->operand_count; i++) {
    Value *given = application->given[i];
    if (!given && tg_op_is_variadic(application->op) && i >= tg_op_required_operands(application->op)) break;
    bool is_list = given && is_sequence(given) && tg_op_is_variadic(application->op) &&
                   i == application->operand_count - 1;
    for (int j = 0; j < (is_list ? given->count : 1); j++) {
      container_add(operands, is_list ? given->items[j] : given ? given : none_value(session));
    }
  }
  tg_tensor **partners = temporary(session, (size_t)operands->count, sizeof(tg_tensor *));
  for (int i = 0; i < operands->count; i++)
    partners[i] = operands->items[i]->kind == VALUE_TENSOR ? operands->items[i]->tensor : NULL;
  tg_dtype of_floats = tg_literal_dtype(partners, operands->count);
  Value *tensors = value_new(session, VALUE_LIST);
  for (int i = 0; i < operands->count; i++) {
    Value *operand = operands->items[i], *tensor = is_given(operand) ? to_tensor(session, operand) : operand;
    if (of_floats != TG_F32 && is_sequence(operand) && tg_tensor_dtype(tensor->tensor) == TG_F32)
      tensor = to_tensor_of(session, operand, of_floats);
    container_add(tensors, tensor);
  }
  return tensors;
}

// In a shape, a string names a symbol, and None is a size without a name.
static tg_expr *size_of(Session *session, Value *value, bool is_shape) {
  if (is_shape && value->kind == VALUE_TEXT) return to_expr(session, declare_symbol(session, value->text));
  return is_shape && value->kind == VALUE_NONE ? tg_expr_unknown(session->context) : to_expr(session, value);
}

static tg_attribute *sizes_attribute(Session *session, const char *name, Value *value, Lineage *lineage) {
  bool is_list = is_sequence(value) || value->kind == VALUE_RANGE ||
                 (value->kind == VALUE_TENSOR && tg_tensor_rank(value->tensor));
  Value *items =
      is_list ? to_items(session, value, VALUE_LIST) : container_add(value_new(session, VALUE_LIST), value);
  tg_expr **sizes = temporary(session, (size_t)items->count, sizeof(tg_expr *));
  for (int i = 0; i < items->count; i++) {
    sizes[i] = size_of(session, items->items[i], strcmp(name, "shape") == 0);
    lineage->is_open |= !tg_expr_is_constant(sizes[i], NULL);
  }
  return tg_attribute_exprs(session->context, name, sizes, items->count);
}

static tg_attribute *attribute_of(Session *session, const char *name, tg_attribute_kind kind, Value *value,
                                  Lineage *lineage) {
  tg_context *context = session->context;
  switch (kind) {
    case TG_ATTRIBUTE_FLAG:
      if (!is_whole(to_item(session, value)))
        refuse(session, "'%s' is True or False, not %s", name, kind_text(value));
      return tg_attribute_integer(context, name, to_truth(session, value));
    case TG_ATTRIBUTE_NUMBER: return tg_attribute_number(context, name, to_number(session, value));
    case TG_ATTRIBUTE_DTYPE: return tg_attribute_integer(context, name, to_dtype(session, value));
    case TG_ATTRIBUTE_CHOICE:
    case TG_ATTRIBUTE_TEXT: return tg_attribute_text(context, name, to_text(session, value));
    case TG_ATTRIBUTE_ARRAY: return tg_attribute_array(context, name, *to_array(session, value));
    default: return sizes_attribute(session, name, value, lineage);
  }
}

// ---- Applying ----

Value *results_of(Session *session, tg_tensor *first, Lineage lineage) {
  Value *results = container_add(value_new(session, VALUE_TUPLE), tensor_value(session, first, lineage));
  for (int i = 1; i < tg_result_count(first); i++)
    container_add(results, tensor_value(session, tg_result(first, i), lineage));
  return results;
}

// What the table does not say.
static void adjust_lineage(const tg_op *op, Lineage *lineage) {
  if (is_named(op, "input")) *lineage = (Lineage){.is_open = true};
  if (is_named(op, "variable") || is_named(op, "variable_zeros"))
    *lineage = (Lineage){.reads_variables = true};
  if (is_named(op, "stop_gradient")) {
    lineage->is_stale = false;
    lineage->cut_at = 0;
  }
  lineage->assigns |= is_named(op, "assign") || is_named(op, "batch_norm_training");
  lineage->reads_variables |= is_named(op, "dropout");  // the generator
}

// As in NumPy, random numbers are drawn and variables assigned at once, if nothing is missing for it.
// Numbers alone give a number.
static Value *settle(Session *session, const Application *application, Value *result) {
  const tg_op *op = application->op;
  if (result->lineage.is_open) return result;
  if (is_named(op, "assign")) return compute(session, result);
  if (is_named(op, "randn") || is_named(op, "normal") || is_named(op, "uniform")) {
    Value *draw = compute(session, result);
    draw->lineage = (Lineage){.is_random = true};
    return draw;
  }
  tg_dtype dtype = tg_tensor_dtype(result->tensor);
  bool is_number =
      application->operand_count && !result->lineage.reads_variables && !tg_tensor_rank(result->tensor) &&
      (dtype == TG_F64 || dtype == TG_I64 || dtype == TG_BOOL) && find_attribute(op, "dtype") < 0;
  for (int i = 0; i < application->operand_count; i++)
    is_number &= !application->given[i] || application->given[i]->kind <= VALUE_NUMBER;
  return is_number ? to_item(session, result) : result;
}

// The tensors of a loop's body have no values, and those that its end gives have them again.
static void follow_bodies(Session *session, const tg_op *op, const Value *operands, Lineage *lineage) {
  if (is_named(op, "loop_state") || is_named(op, "each_row") || is_named(op, "branch_on")) {
    lineage->begun_at = ++session->clock;
    if (!lineage->in_body_since) lineage->in_body_since = lineage->begun_at;
  }
  bool ends =
      is_named(op, "scan") || is_named(op, "while_loop") || is_named(op, "cond") || is_named(op, "vmap");
  if (ends && operands->count && operands->items[0]->lineage.begun_at <= lineage->in_body_since)
    lineage->in_body_since = 0;
}

static bool has_known_shape(tg_tensor *tensor) {
  for (int axis = 0; axis < tg_tensor_rank(tensor); axis++)
    if (!tg_expr_is_constant(tg_tensor_size(tensor, axis), NULL)) return false;
  return true;
}

// Where nothing is missing, a size that depends on values is found at once. Floats keep their history.
static void find_sizes(Session *session, Value *results) {
  tg_tensor *computed = NULL;
  for (int i = 0; i < results->count; i++) {
    Value *result = results->items[i];
    if (!can_compute(result->lineage) || has_known_shape(result->tensor)) continue;
    bool assigns = result->lineage.assigns;
    if (!computed && assigns) preserve_readers(session, &result->tensor, 1);
    if (!computed) computed = tg_realize_all(tensors_in(session, results), results->count, NULL);
    tg_tensor *values = tensor_value(session, tg_result(computed, i), (Lineage){0})->tensor;
    if (dtype_is_float(tg_tensor_dtype(values)) && !assigns) {
      value_replace_tensor(result, tg_reshape(result->tensor, tg_tensor_shape_text(values)));
    } else {
      value_replace_tensor(result, values);
      result->lineage = assigns ? lineage_after_cut(session, result->lineage) : (Lineage){0};
    }
  }
}

static Value *apply(Session *session, const Application *application) {
  Value *operands = operands_of(session, application);
  Lineage lineage = lineage_of(session, operands->items, operands->count);
  if (is_named(application->op, "variable") && is_given(operands->items[0]))
    note_reading(session, operands->items[0]);
  tg_tensor **tensors = temporary(session, (size_t)operands->count, sizeof(tg_tensor *));
  for (int i = 0; i < operands->count; i++)
    tensors[i] = is_given(operands->items[i]) ? operands->items[i]->tensor : NULL;
  tg_attribute **attributes =
      temporary(session, (size_t)application->signature.count, sizeof(tg_attribute *));
  int count = 0;
  for (int i = application->operand_count; i < application->signature.count; i++) {
    const char *name = application->signature.parameters[i];
    Value *given = application->given[i];
    if (is_given(given)) {
      attributes[count++] = attribute_of(session, name, kind_at(application, i), given, &lineage);
    } else if (given && strcmp(name, "axis") == 0) {  // elsewhere None stands for the default
      attributes[count++] = tg_attribute_text(session->context, name, "None");
    }
  }
  adjust_lineage(application->op, &lineage);
  follow_bodies(session, application->op, operands, &lineage);
  tg_tensor *first =
      tg_op_apply(session->context, application->op, tensors, operands->count, attributes, count);
  Value *results = results_of(session, first, lineage);
  find_sizes(session, results);
  bool is_list = is_named(application->op, "nonzero") || is_named(application->op, "split") ||
                 is_named(application->op, "split_evenly") ||
                 is_named(application->op, "clip_by_global_norm");
  return results->count > 1 || is_list ? results : settle(session, application, results->items[0]);
}

Value *call_operation(Session *session, const tg_op *op, Arguments arguments) {
  int mark = deferred_mark(session);
  Application *application = temporary(session, 1, sizeof *application);
  application->op = op;
  application->signature = operation_signature(op);
  application->operand_count = operand_count(op);
  bind_positional(session, application, arguments.positional);
  bind_keywords(session, &application->signature, arguments.keywords, application->given);
  supply_name(session, application, arguments.target);
  return unwind_but(session, mark, apply(session, application));
}

Value *operate(Session *session, const char *name, ...) {
  Arguments arguments = arguments_new(session);
  va_list list;
  va_start(list, name);
  for (Value *argument; (argument = va_arg(list, Value *));) container_add(arguments.positional, argument);
  va_end(list);
  return call_operation(session, tg_op_find(name), arguments);
}
