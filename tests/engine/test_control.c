// Loops, branches and maps from C. tests/python/test_control_flow.py has their combinations.
#include "builders.h"

#include "differences.h"

static tg_tensor *x;  // f32[n, 2]

static void open_with_matrix(void) {
  open_context();
  bind_symbol("n", 3);
  x = fed(TG_F32, "n, 2", NUMBERS(1, 2, 3, 4, 5, 6));
}

TestSuite(control, .init = open_with_matrix, .fini = close_context);

static tg_tensor *total_of(tg_tensor *y) { return tg_sum(y, TG_ALL_AXES, false); }

Test(control, a_scan_gives_its_last_states_and_then_its_stacks) {
  for (int reverse = 0; reverse < 2; reverse++) {
    tg_tensor *total = tg_loop_state(tg_zeros(context, TG_F32, "2")), *row = tg_each_row(x);
    tg_tensor *next = tg_add(total, row), *last = tg_scan(&total, &next, 1, &row, 1, &total, 1, reverse);
    EXPECT_TENSOR(last, "f32[2]", 9, 12);
    if (reverse) EXPECT_TENSOR(tg_result(last, 1), "f32[n, 2]", 8, 10, 5, 6, 0, 0);
    if (!reverse) EXPECT_TENSOR(tg_result(last, 1), "f32[n, 2]", 0, 0, 1, 2, 4, 6);
  }
}

Test(control, a_while_loop_tests_before_each_iteration) {
  for (int limit = 10; limit <= 100; limit += 90) {
    tg_tensor *state = tg_loop_state(x), *next = tg_add(state, state);
    tg_tensor *last = tg_while_loop(tg_less(total_of(state), tg_integer(context, limit)), &state, &next, 1);
    EXPECT_TENSOR(total_of(last), "f32[]", limit == 10 ? 21 : 168);
  }
}

Test(control, only_the_branch_that_is_taken_runs) {
  tg_tensor *index = fed(TG_I64, "", NUMBERS(7));
  tg_tensor *branch = tg_branch_on(tg_less(index, tg_from_expr(context, parsed("n"))));
  tg_tensor *then = tg_take(x, index, 0), *otherwise = tg_index(x, "-1");
  EXPECT_TENSOR(tg_cond(branch, &then, &otherwise, 1), "f32[2]", 5, 6);
}

Test(control, a_map_runs_on_all_rows) {
  tg_tensor *row = tg_each_row(x), *outputs[] = {tg_matmul(row, row), tg_flip(row, TG_ALL_AXES)};
  tg_tensor *first = tg_vmap(&row, 1, outputs, 2);
  EXPECT_TENSOR(first, "f32[n]", 5, 25, 61);
  EXPECT_TENSOR(tg_result(first, 1), "f32[n, 2]", 2, 1, 4, 3, 6, 5);
}

Test(control, misuse_is_refused) {
  tg_tensor *state = tg_loop_state(x), *row = tg_each_row(x), *twice[] = {row, row};
  EXPECT_POISON(tg_vmap(&state, 1, &state, 1), TG_ERROR_ARGUMENT, "must come from each_row");
  EXPECT_POISON(tg_vmap(twice, 2, &row, 1), TG_ERROR_ARGUMENT, "listed twice");
  EXPECT_POISON(tg_vmap(&row, 1, NULL, 0), TG_ERROR_ARGUMENT, "does not fit");
  EXPECT_POISON(tg_vmap(&row, 1, NULL, 1), TG_ERROR_ARGUMENT, "operands");
  EXPECT_POISON(tg_scan(&state, &state, 1, NULL, 0, NULL, 0, false), TG_ERROR_ARGUMENT, "");
  EXPECT_POISON(tg_while_loop(x, &x, &x, 1), TG_ERROR_ARGUMENT, "must come from loop_state");
  EXPECT_POISON(tg_cond(x, &x, &x, 1), TG_ERROR_ARGUMENT, "must come from branch_on");
  EXPECT_POISON(tg_each_row(total_of(x)), TG_ERROR_SHAPE, "has no rows");
  EXPECT_POISON(tg_anew(tg_exp(x)), TG_ERROR_ARGUMENT, "expected a random draw");
  EXPECT_POISON(tg_realize(tg_loop_state(tg_ones(context, TG_F32, "2"))), TG_ERROR_ARGUMENT, "only inside");
}

