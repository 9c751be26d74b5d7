// Scopes, collection, lazy values and the memory limit.
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "context/context.h"
#include "tgjit/tgjit.h"

static tg_context *context;
static tg_error error;
static uint64_t state = 1;

static void open_context(void) { context = tg_context_new(NULL); }
static void close_context(void) { tg_context_free(context); }

TestSuite(lazy, .init = open_context, .fini = close_context);

static int64_t statistic(tg_context_statistic_kind which) { return tg_context_statistic(context, which); }
static tg_expr *number(int64_t value) { return tg_expr_constant(context, value); }

static int64_t below(int64_t limit) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(state >> 33) % limit;
}

static tg_tensor *noise(const int64_t *sizes, int rank) {
  tg_array array;
  cr_assert_eq(tg_array_new(&array, TG_F32, sizes, rank, NULL), TG_OK);
  for (int64_t i = 0; i < tg_array_count(&array); i++)
    ((float *)array.data)[i] = (float)below(2000) / 1000 - 1;
  return tg_constant_shared(context, array);
}

#define FLOATS(rows, columns, ...) tg_array_wrap((float[]){__VA_ARGS__}, TG_F32, TG_SIZES(rows, columns))
#define EXPECT_VALUES(tensor, array) \
  cr_expect_eq(tg_tensor_compare(tensor, array, 1e-5, 1e-5, &error), TG_OK, "%s", error.message)

static void expect_as_compiled(tg_tensor *tensor) {
  tg_program *program = tg_compile(NULL, 0, &tensor, 1, NULL, &error);
  cr_assert_not_null(program, "%s", error.message);
  tg_call *call = tg_call_new(program);
  cr_assert_eq(tg_call_run(call, &error), TG_OK, "%s", error.message);
  EXPECT_VALUES(tensor, *tg_call_output(call, 0));
  tg_call_free(call);
  tg_program_free(program);
}

