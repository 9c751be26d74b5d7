// Attributes: making them for tg_apply, and reading them as the kind that an operation declares.
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "engine/ops/ops.h"
#include "engine/symbolic/expr.h"

// ---- Making ----

// A handle of the attribute's own scope, since the caller may release the one that it gave.
static tg_expr *copy_expr(tg_context *context, const tg_expr *expr) {
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) return poisoned_expr(context, &error);
  tg_expr *copy = wrap_expr(context, unwrap_expr(context, expr));
  trap_leave(&trap);
  return copy;
}

static Given copy_given(tg_context *context, Given given) {
  Arena *arena = &context->arena;
  if (given.form == FORM_INTEGERS) {
    check_list(given.integers, given.count, "integers");
    given.integers = COPY_ARRAY(arena, int64_t, given.integers, given.count);
  } else if (given.form == FORM_EXPRS) {
    check_list(given.exprs, given.count, "expressions");
    tg_expr **exprs = NEW_ARRAY(arena, tg_expr *, given.count);
    for (int i = 0; i < given.count; i++) exprs[i] = copy_expr(context, given.exprs[i]);
    given.exprs = exprs;
  } else if (given.form == FORM_NUMBERS) {
    given.numbers = COPY_ARRAY(arena, double, given.numbers, given.count);
  } else if (given.form == FORM_TEXT) {
    given.text = arena_format(arena, "%s", given.text);
  } else if (given.form == FORM_ARRAY) {
    given.array = COPY_ARRAY(arena, tg_array, given.array, 1);
  }
  return given;
}

static const tg_error argument_error = {TG_ERROR_ARGUMENT,
                                        "an attribute has no context, no name or a bad list"};
static const tg_attribute faulty = {.error = &argument_error}, starved = {.error = &NO_MEMORY_ERROR};

static tg_attribute *attribute_new(tg_context *context, const char *name, Given given) {
  if (!context || !name) return (tg_attribute *)&faulty;
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) return (tg_attribute *)(error.code == TG_ERROR_MEMORY ? &starved : &faulty);
  tg_attribute *attribute = NEW(&context->arena, tg_attribute);
  attribute->context = context;
  attribute->name = arena_format(&context->arena, "%s", name);
  attribute->given = copy_given(context, given);
  trap_leave(&trap);
  return attribute;
}

tg_attribute *tg_attribute_integer(tg_context *context, const char *name, int64_t value) {
  return attribute_new(context, name, given_integer(value));
}

tg_attribute *tg_attribute_integers(tg_context *context, const char *name, const int64_t *values, int count) {
  return attribute_new(context, name, (Given){FORM_INTEGERS, count, .integers = values});
}

tg_attribute *tg_attribute_number(tg_context *context, const char *name, double value) {
  return attribute_new(context, name, given_number(value));
}

tg_attribute *tg_attribute_exprs(tg_context *context, const char *name, tg_expr *const *values, int count) {
  return attribute_new(context, name, given_exprs(values, count));
}

tg_attribute *tg_attribute_text(tg_context *context, const char *name, const char *text) {
  return attribute_new(context, name, given_text(text));
}

tg_attribute *tg_attribute_array(tg_context *context, const char *name, tg_array array) {
  return attribute_new(context, name, (Given){FORM_ARRAY, 1, .array = &array});
}

static const char *joined_texts(Arena *arena, const LayerOption *option) {
  Text text = {.arena = arena};
  for (int i = 0; i < option->count; i++) text_append(&text, "%s%s", i ? ", " : "", option->texts[i]);
  return text_string(&text);
}

static Given given_of_exprs(tg_context *context, const LayerOption *option) {
  tg_expr **exprs = NEW_ARRAY(&context->arena, tg_expr *, option->count);
  for (int i = 0; i < option->count; i++) exprs[i] = wrap_expr(context, option->exprs[i]);
  return option->is_list ? given_exprs(exprs, option->count) : given_expr(exprs[0]);
}

static Given given_of_option(tg_context *context, const LayerOption *option) {
  switch (option->kind) {
    case OPTION_INTEGER:
      return option->is_list ? (Given){FORM_INTEGERS, option->count, .integers = option->integers}
                             : given_integer(option->integers[0]);
    case OPTION_NUMBER:
      return option->is_list ? (Given){FORM_NUMBERS, option->count, .numbers = option->numbers}
                             : given_number(option->numbers[0]);
    case OPTION_EXPR: return given_of_exprs(context, option);
    case OPTION_TEXT: return given_text(joined_texts(&context->arena, option));
    default: return given_text(option->encoded->what);
  }
}

