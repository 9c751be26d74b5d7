// Two ranks as threads, over a transport of their own. tests/mpi has the same over MPI.
#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "calls.h"

enum { RANKS = 2, WIDTH = 5000 };  // wide enough to be updated in place

static pthread_barrier_t barrier;
static const void *offered[RANKS];
static atomic_int releases, long_messages;

typedef struct {
  int number;
  bool is_cut_off;
  tg_context *context;
  tg_ranks *ranks;
  tg_tensor *w;
  tg_optimizer *optimizer;
  tg_program *program;
  tg_call *call;
  tg_error error;
} Rank;

static void offer(const Rank *rank, const void *bytes) {
  offered[rank->number] = bytes;
  pthread_barrier_wait(&barrier);
}

static tg_status sum(void *data, const void *own, void *total, int count, tg_dtype dtype, tg_error *error) {
  if (((Rank *)data)->is_cut_off) return set_error(error, TG_ERROR_IO, "the line is dead");
  offer(data, own);
  long_messages += count >= WIDTH;
  for (int i = 0; i < count; i++) {
    if (dtype == TG_F32)
      ((float *)total)[i] = ((const float *)offered[0])[i] + ((const float *)offered[1])[i];
    if (dtype == TG_I64)
      ((int64_t *)total)[i] = ((const int64_t *)offered[0])[i] + ((const int64_t *)offered[1])[i];
  }
  pthread_barrier_wait(&barrier);
  return TG_OK;
}

static tg_status broadcast(void *data, void *bytes, int count, int root, tg_error *error) {
  (void)error;
  offer(data, bytes);
  memmove(bytes, offered[root], ((Rank *)data)->number == root ? 0 : (size_t)count);
  pthread_barrier_wait(&barrier);
  return TG_OK;
}

static void release(void *data) { releases += data != NULL; }

// The loss is mean(x) * (sum(w) + b), so that a step lowers each parameter by the mean of all ranks' x.
static void set_up(Rank *rank) {
  tg_context *context = rank->context = tg_context_new(NULL);
  tg_transport transport = {sizeof transport, rank->number, RANKS, rank, release, sum, broadcast};
  rank->ranks = tg_ranks_new(context, &transport, NULL);
  rank->w = tg_variable(tg_full(context, TG_F32, "5000", rank->number), "w");
  tg_tensor *x = tg_input(context, "x", TG_F32, "n"), *b = tg_variable_zeros(context, "b", TG_F32, "");
  rank->optimizer = tg_sgd(&rank->w, 1, 1, NULL, NULL);
  tg_step_options options = {.size = sizeof options, .ranks = rank->ranks};
  cr_expect_eq(tg_optimizer_configure(rank->optimizer, &options, NULL), TG_OK);
  cr_expect_eq(tg_sgd_add_group(rank->optimizer, &b, 1, 1, NULL, NULL), TG_OK);
  tg_tensor *loss = tg_mean(tg_mul(x, tg_add(tg_sum(rank->w, TG_ALL_AXES, false), b)), TG_ALL_AXES, false);
  rank->program = tg_compile(TG_LIST(x), TG_LIST(tg_minimize(rank->optimizer, loss)), NULL, NULL);
  rank->call = tg_call_new(rank->program);
  static const float shares[RANKS][3] = {{9}, {1, 1, 1}};
  tg_call_set_input(rank->call, "x",
                    tg_array_wrap(shares[rank->number], TG_F32, TG_SIZES(1 + 2 * rank->number)));
}

static void expect_w(const Rank *rank, float expected) {
  tg_array values;
  cr_expect_eq(tg_tensor_read(rank->w, &values, NULL), TG_OK);
  cr_expect_eq(((float *)values.data)[WIDTH - 1], expected, "on rank %d", rank->number);
  tg_array_release(&values);
}

static void (*scenario)(Rank *rank);

static void *play(void *data) {
  Rank *rank = data;
  set_up(rank);
  scenario(rank);
  tg_optimizer_free(rank->optimizer);
  tg_context_free(rank->context);
  tg_call_free(rank->call);
  tg_program_free(rank->program);
  return NULL;
}