Test(lazy, slices_pads_and_tiles) {
  tg_tensor *nine = tg_constant(context, FLOATS(3, 3, 1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_VALUES(tg_index(nine, "1:3, 1:3"), FLOATS(2, 2, 5, 6, 8, 9));
  EXPECT_VALUES(tg_index(nine, "2:99, -99:2"), FLOATS(1, 2, 7, 8));
  EXPECT_VALUES(tg_pad(tg_constant(context, FLOATS(1, 1, 3)), "2, 1", "3, 3", TG_PAD_CONSTANT, 0),
                FLOATS(6, 5, [11] = 3, [29] = 0));
  EXPECT_VALUES(tg_tile(tg_constant(context, FLOATS(2, 2, 1, 2, 3, 4)), "3, 2"),
                FLOATS(6, 4, 1, 2, 1, 2, 3, 4, 3, 4, 1, 2, 1, 2, 3, 4, 3, 4, 1, 2, 1, 2, 3, 4, 3, 4));
  tg_tensor *pair = tg_constant(context, tg_array_wrap((float[]){1, 2}, TG_F32, TG_SIZES(2)));
  EXPECT_VALUES(tg_tile(pair, "3, 1"), FLOATS(3, 2, 1, 2, 1, 2, 1, 2));
  cr_expect_str_eq(tg_tensor_text(pair), "[1. 2.]");
}

Test(lazy, scopes_free_all_but_what_is_kept_or_returned) {
  tg_scope_begin(context);
  tg_tensor *kept = tg_keep(tg_neg(tg_constant(context, FLOATS(1, 2, 1, 2))));
  tg_scope_begin(context);
  tg_tensor *returned = tg_scope_return(tg_abs(tg_add(kept, kept)));
  cr_expect_eq(statistic(TG_CONTEXT_LIVE_TENSORS), 3);
  cr_expect(context_collect(context));
  EXPECT_VALUES(returned, FLOATS(1, 2, 2, 4));
  tg_scope_end(context);
  tg_tensor *found[2] = {0};
  cr_expect_eq(tg_context_tensors(context, found, 2), 1);
  cr_expect_eq(found[0], kept);
  tg_release(kept);
  cr_expect_eq(statistic(TG_CONTEXT_LIVE_TENSORS), 0);
}

static int allocations_left;
static bool allow_some(size_t bytes) { return (void)bytes, allocations_left-- > 0; }

Test(lazy, a_collection_keeps_what_handles_reach_even_when_it_fails) {
  tg_view *view = tg_view_parse(context, "n, ?");
  tg_expr *size = tg_expr_parse(context, "(n + 1) / 2");
  tg_scope_begin(context);
  tg_tensor *x = noise(TG_SIZES(3, 2, 4)), *weights = tg_variable(noise(TG_SIZES(5, 4)), "weights");
  tg_tensor *y = tg_apply(context, "rnn", TG_LIST(x, weights, noise(TG_SIZES(5, 5))), NULL, 0);
  y = tg_scope_return(tg_mul(y, noise(TG_SIZES(300, 1, 1, 5))));
  tg_array before;
  cr_assert_eq(tg_tensor_read(y, &before, &error), TG_OK, "%s", error.message);
  memory_set_hook(allow_some);
  for (int allowed = 0; allocations_left = allowed, !context_collect(context);) allowed++;
  memory_set_hook(NULL);
  EXPECT_VALUES(y, before);
  expect_as_compiled(y);
  tg_array_release(&before);
  cr_expect(tg_expr_same(size, tg_expr_parse(context, "(n + 1) / 2")));
  cr_expect(tg_expr_same(tg_view_size(view, 0), tg_expr_symbol(context, "n")));
  cr_expect(!tg_expr_same(tg_view_size(view, 1), tg_expr_unknown(context)));
  cr_expect_eq(tg_find_variables(&y, 1, &weights, 1), 1);
  cr_expect_str_eq(tg_tensor_name(weights), "weights");
}

static tg_tensor *some_work(int64_t rows, int64_t depth, int64_t columns) {
  tg_tensor *y = tg_add(tg_matmul(noise(TG_SIZES(rows, depth)), noise(TG_SIZES(depth, columns))),
                        tg_randn_sized(context, TG_EXPRS(number(columns))));
  y = tg_mul(y, tg_scalar(context, (double)rows / 8));
  y = tg_add(y, tg_full_sized(context, TG_F32, TG_EXPRS(number(rows), number(1)), (double)depth));
  char subscripts[32];
  snprintf(subscripts, sizeof subscripts, ":, :%d", (int)depth);
  return tg_softmax(tg_pow(tg_index(y, subscripts), tg_integer(context, 2)), -1);
}

Test(lazy, reuses_code_at_other_sizes_and_values) {
  expect_as_compiled(some_work(3, 3, 3));
  expect_as_compiled(some_work(2, 5, 7));
  expect_as_compiled(some_work(9, 4, 2));
  expect_as_compiled(some_work(0, 1, 1));
  cr_expect_eq(statistic(TG_CONTEXT_COMPILATIONS), 1);
}

static tg_tensor *random_step(int choice, tg_tensor *x) {
  int64_t rows = 0, columns = 0;
  tg_expr_is_constant(tg_tensor_size(x, 0), &rows);
  tg_expr_is_constant(tg_tensor_size(x, 1), &columns);
  switch (choice) {
    case 0: return tg_add(x, noise(TG_SIZES(below(2) ? rows : 1, below(2) ? columns : 1)));
    case 1: return tg_matmul(x, noise(TG_SIZES(columns, below(5))));
    case 2: return tg_slice(x, 1, number(below(9) - 4), number(below(12) - 3), NULL);
    case 3: return tg_concat(TG_LIST(x, noise(TG_SIZES(below(4), columns))), 0);
    case 4: return tg_reshape_sized(x, TG_EXPRS(number(columns), number(rows)));
    case 5: return tg_sub(x, tg_sum(x, TG_AXES(0), true));
    case 6: return tg_repeat(x, number(below(4)), 0);
    default: return tg_grad(tg_sum(tg_sin(x), NULL, 0, false), TG_LIST(x));
  }
}

Test(lazy, agrees_with_plain_compilation_on_random_graphs) {
  const char *wanted = getenv("TGJIT_LAZY_GRAPHS");
  for (int graph = wanted ? (int)strtol(wanted, NULL, 10) : 8; graph > 0; graph--) {
    int choices[] = {graph % 8, (int)below(8), (int)below(8)};
    for (int trial = 0; trial < 4; trial++) {
      tg_scope_begin(context);
      tg_tensor *x = noise(TG_SIZES(below(5) + !trial * 2, below(5) + !trial * 2));
      for (int i = 0; i < 3; i++) x = random_step(choices[i], x);
      context_collect(context);
      expect_as_compiled(x);
      tg_scope_end(context);
    }
  }
}

Test(lazy, convolves_and_squeezes_at_new_sizes) {
  for (int64_t n = 2; n < 5; n++) {
    expect_as_compiled(tg_conv(noise(TG_SIZES(n, 3, n + 4, 6)), noise(TG_SIZES(4, 3, 3, 3)), NULL, NULL));
    if (n == 4) cr_expect_eq(statistic(TG_CONTEXT_COMPILATIONS), 1);
  }
  for (int64_t n = 4; n > 1; n--)
    expect_as_compiled(tg_squeeze(tg_index(noise(TG_SIZES(n, 3)), "1:"), NULL, 0));
}

static tg_tensor *network_step(int choice, int64_t n, int64_t m) {
  tg_tensor *x = noise(TG_SIZES(n, m, n + m));
  switch (choice) {
    case 0:
      return tg_apply(context, "attention",
                      TG_LIST(x, noise(TG_SIZES(n, 2 * m, n + m)), noise(TG_SIZES(n, 2 * m, 3))),
                      TG_ATTRIBUTES(tg_attribute_integer(context, "causal", 1)));
    case 1: return tg_apply(context, "layer_norm", TG_LIST(x, noise(TG_SIZES(n + m))), NULL, 0);
    case 2:
      return tg_apply(context, "gru", TG_LIST(x, noise(TG_SIZES(3 * n, n + m)), noise(TG_SIZES(3 * n, n))),
                      NULL, 0);
    case 3:
      return tg_apply(context, "max_pool", TG_LIST(x),
                      TG_ATTRIBUTES(tg_attribute_integer(context, "window", 2)));
    case 4: return tg_top_k(tg_pad(x, "0, 0, 2", "0, 0, 3", TG_PAD_REFLECT, 0), number(m), -1, true);
    default: return tg_mul(tg_arange(context, TG_I32, NULL, number(n + m), NULL), tg_index(x, "-2"));
  }
}

Test(lazy, compiles_each_layer_of_a_network_once) {
  for (int choice = 0; choice < 6; choice++) {
    int64_t before = statistic(TG_CONTEXT_COMPILATIONS);
    expect_as_compiled(network_step(choice, 3, 3));
    expect_as_compiled(network_step(choice, 2, 5));
    cr_expect_eq(statistic(TG_CONTEXT_COMPILATIONS) - before, 1, "choice %d", choice);
  }
}

static tg_status cancel_own_context(void *data, const tg_array *operands, const tg_array *results,
                                    tg_error *failure) {
  (void)data, (void)operands, (void)results, (void)failure;
  tg_context_cancel(context);
  return TG_OK;
}

static void like_operand(const tg_op_arguments *use, tg_tensor **results) { results[0] = use->operands[0]; }

Test(lazy, a_cancellation_stops_only_the_realization_in_progress) {
  tg_op_definition definition = {sizeof definition, "cancel", 1, .shape = like_operand,
                                 .run = cancel_own_context};
  cr_assert_eq(tg_op_register(context, &definition, &error), TG_OK);
  tg_tensor *x = tg_constant(context, FLOATS(1, 2, 1, 2));
  cr_expect_eq(tg_tensor_status(tg_realize(tg_neg(tg_apply(context, "cancel", &x, 1, NULL, 0))), NULL),
               TG_ERROR_CANCELLED);
  tg_context_cancel(context);
  EXPECT_VALUES(tg_neg(x), FLOATS(1, 2, -1, -2));
}

static void count_release(void *count) { ++*(int *)count; }

Test(lazy, a_large_constant_goes_with_its_last_use) {
  static float elements[1 << 18];
  int releases = 0;
  tg_array array = tg_array_wrap(elements, TG_F32, TG_SIZES(1 << 18));
  array.release = count_release;
  array.owner = &releases;
  tg_scope_begin(context);
  tg_tensor *y = tg_keep(tg_neg(tg_constant_shared(context, array)));
  tg_scope_end(context);
  expect_as_compiled(y);
  cr_expect_eq(releases, 0);
  tg_release(y);
  cr_expect_eq(releases, 1);
}

Test(lazy, one_program_serves_several_variables) {
  tg_tensor *variables[2];
  for (int i = 0; i < 2; i++) variables[i] = tg_variable_zeros(context, NULL, TG_F32, "100, 400");
  for (int i = 0; i < 3; i++) {
    tg_tensor *v = variables[i % 2];
    cr_assert_eq(tg_tensor_status(tg_realize(tg_assign(v, tg_add(v, tg_scalar(context, i + 1)))), &error),
                 TG_OK);
  }
  cr_expect_eq(statistic(TG_CONTEXT_COMPILATIONS), 1);
  EXPECT_VALUES(tg_index(variables[0], "99:, 399:"), FLOATS(1, 1, 4));
  EXPECT_VALUES(tg_index(variables[1], "99:, 399:"), FLOATS(1, 1, 2));
}

Test(lazy, errors_name_the_users_line_and_symbols) {
  for (int line = 10; line < 12; line++) {
    tg_tensor *taken =
        (tg_take)(noise(TG_SIZES(line)), tg_cast(tg_full(context, TG_F32, "2", 50), TG_I32), 0);
    char expected[100];
    snprintf(expected, sizeof expected, "model.c:%d", line);
    cr_expect_neq(tg_tensor_status(tg_realize(tg_locate(taken, "model.c", line)), &error), TG_OK);
    cr_expect(strstr(error.message, expected) && !strchr(error.message, '#'), "%s", error.message);
  }
  tg_tensor *rows = tg_reshape(tg_ones(context, TG_F32, "n"), "-1, 2");
  tg_realize_options options = {sizeof options, &(tg_binding){"n", 4}, 1};
  EXPECT_VALUES(tg_realize_all(&rows, 1, &options), FLOATS(2, 2, 1, 1, 1, 1));
  options.symbols = &(tg_binding){"n", 5};
  cr_expect_eq(tg_tensor_status(tg_realize_all(&rows, 1, &options), &error), TG_ERROR_GUARD);
  cr_expect(strstr(error.message, "n = 5"), "%s", error.message);
}

static void add_noise(const tg_op_arguments *use, tg_tensor **results) {
  results[0] = tg_add(use->operands[0], tg_randn(use->context, ""));
}

static void add_length(const tg_op_arguments *use, tg_tensor **results) {
  int64_t length = 0;
  tg_expr_is_constant(tg_tensor_size(use->operands[0], 0), &length);
  results[0] = tg_add(use->operands[0], tg_integer(use->context, length));
}

static void cube(const tg_op_arguments *use, tg_tensor **results) {
  results[0] = tg_mul(use->operands[0], tg_square(use->operands[0]));
}

Test(lazy, replays_registered_operations_where_that_is_right) {
  void (*const composes[])(const tg_op_arguments *, tg_tensor **) = {cube, add_length, add_noise};
  for (int i = 0; i < 3; i++) {
    tg_op_definition definition = {sizeof definition, "mine", 1, .compose = composes[i]};
    cr_assert_eq(tg_op_register(context, &definition, &error), TG_OK);
    for (int length = 2; length < 4; length++)
      expect_as_compiled(tg_apply(context, "mine", TG_LIST(noise(TG_SIZES(length))), NULL, 0));
    cr_expect_eq(statistic(TG_CONTEXT_COMPILATIONS), ((int[]){1, 3, 4})[i]);
  }
}

static void write_position(void *data, const int64_t *indices, void *element) {
  *(float *)element = (float)(indices[0] * *(int *)data + indices[1]);
}

Test(lazy, tells_what_made_a_tensor) {
  tg_tensor *y = tg_softmax(tg_from_function(context, TG_F32, "2, 2", write_position, &(int){10}), -1);
  cr_expect_str_eq(tg_tensor_op(y), "softmax");
  EXPECT_VALUES(tg_tensor_operand(y, 0), FLOATS(2, 2, 0, 1, 10, 11));
  cr_expect_str_eq(tg_attribute_name(tg_tensor_attribute(y, 0)), "axis");
  cr_expect_str_eq(tg_attribute_value_text(tg_tensor_attribute(y, 0)), "-1");
  cr_expect_null(tg_tensor_attribute(y, 1));
}

Test(lazy, works_on_after_its_memory_limit) {
  tg_context_free(context);
  context = tg_context_new(&(tg_context_options){sizeof(tg_context_options), .memory_limit = 1 << 20});
  cr_expect_eq(tg_tensor_status(noise(TG_SIZES(1 << 19)), NULL), TG_ERROR_MEMORY);
  cr_expect_eq(tg_tensor_status(tg_realize(tg_ones(context, TG_F32, "1000, 1000")), NULL), TG_ERROR_MEMORY);
  for (int i = 0; i < 20; i++) {
    tg_scope_begin(context);
    tg_tensor *y = tg_realize(tg_neg(noise(TG_SIZES(30000 + 60000 * (i % 2)))));
    cr_expect_eq(tg_tensor_status(y, &error), TG_OK, "%s", error.message);
    cr_expect_leq(statistic(TG_CONTEXT_BYTES), 1 << 20);
    tg_scope_end(context);
  }
}

Test(lazy, a_realization_that_meets_the_limit_assigns_nothing) {
  tg_context_free(context);
  context = tg_context_new(&(tg_context_options){sizeof(tg_context_options), .memory_limit = 100000});
  tg_tensor *count = tg_variable_zeros(context, NULL, TG_I64, "");
  tg_tensor *next = tg_assign(count, tg_add(count, tg_integer(context, 1)));
  tg_scope_begin(context);
  int64_t steps = 0;
  while (!tg_tensor_status(tg_realize(next), &error)) steps++;
  cr_expect_eq(error.code, TG_ERROR_MEMORY);
  tg_scope_end(context);
  EXPECT_VALUES(count, tg_array_wrap(&steps, TG_I64, NULL, 0));
}

static size_t largest_allocation;

static bool note_largest(size_t bytes) {
  if (bytes > largest_allocation) largest_allocation = bytes;
  return true;
}

Test(lazy, a_kept_program_has_no_copy_of_a_variable) {
  tg_tensor *weights = tg_variable_zeros(context, NULL, TG_F32, "1024, 1024");
  memory_set_hook(note_largest);
  EXPECT_VALUES(tg_index(weights, ":1, :2"), FLOATS(1, 2, 0, 0));
  memory_set_hook(NULL);
  cr_expect_lt(largest_allocation, 1 << 20);
}

// Present under AddressSanitizer, which holds on to freed memory.
__attribute__((weak)) void __asan_init(void);  // NOLINT(bugprone-reserved-identifier)

static int64_t resident_bytes(void) {
  char line[200];
  FILE *file = fopen("/proc/self/statm", "r");
  cr_assert_not_null(fgets(line, sizeof line, file));
  fclose(file);
  return strtoll(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

Test(lazy, ten_thousand_training_steps_stay_level) {
  tg_tensor *truth = noise(TG_SIZES(8, 2)), *weights = tg_variable_zeros(context, "weights", TG_F32, "8, 2");
  tg_optimizer *adam = tg_adam(TG_LIST(weights), 0.002, NULL, &error);
  int64_t tensors = 0, resident = 0, most_bytes = 0;
  for (int step = 0; step < 10000; step++) {
    tg_scope_begin(context);
    tg_tensor *x = tg_dropout(noise(TG_SIZES(step ? 1 + below(64) : 32, 8)), 0.1, true);
    tg_tensor *loss = tg_mean_squared_error(tg_matmul(x, weights), tg_matmul(x, truth), TG_REDUCTION_MEAN);
    double value = 0;
    if (tg_tensor_item(tg_minimize(adam, loss), &value, &error)) cr_assert_fail("%s", error.message);
    tg_scope_end(context);
    if (statistic(TG_CONTEXT_BYTES) > most_bytes) most_bytes = statistic(TG_CONTEXT_BYTES);
    if (step != 1000) continue;
    tensors = statistic(TG_CONTEXT_LIVE_TENSORS);
    resident = resident_bytes();
  }
  cr_expect_eq(statistic(TG_CONTEXT_LIVE_TENSORS), tensors);
  cr_expect_lt(most_bytes, 1 << 20);
  cr_expect_eq(statistic(TG_CONTEXT_COMPILATIONS), 1);
  if (!__asan_init) cr_expect_lt(resident_bytes() - resident, 2 << 20);
  tg_array expected;
  cr_assert_eq(tg_tensor_read(truth, &expected, NULL), TG_OK);
  cr_expect_eq(tg_tensor_compare(weights, expected, 0, 0.02, &error), TG_OK, "%s", error.message);
  tg_array_release(&expected);
  tg_optimizer_free(adam);
}

static tg_tensor *advanced(tg_tensor *kept) {
  tg_scope_begin(context);
  tg_tensor *next = tg_keep(tg_add(kept, tg_scalar(context, 1)));
  tg_scope_end(context);
  tg_release(kept);
  return next;
}

Test(lazy, a_context_that_remembers_repeats_no_round) {
  tg_context_free(context);
  context = tg_context_new(&(tg_context_options){sizeof(tg_context_options), .remember = true});
  tg_tensor *start = tg_zeros(context, TG_F32, "100000"), *x = tg_keep(start);
  for (int round = 1; round <= 40; round++) {
    x = advanced(x);
    tg_array values;
    cr_assert_eq(tg_tensor_read(x, &values, &error), TG_OK, "%s", error.message);
    cr_assert_eq(((float *)values.data)[7], round);
    memset(values.data, 0, 100 * sizeof(float));  // which are the caller's own
    tg_array_release(&values);
  }
  cr_expect_leq(statistic(TG_CONTEXT_COMPILATIONS), 4);
  cr_expect_lt(statistic(TG_CONTEXT_BYTES), 2 << 20);
  double slope;
  cr_assert_eq(tg_tensor_item(tg_max(tg_vjp(x, x, TG_LIST(start)), TG_AXES(0), false), &slope, &error),
               TG_OK);
  cr_expect_eq(slope, 40);
}
