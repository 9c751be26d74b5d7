// Attributes: making them for tg_apply, and reading them as the kind that an operation declares.
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "context/expr.h"
#include "context/operation.h"

// ---- Making ----

// A handle of the attribute's own scope, since the caller may release the one that it gave.
static tg_expr *copy_expr(tg_context *context, const tg_expr *expr) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return poisoned_expr(context, caught_error());
  tg_expr *copy = wrap_expr(context, unwrap_expr(context, expr));
  trap_leave(&trap);
  return copy;
}

// A handle holds one text, and no bare expression, since a collection would move that.
static Attribute for_handle(tg_context *context, Attribute value) {
  Arena *arena = &context->arena;
  if (value.kind == HOLDS_INTEGERS || value.kind == HOLDS_HANDLES)
    check_list(value.integers, value.count, "values");
  if (value.kind == HOLDS_ENCODED || (value.kind == HOLDS_TEXTS && value.is_list)) {
    Text text = {.arena = arena};
    for (int i = 0; i < value.count; i++)
      text_append(&text, "%s%s", i ? ", " : "",
                  value.kind == HOLDS_TEXTS ? value.texts[i] : value.encoded->what);
    return attribute_copy(
        arena, (Attribute){value.name, HOLDS_TEXTS, false, 1, .texts = (const char *[]){text_string(&text)}});
  }
  Attribute copy = attribute_copy(arena, value);
  if (value.kind != HOLDS_EXPRS && value.kind != HOLDS_HANDLES) return copy;
  tg_expr **handles = NEW_ARRAY(arena, tg_expr *, value.count);
  for (int i = 0; i < value.count; i++)
    handles[i] =
        value.kind == HOLDS_EXPRS ? wrap_expr(context, value.exprs[i]) : copy_expr(context, value.handles[i]);
  return (Attribute){copy.name, HOLDS_HANDLES, value.is_list, value.count, .handles = handles};
}

static const tg_error argument_error = {TG_ERROR_ARGUMENT,
                                        "an attribute has no context, no name or a bad list"};
static const tg_attribute faulty = {.error = &argument_error}, starved = {.error = &NO_MEMORY_ERROR};

tg_attribute *attribute_handle(tg_context *context, const Attribute *attribute) {
  if (!context || !attribute->name) return (tg_attribute *)&faulty;
  Trap trap;
  if (TRAPPED(&trap, NULL))
    return (tg_attribute *)(caught_error()->code == TG_ERROR_MEMORY ? &starved : &faulty);
  tg_attribute *handle = NEW(&context->arena, tg_attribute);
  *handle = (tg_attribute){context, for_handle(context, *attribute)};
  trap_leave(&trap);
  return handle;
}

static tg_attribute *named(tg_context *context, const char *name, Attribute value) {
  value.name = name;
  return attribute_handle(context, &value);
}

tg_attribute *tg_attribute_integer(tg_context *context, const char *name, int64_t value) {
  return named(context, name, given_integer(value));
}

tg_attribute *tg_attribute_integers(tg_context *context, const char *name, const int64_t *values, int count) {
  return named(context, name, (Attribute){NULL, HOLDS_INTEGERS, true, count, .integers = values});
}

tg_attribute *tg_attribute_number(tg_context *context, const char *name, double value) {
  return named(context, name, given_number(value));
}

tg_attribute *tg_attribute_exprs(tg_context *context, const char *name, tg_expr *const *values, int count) {
  return named(context, name, given_exprs(values, count));
}

tg_attribute *tg_attribute_text(tg_context *context, const char *name, const char *text) {
  return named(context, name, given_text(text));
}

tg_attribute *tg_attribute_array(tg_context *context, const char *name, tg_array array) {
  return named(context, name, given_array(&array));
}

Attribute unwrap_attribute(const tg_context *context, const tg_attribute *attribute) {
  if (attribute && attribute->error) raise_again(attribute->error);
  if (!attribute || attribute->context != context)
    raise_error(TG_ERROR_ARGUMENT, "an attribute is NULL or belongs to another context");
  return attribute->value;
}