tg_attribute *attribute_of_option(tg_context *context, const LayerOption *option) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return (tg_attribute *)&starved;
  Given given = given_of_option(context, option);
  trap_leave(&trap);
  return attribute_new(context, option->name, given);
}

// ---- Reading ----

static Value read_exprs(tg_context *context, Given given) {
  ExprPool *pool = context->graph->pool;
  if (given.form == FORM_TEXT) {
    ExprList list = expr_parse_list(&context->arena, pool, given.text);
    return (Value){list.count, .exprs = list.items};
  }
  if (given.form == FORM_NUMBER || given.form == FORM_NUMBERS || given.form == FORM_ARRAY)
    raise_error(TG_ERROR_ARGUMENT, "expected integers");
  if (given.form == FORM_INTEGERS) check_list(given.integers, given.count, "integers");
  if (given.form == FORM_EXPRS) check_list(given.exprs, given.count, "expressions");
  Expr *exprs = NEW_ARRAY(&context->arena, Expr, given.count);
  for (int i = 0; i < given.count; i++) {
    if (given.form == FORM_EXPR || given.form == FORM_EXPRS)
      exprs[i] = unwrap_expr(context, given.form == FORM_EXPR ? given.expr : given.exprs[i]);
    else
      exprs[i] = expr_constant(pool, given.form == FORM_INTEGER ? given.integer : given.integers[i]);
    // A view's index expressions run over that view's axes, which mean nothing here.
    if (exprs[i]->indices) raise_error(TG_ERROR_ARGUMENT, "expected a size, got an expression with indices");
  }
  return (Value){given.count, .exprs = exprs};
}

static Expr read_expr(tg_context *context, Given given) {
  Value list = read_exprs(context, given);
  if (list.count != 1) raise_error(TG_ERROR_ARGUMENT, "expected one value, got %d", list.count);
  return list.exprs[0];
}

static int64_t constant_of(tg_context *context, Expr e) {
  if (!expr_is_constant(e))
    raise_error(TG_ERROR_ARGUMENT, "expected a constant, got %s", expr_text(&context->arena, e));
  return e->value;
}

static int64_t read_integer(tg_context *context, Given given) {
  return given.form == FORM_INTEGER ? given.integer : constant_of(context, read_expr(context, given));
}

static Value read_integers(tg_context *context, Given given) {
  Value list = read_exprs(context, given);
  // One more, so that an empty list differs from none.
  int64_t *integers = NEW_ARRAY(&context->arena, int64_t, list.count + 1U);
  for (int i = 0; i < list.count; i++) integers[i] = constant_of(context, list.exprs[i]);
  return (Value){list.count, .integers = integers};
}

static int64_t read_choice(tg_context *context, Given given, const char *const *choices, int count) {
  int64_t index = given.form == FORM_TEXT ? -1 : read_integer(context, given);
  for (int i = 0; i < count; i++)
    if (given.form == FORM_TEXT ? strcmp(given.text, choices[i]) == 0 : index == i) return i;
  Text all = {.arena = &context->arena};
  for (int i = 0; i < count; i++) text_append(&all, "%s%s", i ? ", " : "", choices[i]);
  const char *got = given.form == FORM_TEXT ? given.text : arena_format(&context->arena, "%" PRId64, index);
  raise_error(TG_ERROR_ARGUMENT, "expected one of %s; got %s", text_string(&all), got);
}

static int64_t read_dtype(tg_context *context, Given given) {
  const char *names[DTYPE_COUNT];
  for (int i = 0; i < DTYPE_COUNT; i++) names[i] = dtype_name((tg_dtype)i);
  return read_choice(context, given, names, DTYPE_COUNT);
}

static const tg_array *read_array(Given given) {
  if (given.form != FORM_ARRAY) raise_error(TG_ERROR_ARGUMENT, "expected an array");
  tg_error error;
  if (array_validate(given.array, &error)) raise_again(&error);
  return given.array;
}

