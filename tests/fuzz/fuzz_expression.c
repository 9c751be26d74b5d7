// Parses a list of expressions. Each must stay within its bounds, and keep its value when printed and read
// back.
#include "library.h"
#include "symbolic/expr.h"

static void check_at(Arena *arena, Expr e, Expr reread, unsigned point) {
  ExprList symbols = {0};
  expr_collect_symbols(arena, e, &symbols);
  int64_t *values = NEW_ARRAY(arena, int64_t, symbols.count);
  for (int i = 0; i < symbols.count; i++) values[i] = point * (point + (unsigned)i) % 11;
  Bindings bindings = {.symbols = symbols.items, .symbol_values = values, .symbol_count = symbols.count};
  int64_t value = expr_evaluate(e, &bindings);
  REQUIRE(e->bounds.low <= value && value <= e->bounds.high);
  REQUIRE(value == expr_evaluate(reread, &bindings));
}

static void parse(Arena *arena, const uint8_t *bytes, size_t count) {
  ExprPool *pool = expr_pool_new(arena);
  ExprList list = expr_parse_list(arena, pool, arena_format(arena, "%.*s", (int)count, (const char *)bytes));
  FOR_EACH (e, &list) {
    Expr reread = expr_parse(pool, expr_text(arena, *e));
    for (unsigned point = 0; point < 4; point++) check_at(arena, *e, reread, point);
  }
}

static bool try_parse(Arena *arena, const uint8_t *bytes, size_t count, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  parse(arena, bytes, count);
  trap_leave(&trap);
  return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
  limit_allocations();
  Arena arena = {0};
  tg_error error = {0};
  if (!try_parse(&arena, bytes, count, &error)) require_refusal(&error);
  arena_free(&arena);
  return 0;
}
