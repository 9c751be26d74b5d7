// The simplifications that the compiler relies on.
#include "symbolic/fixture.h"

TestSuite(rules, .init = set_up, .fini = tear_down);

Test(rules, polynomials_have_one_form) {
  EXPECT_SAME("(a + b)*(a - b)", "a*a - b*b");
  EXPECT_SAME("2*(n + 1) - n - n", "2");
  EXPECT_SAME("(b*h + i)*w + j", "j + w*i + w*h*b");
  EXPECT_SAME("0*n", "0");
}

Test(rules, constants_divide_as_in_python) {
  EXPECT_SAME("-7/2", "-4");
  EXPECT_SAME("-7%2", "1");
  EXPECT_SAME("7%-2", "-1");
  EXPECT_SAME("n/0 + n%0", "0");
}

Test(rules, a_size_that_may_be_zero_does_not_cancel) {
  cr_expect_eq(parse("n*k/n")->kind, EXPR_DIV);
  EXPECT_SAME("n*k%n", "0");
  EXPECT_SAME("(n + 1)*k/(n + 1)", "k");
  EXPECT_EXPR(expr_div_positive(parse("n*k"), parse("n")), "k");
  EXPECT_EXPR(expr_exact_quotient(parse("p*t + t"), parse("t")), "p + 1");
  EXPECT_EXPR(expr_exact_quotient(parse("a*a - b*b"), parse("a + b")), "a - b");
  cr_expect_null(expr_exact_quotient(parse("p*t + 1"), parse("t")));
  cr_expect_null(expr_exact_quotient(parse("3*n"), number(2)));
}

Test(rules, rows_and_columns_come_apart) {
  static const char *const widths[] = {"n",
                                       "7",
                                       "h*w",
                                       "past + seq",
                                       "h*(past + seq)",
                                       "n - 2",
                                       "(h - 2)*(w - 2)",
                                       "min(seq, 512)",
                                       "(n + 1)/2",
                                       "2*n + 1"};
  for (int k = 0; k < COUNT_OF(widths); k++) {
    Expr i = declare_index("i", 0, "rows"), j = declare_index("j", 1, widths[k]), width = parse(widths[k]);
    Expr position = expr_add(expr_mul(i, width), j);
    cr_expect_eq(expr_div(position, width), i, "%s", text_of(expr_div(position, width)));
    cr_expect_eq(expr_mod(position, width), j, "%s", text_of(expr_mod(position, width)));
  }
}

Test(rules, several_levels_come_apart) {
  declare_index("b", 0, "batch");
  declare_index("i", 1, "h");
  declare_index("j", 2, "w");
  EXPECT_SAME("((b*h + i)*w + j)/(h*w)", "b");
  EXPECT_SAME("((b*h + i)*w + j)%(h*w)", "i*w + j");
  EXPECT_SAME("((b*h + i)*w + j)/w%h", "i");
  cr_expect_eq(expr_div_positive(parse("b*w + j"), parse("k*w")), expr_div_positive(parse("b"), parse("k")));
  declare_index("j", 2, "past + seq");
  EXPECT_SAME("((b*h + i)*(past + seq) + j)/(h*(past + seq))", "b");
  cr_expect_eq(expr_div_positive(parse("b*(past + seq) + j"), parse("k*(past + seq)")),
               expr_div_positive(parse("b"), parse("k")));
  declare_index("j", 2, "seq");
  EXPECT_SAME("(i*(past + seq) + past + j)/(past + seq)", "i");
  EXPECT_SAME("(i*(past + seq) + past + j)%(past + seq)", "past + j");
}

Test(rules, multiples_leave_the_dividend) {
  EXPECT_SAME("(12*a + b + 9)/4", "3*a + 2 + (b + 1)/4");
  EXPECT_SAME("(12*a + b + 9)%4", "(b + 1)%4");
  cr_expect_eq(expr_div_positive(parse("a*n + b"), parse("n")),
               expr_add(parse("a"), expr_div_positive(parse("b"), parse("n"))));
}

Test(rules, quotient_and_remainder_join) {
  EXPECT_SAME("x/4*4 + x%4", "x");
  EXPECT_SAME("x/4*12 + x%4*3 + y", "3*x + y");
  EXPECT_SAME("(x/4*4)*(p + s) + x%4*(p + s)", "x*(p + s)");
  EXPECT_SAME("x/12*12 + x/4%3*4 + x%4", "x");
  EXPECT_SAME("x/4%3*4 + x%4", "x%12");
  EXPECT_SAME("(x + 5)/4%3*4 + (x + 5)%4", "(x + 5)%12");
  declare_index("p", 0, "c*a*b");
  EXPECT_SAME("p/b*b*k + p%b*k", "p*k");
  EXPECT_SAME("p/(a*b)*a*b + (p/b%a)*b + p%b", "p");
  // Where d is 0 both parts are 0, and their sum is not x.
  cr_expect_neq(parse("x/d*d + x%d"), parse("x"));
}

