// Registered operations: compositions, callbacks and their gradients.
#include <math.h>
#include <stdio.h>

#include "engine/calls.h"

TestSuite(custom, .init = model_open, .fini = model_close);

static void define(tg_op_definition definition) {
  tg_error error;
  definition.size = sizeof definition;
  cr_assert_eq(tg_op_register(model.context, &definition, &error), TG_OK, "%s", error.message);
}

static tg_tensor *use(const char *name, tg_tensor *const *operands, int count) {
  return tg_apply(model.context, name, operands, count, NULL, 0);
}

static void expect_poisoned(int line, const tg_tensor *tensor, tg_status code, const char *text) {
  tg_error error = {0};
  tg_tensor_status(tensor, &error);
  expect_said(line, &error, code, text);
}

#define EXPECT_POISON(...) expect_poisoned(__LINE__, __VA_ARGS__)

static tg_tensor *total(tg_tensor *x) { return tg_sum(x, TG_ALL_AXES, false); }

// ---- Compositions ----

static tg_status wants_floats(const tg_op_arguments *a, tg_error *error) {
  if (tg_tensor_dtype(a->operands[0]) == TG_F32) return TG_OK;
  snprintf(error->message, sizeof error->message, "only f32 will do");
  return TG_ERROR_DTYPE;
}

static void like_the_first(const tg_op_arguments *a, tg_tensor **results) { results[0] = a->operands[0]; }

static void scaled_pairs(const tg_op_arguments *a, tg_tensor **results) {
  double scale = a->attribute_count ? tg_attribute_as_number(a->attributes[0], 0) : 1;
  tg_tensor *pairs = tg_reshape(tg_mul(a->operands[0], tg_scalar(a->context, scale)), "-1, 2");
  results[0] = tg_flatten(tg_flip(pairs, TG_AXES(1)), 0, 1);
}

Test(custom, a_composition_is_one_layer_that_fuses_and_keeps_its_guards) {
  define((tg_op_definition){.name = "swap",
                            .operand_count = 1,
                            .check = wants_floats,
                            .shape = like_the_first,
                            .compose = scaled_pairs});
  tg_tensor *x = model_input("x", TG_F32, "n");
  tg_tensor *y =
      tg_apply(model.context, "swap", TG_LIST(x), TG_ATTRIBUTES(tg_attribute_number(model.context, "by", 3)));
  cr_expect_str_eq(tg_tensor_op(y), "swap");
  cr_expect_str_eq(tg_tensor_shape_text(y), "[n]");
  cr_expect_eq(tg_tensor_operand_count(y), 1);
  cr_expect_str_eq(tg_attribute_name(tg_tensor_attribute(y, 0)), "by");
  model_compile(TG_LIST(tg_neg(y)));
  cr_expect_eq(model_statistic(TG_STAT_STEPS), 1);
  give("x", TG_SIZES(4));
  EXPECT_RESULT(-3, -0.F, -9, -6);
  give("x", TG_SIZES(3));
  EXPECT_REFUSAL(TG_ERROR_GUARD, "swap at ");
  EXPECT_POISON(use("swap", TG_LIST(tg_cast(x, TG_I32))), TG_ERROR_DTYPE, "swap(i32[n]): only f32 will do");
  EXPECT_POISON(use("swap", TG_LIST(x, x)), TG_ERROR_ARGUMENT, "expected 1 operands, got 2");
  EXPECT_POISON(use("swap", TG_LIST(tg_ones(model.context, TG_F32, "3"))), TG_ERROR_SHAPE, "reshape");
}

static void rounded(const tg_op_arguments *a, tg_tensor **results) { results[0] = tg_round(a->operands[0]); }

static void straight_through(const tg_op_arguments *a, tg_tensor *const *results, tg_tensor *const *given,
                             tg_tensor **gradients) {
  (void)a, (void)results;
  gradients[0] = given[0];
}

Test(custom, a_gradient_replaces_that_of_the_composition) {
  tg_tensor *x = model_input("x", TG_F32, "n");
  define((tg_op_definition){.name = "quantise", .operand_count = 1, .compose = rounded});
  tg_tensor *plain = tg_grad(total(tg_square(use("quantise", TG_LIST(x)))), TG_LIST(x));
  define((tg_op_definition){
      .name = "quantise", .operand_count = 1, .compose = rounded, .gradient = straight_through});
  tg_tensor *ruled = tg_grad(total(tg_square(use("quantise", TG_LIST(x)))), TG_LIST(x));
  model_compile(TG_LIST(tg_concat(TG_LIST(plain, ruled), 0)));
  give("x", TG_SIZES(3));
  EXPECT_RESULT(0, 0, 0, 0, 2, 4);
}

static void times_captured(const tg_op_arguments *a, tg_tensor **results) {
  results[0] = tg_mul(a->operands[0], a->data);
}

