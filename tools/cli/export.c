// tgjit export: compiles a model into an object file and a header.
#include "tgjit/export.h"

#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "progress.h"
#include "terminal.h"
#include "tgjit/display.h"
#include "tgjit/io.h"

static tg_binding *fixed_symbols(const Dims *dims) {
  tg_binding *symbols = allocate((size_t)dims->count, sizeof *symbols);
  for (int i = 0; i < dims->count; i++) {
    if (dims->items[i].count > 1) fail_usage("export takes one size for '%s'", dims->items[i].name);
    symbols[i] = (tg_binding){dims->items[i].name, dims->items[i].sizes[0]};
  }
  return symbols;
}

static tg_fixed_input *fixed_inputs(const Options *options) {
  tg_fixed_input *inputs = allocate((size_t)options->input_count, sizeof *inputs);
  for (int i = 0; i < options->input_count; i++) {
    const char *given = options->inputs[i], *equals = strchr(given, '=');
    if (!equals) fail_usage("--input takes NAME=FILE, and got '%s'", given);
    tg_error error;
    check(tg_npy_load(equals + 1, &inputs[i].value, &error), &error);
    inputs[i].name = text_new("%.*s", (int)(equals - given), given);
  }
  return inputs;
}

static tg_model *load_onnx(tg_context *context, const Options *options, tg_error *error) {
  tg_binding *symbols = fixed_symbols(&options->dims);
  tg_fixed_input *inputs = fixed_inputs(options);
  tg_onnx_options fixed = {.size = sizeof fixed,
                           .free_batch = options->onnx.free_batch,
                           .fixed_inputs = inputs,
                           .fixed_input_count = options->input_count,
                           .fixed_symbols = symbols,
                           .fixed_symbol_count = options->dims.count};
  tg_model *model = tg_onnx_load(context, options->model, &fixed, error);
  for (int i = 0; i < options->input_count; i++) {
    free((char *)inputs[i].name);
    tg_array_release(&inputs[i].value);
  }
  free(inputs);
  free(symbols);
  return model;
}

void command_export(const Options *options) {
  if (!options->output) fail_usage("export needs -o NAME, for NAME.o and NAME.h");
  bool is_json = is_json_path(options->model);
  if (is_json && (options->dims.count || options->input_count))
    fail_usage("--dim and --input are for ONNX models; --facts can fix a size of any");
  tg_context *context = tg_context_new(NULL);
  if (!context) fail("out of memory");
  tg_error error;
  progress_begin("reading %s", options->model);
  tg_model *model =
      is_json ? tg_json_load(context, options->model, &error) : load_onnx(context, options, &error);
  tg_export_options export = {sizeof export, options->compile.cpu, options->compile.facts,
                              options->compile.quantize, .padding = options->compile.padding};
  export.carry = options->compile.carry;
  export.carry_count = options->compile.carry_count;
  export.carry_auto = options->compile.carry_auto;
  export.parts = options->compile.parts;
  export.part_count = options->compile.part_count;
  progress_begin("compiling %s", options->model);
  tg_status status = model ? tg_model_export(options->output, model, &export, &error) : error.code;
  tg_context_free(context);
  if (status == TG_ERROR_VARIANT) fail("%s (see --input, --dim and --facts)", error.message);
  check(status, &error);
}
