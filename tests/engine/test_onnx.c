// The public functions that load ONNX models.
#include <criterion/criterion.h>
#include <string.h>

#include "context/context.h"
#include "tgjit/onnx.h"

// (float[n] x) => (y) { y = Exp(x) }
static const uint8_t model_bytes[] = {0x08, 0x0a, 0x3a, 0x27, 0x0a, 0x0b, 0x0a, 0x01, 0x78, 0x12, 0x01, 0x79,
                                      0x22, 0x03, 0x45, 0x78, 0x70, 0x12, 0x01, 0x67, 0x5a, 0x10, 0x0a, 0x01,
                                      0x78, 0x12, 0x0b, 0x0a, 0x09, 0x08, 0x01, 0x12, 0x05, 0x0a, 0x03, 0x12,
                                      0x01, 0x6e, 0x62, 0x03, 0x0a, 0x01, 0x79, 0x42, 0x02, 0x10, 0x15};

static tg_context *context;

static void open_context(void) { context = tg_context_new(NULL); }
static void close_context(void) { tg_context_free(context); }

TestSuite(onnx_api, .init = open_context, .fini = close_context);

Test(onnx_api, a_model_has_named_tensors_and_needs_its_bytes_no_longer) {
  uint8_t bytes[sizeof model_bytes];
  memcpy(bytes, model_bytes, sizeof bytes);
  tg_model *model = tg_onnx_load_bytes(context, bytes, sizeof bytes, NULL, NULL);
  memset(bytes, 0, sizeof bytes);
  cr_assert_eq(tg_model_input_count(model), 1);
  cr_assert_eq(tg_model_output_count(model), 1);
  cr_expect_str_eq(tg_model_inputs(model)[0]->name, "x");
  cr_expect_str_eq(tg_model_outputs(model)[0]->name, "y");
  cr_expect_str_eq(node_type_text(tg_model_outputs(model)[0]->node), "f32[n]");
}

Test(onnx_api, the_context_outlasts_a_failure) {
  tg_error error;
  cr_expect_null(tg_onnx_load_bytes(context, model_bytes, sizeof model_bytes - 1, NULL, &error));
  cr_expect_eq(error.code, TG_ERROR_FORMAT);
  cr_expect_null(tg_onnx_load(context, "no-such-model.onnx", NULL, &error));
  cr_expect(error.code == TG_ERROR_IO && strstr(error.message, "no-such-model.onnx"), "%s", error.message);
  cr_expect_not_null(tg_onnx_load_bytes(context, model_bytes, sizeof model_bytes, NULL, &error));
}

Test(onnx_api, bad_arguments_are_errors) {
  tg_error error;
  tg_onnx_options without_size = {0};
  cr_expect_null(tg_onnx_load_bytes(context, model_bytes, sizeof model_bytes, &without_size, &error));
  cr_expect_eq(error.code, TG_ERROR_ARGUMENT);
  cr_expect_null(tg_onnx_load(NULL, "model.onnx", NULL, NULL));
  cr_expect_null(tg_onnx_load(context, NULL, NULL, NULL));
  cr_expect_null(tg_onnx_load_bytes(context, NULL, 1, NULL, NULL));
  cr_expect_null(tg_onnx_load_bytes(context, NULL, 0, NULL, NULL));
  cr_expect_eq(tg_model_input_count(NULL), 0);
}
