// Calls: their inputs, symbols and outputs, and carrying on after each kind of failure.
#include "context/context.h"
#include "engine/calls.h"
#include "ops/build.h"

TestSuite(call, .init = model_open, .fini = model_close);

static void compile_row_sums(void) {
  tg_tensor *x = model_input("x", TG_F32, "n, 2");
  model_compile(TG_LIST(tg_named(tg_sum(x, TG_AXES(1), false), "sums"), tg_named(tg_neg(x), "negated")));
}

Test(call, bad_inputs_are_named_and_the_call_carries_on) {
  compile_row_sums();
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "input 'x' is missing");
  give("x", TG_SIZES(2, 3));
  EXPECT_REFUSAL(TG_ERROR_SHAPE, "input 'x': expected shape [n, 2] with n = 2, got [2, 3]");
  give("x", TG_SIZES(4));
  EXPECT_REFUSAL(TG_ERROR_SHAPE, "expected shape [n, 2], got [4]");
  tg_call_set_input(model.call, "x", tg_array_wrap((int32_t[]){1, 2}, TG_I32, TG_SIZES(1, 2)));
  EXPECT_REFUSAL(TG_ERROR_DTYPE, "input 'x': expected f32, got i32");
  cr_expect_eq(tg_call_set_input(model.call, "x", tg_array_wrap(NULL, TG_F32, TG_SIZES(1, 2))),
               TG_ERROR_ARGUMENT);
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "input 'x'");
  give("x", TG_SIZES(2, 2));
  EXPECT_RESULT(1, 5);
  tg_call_reset(model.call);
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "is missing");
}

Test(call, the_first_failure_of_a_setter_fails_the_next_run) {
  compile_row_sums();
  give("x", TG_SIZES(2, 2));
  cr_expect_eq(tg_call_set_input(model.call, "z", counting(TG_SIZES(1))), TG_ERROR_ARGUMENT);
  cr_expect_eq(tg_call_set_output_at(model.call, 2, NULL, 0), TG_ERROR_ARGUMENT);
  cr_expect_eq(tg_call_set_symbol(model.call, NULL, 1), TG_ERROR_ARGUMENT);
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "no input 'z'");
  cr_expect_eq(tg_call_set_symbol(model.call, "n", -1), TG_ERROR_ARGUMENT);
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "cannot be -1");
  EXPECT_RESULT(1, 5);
}

Test(call, null_is_refused) {
  cr_expect_null(tg_call_new(NULL));
  cr_expect_eq(tg_call_run(NULL, NULL), TG_ERROR_ARGUMENT);
  cr_expect_eq(tg_call_set_input(NULL, "x", counting(TG_SIZES(1))), TG_ERROR_ARGUMENT);
  cr_expect_eq(tg_call_set_symbol_at(NULL, 0, 1), TG_ERROR_ARGUMENT);
  cr_expect_null(tg_call_output(NULL, 0));
  tg_call_cancel(NULL);
  tg_call_reset(NULL);
}

Test(call, a_failed_guard_names_the_layer_and_the_sizes) {
  model_compile(TG_LIST(
      tg_sum(tg_named(tg_reshape(model_input("x", TG_F32, "n"), "-1, 3"), "triples"), TG_AXES(1), false)));
  give("x", TG_SIZES(7));
  EXPECT_REFUSAL(TG_ERROR_GUARD, "reshape 'triples' at ");
  EXPECT_REFUSAL(TG_ERROR_GUARD, "n = 7");
  give("x", TG_SIZES(6));
  EXPECT_RESULT(3, 12);
}

Test(call, a_bad_index_names_the_layer_and_the_index) {
  tg_tensor *x = model_input("x", TG_F32, "n"), *at = model_input("at", TG_I64, "m");
  model_compile(TG_LIST(tg_named(tg_take(x, at, 0), "picked")));
  int64_t indices[] = {-1, 3};
  give("x", TG_SIZES(3));
  tg_call_set_input(model.call, "at", tg_array_wrap(indices, TG_I64, TG_SIZES(2)));
  EXPECT_REFUSAL(TG_ERROR_INDEX, "index 3 is out of range for an axis of size 3");
  indices[1] = INT64_MIN;
  EXPECT_REFUSAL(TG_ERROR_INDEX, "take 'picked'");
  indices[1] = 1;
  EXPECT_RESULT(2, 1);
  give("x", TG_SIZES(0));
  EXPECT_REFUSAL(TG_ERROR_GUARD, "no index is in range");
}

Test(call, symbols_come_from_shapes_or_from_the_caller) {
  tg_tensor *x = model_input("x", TG_F32, "2*n + 1");
  model_compile(TG_LIST(tg_tile(x, "copies")));
  give("x", TG_SIZES(3));
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "symbol 'copies' needs a value");
  tg_call_set_symbol(model.call, "copies", 2);
  EXPECT_RESULT(0, 1, 2, 0, 1, 2);
  tg_call_set_symbol(model.call, "copies", 1);
  EXPECT_RESULT(0, 1, 2);
  give("x", TG_SIZES(4));
  EXPECT_REFUSAL(TG_ERROR_SHAPE, "got [4]");
  give("x", TG_SIZES(3));
  tg_call_set_symbol(model.call, "n", 2);
  EXPECT_REFUSAL(TG_ERROR_SHAPE, "n = 2, got [3]");
  tg_call_set_symbol(model.call, "n", 1);
  tg_call_set_symbol(model.call, "copies", INT64_MAX / 2);
  EXPECT_REFUSAL(TG_ERROR_LIMIT, "overflow");
  tg_call_set_symbol(model.call, "copies", INT64_MAX / 16);
  EXPECT_REFUSAL(TG_ERROR_MEMORY, "out of memory");
  tg_call_set_symbol(model.call, "copies", 1);
  EXPECT_RESULT(0, 1, 2);
}