Test(rules, nested_divisions_merge) {
  EXPECT_SAME("x/3/4", "x/12");
  EXPECT_SAME("x%12%4", "x%4");
  EXPECT_SAME("x%12/4", "x/4%3");
  declare_index("p", 0, "c*a*b");
  EXPECT_SAME("p/a/b", "p/(a*b)");
  EXPECT_SAME("p%(a*b)%b", "p%b");
  EXPECT_SAME("p/(a*b)%c", "p/(a*b)");
  EXPECT_SAME("p%(a*b*c)", "p");
  EXPECT_SAME("min(x, y)%(x + 1)", "min(x, y)");
}

Test(rules, convolution_sizes_stay_tidy) {
  cr_expect_str_eq(text_of(parse("(n - 1)/2 + 1")), "(n + 1)/2");
  cr_expect_str_eq(text_of(parse("(((n - 1)/2 + 1 - 1)/2 + 1 - 1)/2 + 1")), "(n + 7)/8");
  cr_expect_str_eq(text_of(parse("(n + 1)/2 >= 3")), "n >= 5");
}

Test(rules, lanes_leave_divisions_and_tests) {
  declare_index("o", 0, "rows");
  declare_index("v", 1, "vectors");
  declare_index("l", 2, "8");
  EXPECT_SAME("(8*v + l)/32", "v/4");
  EXPECT_SAME("(8*v + l)%32", "8*(v%4) + l");
  EXPECT_SAME("8*v + l < 32", "v < 4");
  EXPECT_SAME("8*v + l >= 32", "v >= 4");
  EXPECT_SAME("(48*o + 8*v + l)/32", "(6*o + v)/4");
  EXPECT_SAME("(64*o + 8*v + l)%32", "8*(v%4) + l");
  EXPECT_SAME("(64*n*o + 8*v + l)/32", "2*n*o + v/4");
  EXPECT_SAME("(8*v + 7 - l)/32", "v/4");
  EXPECT_SAME("48*o + 8*v + l < 96", "6*o + v < 12");
  EXPECT_SAME("8*v + l < 16*n", "v < 2*n");
  cr_expect_eq(expr_div_positive(parse("8*v + l"), parse("16*n")),
               expr_div_positive(parse("v"), parse("2*n")));
  cr_expect_eq(parse("8*v + l < 30")->indices, bit(1) | bit(2));
  Expr j = declare_index("j", 3, "256");
  EXPECT_EXPR(expr_substitute_index(parse("j/32*100 + j%32"), j->slot, parse("8*v + l")),
              "v/4*100 + 8*(v%4) + l");
}

Test(rules, comparisons_are_normalised) {
  EXPECT_SAME("4*n >= 6", "n >= 2");
  EXPECT_SAME("2*n == 6", "3 == n");
  EXPECT_SAME("2*n == 5", "0");
  EXPECT_SAME("n > 0", "n != 0");
  EXPECT_SAME("!(a < b)", "b <= a");
  EXPECT_SAME("(a < b) == 0", "b <= a");
  EXPECT_SAME("(a < b) == 1", "a < b");
}

Test(rules, comparisons_are_decided_by_symbolic_bounds) {
  declare_index("i", 0, "h");
  declare_index("j", 1, "w");
  declare_index("p", 2, "h*w");
  declare_index("q", 3, "(n + 1)/2");
  static const char *const truths[] = {"i < h",
                                       "i*w + j < h*w",
                                       "i + h >= 1",
                                       "p/w < h",
                                       "p%w < w",
                                       "p%w*h + p/w < h*w",
                                       "2*q < n",
                                       "min(a, b) <= a",
                                       "max(a, b) <= a + b",
                                       "n/2 <= n",
                                       "n%3 <= n",
                                       "n/4*4 <= n",
                                       "(n + 3)/4*4 >= n",
                                       "n/3 <= n/2",
                                       "min(i, 5) < h",
                                       "p/w*k <= (h - 1)*k"};
  for (int k = 0; k < COUNT_OF(truths); k++) cr_expect(expr_is(parse(truths[k]), 1), "%s", truths[k]);
  EXPECT_SAME("i >= h", "0");
  EXPECT_SAME("i == h", "0");
  EXPECT_SAME("i*w + j < k*w", "i < k");
  cr_expect_not(expr_is_constant(parse("h >= 1")));
  cr_expect_not(expr_is_constant(parse("i < w")));
}

