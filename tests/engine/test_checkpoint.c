// Checkpoints beside a running program, and short of memory. tests/python/test_tensor_training.py resumes
// from them.
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "tgjit/tgjit.h"

static char path[] = "/tmp/tgjit-checkpoint-XXXXXX";
static tg_context *context;
static tg_tensor *pair[2];

static void set_up(void) {
  cr_assert_eq(close(mkstemp(path)), 0);
  context = tg_context_new(NULL);
  pair[0] = tg_variable_zeros(context, "a", TG_I64, "20000");
  pair[1] = tg_variable_zeros(context, "b", TG_I64, "20000");
}

static void tear_down(void) {
  tg_context_free(context);
  unlink(path);
}

TestSuite(checkpoint, .init = set_up, .fini = tear_down);

static atomic_bool is_over;

static void *keep_counting(void *call) {
  while (!is_over) tg_call_run(call, NULL);
  return NULL;
}

static void expect_equal_entries(void) {
  tg_safetensors *file = tg_safetensors_open(path, NULL);
  tg_array a, b;
  cr_assert(!tg_safetensors_read(file, "a", &a, NULL) && !tg_safetensors_read(file, "b", &b, NULL));
  cr_assert_eq(tg_array_compare(&a, &b, 0, 0, NULL), TG_OK);
  tg_array_release(&a);
  tg_array_release(&b);
  tg_safetensors_close(file);
}

Test(checkpoint, is_of_one_moment) {
  tg_tensor *one = tg_integer(context, 1);
  tg_program *program = tg_compile(
      NULL, 0, TG_LIST(tg_assign(pair[0], tg_add(pair[0], one)), tg_assign(pair[1], tg_add(pair[1], one))),
      NULL, NULL);
  tg_call *call = tg_call_new(program);
  cr_assert_eq(tg_call_run(call, NULL), TG_OK);
  pthread_t thread;
  cr_assert_eq(pthread_create(&thread, NULL, keep_counting, call), 0);
  for (int i = 0; i < 10; i++) {
    cr_assert_eq(tg_checkpoint_save(path, pair, 2, NULL), TG_OK);
    expect_equal_entries();
  }
  is_over = true;
  pthread_join(thread, NULL);
  tg_call_free(call);
  tg_program_free(program);
}

static int allocations_left;
static bool ration(size_t bytes) { return (void)bytes, allocations_left-- != 0; }

// A lock left behind by a failure would stop the next attempt.
Test(checkpoint, survives_each_failed_allocation) {
  cr_assert(tg_is_variable(tg_context_generator(context)));
  memory_set_hook(ration);
  tg_error error;
  int allowed = 0;
  for (allocations_left = 0;
       tg_checkpoint_save(path, pair, 2, &error) || tg_checkpoint_load(path, pair, 2, &error);
       allocations_left = ++allowed)
    cr_assert_eq(error.code, TG_ERROR_MEMORY, "%s", error.message);
  memory_set_hook(NULL);
  cr_assert_gt(allowed, 2);
}
