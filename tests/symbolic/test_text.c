// Printing and parsing.
#include "symbolic/fixture.h"

TestSuite(text, .init = set_up, .fini = tear_down);

Test(text, prints_as_people_write) {
  static const char *const texts[] = {"2*n + 1",
                                      "past + seq",
                                      "seq <= 512",
                                      "5 - n",
                                      "n%3 == 0",
                                      "-(n/2)",
                                      "2*(n/3)",
                                      "a < b",
                                      "min(seq, 512)",
                                      "a == b || a == 1",
                                      "n/(a*b)",
                                      "n >= 2",
                                      "-n - 1",
                                      "a*b + 3",
                                      "select(a == 1, b, a)",
                                      "\"batch size\" + 1",
                                      "\"i0\"",
                                      "input.1",
                                      "\"a\\\"b\"",
                                      "-9223372036854775808"};
  for (int i = 0; i < COUNT_OF(texts); i++) cr_expect_str_eq(text_of(parse(texts[i])), texts[i]);
  cr_expect_str_eq(text_of(expr_index(3, parse("n"))), "i3");
}

Test(text, reads_what_people_type) {
  EXPECT_SAME(" n // 2\r\n", "n/2");
  EXPECT_SAME("1 <= n <= 8", "n >= 1 && n <= 8");
  EXPECT_SAME("max(a, b, 3)", "max(max(a, b), 3)");
  EXPECT_SAME("+n - -010", "n + 10");
  Expr unknown = parse("?");
  cr_expect(expr_is_unknown(unknown) && unknown != parse("?") && unknown == parse(text_of(unknown)));
}

Test(text, reads_lists) {
  cr_expect_eq(expr_parse_list(&arena, pool, " ").count, 0);
  cr_expect_eq(expr_parse_list(&arena, pool, "[]").count, 0);
  cr_expect_eq(expr_parse_list(&arena, pool, "n,").count, 1);
  ExprList list = expr_parse_list(&arena, pool, "[batch, min(a, b), -1]");
  cr_assert_eq(list.count, 3);
  EXPECT_EXPR(list.items[1], "min(a, b)");
}

Test(text, errors_give_the_column_and_the_cause) {
  EXPECT_RAISES(TG_ERROR_FORMAT, "column 5: expected a number, a name or '(', found the end", parse("2*n+"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "column 2: expected an operator", parse("2n"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "==", parse("n = 2"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "integer", parse("1.5"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "64 bits", parse("99999999999999999999"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "functions", parse("sqrt(n)"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "never closed", parse("\"n\\"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "ASCII", parse("n\u22121"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "',' or ']'", expr_parse_list(&arena, pool, "[a, b"));
  EXPECT_RAISES(TG_ERROR_FORMAT, "column 3", expr_parse_list(&arena, pool, "a,,b"));
  char *deep = NEW_ARRAY(&arena, char, 100001);
  memset(deep, '(', 100000);
  EXPECT_RAISES(TG_ERROR_FORMAT, "nested more than 200 deep", parse(deep));
}
