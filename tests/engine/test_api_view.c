// The public API of views.
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "tgjit/view.h"

static tg_context *context;

static void set_up(void) { context = tg_context_new(NULL); }
static void tear_down(void) { tg_context_free(context); }

TestSuite(api_view, .init = set_up, .fini = tear_down);

static tg_expr *e(const char *text) { return tg_expr_parse(context, text); }
static tg_view *source(const char *sizes) { return tg_view_parse(context, sizes); }

#define EXPECT_EXPR(actual, text) \
  cr_expect(tg_expr_same(actual, e(text)), "%s is not %s", tg_expr_text(actual), text)

static void expect_error(const tg_view *view, tg_status code, const char *fragment) {
  tg_error error = {0};
  cr_expect_eq(tg_view_status(view, &error), code, "%s", error.message);
  cr_expect_not_null(strstr(error.message, fragment), "%s", error.message);
}

// Lists the source positions in row-major order, with fills in parentheses, for n = 3.
static void expect_elements(tg_view *view, const char *expected) {
  view = tg_view_resolve(tg_view_reshape(view, TG_EXPRS(e("-1"))), &(tg_binding){"n", 3}, 1);
  int64_t count = 0, position = 0;
  cr_assert(tg_expr_is_constant(tg_view_count(view), &count), "%s", tg_expr_text(tg_view_count(view)));
  char text[256] = "";
  for (int64_t i = 0; i < count; i++) {
    double fill = 0;
    cr_assert_eq(tg_view_locate(view, &i, 1, &position, &fill, NULL), TG_OK);
    size_t used = strlen(text);
    snprintf(text + used, sizeof text - used, position < 0 ? "%s(%g)" : "%s%g", i ? " " : "",
             position < 0 ? fill : (double)position);
  }
  cr_expect_str_eq(text, expected);
}

Test(api_view, movements_place_elements) {
  tg_view *matrix = source("2, n"), *row = source("n");
  expect_elements(tg_view_permute(matrix, TG_SIZES(-1, 0)), "0 3 1 4 2 5");
  expect_elements(tg_view_expand(source("n, 1"), TG_EXPRS(e("2"), e("n"), e("2"))),
                  "0 0 1 1 2 2 0 0 1 1 2 2");
  expect_elements(tg_view_add_axis(row, -1, e("2")), "0 0 1 1 2 2");
  expect_elements(tg_view_remove_axis(tg_view_add_axis(row, 0, e("2")), 0), "0 1 2");
  expect_elements(tg_view_remove_axis(tg_view_slice(matrix, 0, e("1"), NULL, NULL), 0), "3 4 5");
  expect_elements(tg_view_slice(matrix, 1, NULL, NULL, e("1 - n")), "2 0 5 3");
  expect_elements(tg_view_flip(matrix, 0), "3 4 5 0 1 2");
  expect_elements(tg_view_repeat(row, 0, e("n - 1")), "0 0 1 1 2 2");
  expect_elements(tg_view_tile(matrix, 1, e("n - 1")), "0 1 2 0 1 2 3 4 5 3 4 5");
  expect_elements(tg_view_window(source("n + 2"), 0, e("2"), e("2"), e("2")), "0 2 2 4");
  expect_elements(tg_view_all_broadcast(context, TG_EXPRS(e("n"))), "0 0 0");
  expect_elements(tg_view_contiguous(tg_view_flip(row, 0)), "0 1 2");
}

Test(api_view, different_fills_stack) {
  tg_view *once = tg_view_pad(source("n"), 0, e("1"), e("0"), 7);
  tg_view *twice = tg_view_pad(tg_view_flip(once, 0), 0, e("1"), e("n - 1"), 8);
  expect_elements(twice, "(8) 2 1 0 (7) (8) (8)");
  double fill = 0;
  cr_expect_eq(tg_view_padding_count(twice), 2);
  cr_expect(tg_expr_status(tg_view_padding(twice, 1, &fill), NULL) == TG_OK && fill == 7);
  cr_expect_eq(tg_view_padding_count(tg_view_pad(once, 0, e("0"), e("1"), 7)), 1);
  tg_view *unpadded = tg_view_slice(once, 0, e("1"), NULL, NULL);
  cr_expect(!tg_view_is_padded(unpadded) && !tg_view_is_sliced(unpadded) && tg_view_is_contiguous(unpadded));
}

