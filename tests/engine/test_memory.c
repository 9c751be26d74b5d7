// What compiling and calling allocate, and that any allocation may fail.
#include <stdatomic.h>

#include "base/memory.h"
#include "engine/calls.h"

static atomic_int allocations, failing_allocation;

static bool count_allocation(size_t bytes) {
  (void)bytes;
  return ++allocations != failing_allocation;
}

// The first is number 1.
static void fail_allocation(int number) {
  allocations = 0;
  failing_allocation = number;
  memory_set_hook(count_allocation);
}

static void compile_network(void) {
  model_open();
  model.options.threads = 2;
  tg_tensor *x = model_input("x", TG_F32, "n, 24"), *offset = model_input("offset", TG_F32, "m, 24");
  tg_tensor *y = tg_matmul(tg_add(x, offset), model_weights(TG_SIZES(24, 40), 24));
  model_compile(TG_LIST(tg_cumsum(y, 1)));
}

TestSuite(memory, .init = compile_network, .fini = model_close);

static void run_with_rows(int64_t n, int64_t m) {
  tg_call_set_input(model.call, "x", tg_array_wrap(model.arrays[0].data, TG_F32, TG_SIZES(n, 24)));
  tg_call_set_input(model.call, "offset", tg_array_wrap(model.arrays[0].data, TG_F32, TG_SIZES(m, 24)));
  model_run();
}

Test(memory, a_steady_call_allocates_nothing) {
  model_feed("n=500 m=500");
  tg_call_reset(model.call);
  run_with_rows(500, 500);
  cr_expect_gt(tg_call_working_bytes(model.call), 0);
  fail_allocation(0);
  for (int64_t rows = 500; rows > 0; rows /= 2) run_with_rows(rows, rows);
  cr_expect_eq(allocations, 0);
}

Test(memory, nor_does_one_in_the_general_variant) {
  model_feed("n=500 m=1");
  tg_call_reset(model.call);
  run_with_rows(500, 1);
  fail_allocation(0);
  for (int64_t rows = 500; rows > 1; rows /= 2) run_with_rows(rows, 1);
  cr_expect_eq(allocations, 0);
}

Test(memory, compiling_survives_each_failure) {
  tg_program *program = NULL;
  for (int number = 1; !program; number++) {
    tg_error error;
    fail_allocation(number);
    program =
        tg_compile(model.inputs.items, model.inputs.count, model.outputs.items, 1, &model.options, &error);
    if (!program) expect_said(number, &error, TG_ERROR_MEMORY, "memory");
  }
  cr_expect_gt(failing_allocation, 5);
  memory_set_hook(NULL);
  tg_program_free(program);
}

Test(memory, trimming_keeps_the_outputs_and_the_bindings) {
  model_feed("n=30000 m=30000");
  tg_call_reset(model.call);
  run_with_rows(30000, 30000);
  run_with_rows(300, 300);
  const tg_array *output = tg_call_output(model.call, 0);
  size_t bytes = (size_t)tg_array_count(output) * sizeof(float);
  const void *before = arena_copy(&model.arena, output->data, bytes, 1);
  cr_expect_gt(tg_call_working_bytes(model.call), 1 << 20);
  tg_call_trim(model.call);
  tg_call_trim(NULL);
  cr_expect_eq(tg_call_working_bytes(model.call), 0);
  cr_expect_arr_eq(output->data, before, bytes);
  model_run();
  cr_expect_arr_eq(tg_call_output(model.call, 0)->data, before, bytes);
}

Test(memory, sizes_past_the_limit_are_refused_before_anything_is_allocated) {
  model.options.memory_limit = 1 << 20;
  model_compile(TG_LIST(model.outputs.items[0]));
  model_feed("n=5000 m=5000");
  fail_allocation(0);
  cr_expect_eq(tg_call_prepare(model.call, NULL), TG_ERROR_MEMORY);
  EXPECT_REFUSAL(TG_ERROR_MEMORY, "and the limit is 1048576");
  cr_expect_eq(allocations, 0);
  model_check("n=100 m=100", 1e-5);
}

Test(memory, copies_of_inputs_count_towards_the_limit) {
  model.options.memory_limit = 1 << 20;
  model_compile(TG_LIST(tg_sum(model.inputs.items[0], TG_AXES(0), false)));
  model_feed("n=20000 m=1");
  model_run();
  model.arrays[0].strides[0] = 0;
  tg_call_set_input_at(model.call, 0, model.arrays[0]);
  EXPECT_REFUSAL(TG_ERROR_MEMORY, "the limit");
}

Test(memory, what_earlier_runs_left_makes_way_under_the_limit) {
  model.options.memory_limit = 1 << 20;
  model_compile(TG_LIST(tg_cumsum(tg_cumsum(model.inputs.items[0], 0), 1), tg_neg(model.inputs.items[1])));
  model_check("n=4000 m=1", 1e-3);
  model_check("n=1 m=9000", 1e-3);
  cr_expect_leq(tg_call_working_bytes(model.call) + 9000 * 24 * sizeof(float), 1 << 20);
}

Test(memory, so_are_sizes_whose_product_overflows) {
  model.inputs.count = 0;
  tg_tensor *square = tg_broadcast_to(model_input("one", TG_F32, "1"), "side, side");
  tg_tensor *outputs[] = {square, tg_index(tg_cumsum(square, 0), "-1:, -1:")};
  for (int i = 0; i < 2; i++) {
    model_compile(&outputs[i], 1);
    give("one", TG_SIZES(1));
    fail_allocation(0);
    for (int power = 31; power < 63; power++) {
      tg_call_set_symbol(model.call, "side", (int64_t)1 << power);
      EXPECT_REFUSAL(TG_ERROR_LIMIT, "overflow");
    }
    cr_expect_eq(allocations, 0);
  }
}

// This takes in the compiling of a variant.
Test(memory, calling_survives_each_failure) {
  model_feed("n=50 m=1");
  tg_status status = TG_ERROR_MEMORY;
  for (int number = 1; status == TG_ERROR_MEMORY; number++) {
    fail_allocation(number);
    tg_call *call = tg_call_new(model.program);
    for (int i = 0; call && i < model.inputs.count; i++) tg_call_set_input_at(call, i, model.arrays[i]);
    if (call) status = tg_call_run(call, NULL);
    tg_call_free(call);
  }
  cr_expect_eq(status, TG_OK);
  for (int number = 1; fail_allocation(number), tg_call_run(model.call, NULL) == TG_ERROR_MEMORY; number++)
    cr_expect_null(tg_call_output(model.call, 0));
  memory_set_hook(NULL);
  model_compare(1e-5);
}
