// The public functions on expressions.
#include "context/expr.h"

#include <inttypes.h>
#include <string.h>

#include "base/integer.h"

const tg_error NO_MEMORY_ERROR = {TG_ERROR_MEMORY, "out of memory"};
const tg_error NULL_ARGUMENT_ERROR = {TG_ERROR_ARGUMENT, "a context, an expression or a view is NULL"};

const tg_error *keep_error(tg_context *context, const tg_error *error) {
  if (error->code == TG_ERROR_MEMORY) return &NO_MEMORY_ERROR;
  if (!context) return &NULL_ARGUMENT_ERROR;
  Trap trap;
  if (TRAPPED(&trap, NULL)) return &NO_MEMORY_ERROR;
  const tg_error *kept = COPY_ARRAY(&context->arena, tg_error, error, 1);
  trap_leave(&trap);
  return kept;
}

tg_expr *wrap_expr(tg_context *context, Expr expr) {
  tg_expr *handle = handle_new(context, &context->exprs, sizeof *handle);
  handle->context = context;
  handle->expr = expr;
  return handle;
}

tg_expr *poisoned_expr(tg_context *context, const tg_error *error) {
  // Nothing writes to an expression, so these can be shared.
  static const tg_expr no_memory = {.error = &NO_MEMORY_ERROR},
                       null_argument = {.error = &NULL_ARGUMENT_ERROR};
  if (!context) return (tg_expr *)(error->code == TG_ERROR_MEMORY ? &no_memory : &null_argument);
  Trap trap;
  if (TRAPPED(&trap, NULL)) return (tg_expr *)&no_memory;
  tg_expr *poisoned = handle_new(context, &context->exprs, sizeof *poisoned + sizeof *error);
  trap_leave(&trap);
  poisoned->context = context;
  poisoned->error = memcpy(poisoned + 1, error, sizeof *error);
  return poisoned;
}

Expr unwrap_expr(const tg_context *context, const tg_expr *expr) {
  if (!expr) raise_error(TG_ERROR_ARGUMENT, "an expression is NULL");
  if (expr->error) raise_again(expr->error);
  if (expr->context != context) raise_error(TG_ERROR_ARGUMENT, "an expression belongs to another context");
  return expr->expr;
}

void check_list(const void *items, int count, const char *what) {
  if (count < 0) raise_error(TG_ERROR_ARGUMENT, "the number of %s is %d", what, count);
  if (count > 0 && !items) raise_error(TG_ERROR_ARGUMENT, "the list of %s is NULL", what);
}

static void add_replacement(Arena *arena, Substitution *substitution, Expr variable, Expr value) {
  // The index along an axis of size 1 is the constant 0.
  if (expr_is(variable, 0)) return;
  if (variable->kind != EXPR_SYMBOL && variable->kind != EXPR_INDEX)
    raise_error(TG_ERROR_ARGUMENT, "cannot replace %s, which is no symbol or index",
                expr_text(arena, variable));
  if (variable->bounds.low >= 0 && value->bounds.high < 0)
    raise_error(TG_ERROR_ARGUMENT, "cannot replace %s, which is at least 0, by %s",
                expr_text(arena, variable), expr_text(arena, value));
  for (int i = 0; i < substitution->variables.count; i++)
    if (substitution->variables.items[i] == variable && substitution->values.items[i] != value)
      raise_error(TG_ERROR_ARGUMENT, "%s has two replacements", expr_text(arena, variable));
  PUSH(arena, &substitution->variables, variable);
  PUSH(arena, &substitution->values, value);
}

Substitution unwrap_substitution(tg_context *context, tg_expr *const *variables, int variable_count,
                                 tg_expr *const *values, int value_count) {
  check_list((const void *)variables, variable_count, "variables");
  check_list((const void *)values, value_count, "replacements");
  if (variable_count != value_count)
    raise_error(TG_ERROR_ARGUMENT, "%d variables have %d replacements", variable_count, value_count);
  Substitution substitution = {0};
  for (int i = 0; i < variable_count; i++) {
    Expr variable = unwrap_expr(context, variables[i]);
    add_replacement(&context->arena, &substitution, variable, unwrap_expr(context, values[i]));
  }
  return substitution;
}

int64_t bound_value(const char *name, const tg_binding *bindings, int count) {
  check_list(bindings, count, "bindings");
  const tg_binding *found = NULL;
  for (int i = 0; i < count; i++) {
    if (!bindings[i].name) raise_error(TG_ERROR_ARGUMENT, "binding %d has no name", i);
    if (strcmp(bindings[i].name, name) != 0) continue;
    if (found && found->value != bindings[i].value)
      raise_error(TG_ERROR_ARGUMENT, "'%s' is bound to both %" PRId64 " and %" PRId64, name, found->value,
                  bindings[i].value);
    found = &bindings[i];
  }
  if (!found) raise_error(TG_ERROR_ARGUMENT, "'%s' has no value", name);
  if (found->value < 0)
    raise_error(TG_ERROR_ARGUMENT, "'%s' must be at least 0, and is bound to %" PRId64, name, found->value);
  return found->value;
}

