#include "quantization.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"
#include "terminal.h"
#include "tgjit/quantization.h"
#include "workload.h"

// The model's outputs, and then the results of the layers in the report, as each form computes them.
typedef struct {
  Workload exact, rounded;
  int next;  // of those that have not been shown
} Comparison;

// There is no report on a model that needs variants.
static tg_program *compile_with_layers(const tg_model *model, const tg_quantization *report,
                                       const tg_compile_options *options, tg_error *error) {
  if (!report) return tg_model_compile(model, options, error);
  int count = tg_model_output_count(model), most = count;
  while (tg_quantization_weight(report, most - count)) most++;
  tg_tensor **outputs = (tg_tensor **)allocate((size_t)most, sizeof *outputs);
  memcpy((void *)outputs, (const void *)tg_model_outputs(model), (size_t)count * sizeof *outputs);
  for (int i = 0; tg_quantization_weight(report, i); i++) {
    tg_tensor *result = tg_quantized_weight_result(tg_quantization_weight(report, i));
    if (result) outputs[count++] = result;
  }
  tg_program *program =
      tg_compile(tg_model_inputs(model), tg_model_input_count(model), outputs, count, options, error);
  free((void *)outputs);
  return program;
}

static Workload run_once(const Options *options, const tg_model *model, const tg_quantization *report,
                         const char *quantize) {
  tg_error error;
  tg_compile_options compile = options->compile;
  compile.quantize = quantize;
  progress_begin("compiling %s %s %s", options->model, quantize ? "in" : "as", quantize ? quantize : "it is");
  tg_program *program = compile_with_layers(model, report, &compile, &error);
  if (!program) fail("%s", error.message);
  Workload workload = workload_of(options, program);
  workload_bind(&workload, 0);
  workload_run(&workload);
  return workload;
}

// The norm of the difference, as a share of the exact result's. Infinities and NaNs that agree are left out.
static char *error_text(const Comparison *comparison, int output) {
  const tg_array *exact = tg_call_output(comparison->exact.call, output),
                 *rounded = tg_call_output(comparison->rounded.call, output);
  if (exact->rank != rounded->rank ||
      memcmp(exact->sizes, rounded->sizes, (size_t)exact->rank * sizeof *exact->sizes) != 0)
    return text_new("another shape");
  double errors = 0, squares = 0;
  for (int64_t i = 0, count = tg_array_count(exact); i < count; i++) {
    double a = tg_array_number(exact, i), b = tg_array_number(rounded, i);
    if (a != b && !(isnan(a) && isnan(b))) errors += (a - b) * (a - b);
    if (isfinite(a)) squares += a * a;
  }
  return text_new("%.1e", errors == 0 ? 0 : sqrt(errors / squares));
}

static void say_weight(const tg_quantized_weight *weight, Comparison *comparison) {
  const char *coding = tg_quantized_weight_coding(weight);
  char *error = comparison && tg_quantized_weight_result(weight) ? error_text(comparison, comparison->next++)
                                                                 : text_new("-");
  say("  %-16s%12zu%12zu%14.1e%14s  %s", coding ? coding : "kept", tg_quantized_weight_original_bytes(weight),
      tg_quantized_weight_bytes(weight), tg_quantized_weight_error(weight), error,
      tg_quantized_weight_layer(weight));
  free(error);
}

static void say_weights(const tg_quantization *report, const char *quantize, Comparison *comparison) {
  bool has_any = tg_quantization_weight(report, 0);
  say("quantized to %s:%s", quantize, has_any ? "" : " nothing, since it has no large weights of floats");
  if (!has_any) return;
  say("  %-16s%12s%12s%14s%14s  %s", "coding", "bytes", "narrow", "weight error", "result error", "layer");
  size_t before = 0, after = 0;
  for (int i = 0; tg_quantization_weight(report, i); i++) {
    const tg_quantized_weight *weight = tg_quantization_weight(report, i);
    say_weight(weight, comparison);
    before += tg_quantized_weight_original_bytes(weight);
    after += tg_quantized_weight_bytes(weight);
  }
  say("  %-16s%12zu%12zu", "in all", before, after);
}

static void say_comparison(const Options *options, const tg_model *model, const tg_quantization *report) {
  Comparison comparison = {run_once(options, model, report, NULL), .next = tg_model_output_count(model)};
  comparison.rounded = run_once(options, model, report, options->compile.quantize);
  if (report) say_weights(report, options->compile.quantize, &comparison);
  say("errors of the outputs:");
  for (int i = 0; i < tg_model_output_count(model); i++) {
    char *error = error_text(&comparison, i);
    say("  %s: %s", tg_port_name(tg_program_output(comparison.exact.program, i)), error);
    free(error);
  }
  workload_close(&comparison.exact);
  workload_close(&comparison.rounded);
}

void say_quantization(const Options *options) {
  tg_error error;
  tg_context *context = tg_context_new(NULL);
  if (!context) fail("out of memory");
  progress_begin("rounding the weights of %s", options->model);
  tg_model *model = tg_onnx_load(context, options->model, NULL, &error);
  tg_quantization *report = model ? tg_model_quantization(model, options->compile.quantize, &error) : NULL;
  if (!report && (!model || error.code != TG_ERROR_VARIANT)) fail("%s", error.message);
  if (!report) say("its layers depend on the values of its inputs, so they are not listed");
  if (options->input_count || options->dims.count || !tg_model_input_count(model)) {
    say_comparison(options, model, report);
  } else {
    if (report) say_weights(report, options->compile.quantize, NULL);
    say("give --input or --dim for the errors of its results");
  }
  tg_quantization_free(report);
  tg_context_free(context);
}