// ---- Reading ----

static Attribute read_exprs(tg_context *context, Attribute given) {
  ExprPool *pool = context->graph->pool;
  if (given.kind == HOLDS_TEXTS) {
    ExprList list = expr_parse_list(&context->arena, pool, given.texts[0]);
    return (Attribute){NULL, HOLDS_EXPRS, true, list.count, .exprs = list.items};
  }
  if (given.kind != HOLDS_INTEGERS && given.kind != HOLDS_HANDLES)
    raise_error(TG_ERROR_ARGUMENT, "expected integers");
  check_list(given.integers, given.count, given.kind == HOLDS_HANDLES ? "expressions" : "integers");
  Expr *exprs = NEW_ARRAY(&context->arena, Expr, given.count);
  for (int i = 0; i < given.count; i++) {
    exprs[i] = given.kind == HOLDS_HANDLES ? unwrap_expr(context, given.handles[i])
                                           : expr_constant(pool, given.integers[i]);
    // A view's index expressions run over that view's axes, which mean nothing here.
    if (exprs[i]->indices) raise_error(TG_ERROR_ARGUMENT, "expected a size, got an expression with indices");
  }
  return (Attribute){NULL, HOLDS_EXPRS, true, given.count, .exprs = exprs};
}

static Attribute read_integers(tg_context *context, Attribute given) {
  if (given.kind == HOLDS_INTEGERS && !given.is_list)
    return (Attribute){NULL, HOLDS_INTEGERS, true, 1, .integers = given.integers};
  Attribute list = read_exprs(context, given);
  // One more, so that an empty list differs from none.
  int64_t *integers = NEW_ARRAY(&context->arena, int64_t, list.count + 1U);
  for (int i = 0; i < list.count; i++) {
    if (!expr_is_constant(list.exprs[i]))
      raise_error(TG_ERROR_ARGUMENT, "expected a constant, got %s",
                  expr_text(&context->arena, list.exprs[i]));
    integers[i] = list.exprs[i]->value;
  }
  return (Attribute){NULL, HOLDS_INTEGERS, true, list.count, .integers = integers};
}

static Attribute only_one(Attribute list) {
  if (list.count != 1) raise_error(TG_ERROR_ARGUMENT, "expected one value, got %d", list.count);
  list.is_list = false;
  return list;
}

static Attribute one_integer(tg_context *context, int64_t value) {
  return (Attribute){NULL, HOLDS_INTEGERS, false, 1,
                     .integers = COPY_ARRAY(&context->arena, int64_t, &value, 1)};
}

static Attribute one_number(tg_context *context, double value) {
  return (Attribute){NULL, HOLDS_NUMBERS, false, 1,
                     .numbers = COPY_ARRAY(&context->arena, double, &value, 1)};
}

static const char *choice_name(const Parameter *parameter, int64_t index) {
  if (parameter->kind == TG_ATTRIBUTE_FLAG) return index == 0 ? "false" : index == 1 ? "true" : NULL;
  return parameter->kind == TG_ATTRIBUTE_DTYPE ? tg_dtype_name((tg_dtype)index) : parameter->choices[index];
}

static Attribute read_choice(tg_context *context, const Parameter *parameter, Attribute given) {
  const char *text = given.kind == HOLDS_TEXTS ? given.texts[0] : NULL;
  int64_t index = text ? -1 : only_one(read_integers(context, given)).integers[0];
  for (int i = 0; choice_name(parameter, i); i++)
    if (text ? strcmp(text, choice_name(parameter, i)) == 0 : index == i) return one_integer(context, i);
  Text all = {.arena = &context->arena};
  for (int i = 0; choice_name(parameter, i); i++)
    text_append(&all, "%s%s", i ? ", " : "", choice_name(parameter, i));
  raise_error(TG_ERROR_ARGUMENT, "expected one of %s; got %s", text_string(&all),
              text ? text : arena_format(&context->arena, "%" PRId64, index));
}

