// Guards, assumptions and ceilings.
#include <stdarg.h>
#include <stdio.h>

#include "shape/shape.h"

static bool is_listed(const GuardList *guards, Expr condition) {
  FOR_EACH (guard, guards) {
    if (guard->condition == condition) return true;
  }
  return false;
}

static Expr unless_skipped(const Conditions *conditions, Expr condition) {
  if (!conditions->iteration) return condition;
  return expr_or(expr_less(conditions->iteration, expr_constant(condition->pool, 0)), condition);
}

void require(Conditions *conditions, Expr condition, const char *format, ...) {
  // The count of an inner loop brings in the counter of an outer one.
  do condition = expr_for_all(condition);
  while (condition->has_counters);
  if (expr_is_constant(condition) && condition->value) return;
  if (!expr_is_constant(condition)) condition = unless_skipped(conditions, condition);
  if (expr_is(condition, 1) || is_listed(&conditions->guards, condition)) return;
  tg_error failure = {.code = TG_ERROR_SHAPE};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(failure.message, sizeof failure.message, format, arguments);
  va_end(arguments);
  if (expr_is_constant(condition)) raise_again(&failure);
  PUSH(conditions->arena, &conditions->guards,
       (Guard){condition, arena_format(conditions->arena, "%s", failure.message)});
}

void assume(Conditions *conditions, Expr condition) {
  if (expr_is_constant(condition) || condition->indices || condition->has_counters) return;
  FOR_EACH (assumption, &conditions->assumptions) {
    if (*assumption == condition) return;
  }
  PUSH(conditions->arena, &conditions->assumptions, condition);
}

void require_ceiling(Conditions *conditions, Expr size, int64_t most) {
  Expr condition = expr_less_equal(size, expr_constant(size->pool, most));
  pass_ceiling(conditions, expr_and(condition, expr_less_equal(expr_constant(size->pool, -most), size)));
}

void pass_ceiling(Conditions *conditions, Expr condition) {
  if (condition->has_sources) condition = unless_skipped(conditions, condition);
  if (expr_is(condition, 1) || is_listed(&conditions->ceilings, condition)) return;
  PUSH(conditions->arena, &conditions->ceilings,
       (Guard){condition, "integer arithmetic on sizes must stay within 64 bits"});
}