Test(api_view, answers_questions) {
  tg_view *plain = source("b, h, w");
  cr_expect(tg_view_is_contiguous(plain) && !tg_view_is_sliced(plain) && !tg_view_is_padded(plain));
  tg_view *view = tg_view_add_axis(
      tg_view_slice(tg_view_permute(plain, TG_SIZES(2, 0, 1)), 2, e("1"), NULL, e("2")), 0, e("k"));
  cr_expect_eq(tg_view_rank(view), 4);
  EXPECT_EXPR(tg_view_size(view, 1), "w");
  EXPECT_EXPR(tg_view_stride(view, 0), "0");
  EXPECT_EXPR(tg_view_stride(view, 2), "h*w");
  EXPECT_EXPR(tg_view_stride(view, -1), "2*w");
  EXPECT_EXPR(tg_view_offset(view), "w");
  EXPECT_EXPR(tg_view_count(view), "k*w*b*((max(h - 1, 0) + 1)/2)");
  EXPECT_EXPR(tg_view_physical_count(view), "b*h*w");
  EXPECT_EXPR(tg_view_valid(view), "1");
  cr_expect(!tg_view_is_contiguous(view) && tg_view_is_sliced(view));
  cr_expect(tg_view_is_broadcast(view, 0) && !tg_view_is_broadcast(view, 1) &&
            !tg_view_is_broadcast(view, 4));
  cr_expect_not(tg_view_is_sliced(tg_view_flip(plain, 1)));
  cr_expect_eq(tg_expr_status(tg_view_stride(tg_view_repeat(plain, 0, e("2")), 0), NULL), TG_ERROR_SHAPE);
}

Test(api_view, index_expressions_can_be_used) {
  tg_view *view = tg_view_pad(source("n"), 0, e("2"), e("0"), 0);
  cr_expect_str_eq(tg_expr_text(tg_view_flat_index(view)), "i0 - 2");
  cr_expect_str_eq(tg_expr_text(tg_view_valid(view)), "i0 >= 2");
  EXPECT_EXPR(
      tg_expr_substitute(tg_view_flat_index(view), TG_EXPRS(tg_view_index(view, 0)), TG_EXPRS(e("n"))),
      "n - 2");
  int64_t value = 0;
  cr_expect(tg_expr_evaluate(tg_view_flat_index(view), &(tg_binding){"i0", 5}, 1, &value, NULL) == TG_OK &&
            value == 3);
}

Test(api_view, sizes_can_be_replaced) {
  tg_view *transposed = tg_view_permute(source("2, 5"), TG_SIZES(1, 0));
  expect_elements(tg_view_replace_sizes(transposed, TG_EXPRS(e("n"), e("2"))), "0 2 4 1 3 5");
  expect_error(tg_view_replace_sizes(transposed, TG_EXPRS(e("n"))), TG_ERROR_SHAPE, "[2, 5] by [n]");
  tg_view *renamed = tg_view_substitute(source("a, b"), TG_EXPRS(e("b")), TG_EXPRS(e("c - 1")));
  EXPECT_EXPR(tg_view_stride(renamed, 0), "c - 1");
  EXPECT_EXPR(tg_view_guard(renamed), "c >= 1");
}

Test(api_view, unknown_sizes_take_their_partners) {
  tg_view *a = source("?, ?, 4"), *b = source("n, ?");
  tg_view *met = tg_view_unify(a, b);
  EXPECT_EXPR(tg_view_size(met, 1), "n");
  EXPECT_EXPR(tg_view_size(tg_view_unify(b, a), 1), "4");
  expect_error(tg_view_resolve(met, &(tg_binding){"n", 3}, 1), TG_ERROR_ARGUMENT, "'?1'");
  EXPECT_EXPR(tg_view_count(tg_view_default_unknowns(met)), "4*n");
}