static void on_all_ranks(void (*work)(Rank *rank)) {
  Rank ranks[RANKS] = {{.number = 0}, {.number = 1}};
  pthread_t other;
  scenario = work;
  pthread_barrier_init(&barrier, NULL, RANKS);
  cr_assert_eq(pthread_create(&other, NULL, play, &ranks[1]), 0);
  play(&ranks[0]);
  pthread_join(other, NULL);
  cr_expect_eq(releases, RANKS);
}

static void step_with_and_without_context(Rank *rank) {
  cr_expect_eq(tg_call_run(rank->call, NULL), TG_OK);
  expect_w(rank, -3);
  tg_optimizer_free(rank->optimizer);
  tg_context_free(rank->context);
  rank->optimizer = NULL;
  rank->context = NULL;
  cr_expect_eq(tg_call_run(rank->call, NULL), TG_OK);
  cr_expect_eq(*(float *)tg_call_output(rank->call, 0)->data, 3 * -3 * (WIDTH + 1));
}

Test(ranks, a_step_takes_one_message_and_outlives_its_context, .timeout = 60) {
  on_all_ranks(step_with_and_without_context);
  cr_expect_eq(long_messages, 2 * RANKS);
}

static void expect_all_fail(Rank *rank, int line, const char *text) {
  expect_said(line, &rank->error, TG_ERROR_RANK, text);
  expect_w(rank, 0);
  rank->error = (tg_error){0};
}

static void fail_in_each_way(Rank *rank) {
  if (rank->number) tg_call_cancel(rank->call);
  tg_call_run(rank->call, &rank->error);
  expect_all_fail(rank, __LINE__, "the call was cancelled (on rank 1)");
  if (rank->number) tg_call_set_symbol(rank->call, "unknown", 1);
  tg_call_run(rank->call, &rank->error);
  expect_all_fail(rank, __LINE__, "no symbol 'unknown' (on rank 1)");
  rank->number ? tg_call_run(rank->call, &rank->error)
               : tg_call_withdraw(rank->call, "no data", &rank->error);
  expect_all_fail(rank, __LINE__, "no data (on rank 0)");
  rank->number ? tg_call_run(rank->call, &rank->error) : tg_ranks_agree(rank->ranks, NULL, &rank->error);
  expect_all_fail(rank, __LINE__, "different collective calls");
  rank->is_cut_off = true;
  tg_call_run(rank->call, &rank->error);
  expect_all_fail(rank, __LINE__, "cannot be reached: the line is dead");
  rank->is_cut_off = false;
  cr_expect_eq(tg_call_run(rank->call, NULL), TG_OK);
  expect_w(rank, -3);
}

Test(ranks, all_fail_together_and_go_on, .timeout = 60) { on_all_ranks(fail_in_each_way); }

Test(ranks, misuse_is_named, .init = model_open, .fini = model_close) {
  static Rank rank;
  tg_error error;
  tg_transport transport = {sizeof transport, 1, 1, &rank, release, sum, broadcast};
  cr_expect_null(tg_ranks_new(model.context, &transport, &error));
  expect_said(__LINE__, &error, TG_ERROR_ARGUMENT, "below their count");
  cr_expect_eq(releases, 1);

  transport.rank = 0;
  tg_ranks *a = tg_ranks_new(model.context, &transport, NULL),
           *b = tg_ranks_new(model.context, &transport, NULL);
  tg_tensor *x = tg_input(model.context, "x", TG_F32, "n");
  cr_expect_null(
      tg_compile(TG_LIST(x), TG_LIST(tg_sum_over_ranks(a, tg_sum_over_ranks(b, x))), NULL, &error));
  expect_said(__LINE__, &error, TG_ERROR_UNSUPPORTED, "one set of ranks");
  cr_expect_eq(tg_tensor_status(tg_sum_over_ranks(NULL, x), NULL), TG_ERROR_ARGUMENT);
}
