// tgjit check: all that is wrong with a model, or else its shapes and guards. Only --quantize compiles it.
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "progress.h"
#include "quantization.h"
#include "terminal.h"
#include "tgjit/io.h"
#include "tgjit/onnx_graph.h"

static void say_list(const char *title, const tg_onnx_report *report,
                     const char *(*line)(const tg_onnx_report *, int)) {
  say("%s:%s", title, line(report, 0) ? "" : " none");
  for (int i = 0; line(report, i); i++) say("  %s", line(report, i));
}

// Returns how many are not warnings.
static int say_faults(const tg_onnx_report *report) {
  int errors = 0;
  for (int i = 0; i < tg_onnx_report_fault_count(report); i++) {
    bool is_warning = tg_onnx_report_is_warning(report, i);
    say("%s: %s", is_warning ? "warning" : "error", tg_onnx_report_message(report, i));
    errors += !is_warning;
  }
  return errors;
}

static void check_files(const tg_onnx_graph *graph, const Options *options) {
  int count = options->input_count;
  char **names = (char **)allocate((size_t)count, sizeof *names);
  tg_array *arrays = allocate((size_t)count, sizeof *arrays);
  tg_error error;
  for (int i = 0; i < count; i++) {
    const char *given = options->inputs[i], *equals = strchr(given, '=');
    if (!equals && (!tg_onnx_graph_input(graph, 0) || tg_onnx_graph_input(graph, 1)))
      fail_usage("--input takes NAME=FILE, and got '%s'", given);
    names[i] = equals ? text_new("%.*s", (int)(equals - given), given)
                      : text_new("%s", tg_onnx_graph_input(graph, 0));
    check(tg_npy_load(equals ? equals + 1 : given, &arrays[i], &error), &error);
  }
  check(tg_onnx_graph_check_inputs(graph, (const char *const *)names, arrays, count, &error), &error);
  for (int i = 0; i < count; i++) {
    say("the array for '%s' fits", names[i]);
    tg_array_release(&arrays[i]);
    free(names[i]);
  }
  free((void *)names);
  free(arrays);
}

void command_check(const Options *options) {
  if (options->dims.count && !options->compile.quantize) fail_usage("check takes --dim only with --quantize");
  if (dims_case_count(&options->dims) > 1) fail_usage("check takes one size a symbol");
  tg_error error;
  progress_begin("checking %s", options->model);
  tg_onnx_graph *graph = tg_onnx_graph_open(options->model, &error);
  tg_onnx_report *report = graph ? tg_onnx_graph_check(graph, NULL, &error) : NULL;
  if (!report) fail("%s", error.message);
  int errors = say_faults(report);
  if (errors) fail("%s has %d fault%s", options->model, errors, errors == 1 ? "" : "s");
  say("%s is sound", options->model);
  say_list("inputs", report, tg_onnx_report_input);
  say_list("outputs", report, tg_onnx_report_output);
  say_list("guards", report, tg_onnx_report_guard);
  if (options->input_count && !options->dims.count) check_files(graph, options);
  tg_onnx_report_free(report);
  tg_onnx_graph_free(graph);
  if (options->compile.quantize) say_quantization(options);
}
