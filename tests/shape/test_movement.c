// Broadcasts, guards, and the arguments of movements.
#include "shape/shapes.h"

TestSuite(movement, .init = set_up, .fini = tear_down);

static Shape *broadcast(const Shape *a, const Shape *b) {
  Shape result = shape_broadcast(&conditions, a, b);
  return COPY_ARRAY(&arena, Shape, &result, 1);
}

Test(movement, evident_broadcasts_need_no_guard) {
  cr_expect(shape_equal(broadcast(shape("n, 1, 3"), shape("m, 1")), shape("n, m, 3")));
  cr_expect_eq(conditions.guards.count + conditions.assumptions.count, 0);
  EXPECT_RAISES(TG_ERROR_SHAPE, "[n, 3] with [4]: the sizes 3 and 4", broadcast(shape("n, 3"), shape("4")));
}

Test(movement, broadcasts_absorb_repeats) {
  Shape *both = broadcast(shape("a"), shape("b")), *all = broadcast(both, shape("c"));
  EXPECT_EXPR(both->sizes[0], "select(a == 1, b, a)");
  cr_assert_eq(conditions.guards.count, 2);
  EXPECT_EXPR(conditions.guards.items[0].condition, "a == b || a == 1 || b == 1");
  EXPECT_EXPR(conditions.assumptions.items[0], "a == b");
  forget_conditions();
  cr_expect(shape_equal(broadcast(both, shape("a")), both) && shape_equal(broadcast(shape("b"), both), both));
  cr_expect(shape_equal(broadcast(shape("a"), all), all) && shape_equal(broadcast(both, all), all));
  cr_expect_eq(conditions.guards.count + conditions.assumptions.count, 0);
}

Test(movement, a_constant_wins_a_broadcast) {
  EXPECT_EXPR(broadcast(shape("n"), shape("5"))->sizes[0], "5");
  EXPECT_EXPR(broadcast(shape("5"), shape("n"))->sizes[0], "5");
  cr_assert(conditions.guards.count == 1 && conditions.assumptions.count == 1);
  EXPECT_EXPR(conditions.guards.items[0].condition, "n == 5 || n == 1");
  EXPECT_EXPR(conditions.assumptions.items[0], "n == 5");
}

Test(movement, a_guard_covers_all_indices_and_counts) {
  Expr counter = expr_fresh_symbol(pool, (Symbol){"t", parse("steps"), &arena}, (Interval){0, INT64_MAX});
  require(&conditions, expr_less(counter, parse("n")), "step %d", 7);
  require(&conditions, expr_less(counter, parse("steps")), "proved");
  cr_assert_eq(conditions.guards.count, 1);
  EXPECT_EXPR(conditions.guards.items[0].condition, "steps <= n || steps == 0");
  cr_expect_str_eq(conditions.guards.items[0].meaning, "step 7");
  EXPECT_RAISES(TG_ERROR_SHAPE, "past",
                require(&conditions, expr_less(expr_index(0, number(9)), number(8)), "past"));
}

static Expr reshaped_size(const char *source, const char *requested, int axis) {
  return resolve_reshape(&conditions, shape(source), shape(requested)).sizes[axis];
}

Test(movement, reshape_infers_one_size) {
  EXPECT_EXPR(reshaped_size("p + 1, t", "-1, t", 0), "p + 1");
  EXPECT_EXPR(reshaped_size("b, s, 768", "b, s, -1, 64", 2), "12");
  cr_assert_eq(conditions.guards.count, 0);
  EXPECT_EXPR(reshaped_size("n", "-1, 3", 0), "n/3");
  cr_assert_eq(conditions.guards.count, 1);
  EXPECT_EXPR(conditions.guards.items[0].condition, "n%3 == 0");
  cr_expect_not_null(strstr(conditions.guards.items[0].meaning, "[n] to [-1, 3]"));
}

