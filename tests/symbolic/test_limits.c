// Very large expressions, overflow and failed allocations.
#include "base/memory.h"
#include "symbolic/fixture.h"

TestSuite(limits, .init = set_up, .fini = tear_down);

static Expr symbol_numbered(int k) { return expr_symbol(pool, arena_format(&arena, "s%d", k)); }

// Each level uses the one below twice.
static Expr shared_chain(Expr e, int levels) {
  for (int level = 0; level < levels; level++)
    e = expr_add(expr_times(expr_mod(e, number(7)), 5), expr_div(e, number(7)));
  return e;
}

static void multiply_sums(int count) {
  Expr product = number(1);
  for (int k = 0; k < count; k++) product = expr_mul(product, expr_plus(symbol_numbered(k), 1));
}

static void square(Expr e, int times) {
  for (int k = 0; k < times; k++) e = expr_mul(e, e);
}

Test(limits, sizes_past_the_limits_raise) {
  EXPECT_RAISES(TG_ERROR_LIMIT, "nested", shared_chain(parse("n"), EXPR_MAX_DEPTH));
  EXPECT_RAISES(TG_ERROR_LIMIT, "terms", multiply_sums(20));
  EXPECT_RAISES(TG_ERROR_LIMIT, "factors", square(parse("n"), 10));
  EXPECT_RAISES(TG_ERROR_LIMIT, "64 bits", parse("9223372036854775807 + 1"));
  EXPECT_RAISES(TG_ERROR_LIMIT, "64 bits", parse("-9223372036854775808/-1"));
  EXPECT_RAISES(TG_ERROR_LIMIT, "indices", expr_index(INDEX_SLOTS, parse("n")));
}

Test(limits, evaluation_reports_overflow_and_estimates_saturate) {
  Bindings bindings = {(Expr[]){parse("n")}, (int64_t[]){(int64_t)1 << 32}, 1, NULL};
  EXPECT_RAISES(TG_ERROR_LIMIT, "64 bits", expr_evaluate(parse("n*n"), &bindings));
  EXPECT_RAISES(TG_ERROR_ARGUMENT, "'m'", expr_evaluate(parse("n + m"), &bindings));
  cr_expect_eq(expr_estimate(parse("n*n + 1"), (int64_t)1 << 32, NULL), INT64_MAX);
  cr_expect_eq(expr_estimate(expr_add(parse("2*n"), expr_index(1, parse("n"))), 10, (int64_t[]){0, 3}), 23);
}

// A walk of the unfolded tree would take 2^400 steps.
Test(limits, shared_operands_are_walked_once) {
  enum { LEVELS = 400, START = 33 };
  Expr chain = shared_chain(expr_add(expr_index(0, parse("m")), parse("n")), LEVELS);
  int64_t expected = START;
  for (int level = 0; level < LEVELS; level++) expected = expected % 7 * 5 + expected / 7;
  Bindings bindings = {(Expr[]){parse("n")}, (int64_t[]){START - 1}, 1, (int64_t[]){1}};
  cr_expect_eq(expr_evaluate(chain, &bindings), expected);
  cr_expect_eq(expr_evaluate(expr_substitute_index(chain, 0, number(1)), &bindings), expected);
  Rewriter rewriter = {.arena = &arena, .pool = expr_pool_new(&arena)};
  cr_expect(rewriter_assume(&rewriter, parse("n == 33 && m == 1")));
  cr_expect(expr_is(expr_rewrite(&rewriter, chain), expected));
  ExprList symbols = {0};
  expr_collect_symbols(&arena, chain, &symbols);
  cr_expect_eq(symbols.count, 1);
  cr_expect_not_null(expr_upper_bound(chain, 1));
  cr_expect_not_null(strstr(text_of(chain), "..."));
}

Test(limits, building_again_takes_no_memory) {
  Expr i = expr_index(0, parse("h*w")), w = parse("w");
  const char *end_of_first_round = NULL;
  for (int round = 0; round < 2; round++) {
    end_of_first_round = arena.next;
    expr_min(expr_add(expr_mul(expr_div(i, w), w), expr_mod(i, w)), expr_select(expr_less(i, w), i, w));
  }
  cr_expect_eq(arena.next, end_of_first_round);
}

static int allocations_left;

static bool allow_some(size_t bytes) {
  (void)bytes;
  return allocations_left-- > 0;
}

static bool builds_within(int allocations) {
  tear_down();
  allocations_left = allocations;
  if (TRAPPED(&fixture_trap, &fixture_error)) return false;
  set_up();
  expr_substitute_index(shared_chain(expr_index(0, parse("m")), 60), 0, parse("n"));
  trap_leave(&fixture_trap);
  return true;
}

Test(limits, every_failed_allocation_raises) {
  memory_set_hook(allow_some);
  int allocations = 0;
  for (; !builds_within(allocations); allocations++) cr_assert_eq(fixture_error.code, TG_ERROR_MEMORY);
  memory_set_hook(NULL);
  cr_expect_gt(allocations, 5);
}