Test(control, examples_keep_shapes_plain) {
  tg_tensor *a = tg_input(context, "a", TG_F32, "p, q"), *b = tg_input(context, "b", TG_F32, "r, s");
  tg_binding examples[] = {{"p", 4}, {"q", 1}, {"r", 4}, {"s", 5}};
  cr_assert_eq(tg_context_set_examples(context, examples, COUNT_OF(examples), NULL), TG_OK);
  cr_assert(context_collect(context));
  cr_expect_str_eq(tg_tensor_shape_text(tg_add(a, b)), "[p, s]");
  cr_expect_str_eq(tg_context_example_guard(context, 1), "q == 1");
  cr_expect_null(tg_context_example_guard(context, 2));
  cr_assert_eq(tg_context_set_examples(context, NULL, 0, NULL), TG_OK);
  cr_expect(strstr(tg_tensor_shape_text(tg_add(a, b)), "select"));
  cr_expect_eq(tg_context_set_examples(context, &(tg_binding){"p", -1}, 1, NULL), TG_ERROR_ARGUMENT);
}

Test(control, numbers_pass_between_tensors_and_expressions) {
  tg_tensor *doubled = tg_mul(tg_from_expr(context, parsed("n")), tg_integer(context, 2));
  cr_expect(tg_expr_same(tg_tensor_as_expr(doubled), parsed("2*n")));
  cr_expect_eq(tg_expr_status(tg_tensor_as_expr(total_of(x)), NULL), TG_ERROR_ARGUMENT);
  tg_tensor *scalar = tg_as_scalar(total_of(x));
  cr_expect(tg_is_scalar(scalar) && !tg_is_scalar(x));
  EXPECT_TENSOR(tg_mul(tg_ones(context, TG_F16, "1"), scalar), "f16[1]", 21);
}

// ---- Against finite differences ----

TestSuite(control_derivatives, .init = model_open, .fini = model_close);

// Three rounds of h = tanh(h @ w + row), in a loop with a condition.
static tg_tensor *settled(tg_tensor *h, tg_tensor *row, tg_tensor *w) {
  tg_tensor *states[] = {tg_loop_state(h), tg_loop_state(tg_integer(model.context, 0))};
  tg_tensor *nexts[] = {tg_tanh(tg_add(tg_matmul(states[0], w), row)),
                        tg_add(states[1], tg_integer(model.context, 1))};
  return tg_while_loop(tg_less(states[1], tg_integer(model.context, 3)), states, nexts, 2);
}

Test(control_derivatives, of_a_loop_in_a_branch_in_a_scan) {
  tg_tensor *rows = marked_input("n, m"), *w = marked_input("m, m"), *flags = marked_input("?n");
  tg_tensor *h = tg_loop_state(marked_input("m")), *each[] = {tg_each_row(rows), tg_each_row(flags)};
  tg_tensor *branch = tg_branch_on(each[1]), *then = settled(h, each[0], w), *otherwise = tg_mul(h, each[0]);
  tg_tensor *next = tg_cond(branch, &then, &otherwise, 1);
  tg_tensor *last = tg_scan(&h, &next, 1, each, 2, &h, 1, false);
  tg_tensor *y = tg_concat(TG_LIST(last, tg_flatten(tg_result(last, 1), 0, 1)), 0);
  cr_expect_eq(check_derivatives("scan", y, "n=3 m=2, n=5 m=3, n=1 m=1, n=0 m=2"), 1);
}

Test(control_derivatives, of_a_loop_and_a_rule_in_a_map) {
  tg_tensor *row = tg_each_row(marked_input("n, m"));
  tg_tensor *y = tg_softmax(settled(row, row, marked_input("m, m")), 0);
  cr_expect_eq(check_derivatives("vmap", tg_vmap(&row, 1, &y, 1), "n=3 m=2, n=1 m=4, n=0 m=2"), 1);
}
