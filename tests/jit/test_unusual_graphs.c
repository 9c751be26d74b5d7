// Graphs that are very deep or wide, and loops built from primitives.
#include "context/context.h"
#include "ops/build.h"
#include "support/model.h"

TestSuite(unusual, .init = model_open, .fini = model_close);

Test(unusual, repeated_stencils_do_not_blow_up) {
  tg_tensor *x = model_input("x", TG_F32, "n");
  for (int i = 0; i < 100; i++) {
    tg_tensor *padded = tg_pad(x, "1", "1", TG_PAD_CONSTANT, 0);
    x = tg_maximum(tg_index(padded, "2:"), tg_index(padded, ":-2"));
  }
  model_compile(TG_LIST(x));
  model_check("n=0, n=1, n=150", 0);
}

Test(unusual, a_long_chain_of_reshapes_and_transposes) {
  tg_tensor *x = model_input("x", TG_F32, "n, 30");
  for (int i = 0; i < 100; i++) {
    const char *shape = (const char *[]){"n, 2, 15", "n, 6, 5", "n, 10, 3"}[i % 3];
    x = tg_swap_axes(tg_reshape(x, shape), 1, 2);
  }
  model_compile(TG_LIST(x));
  model_check("n=3", 0);
}

Test(unusual, a_concat_of_many_parts) {
  tg_tensor *x = model_input("x", TG_F32, "n, 200"), *parts[200];
  for (int i = 0; i < 200; i++) parts[i] = tg_index(x, arena_format(&model.arena, ":, %d", i * 7 % 200));
  model_compile(TG_LIST(tg_neg(tg_stack(parts, 200, 1))));
  model_check("n=3", 0);
}

Test(unusual, lookups_inside_lookups) {
  tg_tensor *x = model_input("x", TG_F32, "3"), *at = model_input("at", TG_I32, "3");
  for (int i = 0; i < 60; i++) x = tg_take(x, at, 0);
  model_compile(TG_LIST(x));
  model_check("", 0);
}

Test(unusual, a_thousand_reductions_in_a_row) {
  tg_tensor *x = model_input("x", TG_F32, "n, 20");
  for (int i = 0; i < 1000; i++) x = tg_sub(tg_max(x, TG_AXES(1), true), x);
  model_compile(TG_LIST(x));
  model_check("n=3", 0);
}

// Very many ways lead back from the product, and none to another product.
Test(unusual, a_product_of_densely_connected_maps, .timeout = 60) {
  enum { COUNT = 40, REACH = 10 };
  tg_tensor *x[COUNT] = {model_input("x", TG_F32, "n, 4")};
  for (int i = 1; i < COUNT - 1; i++) {
    x[i] = x[i - 1];
    for (int j = 2; j <= REACH && j <= i; j++) x[i] = tg_maximum(x[i], x[i - j]);
    x[i] = tg_neg(x[i]);
  }
  x[COUNT - 1] = tg_matmul(x[COUNT - 2], model_input("w", TG_F32, "4, m"));
  model_compile(x + 1, COUNT - 1);
  model_check("n=3 m=5", 1e-5);
}

Test(unusual, twelve_axes) {
  tg_tensor *x = model_input("x", TG_F32, "2, n, 2, 1, 3, 2, n, 2, 1, 2, 2, 3");
  tg_tensor *y = tg_transpose(x, TG_ALL_AXES);
  model_compile(TG_LIST(y, tg_sum(y, TG_AXES(0, 2, 5, 7, 10), false), tg_matmul(y, tg_swap_axes(y, -1, -2))));
  model_check("n=0, n=3", 1e-5);
}

// Its index is taken modulo n + 1, which is no tile of one element.
Test(unusual, a_repeated_stack_takes_linear_work) {
  tg_tensor *x = model_input("x", TG_F32, "n + 1, 8"), *y = tg_neg(x);
  tg_tensor *tiled = tg_tile(tg_stack(TG_LIST(x, y, x, y, x), 0), "1, 2, 1");
  model_compile(TG_LIST(tg_neg(tg_index(tiled, ":, :-1"))));
  model_check("n=0, n=100", 0);
  cr_assert_eq(tg_call_profile(model.call, NULL), TG_OK);
  for (int i = 0; i < model_statistic(TG_STAT_STEPS); i++)
    cr_expect_leq(tg_step_flops(tg_call_step_profile(model.call, i)), 5 * 201 * 8);
}