// ---- Building ----

// The arguments of any builder.
typedef struct Request {
  Expr (*build)(const struct Request *request, const Expr *operands);
  tg_context *context;  // where there are no operands
  int operand_count;
  tg_expr *operands[3];
  Expr (*binary)(Expr a, Expr b);
  int64_t value;
  const char *text;
  tg_expr *const *variables, *const *replacements;
  int variable_count, replacement_count;
} Request;

static tg_expr *fulfil(const Request *request) {
  Expr operands[COUNT_OF(request->operands)];
  for (int i = 0; i < request->operand_count; i++)
    operands[i] = unwrap_expr(request->context, request->operands[i]);
  if (!request->context) raise_again(&NULL_ARGUMENT_ERROR);
  return wrap_expr(request->context, request->build(request, operands));
}

static tg_expr *trapped(const Request *request) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return poisoned_expr(request->context, caught_error());
  tg_expr *result = fulfil(request);
  trap_leave(&trap);
  return result;
}

static tg_expr *build(Request request) {
  for (int i = 0; i < request.operand_count && !request.context; i++)
    if (request.operands[i]) request.context = request.operands[i]->context;
  return trapped(&request);
}

static ExprPool *pool_of(const Request *request) { return request->context->graph->pool; }

static Expr build_constant(const Request *request, const Expr *operands) {
  (void)operands;
  return expr_constant(pool_of(request), request->value);
}

static Expr build_symbol(const Request *request, const Expr *operands) {
  (void)operands;
  if (!request->text) raise_error(TG_ERROR_ARGUMENT, "the name of a symbol is NULL");
  return expr_symbol(pool_of(request), request->text);
}

static Expr build_from_text(const Request *request, const Expr *operands) {
  (void)operands;
  if (!request->text) raise_error(TG_ERROR_ARGUMENT, "the text of an expression is NULL");
  return expr_parse(pool_of(request), request->text);
}

static Expr build_binary(const Request *request, const Expr *operands) {
  return request->binary(operands[0], operands[1]);
}

static Expr build_not(const Request *request, const Expr *operands) {
  (void)request;
  return expr_not(operands[0]);
}

static Expr build_select(const Request *request, const Expr *operands) {
  (void)request;
  return expr_select(operands[0], operands[1], operands[2]);
}

static Expr build_substituted(const Request *request, const Expr *operands) {
  Substitution pairs = unwrap_substitution(request->context, request->variables, request->variable_count,
                                           request->replacements, request->replacement_count);
  return expr_substitute(operands[0], pairs.variables.items, pairs.values.items, pairs.values.count);
}

static Expr build_simplified(const Request *request, const Expr *operands) {
  Rewriter rewriter = {.arena = &request->context->arena, .pool = pool_of(request)};
  if (!rewriter_assume(&rewriter, operands[1]))
    raise_error(TG_ERROR_ARGUMENT, "cannot simplify under a condition that never holds");
  return expr_rewrite(&rewriter, operands[0]);
}

tg_expr *tg_expr_constant(tg_context *context, int64_t value) {
  return build((Request){build_constant, context, .value = value});
}

tg_expr *tg_expr_symbol(tg_context *context, const char *name) {
  return build((Request){build_symbol, context, .text = name});
}

tg_expr *tg_expr_parse(tg_context *context, const char *text) {
  return build((Request){build_from_text, context, .text = text});
}

tg_expr *tg_expr_unknown(tg_context *context) { return tg_expr_parse(context, "?"); }

static tg_expr *binary(Expr (*apply)(Expr, Expr), tg_expr *a, tg_expr *b) {
  return build((Request){build_binary, .operand_count = 2, .operands = {a, b}, .binary = apply});
}

tg_expr *tg_expr_add(tg_expr *a, tg_expr *b) { return binary(expr_add, a, b); }
tg_expr *tg_expr_sub(tg_expr *a, tg_expr *b) { return binary(expr_sub, a, b); }
tg_expr *tg_expr_mul(tg_expr *a, tg_expr *b) { return binary(expr_mul, a, b); }
tg_expr *tg_expr_div(tg_expr *a, tg_expr *b) { return binary(expr_div, a, b); }
tg_expr *tg_expr_mod(tg_expr *a, tg_expr *b) { return binary(expr_mod, a, b); }
tg_expr *tg_expr_min(tg_expr *a, tg_expr *b) { return binary(expr_min, a, b); }
tg_expr *tg_expr_max(tg_expr *a, tg_expr *b) { return binary(expr_max, a, b); }
tg_expr *tg_expr_less(tg_expr *a, tg_expr *b) { return binary(expr_less, a, b); }
tg_expr *tg_expr_less_equal(tg_expr *a, tg_expr *b) { return binary(expr_less_equal, a, b); }
tg_expr *tg_expr_equal(tg_expr *a, tg_expr *b) { return binary(expr_equal, a, b); }
tg_expr *tg_expr_and(tg_expr *a, tg_expr *b) { return binary(expr_and, a, b); }
tg_expr *tg_expr_or(tg_expr *a, tg_expr *b) { return binary(expr_or, a, b); }

