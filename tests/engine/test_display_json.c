// Graphs as JSON files.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/displays.h"

static char folder[] = "/tmp/tgjit-json-XXXXXX", path[64], weights_path[64];
static tg_context *other;
static tg_error error;

static void open_files(void) {
  open_displays();
  other = tg_context_new(NULL);
  cr_assert_not_null(mkdtemp(folder));
  snprintf(path, sizeof path, "%s/graph.json", folder);
  snprintf(weights_path, sizeof weights_path, "%s/graph.json.safetensors", folder);
}

static void close_files(void) {
  remove(path);
  remove(weights_path);
  rmdir(folder);
  tg_context_free(other);
  close_displays();
}

TestSuite(json, .init = open_files, .fini = close_files);

static tg_model *load_text(const char *text) {
  FILE *file = fopen(path, "w");
  cr_assert_not_null(file);
  fputs(text, file);
  fclose(file);
  return tg_json_load(other, path, &error);
}

enum { MOST_OUTPUTS = 16 };

// On one input of 3 by 16.
static void evaluate(tg_tensor *x, tg_tensor *const *outputs, int count, tg_array *results) {
  float numbers[3 * 16];
  for (int i = 0; i < 3 * 16; i++) numbers[i] = (float)(i % 7 - 3) / 4;
  tg_array value = tg_array_wrap(numbers, TG_F32, TG_SIZES(3, 16));
  cr_assert_eq(tg_reference_evaluate(&x, &value, 1, outputs, results, count, NULL, 0, &error), TG_OK, "%s",
               error.message);
}

static void expect_same_graph(const tg_model *model, tg_tensor *x, tg_tensor *const *outputs, int count) {
  cr_assert_not_null(model, "%s", error.message);
  cr_assert_eq(tg_model_output_count(model), count);
  tg_array expected[MOST_OUTPUTS], actual[MOST_OUTPUTS];
  evaluate(x, outputs, count, expected);
  evaluate(tg_model_inputs(model)[0], tg_model_outputs(model), count, actual);
  for (int i = 0; i < count; i++) {
    cr_assert_eq(actual[i].dtype, expected[i].dtype, "output %d", i);
    cr_assert_eq(tg_array_count(&actual[i]), tg_array_count(&expected[i]), "output %d", i);
    size_t bytes = (size_t)tg_array_count(&actual[i]) * tg_dtype_size(actual[i].dtype);
    cr_expect(!bytes || memcmp(actual[i].data, expected[i].data, bytes) == 0, "output %d", i);
    tg_array_release(&actual[i]);
    tg_array_release(&expected[i]);
  }
  char *before = tg_display(outputs, count, TG_FORMAT_JSON, NULL, NULL);
  cr_expect_str_eq(show(TG_FORMAT_JSON, tg_model_outputs(model), count), before);
  tg_text_free(before);
}

static void expect_round_trips(tg_tensor *x, tg_tensor *const *outputs, int count) {
  cr_assert_eq(tg_json_save(path, outputs, count, &error), TG_OK, "%s", error.message);
  expect_same_graph(tg_json_load(other, path, &error), x, outputs, count);
  remove(weights_path);
  expect_same_graph(load_text(show(TG_FORMAT_JSON, outputs, count)), x, outputs, count);
}

Test(json, values_and_names_come_back_bit_for_bit) {
  tg_tensor *x = tg_input(context, "x \"\xff\n", TG_F32, "?, 16");
  tg_context_seed(context, UINT64_MAX - 1);
  tg_randn(context, "2");
  tg_tensor *y = tg_named(tg_matmul(tg_add(x, tg_randn(context, "16")), weight("w\x1b", 16, 40)), "é\x7f");
  uint32_t odd_bits[] = {0x7fa00001, 0xff800000, 0x80000000, 1};
  uint64_t large[] = {UINT64_MAX, 1};
  tg_tensor *top = tg_top_k(y, tg_expr_parse(context, "2"), 1, true);
  expect_round_trips(x, TG_LIST(y, tg_result(top, 1), tg_mul(tg_cast(x, TG_F16), tg_scalar(context, 0.1)),
                                tg_add(x, tg_realize(tg_scalar(context, 0.1))),
                                tg_pad(tg_index(x, "1:, ::-2"), "1, 0", "0, 2", TG_PAD_CONSTANT, -INFINITY),
                                tg_full(context, TG_F64, "2", NAN), tg_reshape(x, "-1"),
                                tg_constant(context, tg_array_wrap(odd_bits, TG_F32, TG_SIZES(4))),
                                tg_constant(context, tg_array_wrap(odd_bits + 1, TG_F32, TG_SIZES(3))),
                                tg_constant(context, tg_array_wrap(large, TG_U64, TG_SIZES(2))),
                                tg_constant(context, tg_array_wrap(NULL, TG_I8, TG_SIZES(0, 3))),
                                tg_from_expr(context, tg_tensor_size(x, 0))));
}

Test(json, a_training_step_keeps_its_variables) {
  tg_tensor *x = tg_input(context, "x", TG_F32, "batch, 16"),
            *w = tg_variable(weight("initial", 16, 12), "w");
  tg_tensor *y = tg_dropout(tg_tanh(tg_matmul(x, w)), 0.25, true),
            *loss = tg_sum(tg_mul(y, y), NULL, 0, false);
  tg_optimizer *adam = tg_adam(TG_LIST(w), 0.01, NULL, NULL);
  expect_round_trips(x, TG_LIST(tg_minimize(adam, loss), tg_grad(loss, TG_LIST(w, y))));
  tg_optimizer_free(adam);
  tg_model *model = tg_json_load(other, path, &error);
  cr_assert_geq(tg_model_variable_count(model), 4);
  cr_expect_str_eq(tg_tensor_name(tg_model_variables(model)[0]), "w");
  cr_expect(tg_is_variable(tg_model_variables(model)[0]));
}