static Attribute fallback_of(tg_context *context, const Parameter *parameter) {
  if (parameter->presence == REQUIRED) raise_error(TG_ERROR_ARGUMENT, "it is required");
  if (parameter->kind == TG_ATTRIBUTE_NUMBER) return one_number(context, parameter->fallback);
  return has_fallback(parameter) ? one_integer(context, (int64_t)parameter->fallback) : (Attribute){0};
}

static Attribute read_value(tg_context *context, const Parameter *parameter, Attribute given) {
  tg_error error;
  if (is_left_out(given)) return fallback_of(context, parameter);
  switch (parameter->kind) {
    case TG_ATTRIBUTE_FLAG:
    case TG_ATTRIBUTE_DTYPE:
    case TG_ATTRIBUTE_CHOICE: return read_choice(context, parameter, given);
    case TG_ATTRIBUTE_INTEGER: return only_one(read_integers(context, given));
    case TG_ATTRIBUTE_INTEGERS: return read_integers(context, given);
    case TG_ATTRIBUTE_EXPR: return only_one(read_exprs(context, given));
    case TG_ATTRIBUTE_EXPRS: return read_exprs(context, given);
    case TG_ATTRIBUTE_NUMBER:
      if (given.kind == HOLDS_NUMBERS) return only_one(given);
      return one_number(context, (double)only_one(read_integers(context, given)).integers[0]);
    case TG_ATTRIBUTE_ARRAY:
      if (given.kind != HOLDS_ARRAY) raise_error(TG_ERROR_ARGUMENT, "expected an array");
      if (array_validate(given.array, &error)) raise_again(&error);
      break;
    case TG_ATTRIBUTE_TEXT:
      if (given.kind != HOLDS_TEXTS) raise_error(TG_ERROR_ARGUMENT, "expected text");
      break;
    case TG_ATTRIBUTE_NONE: break;
  }
  return given;
}

Attribute read_attribute(tg_context *context, const Parameter *parameter, Attribute given) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    prefix_error(&error, "'%s'", parameter->name);
    raise_again(&error);
  }
  Attribute value = read_value(context, parameter, given);
  trap_leave(&trap);
  return value;
}

// An array is not recorded: the layer's result has it.
void record_attribute(Graph *graph, const Parameter *parameter, Attribute value) {
  if (is_left_out(value) || value.kind == HOLDS_ARRAY) return;
  bool is_named = parameter->kind == TG_ATTRIBUTE_DTYPE || parameter->kind == TG_ATTRIBUTE_CHOICE;
  Attribute recorded = is_named ? given_text(choice_name(parameter, value.integers[0])) : value;
  recorded.name = parameter->name;
  layer_add_attribute(graph, graph->layer, recorded);
  for (int i = 0; value.kind == HOLDS_EXPRS && i < value.count; i++) op_borrow_sizes(graph, value.exprs[i]);
}

// ---- For builders ----

Shape shape_at(const Application *use, int i) {
  Attribute sizes = use->values[i];
  if (sizes.count > TG_MAX_RANK)
    raise_error(TG_ERROR_LIMIT, "a rank of %d is above the limit of %d", sizes.count, TG_MAX_RANK);
  return shape_of(use->graph->pool, sizes.exprs, sizes.count);
}

AxisSet axes_at(const Application *use, int i) {
  Attribute axes = use->values[i];
  int rank = use->operands[0]->shape.rank;
  return axes.integers ? resolve_axes(axes.integers, axes.count, rank) : all_axes(rank);
}

double fraction_at(const Application *use, int i) {
  double value = number_at(use, i);
  if (!(value >= 0 && value <= 1))
    raise_error(TG_ERROR_ARGUMENT, "the %s must be from 0 to 1, not %g", use->op->attributes[i].name, value);
  return value;
}