// Lanes that are masked off read 0, from which an index far out of range follows here.
Test(unusual, padding_around_a_lookup_reports_no_bad_index) {
  tg_tensor *x = model_input("x", TG_F32, "3"), *at = model_input("at", TG_I32, "n");
  model_compile(TG_LIST(
      tg_pad(tg_take(x, tg_sub(at, tg_integer(model.context, 50)), 0), "11", "9", TG_PAD_CONSTANT, 7)));
  model_feed("n=21");
  for (int i = 0; i < 21; i++) ((int32_t *)model.arrays[1].data)[i] += 50;
  model_compare(0);
}

// ---- Loops ----

static tg_tensor *tensor_of(Node *node) {
  tg_tensor *tensor = NEW(&model.arena, tg_tensor);
  *tensor = (tg_tensor){.context = model.context, .node = node, .layer = model.context->graph->layer};
  return tensor;
}

static Node *loop_over(const char *symbol, Node *outer) {
  Graph *graph = model.context->graph;
  return op_loop(graph, expr_symbol(graph->pool, symbol), outer);
}

Test(unusual, states_that_swap_or_stay) {
  Node *x = model_input("x", TG_F32, "n, n")->node, *loop = loop_over("steps", NULL), *results[5];
  Node *a = op_loop_state(loop, x), *b = op_loop_state(loop, op_unary(OP_NEG, x)),
       *c = op_loop_state(loop, x);
  Node *mixed = op_unary(OP_TANH, op_binary(OP_ADD, op_permute(a, (int[]){1, 0}), op_unary(OP_EXP, x)));
  op_loop_end(loop, (Node *[]){a, b, c}, (Node *[]){b, mixed, c}, 3, (Node *[]){a, x}, 2, results);
  model_compile(TG_LIST(tensor_of(results[0]), tensor_of(results[1]), tensor_of(results[2]),
                        tensor_of(results[3]), tensor_of(results[4])));
  model_check("n=3 steps=0, n=0 steps=2, n=19 steps=1, n=19 steps=4", 1e-5);
}

// The stack is first written after the scans are done with, yet must not share their memory.
Test(unusual, a_stack_survives_later_iterations) {
  Node *x = model_input("x", TG_F32, "n, n")->node, *loop = loop_over("steps", NULL), *results[2];
  Node *state = op_loop_state(loop, x), *next = op_unary(OP_SIN, state);
  for (int i = 0; i < 4; i++) next = op_scan(i % 2 ? OP_MIN : OP_ADD, next, i % 2);
  op_loop_end(loop, &state, &next, 1, &next, 1, results);
  model_compile(TG_LIST(tensor_of(results[1])));
  model_check("n=4 steps=3", 1e-5);
}

Test(unusual, a_loop_in_a_loop) {
  model.options.threads = 2;
  Node *x = model_input("x", TG_F32, "n, n")->node, *sums = op_scan(OP_MAX, x, 1), *inside[2], *results[2];
  Node *outer = loop_over("rounds", NULL), *a = op_loop_state(outer, x), *turned = op_scan(OP_MIN, a, 0);
  Node *inner = loop_over("steps", outer), *b = op_loop_state(inner, a);
  Node *next = op_unary(OP_SIN, op_binary(OP_ADD, op_scan(OP_MAX, op_binary(OP_MUL, b, turned), 0), sums));
  op_loop_end(inner, &b, &next, 1, &b, 1, inside);
  next = op_scan(OP_MIN, inside[0], 1);
  op_loop_end(outer, &a, &next, 1, &inside[1], 1, results);
  model_compile(TG_LIST(tensor_of(results[0]), tensor_of(results[1])));
  model_check("n=3 rounds=0 steps=2, n=3 rounds=2 steps=0, n=70 rounds=3 steps=3", 1e-5);
}

// Looping over the rows would take hours.
Test(unusual, very_many_empty_rows, .timeout = 60) {
  model_compile(TG_LIST(tg_softmax(model_input("x", TG_F32, "a, b, n"), -1)));
  tg_call_set_input(model.call, "x", tg_array_wrap(NULL, TG_F32, TG_SIZES(1 << 20, 1 << 20, 0)));
  model_run();
  cr_expect_eq(tg_array_count(tg_call_output(model.call, 0)), 0);
}