Test(rules, logic_is_flat_and_sorted) {
  EXPECT_SAME("(a < 3 && b < 4) && (c < 5 && a < 3)", "c < 5 && b < 4 && a < 3");
  cr_expect_eq(parse("a < 3 || (b < 4 || c < 5)")->operand_count, 3);
  EXPECT_SAME("a < b && !(a < b)", "0");
  EXPECT_SAME("a == b || a != b", "1");
  EXPECT_SAME("(a < 3 && b < 4) && !(a < 3 && b < 4)", "0");
  EXPECT_SAME("a < 3 && (a < 3 || b < 4)", "a < 3");
  EXPECT_SAME("a < 3 && a < 7", "a < 3");
  EXPECT_SAME("a < 3 || a < 7", "a < 7");
  EXPECT_SAME("a < 3 && a > 7", "0");
  EXPECT_SAME("a == 3 && a == 7", "0");
}

Test(rules, extrema_resolve_and_absorb) {
  EXPECT_SAME("min(n, n + 1)", "n");
  EXPECT_SAME("max(a + b, a)", "a + b");
  EXPECT_SAME("min(a, b)", "min(b, a)");
  EXPECT_SAME("min(min(a, b), a)", "min(a, b)");
  EXPECT_SAME("min(min(n, 512), 256)", "min(n, 256)");
  EXPECT_SAME("max(min(a, b), a)", "a");
  EXPECT_SAME("max(max(h - 2, 0) - 2, 0)", "max(h - 4, 0)");
}

Test(rules, selections_fold) {
  EXPECT_SAME("select(c < 3, a, a)", "a");
  EXPECT_SAME("select(a == b, a, b)", "b");
  EXPECT_SAME("select(a != b, a, b)", "a");
  EXPECT_SAME("select(a == 1, 1, a)", "a");
  EXPECT_SAME("select(a < b, a, b)", "min(a, b)");
  EXPECT_SAME("select(a < b, 1, 0)", "a < b");
  EXPECT_SAME("select(c < 3, select(c < 3, x, y), z)", "select(c < 3, x, z)");
  EXPECT_EXPR(expr_substitute(parse("select(a == 1, b, a)"), (Expr[]){parse("b")}, (Expr[]){parse("a")}, 1),
              "a");
}

Test(rules, intervals_saturate) {
  Interval product = parse("1000000000000*a*b*c")->bounds;
  cr_expect(product.low == 0 && product.high == INT64_MAX);
  Interval large = parse("min(a, 4000000000000)*min(b, 4000000000000)")->bounds;
  cr_expect(large.low == 0 && large.high == INT64_MAX);
  Interval small = parse("min(a, 10) - b%4")->bounds;
  cr_expect(small.low == -3 && small.high == 10);
  EXPECT_SAME("min(9223372036854775807, 5)", "5");
  EXPECT_SAME("-9223372036854775808 < 9223372036854775807", "1");
}

Test(rules, symbolic_bounds_are_exact_where_linear) {
  declare_index("i", 0, "h");
  declare_index("j", 1, "w");
  EXPECT_EXPR(expr_upper_bound(parse("i*w + j"), 3), "h*w - 1");
  EXPECT_EXPR(expr_upper_bound(parse("i*w + j"), 2), "i*w + w - 1");
  EXPECT_EXPR(expr_lower_bound(parse("i - 2*j"), 3), "2 - 2*w");
  EXPECT_EXPR(expr_upper_bound(parse("(i + 1)/2"), 1), "h/2");
  EXPECT_EXPR(expr_lower_bound(parse("j*(a - b)"), 2), "min((w - 1)*(a - b), 0)");
  EXPECT_EXPR(expr_for_all(parse("i + past < 512")), "h + past <= 512 || h == 0");
}

Test(rules, linear_parts_split_off) {
  declare_index("i", 0, "h");
  declare_index("j", 1, "w");
  Expr coefficient = NULL, rest = NULL;
  cr_assert(expr_split_linear(parse("i*(w + 2) + j/2 + 1"), 0, &coefficient, &rest));
  EXPECT_EXPR(coefficient, "w + 2");
  EXPECT_EXPR(rest, "j/2 + 1");
  cr_assert(expr_split_linear(parse("j"), 0, &coefficient, &rest));
  EXPECT_EXPR(coefficient, "0");
  cr_expect_not(expr_split_linear(parse("j + j/2"), 1, &coefficient, &rest));
  cr_expect_not(expr_split_linear(parse("j*j"), 1, &coefficient, &rest));
}
