// Compiled training steps: optimisers, dropout and batch norm.
#include <math.h>

#include "calls.h"
#include "context/context.h"

TestSuite(training, .init = model_open, .fini = model_close);

static tg_tensor *filled_variable(const char *name, const char *shape, double value) {
  return tg_variable(tg_full(model.context, TG_F64, shape, value), name);
}

static double first_value(const tg_tensor *variable) {
  Variable *storage = variable->node->attributes.variable;
  double *values = arena_allocate(&model.arena, variable_bytes(storage), 1);
  variable_read(storage, values);
  return values[0];
}

// Three steps down w*w from 1, the last at half the rate of 0.1, against the same in plain C.
static void check_steps(tg_optimizer *optimizer, tg_tensor *w,
                        double (*step)(double w, double rate, int t, double *state)) {
  model_compile(TG_LIST(tg_minimize(optimizer, tg_named(tg_sum(tg_square(w), TG_ALL_AXES, false), "loss"))));
  cr_expect_eq(tg_program_find_output(model.program, "loss"), 0);
  double expected = 1, state[2] = {0};
  for (int t = 1; t <= 3; t++) {
    if (t == 3) cr_assert_eq(tg_optimizer_set_rate(optimizer, 0.05, NULL), TG_OK);
    model_run();
    cr_expect_float_eq(*(double *)tg_call_output(model.call, 0)->data, 2 * expected * expected, 1e-12);
    expected = step(expected, t == 3 ? 0.05 : 0.1, t, state);
    cr_expect_float_eq(first_value(w), expected, 1e-12, "step %d", t);
  }
  cr_expect_eq(model_statistic(TG_STAT_COMPILATIONS), 1);
  tg_optimizer_free(optimizer);
}

static double nesterov_step(double w, double rate, int t, double *velocity) {
  (void)t;
  double g = 2 * w + 0.5 * w;
  *velocity = 0.9 * *velocity + g;
  return w - rate * (g + 0.9 * *velocity);
}

static double adam_move(double g, int t, double *moments) {
  moments[0] = 0.9 * moments[0] + 0.1 * g;
  moments[1] = 0.999 * moments[1] + 0.001 * g * g;
  return moments[0] / (1 - pow(0.9, t)) / (sqrt(moments[1] / (1 - pow(0.999, t))) + 1e-8);
}

static double adam_step(double w, double rate, int t, double *moments) {
  return w - rate * adam_move(2.5 * w, t, moments);
}

static double adamw_step(double w, double rate, int t, double *moments) {
  return w * (1 - rate * 0.01) - rate * adam_move(2 * w, t, moments);
}

Test(training, sgd_follows_its_definition) {
  tg_tensor *w = filled_variable("w", "2", 1);
  tg_sgd_options options = {sizeof options, .momentum = 0.9, .weight_decay = 0.5, .nesterov = true};
  check_steps(tg_sgd(TG_LIST(w), 0.1, &options, NULL), w, nesterov_step);
}

Test(training, adam_follows_its_definition) {
  tg_tensor *w = filled_variable("w", "2", 1), *unused = filled_variable(NULL, "3, 0", 1);
  tg_adam_options options = {sizeof options, .weight_decay = 0.5};
  tg_optimizer *adam = tg_adam(TG_LIST(w, unused), 0.1, &options, NULL);
  Text names = {.arena = &model.arena};
  for (int i = 0; i < tg_optimizer_variable_count(adam); i++)
    text_append(&names, "%s ", tg_tensor_name(tg_optimizer_variables(adam)[i]));
  cr_expect_str_eq(
      text_string(&names),
      "w parameter_1 w.adam_rate w.adam_steps w.adam_m parameter_1.adam_m w.adam_v parameter_1.adam_v ");
  check_steps(adam, w, adam_step);
}

Test(training, adamw_follows_its_definition_and_outlives_scopes) {
  tg_scope_begin(model.context);
  tg_tensor *w = filled_variable("w", "2", 1);
  tg_optimizer *adamw = tg_adamw(TG_LIST(w), 0.1, NULL, NULL);
  tg_scope_end(model.context);
  cr_assert(context_collect(model.context));
  check_steps(adamw, w, adamw_step);
}

