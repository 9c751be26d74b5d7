// The public API of expressions.
#include <criterion/criterion.h>
#include <string.h>

#include "tgjit/expr.h"

static tg_context *context;

static void set_up(void) { context = tg_context_new(NULL); }
static void tear_down(void) { tg_context_free(context); }

TestSuite(api_expr, .init = set_up, .fini = tear_down);

static tg_expr *parse(const char *text) { return tg_expr_parse(context, text); }

static void expect_error(const tg_expr *expr, tg_status code, const char *fragment) {
  tg_error error = {0};
  cr_expect_eq(tg_expr_status(expr, &error), code, "%s", tg_expr_text(expr));
  cr_expect_not_null(strstr(error.message, fragment), "%s", error.message);
}

Test(api_expr, builders_agree_with_text) {
  tg_expr *n = tg_expr_symbol(context, "n"), *m = tg_expr_symbol(context, "m"),
          *two = tg_expr_constant(context, 2);
  cr_expect_str_eq(tg_expr_text(tg_expr_add(tg_expr_mul(two, n), tg_expr_constant(context, 1))), "2*n + 1");
  cr_expect(tg_expr_same(tg_expr_sub(tg_expr_div(n, two), tg_expr_mod(m, two)), parse("n/2 - m%2")));
  cr_expect(tg_expr_same(tg_expr_select(tg_expr_equal(n, two), tg_expr_min(n, m), tg_expr_max(m, two)),
                         parse("select(n == 2, min(n, m), max(m, 2))")));
  tg_expr *either = tg_expr_or(tg_expr_less(n, m), tg_expr_not(tg_expr_less_equal(n, two)));
  cr_expect(tg_expr_same(tg_expr_and(either, m), parse("(n < m || n > 2) && m != 0")));
  cr_expect_not(tg_expr_same(tg_expr_unknown(context), tg_expr_unknown(context)));
}

Test(api_expr, substitutes_and_simplifies) {
  tg_expr *a = parse("a"), *b = parse("b");
  cr_expect(
      tg_expr_same(tg_expr_substitute(parse("a - 2*b"), TG_EXPRS(a, b), TG_EXPRS(b, a)), parse("b - 2*a")));
  cr_expect_str_eq(tg_expr_text(tg_expr_simplify(parse("min(seq, 512)"), parse("seq <= 512"))), "seq");
  expect_error(tg_expr_substitute(a, TG_EXPRS(parse("a + 1")), TG_EXPRS(b)), TG_ERROR_ARGUMENT, "no symbol");
  expect_error(tg_expr_substitute(a, TG_EXPRS(a), TG_EXPRS(parse("-1"))), TG_ERROR_ARGUMENT, "at least 0");
  expect_error(tg_expr_substitute(a, TG_EXPRS(a, b), TG_EXPRS(b)), TG_ERROR_ARGUMENT, "2 variables");
  expect_error(tg_expr_simplify(a, parse("a < 0")), TG_ERROR_ARGUMENT, "never holds");
}

Test(api_expr, answers_questions) {
  int64_t value = 0, low = 0, high = 0;
  cr_expect(tg_expr_is_constant(parse("n - n + 4"), &value) && value == 4);
  cr_expect_not(tg_expr_is_constant(parse("n"), NULL));
  cr_expect(tg_expr_bounds(parse("n%8 - 1"), &low, &high, NULL) == TG_OK && low == -1 && high == 6);
  tg_expr *sum = parse("n + m");
  cr_expect_str_eq(tg_expr_symbol_name(sum, 1), "m");
  cr_expect_null(tg_expr_symbol_name(sum, 2));
}

Test(api_expr, evaluates) {
  tg_expr *e = parse("n*n + m");
  int64_t value = 0;
  tg_error error;
  cr_expect_eq(tg_expr_evaluate(e, (tg_binding[]){{"m", 1}, {"n", 3}, {"unused", -1}}, 3, &value, &error),
               TG_OK);
  cr_expect_eq(value, 10);
  cr_expect_eq(tg_expr_evaluate(e, (tg_binding[]){{"n", 3}}, 1, &value, &error), TG_ERROR_ARGUMENT);
  cr_expect_str_eq(error.message, "'m' has no value");
  cr_expect_eq(tg_expr_evaluate(e, (tg_binding[]){{"n", -3}, {"m", 0}}, 2, &value, NULL), TG_ERROR_ARGUMENT);
  cr_expect_eq(tg_expr_evaluate(e, (tg_binding[]){{"n", 3}, {"n", 4}, {"m", 0}}, 3, &value, NULL),
               TG_ERROR_ARGUMENT);
  cr_expect_eq(tg_expr_evaluate(e, (tg_binding[]){{"n", INT64_MAX}, {"m", 0}}, 2, &value, NULL),
               TG_ERROR_LIMIT);
}

Test(api_expr, poison_carries_the_first_error) {
  tg_expr *bad = tg_expr_mul(tg_expr_add(parse("n"), parse("2 +")), parse("1.5"));
  expect_error(bad, TG_ERROR_FORMAT, "column 4");
  cr_expect_not(tg_expr_same(bad, bad));
  expect_error(tg_expr_add(parse("n"), NULL), TG_ERROR_ARGUMENT, "NULL");
  expect_error(tg_expr_not(tg_expr_constant(NULL, 1)), TG_ERROR_ARGUMENT, "NULL");
  expect_error(parse(NULL), TG_ERROR_ARGUMENT, "NULL");
  tg_context *other = tg_context_new(NULL);
  expect_error(tg_expr_add(parse("n"), tg_expr_symbol(other, "n")), TG_ERROR_ARGUMENT, "another context");
  tg_context_free(other);
}