static void compose_twice(const tg_op_arguments *arguments, tg_tensor **results) {
  results[0] = tg_add(arguments->operands[0],
                      arguments->data ? tg_randn(arguments->context, "1") : arguments->operands[0]);
}

Test(json, a_custom_operation_must_be_registered_again) {
  tg_op_definition twice = {
      .size = sizeof twice, .name = "twice", .operand_count = 1, .compose = compose_twice};
  tg_op_register(context, &twice, NULL);
  tg_tensor *x = tg_input(context, "x", TG_F32, "batch, 16"),
            *y = tg_apply(context, "twice", TG_LIST(x), NULL, 0);
  cr_expect_null(load_text(show(TG_FORMAT_JSON, TG_LIST(y))));
  EXPECT_SAYS(error.message, "twice");
  tg_op_register(other, &twice, NULL);
  expect_round_trips(x, TG_LIST(y));
  twice.data = &twice;
  tg_op_register(context, &twice, NULL);
  cr_expect_eq(tg_json_save(path, TG_LIST(tg_apply(context, "twice", TG_LIST(x), NULL, 0)), &error),
               TG_ERROR_UNSUPPORTED);
  EXPECT_SAYS(error.message, "cannot store twice", "random numbers");
}

// The file is never to be written again: it stands for those that users have.
Test(json, version_1_opens) {
  tg_model *model = tg_json_load(other, TGJIT_SOURCE_DIR "/tests/engine/graphs/version_1.json", &error);
  cr_assert_not_null(model, "%s", error.message);
  cr_assert_eq(tg_model_output_count(model), 4);
  tg_array results[4];
  evaluate(tg_model_inputs(model)[0], tg_model_outputs(model), 4, results);
  static const char *const expected[] = {"[[ 0.   -0.25]\n [ 0.75  2.  ]\n [ 2.   -1.25]]",
                                         "[[ 6 13]\n [ 4 11]\n [ 2  9]]", "[47 19 86 51]", "[7 7]"};
  for (int i = 0; i < 4; i++) {
    char *text = tg_array_text(&results[i], NULL);
    cr_expect_str_eq(text, expected[i], "%s", text);
    tg_text_free(text);
    tg_array_release(&results[i]);
  }
}

#define GRAPH(layers) \
  "{\"format\": \"tgjit graph\", \"version\": 1, \"layers\": [" layers "], \"outputs\": [{\"from\": 0}]}"
#define DATA(fields) \
  GRAPH("{\"op\": \"constant\", \"data\": [{\"dtype\": \"u8\", \"shape\": [2], " fields "}]}")

Test(json, faulty_files_are_refused_with_the_cause) {
  static const char *const cases[][2] = {
      {"", "empty"},
      {"{\"a\": ", "line 1"},
      {"[1]", "not a tgjit graph"},
      {"{\"format\": \"tgjit graph\", \"version\": 2}", "has version 2"},
      {"{\"format\": \"tgjit graph\", \"version\": 1, \"layers\": [], \"outputs\": [], \"weights\": "
       "\"../w\"}",
       "beside the graph"},
      {GRAPH(""), "no earlier layer 0"},
      {GRAPH("{\"op\": \"exp\", \"inputs\": [0]}"), "layer 0: there is no earlier layer 0"},
      {GRAPH("{\"op\": \"my_op\"}"), "my_op"},
      {GRAPH("{\"op\": \"MyOp\", \"opset\": 17, \"results\": [\"y\"]}"), "MyOp"},
      {GRAPH("{\"op\": \"Relu\", \"opset\": 17, \"results\": [\"y\"]}"), "Relu"},
      {GRAPH("{\"op\": \"zeros\", \"options\": {\"shape\": [1, \"a\"]}}"), "must be a string"},
      {DATA("\"values\": [1]"), "needs 2 bytes"},
      {DATA("\"values\": [1, 256]"), "does not fit"},
      {DATA("\"hex\": \"00zz\""), "hexadecimal"},
      {DATA("\"key\": \"w\""), "no file of weights"}};
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
    cr_expect_null(load_text(cases[i][0]), "%s", cases[i][0]);
    EXPECT_SAYS(error.message, path, cases[i][1]);
  }
  cr_expect_not_null(load_text("\xef\xbb\xbf" DATA("\r\n\"values\": [1, 2]")), "%s", error.message);
}

Test(json, the_reference_checks_guards_on_sizes_from_data) {
  const char *text =
      "{\"format\": \"tgjit graph\", \"version\": 1, \"outputs\": [{\"from\": 2}], \"layers\": ["
      "{\"op\": \"input\", \"options\": {\"name\": \"shape\", \"dtype\": \"i64\", \"shape\": [2]}},"
      "{\"op\": \"zeros\", \"options\": {\"shape\": [6]}},"
      "{\"op\": \"Reshape\", \"opset\": 17, \"inputs\": [1, 0], \"results\": [\"y\"]}]}";
  tg_model *model = load_text(text);
  cr_assert_not_null(model, "%s", error.message);
  for (int64_t rows = 2; rows <= 4; rows += 2) {
    tg_array value = tg_array_wrap((int64_t[]){rows, 3}, TG_I64, TG_SIZES(2)), result;
    cr_expect_eq(tg_reference_evaluate(tg_model_inputs(model), &value, 1, tg_model_outputs(model), &result, 1,
                                       NULL, 0, &error),
                 rows == 2 ? TG_OK : TG_ERROR_GUARD, "%s", error.message);
    tg_array_release(&result);
  }
  EXPECT_SAYS(error.message, "cannot reshape", "which fails with");
}
