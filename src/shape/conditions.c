// Guards and assumptions.
#include <stdarg.h>
#include <stdio.h>

#include "shape/shape.h"

void require(Conditions *conditions, Expr condition, const char *format, ...) {
  // The count of an inner loop brings in the counter of an outer one.
  do condition = expr_for_all(condition);
  while (condition->has_counters);
  if (expr_is_constant(condition) && condition->value) return;
  if (conditions->iteration && !expr_is_constant(condition))
    condition = expr_or(expr_less(conditions->iteration, expr_constant(condition->pool, 0)), condition);
  if (expr_is(condition, 1)) return;
  FOR_EACH (guard, &conditions->guards) {
    if (guard->condition == condition) return;
  }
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