// With these factors, each state would otherwise stick a few steps above the smallest number.
Test(training, state_without_a_gradient_decays_to_zero) {
  tg_tensor *w = filled_variable("w", "2", 1), *v = filled_variable("v", "2", 1);
  tg_tensor *slope = filled_variable("slope", "2", 1e-150);
  tg_optimizer *adam =
      tg_adam(TG_LIST(w), 0.1, &(tg_adam_options){sizeof(tg_adam_options), .beta2 = 0.9}, NULL);
  tg_optimizer *sgd =
      tg_sgd(TG_LIST(v), 0.1, &(tg_sgd_options){sizeof(tg_sgd_options), .momentum = 0.9}, NULL);
  tg_tensor *loss = tg_sum(tg_mul(tg_add(w, v), slope), TG_ALL_AXES, false);
  tg_tensor *level = tg_assign(slope, tg_full(model.context, TG_F64, "2", 0));
  model_compile(TG_LIST(tg_minimize(adam, loss), tg_minimize(sgd, loss), level));
  tg_tensor *states[] = {tg_optimizer_variables(adam)[3], tg_optimizer_variables(adam)[4],
                         tg_optimizer_variables(sgd)[2]};
  model_run();
  for (int i = 0; i < 3; i++) cr_expect_gt(first_value(states[i]), 0, "%s", tg_tensor_name(states[i]));
  for (int step = 0; step < 4000; step++) model_run();
  for (int i = 0; i < 3; i++) cr_expect_eq(first_value(states[i]), 0, "%s", tg_tensor_name(states[i]));
  tg_optimizer_free(adam);
  tg_optimizer_free(sgd);
}

Test(training, optimisers_refuse_what_makes_no_sense) {
  tg_tensor *w = filled_variable("w", "2", 1);
  tg_error error;
  cr_expect_null(tg_sgd(TG_LIST(w, w), 0.1, NULL, &error));
  expect_said(__LINE__, &error, TG_ERROR_ARGUMENT, "sgd: parameter 1 is listed twice");
  cr_expect_null(tg_sgd(TG_LIST(tg_neg(w)), 0.1, NULL, &error));
  expect_said(__LINE__, &error, TG_ERROR_ARGUMENT, "not a variable");
  cr_expect_null(tg_adam(TG_LIST(w), NAN, NULL, &error));
  expect_said(__LINE__, &error, TG_ERROR_ARGUMENT, "learning rate");
  cr_expect_null(tg_adam(TG_LIST(w), 0.1, &(tg_adam_options){sizeof(tg_adam_options), .beta1 = 1}, &error));
  expect_said(__LINE__, &error, TG_ERROR_ARGUMENT, "'beta1'");
  cr_expect_null(tg_adam(NULL, 0, 0.1, NULL, NULL));
  tg_optimizer *sgd = tg_sgd(TG_LIST(w), 0.1, NULL, NULL);
  tg_tensor_status(tg_minimize(sgd, w), &error);
  expect_said(__LINE__, &error, TG_ERROR_SHAPE, "test_training.c:");
  tg_tensor_status(tg_minimize_with(sgd, w, TG_LIST(w, w)), &error);
  expect_said(__LINE__, &error, TG_ERROR_ARGUMENT, "one gradient for each");
  tg_optimizer_free(sgd);
}

Test(training, a_bad_class_fails_the_step_and_changes_nothing) {
  tg_tensor *w = filled_variable("w", "3", 1), *target = model_input("target", TG_I32, "");
  tg_optimizer *sgd = tg_sgd(TG_LIST(w), 3, NULL, NULL);
  model_compile(TG_LIST(tg_minimize(sgd, tg_cross_entropy(w, target, TG_REDUCTION_MEAN))));
  tg_optimizer_free(sgd);
  int32_t classes[] = {3, -1, 0};
  for (int i = 0; i < 3; i++) {
    tg_call_set_input(model.call, "target", tg_array_wrap(&classes[i], TG_I32, NULL, 0));
    cr_expect_eq(tg_call_run(model.call, NULL), i < 2 ? TG_ERROR_INDEX : TG_OK);
    cr_expect_float_eq(first_value(w), i < 2 ? 1 : 3, 1e-12);
  }
}