Test(call, shapes_are_known_before_a_run) {
  compile_row_sums();
  tg_array shape;
  cr_expect_eq(tg_call_input_shape(model.call, 0, &shape, NULL), TG_ERROR_ARGUMENT);
  give("x", TG_SIZES(5, 2));
  cr_assert_eq(tg_call_prepare(model.call, NULL), TG_OK);
  const tg_array *output = tg_call_output(model.call, 1);
  cr_expect(output->rank == 2 && output->sizes[0] == 5 && output->sizes[1] == 2 && output->dtype == TG_F32);
  cr_expect_null(tg_call_output(model.call, 2));
  tg_call_set_symbol(model.call, "n", 7);
  cr_assert_eq(tg_call_input_shape(model.call, 0, &shape, NULL), TG_OK);
  cr_expect(shape.sizes[0] == 7 && !shape.data);
}

Test(call, outputs_go_to_the_callers_buffers) {
  compile_row_sums();
  float memory[10] = {1, 2, 3, 4};
  tg_call_set_input(model.call, "x", tg_array_wrap(memory, TG_F32, TG_SIZES(2, 2)));
  tg_call_set_output(model.call, "sums", memory + 4, 7);
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "output 'sums': needs 8 bytes, got a buffer of 7");
  tg_call_set_output(model.call, "sums", memory + 3, 8);
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "overlaps 'x'");
  tg_call_set_output(model.call, "sums", memory + 4, 8);
  tg_call_set_output(model.call, "negated", memory + 5, 16);
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "overlaps 'negated'");
  tg_call_set_output(model.call, "negated", memory + 6, 16);
  EXPECT_RESULT(3, 7);
  cr_expect_arr_eq(memory, ((float[]){1, 2, 3, 4, 3, 7, -1, -2, -3, -4}), sizeof memory);
  tg_call_set_output(model.call, "sums", NULL, 0);
  memory[0] = 0;
  EXPECT_RESULT(2, 7);
  cr_expect_eq(memory[4], 3);
}

Test(call, an_output_can_be_the_next_input) {
  tg_tensor *x = model_input("x", TG_F32, "n");
  model_compile(TG_LIST(tg_concat(TG_LIST(tg_index(x, "::-1"), tg_neg(x)), 0)));
  tg_call_set_input(model.call, "x", tg_array_wrap((float[]){1, 2}, TG_F32, TG_SIZES(2)));
  EXPECT_RESULT(2, 1, -1, -2);
  tg_call_set_input(model.call, "x", *tg_call_output(model.call, 0));
  EXPECT_RESULT(-2, -1, 1, 2, -2, -1, 1, 2);
  tg_call_set_input(model.call, "x", tg_array_wrap(tg_call_output(model.call, 0)->data, TG_F32, TG_SIZES(2)));
  EXPECT_RESULT(-1, -2, 2, 1);
}

Test(call, a_strided_input_is_read_at_each_run) {
  compile_row_sums();
  float memory[] = {1, 2, 3, 4};
  tg_array array = tg_array_wrap(memory + 1, TG_F32, TG_SIZES(2, 2));
  array.strides[0] = -1;
  array.strides[1] = 2;
  tg_call_set_input(model.call, "x", array);
  EXPECT_RESULT(6, 4);
  memory[0] = 10;
  EXPECT_RESULT(6, 13);
  array.strides[1] = 0;
  tg_call_set_input(model.call, "x", array);
  EXPECT_RESULT(4, 20);
}

Test(call, a_size_from_data_is_unknown_until_the_run) {
  tg_tensor *x = model_input("x", TG_F32, "n"), *count = model_input("count", TG_I64, "");
  tg_tensor *sums = tg_cumsum(x, 0), *head = tg_neg(x);
  Graph *graph = model.context->graph;
  Range range =
      resolve_slice(graph_conditions(graph), node_size(x->node, 0), NULL, op_measure(count->node), NULL);
  head->node = op_slice(sums->node, 0, range);
  model_compile(TG_LIST(tg_add(head, tg_max(sums, TG_ALL_AXES, false)), tg_neg(sums)));
  int64_t wanted = 2;
  give("x", TG_SIZES(4));
  tg_call_set_input(model.call, "count", tg_array_wrap(&wanted, TG_I64, NULL, 0));
  cr_assert_eq(tg_call_prepare(model.call, NULL), TG_OK);
  cr_expect_eq(tg_call_output(model.call, 0)->sizes[0], -1);
  cr_expect_eq(tg_call_output(model.call, 1)->sizes[0], 4);
  EXPECT_RESULT(6, 7);
  wanted = -1;
  EXPECT_RESULT(6, 7, 9);
  cr_expect_eq(model_statistic(TG_STAT_COMPILATIONS), 1);
}

Test(call, a_profile_lists_steps_and_their_layers) {
  tg_tensor *x = model_input("x", TG_F32, "n, 8");
  model_compile(TG_LIST(tg_named(tg_matmul(x, model_weights(TG_SIZES(8, 16), 8)), "projection")));
  give("x", TG_SIZES(5, 8));
  expect_schedules("contraction");
  const tg_step_profile *step = tg_call_step_profile(model.call, 0);
  cr_expect_str_eq(tg_step_layer(step, 0), "projection");
  cr_expect_null(tg_step_layer(step, 1));
  cr_expect_eq(tg_step_flops(step), 2 * 5 * 8 * 16);
  cr_expect_geq(tg_step_bytes(step), 4 * (5 * 8 + 8 * 16 + 5 * 16));
  model_run();
  cr_expect_null(tg_call_step_profile(model.call, 0));
}
