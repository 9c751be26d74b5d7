// tgjit show: a picture of a model, or a report on what the compiler makes of it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "progress.h"
#include "terminal.h"
#include "tgjit/onnx_graph.h"

static tg_format format_named(const char *name) {
  char *known = NULL;
  for (tg_format format = 0; tg_format_name(format); format++) {
    if (strcmp(name, tg_format_name(format)) == 0) {
      free(known);
      return format;
    }
    text_append(&known, ", ", tg_format_name(format));
  }
  fail_usage("--as takes one of %s; got '%s'", known, name);
}

static tg_binding *bindings_of(const Dims *dims) {
  tg_binding *bindings = allocate((size_t)dims->count, sizeof *bindings);
  for (int i = 0; i < dims->count; i++) {
    if (dims->items[i].count > 1) fail_usage("show takes one size for '%s'", dims->items[i].name);
    bindings[i] = (tg_binding){dims->items[i].name, dims->items[i].sizes[0]};
  }
  return bindings;
}

// A model that does not import is still shown, as a tree unless another format was asked for.
static char *faulty_model_text(const Options *options, tg_format format, tg_error *error) {
  bool wants_tree = (!options->format && !options->pass) || format == TG_FORMAT_TREE;
  tg_onnx_graph *graph =
      wants_tree && !is_json_path(options->model) ? tg_onnx_graph_open(options->model, error) : NULL;
  char *text = graph ? tg_onnx_graph_display(graph, &options->onnx, TG_FORMAT_TREE, NULL, error) : NULL;
  tg_onnx_graph_free(graph);
  return text;
}

void command_show(const Options *options) {
  tg_format format = format_named(options->format ? options->format : options->pass ? "passes" : "table");
  tg_binding *bindings = bindings_of(&options->dims);
  tg_display_options display = {
      .size = sizeof display,
      .symbols = bindings,
      .symbol_count = options->dims.count,
      .width = options->width || options->output ? options->width : terminal_columns(),
      .left_to_right = options->left_to_right,
      .box_kernels = options->box_kernels,
      .compile = &options->compile,
      .pass = options->pass};
  tg_context *context = tg_context_new(NULL);
  if (!context) fail("out of memory");
  tg_error error;
  progress_begin("reading %s", options->model);
  tg_model *model = load_model_file(context, options, &error);
  progress_begin("describing %s", options->model);
  if (model && format == TG_FORMAT_JSON && options->output) {
    check(tg_json_save_model(options->output, model, &error), &error);
  } else {
    display.inputs = tg_model_inputs(model);
    display.input_count = tg_model_input_count(model);
    bool has_layers = model && !tg_tensor_status(tg_model_outputs(model)[0], &error);
    char *text = has_layers ? tg_display(tg_model_outputs(model), tg_model_output_count(model), format,
                                         &display, &error)
                            : faulty_model_text(options, format, &error);
    if (!text) fail("%s", error.message);
    progress_end();
    if (!options->output) fputs(text, stdout);  // the library has escaped it
    if (options->output && !write_file(options->output, text)) fail("cannot write '%s': %m", options->output);
    tg_text_free(text);
  }
  tg_context_free(context);
  free(bindings);
}