Test(training, a_realized_tensor_has_gradients_after_a_collection) {
  tg_tensor *x = tg_realize(tg_full(model.context, TG_F32, "", 3)), *twin = tg_realize(x);
  tg_tensor *y = tg_mul(tg_relu(tg_square(x)), twin);
  cr_assert(context_collect(model.context));
  model_compile(TG_LIST(tg_stack(TG_LIST(tg_grad(y, TG_LIST(x)), tg_grad(y, TG_LIST(twin))), 0)));
  EXPECT_RESULT(18, 9);
}

enum { DRAWN = 4000 };

static const float *drawn(int output) {
  return COPY_ARRAY(&model.arena, float, tg_call_output(model.call, output)->data, DRAWN);
}

static int agreeing(const float *a, const float *b) {
  int count = 0;
  for (int i = 0; i < DRAWN; i++) count += a[i] == b[i];
  return count;
}

Test(training, dropout_draws_afresh_and_its_gradient_uses_the_mask) {
  static const float zeros[DRAWN];
  tg_tensor *x = tg_ones(model.context, TG_F32, "4000"), *y = tg_dropout(x, 0.25, true);
  model_compile(TG_LIST(y, tg_vjp(y, x, TG_LIST(x)), tg_dropout(x, 0.25, true), tg_dropout(x, 0.25, false),
                        tg_dropout(x, 1, true)));
  model_run();
  const float *first = drawn(0);
  cr_expect_float_eq(agreeing(first, zeros), DRAWN * 0.25, 120);
  for (int i = 0; i < DRAWN; i++)
    cr_assert((first[i] == 0 || first[i] == 4 / 3.0F) &&
              ((float *)tg_call_output(model.call, 3)->data)[i] == 1);
  cr_expect_eq(agreeing(first, drawn(1)), DRAWN);
  cr_expect_float_eq(agreeing(first, drawn(2)), DRAWN * 0.625, 140);
  cr_expect_eq(agreeing(zeros, drawn(4)), DRAWN);
  model_run();
  cr_expect_float_eq(agreeing(first, drawn(0)), DRAWN * 0.625, 140);
  for (uint64_t seed = 0; seed < 2; seed++) {
    tg_context_seed(model.context, seed);
    model_run();
    cr_expect_eq(agreeing(first, drawn(0)) == DRAWN, seed == 0);
  }
}

Test(training, a_mask_does_not_depend_on_what_was_built_before) {
  tg_tensor *x = tg_ones(model.context, TG_F32, "4000"), *earlier = tg_dropout(x, 0.5, true);
  tg_array mask;
  cr_assert_eq(tg_tensor_read(earlier, &mask, NULL), TG_OK);
  tg_context_seed(model.context, 0);
  tg_randn(model.context, "1");
  model_compile(TG_LIST(tg_dropout(x, 0.5, true)));
  model_run();
  cr_expect_eq(agreeing(mask.data, drawn(0)), DRAWN);
  tg_array_release(&mask);
}

Test(training, batch_norm_moves_its_statistics) {
  tg_tensor *mean = filled_variable("mean", "1", 1), *variance = filled_variable("variance", "1", 2);
  model_compile(
      TG_LIST(tg_batch_norm_training(model_input("x", TG_F32, "n, 1"), mean, variance, NULL, NULL, 0, 0.5)));
  give("x", TG_SIZES(2, 1));
  EXPECT_RESULT(-1, 1);
  give("x", TG_SIZES(0, 1));
  model_run();
  cr_expect_eq(first_value(mean), 0.75);
  cr_expect_eq(first_value(variance), 1.25);
}