tg_expr *tg_expr_not(tg_expr *condition) {
  return build((Request){build_not, .operand_count = 1, .operands = {condition}});
}

tg_expr *tg_expr_select(tg_expr *condition, tg_expr *then, tg_expr *otherwise) {
  return build((Request){build_select, .operand_count = 3, .operands = {condition, then, otherwise}});
}

tg_expr *tg_expr_substitute(tg_expr *expr, tg_expr *const *variables, int variable_count,
                            tg_expr *const *replacements, int replacement_count) {
  return build((Request){build_substituted, .operand_count = 1, .operands = {expr}, .variables = variables,
                         .variable_count = variable_count, .replacements = replacements,
                         .replacement_count = replacement_count});
}

tg_expr *tg_expr_simplify(tg_expr *expr, tg_expr *condition) {
  return build((Request){build_simplified, .operand_count = 2, .operands = {expr, condition}});
}

// ---- Asking ----

static const tg_error *error_of(const tg_expr *expr) { return expr ? expr->error : &NULL_ARGUMENT_ERROR; }

tg_status tg_expr_status(const tg_expr *expr, tg_error *error) {
  return error_of(expr) ? copy_error(error, error_of(expr)) : TG_OK;
}

bool tg_expr_same(const tg_expr *a, const tg_expr *b) {
  return !error_of(a) && !error_of(b) && a->expr == b->expr;
}

bool tg_expr_is_constant(const tg_expr *expr, int64_t *value) {
  if (error_of(expr)) return false;
  if (!expr_is_constant(expr->expr)) {
    expr->context->wanted_number = true;
    return false;
  }
  if (value) *value = expr->expr->value;
  return true;
}

tg_status tg_expr_bounds(const tg_expr *expr, int64_t *low, int64_t *high, tg_error *error) {
  if (error_of(expr)) return copy_error(error, error_of(expr));
  if (low) *low = expr->expr->bounds.low;
  if (high) *high = expr->expr->bounds.high;
  return TG_OK;
}

const char *tg_expr_text(const tg_expr *expr) {
  if (error_of(expr)) return error_of(expr)->message;
  Trap trap;
  if (TRAPPED(&trap, NULL)) return NO_MEMORY_ERROR.message;
  const char *text = expr_text(&expr->context->arena, expr->expr);
  trap_leave(&trap);
  return text;
}

// The questions below may come in a loop, so they work in an arena of their own.

static const char *find_symbol_name(Arena *scratch, Expr e, int index) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return NULL;
  ExprList symbols = {0};
  expr_collect_symbols(scratch, e, &symbols);
  trap_leave(&trap);
  return index >= 0 && index < symbols.count ? symbols.items[index]->symbol->name : NULL;
}

const char *tg_expr_symbol_name(const tg_expr *expr, int index) {
  if (error_of(expr)) return NULL;
  Arena scratch = {0};
  const char *name = find_symbol_name(&scratch, expr->expr, index);
  arena_free(&scratch);
  return name ? scope_text(expr->context, name) : NULL;
}

static int64_t evaluate(Arena *scratch, Expr e, const tg_binding *bindings, int count) {
  check_list(bindings, count, "bindings");
  ExprList symbols = {0};
  expr_collect_symbols(scratch, e, &symbols);
  int64_t *values = NEW_ARRAY(scratch, int64_t, symbols.count), indices[INDEX_SLOTS] = {0};
  for (int i = 0; i < symbols.count; i++)
    values[i] = bound_value(symbols.items[i]->symbol->name, bindings, count);
  for (int slot = 0; slot < INDEX_SLOTS; slot++)
    if (e->indices & bit(slot))
      indices[slot] = bound_value(arena_format(scratch, "i%d", slot), bindings, count);
  return expr_evaluate(e, &(Bindings){symbols.items, values, symbols.count, indices});
}

static bool try_evaluate(Arena *scratch, Expr e, const tg_binding *bindings, int count, int64_t *value,
                         tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  *value = evaluate(scratch, e, bindings, count);
  trap_leave(&trap);
  return true;
}

tg_status tg_expr_evaluate(const tg_expr *expr, const tg_binding *bindings, int binding_count, int64_t *value,
                           tg_error *error) {
  if (error_of(expr)) return copy_error(error, error_of(expr));
  if (!value) return set_error(error, TG_ERROR_ARGUMENT, "the place for the value is NULL");
  Arena scratch = {0};
  tg_error failure;
  bool evaluated = try_evaluate(&scratch, expr->expr, bindings, binding_count, value, &failure);
  arena_free(&scratch);
  return evaluated ? TG_OK : copy_error(error, &failure);
}