Test(custom, a_composition_may_use_other_tensors) {
  tg_tensor *w = tg_variable(tg_full(model.context, TG_F32, "", 5), "w"), *found = NULL;
  define((tg_op_definition){.name = "weigh", .operand_count = 1, .data = w, .compose = times_captured});
  tg_tensor *y = total(use("weigh", TG_LIST(tg_constant(model.context, counting(TG_SIZES(4))))));
  cr_expect_eq(tg_find_variables(&y, 1, &found, 1), 1);
  double value = 0, slope = 0;
  cr_expect(!tg_tensor_item(y, &value, NULL) && !tg_tensor_item(tg_grad(y, &w, 1), &slope, NULL));
  cr_expect(value == 30 && slope == 6);
}

// ---- Callbacks ----

static int releases;

static void count_release(void *data) { ++*(int *)data; }

static void two_like_the_first(const tg_op_arguments *a, tg_tensor **results) {
  results[0] = results[1] = a->operands[0];
}

// The cube, and the operand less a scalar, which must not be negative.
static tg_status run_cube(void *data, const tg_array *operands, const tg_array *results, tg_error *error) {
  (void)data;
  const float *x = operands[0].data, shift = *(const float *)operands[1].data;
  for (int64_t i = 0; i < tg_array_count(&operands[0]); i++) {
    ((float *)results[0].data)[i] = x[i] * x[i] * x[i];
    ((float *)results[1].data)[i] = x[i] - shift;
  }
  snprintf(error->message, sizeof error->message, "%g is negative", shift);
  return shift < 0 ? TG_ERROR_ARGUMENT : TG_OK;
}

static void cube_gradient(const tg_op_arguments *a, tg_tensor *const *results, tg_tensor *const *given,
                          tg_tensor **gradients) {
  (void)results;
  gradients[0] =
      tg_add(tg_mul(tg_mul(given[0], tg_square(a->operands[0])), tg_scalar(a->context, 3)), given[1]);
  gradients[1] = tg_neg(total(given[1]));
}

static const tg_op_definition cube = {.name = "cube",
                                      .operand_count = 2,
                                      .result_count = 2,
                                      .data = &releases,
                                      .release = count_release,
                                      .shape = two_like_the_first,
                                      .run = run_cube};

Test(custom, a_callback_runs_between_kernels_and_outlives_the_context) {
  define(cube);
  tg_tensor *x = tg_transpose(model_input("x", TG_F32, "n, 2"), TG_ALL_AXES);
  tg_tensor *both = use("cube", TG_LIST(x, tg_scalar(model.context, 1)));
  model_compile(TG_LIST(tg_add(both, tg_result(both, 1))));
  model_check("n=0, n=1, n=5000", 1e-6);
  EXPECT_POISON(tg_grad(total(both), TG_LIST(x)), TG_ERROR_UNSUPPORTED, "has no gradient rule");
  tg_context_free(model.context);
  model.context = NULL;
  tg_call_reset(model.call);
  give("x", TG_SIZES(2, 2));
  EXPECT_RESULT(-1, 9, 1, 29);
  cr_expect_eq(releases, 0);
  model_close();
  cr_expect_eq(releases, 1);
  model_open();
}

Test(custom, a_callback_that_fails_stops_the_call) {
  define(cube);
  tg_tensor *v = tg_variable_zeros(model.context, "v", TG_F32, "5000");
  tg_tensor *y = use("cube", TG_LIST(v, model_input("shift", TG_F32, "")));
  model_compile(TG_LIST(tg_with(total(y), TG_LIST(tg_assign(v, tg_add(v, tg_scalar(model.context, 1)))))));
  float shift = -2;
  tg_call_set_input(model.call, "shift", tg_array_wrap(&shift, TG_F32, NULL, 0));
  EXPECT_REFUSAL(TG_ERROR_ARGUMENT, "-2 is negative");
  shift = 0;
  EXPECT_RESULT(0);
  EXPECT_RESULT(5000);
}

Test(custom, a_callback_has_gradients_of_gradients) {
  tg_op_definition definition = cube;
  definition.gradient = cube_gradient;
  define(definition);
  tg_tensor *x = model_input("x", TG_F32, "n");
  tg_tensor *first = tg_grad(total(use("cube", TG_LIST(x, tg_scalar(model.context, 1)))), TG_LIST(x));
  model_compile(TG_LIST(tg_concat(TG_LIST(first, tg_grad(total(first), TG_LIST(x))), 0)));
  give("x", TG_SIZES(3));
  EXPECT_RESULT(0, 3, 12, 0, 6, 12);
}

Test(custom, faulty_definitions_are_refused_and_released) {
  tg_op_definition faulty[] = {cube, cube, cube, cube};
  const char *causes[] = {"has an operation of that name", "needs `shape`", "either", "name is missing"};
  faulty[0].name = "add";
  faulty[1].shape = NULL;
  faulty[2].compose = rounded;
  faulty[3].name = NULL;
  for (int i = 0; i < 4; i++) {
    tg_error error;
    faulty[i].size = sizeof cube;
    tg_op_register(model.context, &faulty[i], &error);
    expect_said(__LINE__, &error, TG_ERROR_ARGUMENT, causes[i]);
    cr_expect_eq(releases, i + 1);
  }
}