Test(movement, bad_arguments_raise) {
  EXPECT_RAISES(TG_ERROR_SHAPE, "[2, 3] to [7]", reshaped_size("2, 3", "7", 0));
  EXPECT_RAISES(TG_ERROR_SHAPE, "divide", reshaped_size("7", "-1, 2", 0));
  EXPECT_RAISES(TG_ERROR_SHAPE, "only one", reshaped_size("n", "-1, -1", 0));
  EXPECT_RAISES(TG_ERROR_SHAPE, "at least 0", reshaped_size("6", "-2, -3", 0));
  EXPECT_RAISES(TG_ERROR_SHAPE, "any size", reshaped_size("0, 3", "0, -1", 0));
  EXPECT_RAISES(TG_ERROR_SHAPE, "[2] to [3]", check_expand(&conditions, shape("2"), shape("3")));
  EXPECT_RAISES(TG_ERROR_SHAPE, "axis -3", resolve_axis(-3, 2));
  EXPECT_RAISES(TG_ERROR_SHAPE, "twice", check_permutation((int[]){1, 1}, 2, 2));
  EXPECT_RAISES(TG_ERROR_SHAPE, "step", resolve_slice(&conditions, parse("n"), NULL, NULL, number(0)));
}

static Range slice(const char *size, const char *start, const char *stop, const char *step) {
  return resolve_slice(&conditions, parse(size), start ? parse(start) : NULL, stop ? parse(stop) : NULL,
                       step ? parse(step) : NULL);
}

Test(movement, slices_are_clean) {
  EXPECT_EXPR(slice("h + 2", "0", "-2", NULL).count, "h");
  EXPECT_EXPR(slice("h + 2", "2", "9223372036854775807", NULL).count, "h");
  EXPECT_EXPR(slice("h + 2", "1", "-1", NULL).count, "h");
  EXPECT_EXPR(slice("h", NULL, "-2", NULL).count, "max(h - 2, 0)");
  EXPECT_EXPR(slice("h", "2", NULL, NULL).count, "max(h - 2, 0)");
  EXPECT_EXPR(slice("h", "1", "-1", NULL).count, "max(h - 2, 0)");
  EXPECT_EXPR(slice("h", "2", NULL, NULL).start, "2");
  EXPECT_EXPR(slice("h", "-3", NULL, NULL).count, "min(h, 3)");
  EXPECT_EXPR(slice("512", "0", "seq", NULL).count, "min(seq, 512)");
  EXPECT_EXPR(slice("512", "0", "seq", NULL).start, "0");
  EXPECT_EXPR(slice("past + seq", "past", NULL, NULL).count, "seq");
  EXPECT_EXPR(slice("n", NULL, NULL, "2").count, "(n + 1)/2");
  EXPECT_EXPR(slice("n", "-1", "-9223372036854775808", "-1").count, "n");
  EXPECT_EXPR(slice("n", "-1", "-9223372036854775808", "-1").start, "n - 1");
  cr_expect_eq(conditions.guards.count, 0);
}

// As the Python reference gives it for sequences.
static int64_t clamped(int64_t bound, int64_t size, int64_t step) {
  if (bound < 0) bound += size;
  return step > 0 ? clamp_i64(bound, 0, size) : clamp_i64(bound, -1, size - 1);
}

static int64_t random_bound(void) {
  static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1, INT64_MAX, INT32_MAX};
  return random_between(0, 5) ? random_between(-9, 9) : extremes[random_between(0, 3)];
}

Test(movement, slices_agree_with_python) {
  enum { SIZE, START, STOP, STEP, PARTS };
  Expr symbols[PARTS] = {parse("n")};
  for (int k = START; k < PARTS; k++)
    symbols[k] = expr_fresh_symbol(pool, (Symbol){.name = "x"}, (Interval){INT64_MIN, INT64_MAX});
  for (int seed = 0; seed < 5000; seed++) {
    seed_random(seed);
    int64_t values[PARTS] = {random_between(0, 7)};
    Expr parts[PARTS];
    for (int k = START; k < PARTS; k++) values[k] = random_bound();
    if (values[STEP] == 0) continue;
    for (int k = 0; k < PARTS; k++)
      parts[k] = values[k] < -9 || values[k] > 9 || random_between(0, 1) ? number(values[k]) : symbols[k];
    Range range = resolve_slice(&conditions, parts[SIZE], parts[START], parts[STOP], parts[STEP]);
    int64_t step = values[STEP], first = clamped(values[START], values[SIZE], step), count = 0;
    int64_t stop = clamped(values[STOP], values[SIZE], step);
    for (__int128 at = first; step > 0 ? at < stop : at > stop; at += step) count++;
    Bindings bindings = {symbols, values, PARTS, NULL};
    if (expr_evaluate(range.count, &bindings) != count ||
        (count && expr_evaluate(range.start, &bindings) != first))
      cr_assert_fail("seed %d: %s from %s", seed, text_of(range.count), text_of(range.start));
  }
}
