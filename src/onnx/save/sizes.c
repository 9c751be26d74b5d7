// Expressions become arithmetic on i64 tensors: scalars for sizes, and ranges that broadcast for indices.
#include "onnx/save/writer.h"

#include "onnx/storage.h"

typedef struct {
  Writer *w;
  int rank;     // of the tensor whose indices the expression uses
  Map indexed;  // from an expression with indices to its value
} Formula;

static SavedTensor evaluated(Formula *formula, Expr e);

void bind_symbol(Writer *w, Expr symbol, SavedTensor value) {
  map_put(w->arena, &w->body->sizes, symbol, COPY_ARRAY(w->arena, SavedTensor, &value, 1));
}

static SavedTensor integer(Formula *formula, Expr e) {
  return convert(formula->w, evaluated(formula, e), TG_I64);
}
static SavedTensor truth(Formula *formula, Expr e) {
  return convert(formula->w, evaluated(formula, e), TG_BOOL);
}

static SavedTensor index_range(Formula *formula, Expr index) {
  Writer *w = formula->w;
  SavedTensor range =
      emit(w, "Range", TG_I64, NO_ATTRIBUTES,
           VALUES(literal_integer(w, 0), integer(formula, index->operands[0]), literal_integer(w, 1)));
  int64_t axes[MAX_RANK];
  int count = formula->rank - 1 - index->slot;
  for (int i = 0; i < count; i++) axes[i] = i + 1;
  return count ? apply2(w, "Unsqueeze", range, literal_list(w, axes, count)) : range;
}

static SavedTensor term(Formula *formula, Expr sum, int i) {
  SavedTensor value = integer(formula, sum->operands[i]);
  int64_t coefficient = sum->coefficients[i];
  return coefficient == 1 ? value
                          : apply2(formula->w, "Mul", value, literal_integer(formula->w, coefficient));
}

static SavedTensor sum_of_terms(Formula *formula, Expr sum) {
  SavedTensor total = term(formula, sum, 0);
  for (int i = 1; i < sum->operand_count; i++)
    total = apply2(formula->w, "Add", total, term(formula, sum, i));
  return sum->value ? apply2(formula->w, "Add", total, literal_integer(formula->w, sum->value)) : total;
}

static SavedTensor folded(Formula *formula, const char *op, Expr e, SavedTensor (*operand)(Formula *, Expr)) {
  SavedTensor result = operand(formula, e->operands[0]);
  for (int i = 1; i < e->operand_count; i++)
    result = apply2(formula->w, op, result, operand(formula, e->operands[i]));
  return result;
}

// Mod floors, as expressions do, and Div truncates. Neither takes a divisor of 0.
static SavedTensor divided(Formula *formula, Expr e) {
  Writer *w = formula->w;
  Expr dividend = e->operands[0], divisor = e->operands[1];
  SavedTensor a = integer(formula, dividend), b = integer(formula, divisor), is_zero = {0};
  if (divisor->bounds.low <= 0 && divisor->bounds.high >= 0) {
    is_zero = test2(w, "Equal", b, literal_integer(w, 0));
    b = choose(w, is_zero, literal_integer(w, 1), b);
  }
  if (e->kind == EXPR_MOD) return apply2(w, "Mod", a, b);
  if (dividend->bounds.low < 0 || divisor->bounds.low < 0) a = apply2(w, "Sub", a, apply2(w, "Mod", a, b));
  SavedTensor quotient = apply2(w, "Div", a, b);
  return is_zero.name ? choose(w, is_zero, literal_integer(w, 0), quotient) : quotient;
}

static SavedTensor compared_with_zero(Formula *formula, const char *op, Expr e) {
  return test2(formula->w, op, integer(formula, e->operands[0]), literal_integer(formula->w, 0));
}

static SavedTensor selected(Formula *formula, Expr e) {
  SavedTensor condition = truth(formula, e->operands[0]), then = integer(formula, e->operands[1]);
  return choose(formula->w, condition, then, integer(formula, e->operands[2]));
}

