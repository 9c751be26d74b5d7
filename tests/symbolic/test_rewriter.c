// Copying between pools, and assumptions.
#include "symbolic/fixture.h"

static ExprPool *source;
static Rewriter rewriter;

static void set_up_pools(void) {
  set_up();
  source = expr_pool_new(&arena);
  rewriter = (Rewriter){.arena = &arena, .pool = pool};
}

TestSuite(rewriter, .init = set_up_pools, .fini = tear_down);

static bool given(const char *text) { return rewriter_assume(&rewriter, expr_parse(source, text)); }
static Expr rewritten(const char *text) { return expr_rewrite(&rewriter, expr_parse(source, text)); }

Test(rewriter, copies_into_another_pool) {
  EXPECT_EXPR(rewritten("select(a == 1, min(b, 4), a/3) + a*b"), "select(a == 1, min(b, 4), a/3) + a*b");
  Expr fresh = expr_fresh_symbol(source, (Symbol){.name = "a"}, (Interval){0, 9});
  EXPECT_RAISES(TG_ERROR_INTERNAL, "'a'", expr_rewrite(&rewriter, fresh));
  rewriter_replace(&rewriter, fresh, parse("k + 1"));
  EXPECT_EXPR(expr_rewrite(&rewriter, expr_times(fresh, 2)), "2*k + 2");
}

Test(rewriter, replaces_parts_of_either_pool) {
  EXPECT_EXPR(rewritten("a + b"), "a + b");
  rewriter_replace(&rewriter, parse("a"), number(3));
  rewriter_replace(&rewriter, expr_parse(source, "b"), number(4));
  EXPECT_EXPR(rewritten("a + b"), "7");
}

Test(rewriter, replaces_once) {
  rewriter_replace(&rewriter, parse("n"), parse("n + 1"));
  EXPECT_EXPR(expr_rewrite(&rewriter, parse("n - 1")), "n");
}

Test(rewriter, an_equality_replaces_a_minimum) {
  cr_assert(given("min(seq, 512) == seq"));
  EXPECT_EXPR(rewritten("4*min(seq, 512) + 1"), "4*seq + 1");
  EXPECT_EXPR(rewritten("select(seq == 1, min(seq, 512), seq)"), "seq");
  EXPECT_EXPR(rewritten("seq <= 512"), "1");
}

Test(rewriter, an_equality_replaces_a_symbol) {
  rewritten("total + past + seq + n + m");
  cr_assert(given("total == past + seq") && given("n == m") && given("k == 5"));
  EXPECT_EXPR(rewritten("total - past"), "seq");
  EXPECT_EXPR(rewritten("m"), "n");
  EXPECT_EXPR(rewritten("k*n"), "5*n");
}

Test(rewriter, inequalities_decide_conditions_and_extrema) {
  cr_assert(given("seq <= 512") && given("seq != 0"));
  EXPECT_EXPR(rewritten("seq <= 512 && seq <= 1024 && seq != 0"), "1");
  EXPECT_EXPR(rewritten("seq > 512 || seq == 0"), "0");
  EXPECT_EXPR(rewritten("min(seq, 512)"), "seq");
  EXPECT_EXPR(rewritten("batch*seq/seq"), "batch");
  EXPECT_EXPR(rewritten("batch*seq + seq == 0"), "0");
  EXPECT_EXPR(rewritten("min(seq, 100)"), "min(seq, 100)");
}

Test(rewriter, later_assumptions_reach_earlier_ones) {
  rewritten("n");
  cr_assert(given("min(seq, 512) == seq") && given("total == past + seq"));
  EXPECT_EXPR(rewritten("total"), "past + seq");
  cr_assert(given("seq == n") && given("past == 7"));
  EXPECT_EXPR(rewritten("total"), "n + 7");
  EXPECT_EXPR(rewritten("min(seq, 512) + min(n, 512)"), "2*n");
}

Test(rewriter, a_conflict_changes_nothing) {
  cr_assert(given("seq <= 512") && given("n == 5"));
  cr_expect_not(given("seq == 600"));
  cr_expect_not(given("n == 6"));
  cr_expect_not(given("m == 2 && m + seq > 514"));
  EXPECT_EXPR(rewritten("seq + n + m"), "seq + 5 + m");
}

Test(rewriter, never_divides) {
  cr_assert(given("2*a == 3*b") && given("2*n == m"));
  EXPECT_EXPR(rewritten("a + b + m"), "a + b + 2*n");
  EXPECT_EXPR(rewritten("3*b == 2*a"), "1");
}

Test(rewriter, replacements_do_not_feed_each_other) {
  cr_assert(given("x*x*(c/b) == (c%b)*(c%b) + (c%b)*(c/b) + 9") && given("c%b + x*x == 31"));
  EXPECT_EXPR(rewritten("c%b + x*x == 31"), "1");
}

Test(rewriter, extents_are_rewritten) {
  Expr index = expr_index(0, expr_parse(source, "m"));
  Expr expanded = expr_select(expr_parse(source, "n == 1"), expr_constant(source, 0), index);
  cr_assert(given("n == m"));
  cr_expect_eq(expr_rewrite(&rewriter, expanded), expr_index(0, rewritten("n")));
}

Test(rewriter, a_computed_symbol_gives_way_to_a_bound_one) {
  Expr measured =
      expr_fresh_symbol(pool, (Symbol){.name = "count", .source = &arena}, (Interval){0, INT64_MAX});
  cr_assert(rewriter_assume(&rewriter, expr_equal(measured, parse("n"))));
  EXPECT_EXPR(expr_rewrite(&rewriter, measured), "n");
}
