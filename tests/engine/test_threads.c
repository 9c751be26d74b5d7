// Calls side by side, cancellation, and forking.
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/calls.h"

TestSuite(threads, .init = model_open, .fini = model_close, .timeout = 60);

enum { CALLERS = 4, LENGTH = 200000 };

static void compile_sum(void) {
  model.options.threads = 3;
  tg_tensor *x = model_input("x", TG_F32, "n");
  model_compile(TG_LIST(tg_sqrt(tg_square(tg_add(x, model_input("y", TG_F32, "m"))))));
  model.arrays = NEW(&model.arena, tg_array);
  *model.arrays = counting(TG_SIZES(LENGTH));
}

// Every other call needs the general variant. Returns NULL if a result was wrong.
static void *call_repeatedly(void *succeeded) {
  tg_call *call = tg_call_new(model.program);
  const float *data = model.arrays->data;
  for (int round = 0; succeeded && round < 20; round++) {
    int64_t n = LENGTH >> round % 10, m = round % 2 ? n : 1;
    tg_call_set_input(call, "x", tg_array_wrap(data, TG_F32, TG_SIZES(n)));
    tg_call_set_input(call, "y", tg_array_wrap(data, TG_F32, TG_SIZES(m)));
    if (tg_call_run(call, NULL)) succeeded = NULL;
    for (int64_t i = 0; succeeded && i < n; i++)
      if (((const float *)tg_call_output(call, 0)->data)[i] != data[i] + data[i % m]) succeeded = NULL;
  }
  tg_call_free(call);
  return succeeded;
}

Test(threads, calls_overlap_and_share_one_variant) {
  compile_sum();
  pthread_t callers[CALLERS];
  for (int i = 0; i < CALLERS; i++)
    cr_assert_eq(pthread_create(&callers[i], NULL, call_repeatedly, &model), 0);
  for (int i = 0; i < CALLERS; i++) {
    void *succeeded = NULL;
    pthread_join(callers[i], &succeeded);
    cr_expect_not_null(succeeded);
  }
  cr_expect_eq(model_statistic(TG_STAT_COMPILATIONS), 2);
}

static void expect_a_child_to_succeed(void) {
  pid_t child = fork();
  if (child == 0) {
    alarm(5);
    _exit(!call_repeatedly(&model));
  }
  int status = -1;
  waitpid(child, &status, 0);
  cr_expect_eq(status, 0, "status %d", status);
}

Test(threads, a_forked_child_calls_and_compiles) {
  compile_sum();
  tg_call_set_input(model.call, "x", *model.arrays);
  tg_call_set_input(model.call, "y", *model.arrays);
  model_run();
  expect_a_child_to_succeed();
}

Test(threads, a_child_of_a_process_that_used_openmp_itself) {
  compile_sum();
  atomic_int members = 0;
#pragma omp parallel num_threads(3)
  members++;
  cr_assert_gt(members, 0);
  expect_a_child_to_succeed();
}

Test(threads, cancelling_stops_the_next_run_only) {
  model_compile(TG_LIST(tg_square(model_input("x", TG_F32, "n"))));
  give("x", TG_SIZES(3));
  tg_call_cancel(model.call);
  EXPECT_REFUSAL(TG_ERROR_CANCELLED, "cancelled");
  EXPECT_RESULT(0, 1, 4);
}

static void *cancel_soon(void *call) {
  usleep(20000);
  tg_call_cancel(call);
  return NULL;
}

Test(threads, cancelling_stops_a_run_in_progress) {
  model.options.threads = 2;
  tg_tensor *x = tg_broadcast_to(model_input("x", TG_F32, "64, 1"), "steps, 64, 1");
  tg_tensor *y =
      tg_rnn(x, model_weights(TG_SIZES(1024, 1), 1), model_weights(TG_SIZES(1024, 1024), 1024), NULL);
  model_compile(TG_LIST(tg_result(y, 1)));
  model_feed("steps=300");
  pthread_t canceller;
  cr_assert_eq(pthread_create(&canceller, NULL, cancel_soon, model.call), 0);
  tg_status status = TG_OK;
  while (status == TG_OK) status = tg_call_run(model.call, NULL);
  pthread_join(canceller, NULL);
  cr_expect_eq(status, TG_ERROR_CANCELLED);
  model_feed("steps=1");
  model_compare(1e-5);
}