static Value fallback_value(const Parameter *parameter) {
  if (parameter->presence == REQUIRED) raise_error(TG_ERROR_ARGUMENT, "it is required");
  if (parameter->kind == TG_ATTRIBUTE_NUMBER) return (Value){.number = parameter->fallback};
  return (Value){.integer = (int64_t)parameter->fallback};
}

static Value read_value(tg_context *context, const Parameter *parameter, Given given) {
  static const char *const flags[] = {"false", "true"};
  if (given.form == FORM_NONE) return fallback_value(parameter);
  switch (parameter->kind) {
    case TG_ATTRIBUTE_FLAG: return (Value){.integer = read_choice(context, given, flags, 2)};
    case TG_ATTRIBUTE_INTEGER: return (Value){.integer = read_integer(context, given)};
    case TG_ATTRIBUTE_INTEGERS: return read_integers(context, given);
    case TG_ATTRIBUTE_NUMBER:
      return (Value){.number =
                         given.form == FORM_NUMBER ? given.number : (double)read_integer(context, given)};
    case TG_ATTRIBUTE_EXPR: return (Value){.expr = read_expr(context, given)};
    case TG_ATTRIBUTE_EXPRS: return read_exprs(context, given);
    case TG_ATTRIBUTE_DTYPE: return (Value){.integer = read_dtype(context, given)};
    case TG_ATTRIBUTE_CHOICE:
      return (Value){.integer = read_choice(context, given, parameter->choices, choice_count(parameter))};
    case TG_ATTRIBUTE_ARRAY: return (Value){.array = read_array(given)};
    default:
      if (given.form != FORM_TEXT) raise_error(TG_ERROR_ARGUMENT, "expected text");
      return (Value){.text = given.text};
  }
}

Value read_attribute(tg_context *context, const Parameter *parameter, Given given) {
  tg_error error;
  Trap trap;
  if (TRAPPED(&trap, &error)) {
    prefix_error(&error, "'%s'", parameter->name);
    raise_again(&error);
  }
  Value value = read_value(context, parameter, given);
  trap_leave(&trap);
  return value;
}

static const char *text_of(const Parameter *parameter, Value value) {
  if (parameter->kind == TG_ATTRIBUTE_DTYPE) return dtype_name((tg_dtype)value.integer);
  return parameter->kind == TG_ATTRIBUTE_CHOICE ? parameter->choices[value.integer] : value.text;
}

// An array is not recorded: the layer's result has it.
void record_attribute(Graph *graph, const Parameter *parameter, Value value) {
  LayerOption option = {parameter->name, OPTION_INTEGER, false, 1, .integers = &value.integer};
  const char *text = NULL;
  switch (parameter->kind) {
    case TG_ATTRIBUTE_FLAG:
    case TG_ATTRIBUTE_INTEGER: break;
    case TG_ATTRIBUTE_NUMBER:
      option = (LayerOption){option.name, OPTION_NUMBER, false, 1, .numbers = &value.number};
      break;
    case TG_ATTRIBUTE_INTEGERS:
      if (!value.integers) return;
      option = (LayerOption){option.name, OPTION_INTEGER, true, value.count, .integers = value.integers};
      break;
    case TG_ATTRIBUTE_EXPR:
      if (!value.expr) return;
      option = (LayerOption){option.name, OPTION_EXPR, false, 1, .exprs = &value.expr};
      break;
    case TG_ATTRIBUTE_EXPRS:
      if (!value.exprs && parameter->presence == OPTIONAL) return;
      option = (LayerOption){option.name, OPTION_EXPR, true, value.count, .exprs = value.exprs};
      break;
    case TG_ATTRIBUTE_ARRAY: return;
    default:
      text = text_of(parameter, value);
      if (!text) return;
      option = (LayerOption){option.name, OPTION_TEXT, false, 1, .texts = &text};
  }
  layer_add_option(graph, graph->layer, option);
}

Shape value_shape(const Application *application, int attribute) {
  Value sizes = application->values[attribute];
  if (sizes.count > TG_MAX_RANK)
    raise_error(TG_ERROR_LIMIT, "a rank of %d is above the limit of %d", sizes.count, TG_MAX_RANK);
  return shape_of(application->graph->pool, sizes.exprs, sizes.count);
}

AxisSet value_axes(const Application *application, int attribute) {
  Value axes = application->values[attribute];
  int rank = application->operands[0]->shape.rank;
  return axes.integers ? resolve_axes(axes.integers, axes.count, rank) : all_axes(rank);
}