Test(api_view, guards_are_checked_on_resolving) {
  tg_view *row = source("n"), *split = tg_view_reshape(row, TG_EXPRS(e("-1"), e("3")));
  EXPECT_EXPR(tg_view_guard(split), "n%3 == 0");
  EXPECT_EXPR(tg_view_guard(row), "1");
  expect_error(tg_view_resolve(split, &(tg_binding){"n", 7}, 1), TG_ERROR_GUARD, "needs n%3 == 0, n = 7");
  EXPECT_EXPR(tg_view_size(tg_view_resolve(split, &(tg_binding){"n", 0}, 1), 0), "0");
  tg_view *even = tg_view_repeat(split, 0, e("a - 1")), *odd = tg_view_repeat(split, 0, e("b - 1"));
  EXPECT_EXPR(tg_view_guard(even), "n%3 == 0 && a >= 1");
  EXPECT_EXPR(tg_view_guard(odd), "n%3 == 0 && b >= 1");
}

Test(api_view, bad_input_poisons) {
  tg_view *matrix = source("2, 3"), *bad = tg_view_flip(tg_view_reshape(matrix, TG_EXPRS(e("5"))), 9);
  expect_error(bad, TG_ERROR_SHAPE, "[2, 3] to [5]");
  cr_expect(tg_view_rank(bad) == -1 && tg_expr_status(tg_view_count(bad), NULL) == TG_ERROR_SHAPE);
  expect_error(tg_view_flip(NULL, 0), TG_ERROR_ARGUMENT, "NULL");
  expect_error(tg_view_flip(matrix, 2), TG_ERROR_SHAPE, "axis 2");
  expect_error(tg_view_permute(matrix, TG_SIZES(0, 1, 2)), TG_ERROR_SHAPE, "rank 2");
  expect_error(tg_view_remove_axis(matrix, 0), TG_ERROR_SHAPE, "size 1");
  expect_error(tg_view_pad(matrix, 0, e("-3"), e("0"), 0), TG_ERROR_SHAPE, "-1");
  expect_error(tg_view_pad(matrix, 0, e("1"), NULL, 0), TG_ERROR_ARGUMENT, "NULL");
  expect_error(tg_view_expand(matrix, TG_EXPRS(e("3"))), TG_ERROR_SHAPE, "ranks");
  expect_error(tg_view_repeat(matrix, 0, e("(")), TG_ERROR_FORMAT, "column 2");
  expect_error(tg_view_repeat(matrix, 0, tg_view_index(matrix, 0)), TG_ERROR_ARGUMENT, "index");
  expect_error(source("-2"), TG_ERROR_SHAPE, "at least 0");
  expect_error(tg_view_add_axis(source("1,1,1,1,1,1,1,1,1,1,1,1"), 0, NULL), TG_ERROR_LIMIT, "13 axes");
  int64_t position = 0;
  cr_expect_eq(tg_view_locate(matrix, TG_SIZES(0, 3), &position, NULL, NULL), TG_ERROR_INDEX);
}

static int allocations_left;

static bool allow_some(size_t bytes) {
  (void)bytes;
  return allocations_left-- > 0;
}

Test(api_view, every_failed_allocation_poisons) {
  tg_status status = TG_ERROR_MEMORY;
  for (int allowed = 0; status == TG_ERROR_MEMORY; allowed++) {
    tear_down();
    set_up();
    allocations_left = allowed;
    memory_set_hook(allow_some);
    tg_view *view =
        tg_view_pad(tg_view_reshape(source("n, 4"), TG_EXPRS(e("-1"), e("3"))), 0, e("1"), e("n"), 2);
    status = tg_expr_status(tg_view_flat_index(tg_view_resolve(view, &(tg_binding){"n", 3}, 1)), NULL);
    memory_set_hook(NULL);
    cr_assert(status == TG_ERROR_MEMORY || (status == TG_OK && allowed > 0));
  }
}
