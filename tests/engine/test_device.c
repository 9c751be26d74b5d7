// The runtime reaches memory only through its device: here one that shares none with the host.
#include "engine/program/program.h"
#include "support/trapped_test.h"
#include "tgjit/tgjit.h"

TrappedTest(device, outputs_and_variables_come_back_from_memory_of_its_own) {
  (void)arena;
  enum { COUNT = 5000 };  // enough to be updated in place
  tg_context *context = tg_context_new(NULL);
  tg_tensor *x = tg_input(context, "x", TG_F32, "n"),
            *small = tg_variable_zeros(context, "small", TG_F32, "");
  tg_tensor *large = tg_variable_zeros(context, "large", TG_F32, "5000"),
            *sum = tg_sum(x, TG_ALL_AXES, false);
  tg_tensor *total =
      tg_with(tg_assign(small, tg_add(small, sum)), TG_LIST(tg_assign(large, tg_add(large, sum))));
  tg_program *program = tg_compile(TG_LIST(x), TG_LIST(total), NULL, NULL);
  cr_assert(program);
  Device apart = cpu_device;
  apart.is_host = false;
  ((Plan *)program->plan)->device = &apart;

  tg_call *call = tg_call_new(program);
  tg_call_set_input(call, "x", tg_array_wrap((float[]){1, 2, 4}, TG_F32, TG_SIZES(3)));
  for (int run = 1; run <= 2; run++) {
    cr_assert_eq(tg_call_run(call, NULL), TG_OK);
    cr_expect_eq(*(const float *)tg_call_output(call, 0)->data, 7.0F * (float)run);
  }
  tg_array values;
  cr_assert_eq(tg_tensor_read(large, &values, NULL), TG_OK);
  cr_expect_eq(((const float *)values.data)[COUNT - 1], 14);
  tg_array_release(&values);
  tg_call_free(call);
  tg_program_free(program);
  tg_context_free(context);
}