// A symbol that nothing in the graph gives a value is the caller's to give.
static SavedTensor symbol_input(Writer *w, Expr symbol) {
  if (symbol->symbol->source)
    raise_error(TG_ERROR_INTERNAL, "the size '%s' is used before it is computed", symbol->symbol->name);
  const SavedTensor value = {fresh_name(w, symbol->symbol->name), TG_I64};
  OnnxPort port = {.name = value.name, .has_shape = true, .element_type = onnx_element_type(TG_I64)};
  put_message(&w->main.graph, GRAPH_INPUT, encode_port(w->arena, &port));
  map_put(w->arena, &w->main.sizes, symbol, COPY_ARRAY(w->arena, SavedTensor, &value, 1));
  return value;
}

// An i64, or a bool for a condition.
static SavedTensor computed(Formula *formula, Expr e) {
  switch (e->kind) {
    case EXPR_CONSTANT: return literal_integer(formula->w, e->value);
    case EXPR_SYMBOL: return symbol_input(formula->w, e);
    case EXPR_INDEX: return index_range(formula, e);
    case EXPR_SUM: return sum_of_terms(formula, e);
    case EXPR_PRODUCT: return folded(formula, "Mul", e, integer);
    case EXPR_DIV:
    case EXPR_MOD: return divided(formula, e);
    case EXPR_MIN: return folded(formula, "Min", e, integer);
    case EXPR_MAX: return folded(formula, "Max", e, integer);
    case EXPR_NONNEGATIVE: return compared_with_zero(formula, "GreaterOrEqual", e);
    case EXPR_ZERO: return compared_with_zero(formula, "Equal", e);
    case EXPR_NONZERO: return test1(formula->w, "Not", compared_with_zero(formula, "Equal", e));
    case EXPR_AND: return folded(formula, "And", e, truth);
    case EXPR_OR: return folded(formula, "Or", e, truth);
    case EXPR_SELECT: break;
  }
  return selected(formula, e);
}

static SavedTensor evaluated(Formula *formula, Expr e) {
  Writer *w = formula->w;
  const SavedTensor *known = map_get(&formula->indexed, e);
  for (const Body *body = w->body; body && !known; body = body->outer) known = map_get(&body->sizes, e);
  if (known) return *known;
  SavedTensor value = computed(formula, e);
  map_put(w->arena, e->indices ? &formula->indexed : &w->body->sizes, e,
          COPY_ARRAY(w->arena, SavedTensor, &value, 1));
  return value;
}

SavedTensor size_value(Writer *w, Expr size) { return integer(&(Formula){.w = w}, size); }
SavedTensor condition_value(Writer *w, Expr condition) { return truth(&(Formula){.w = w}, condition); }

SavedTensor size_list(Writer *w, const Expr *sizes, int count) {
  SavedTensors parts = {0};
  IntegerList run = {0};
  for (int i = 0; i < count; i++) {
    if (expr_is_constant(sizes[i])) {
      PUSH(w->arena, &run, sizes[i]->value);
      continue;
    }
    if (run.count) PUSH(w->arena, &parts, literal_list(w, run.items, run.count));
    run.count = 0;
    SavedTensor size = size_value(w, sizes[i]);
    PUSH(w->arena, &parts, apply2(w, "Unsqueeze", size, literal_list(w, TG_SIZES(0))));
  }
  if (run.count || !count) PUSH(w->arena, &parts, literal_list(w, run.items, run.count));
  if (parts.count == 1) return parts.items[0];
  return emit(w, "Concat", TG_I64, encode_int(w->arena, "axis", 0), parts.items, parts.count);
}

Narrow write_formula(Writer *w, const Shape *shape, Expr formula, tg_dtype dtype) {
  SavedTensor value = evaluated(&(Formula){.w = w, .rank = shape->rank}, formula);
  AxisSet axes = (AxisSet)formula->indices;
  return (Narrow){convert(w, value, dtype), axes ? shape->rank - __builtin_ctz(axes) : 0, axes, axes};
}
