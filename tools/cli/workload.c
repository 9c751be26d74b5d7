// Compiles the model, and finds it inputs.
#include "workload.h"

#include <stdlib.h>
#include <string.h>

#include "elements.h"
#include "progress.h"
#include "terminal.h"
#include "tgjit/io.h"
#include "tgjit/onnx.h"
#include "timing.h"

static tg_program *compile(const Options *options) {
  tg_error error;
  tg_context *context = tg_context_new(NULL);
  if (!context) fail("out of memory");
  progress_begin("reading %s", options->model);
  tg_model *model = load_model_file(context, options, &error);
  progress_begin("compiling %s", options->model);
  tg_program *program = model ? tg_model_compile(model, &options->compile, &error) : NULL;
  tg_context_free(context);
  if (!program) fail("%s", error.message);
  return program;
}

// Both return NULL past the last.
typedef const char *NameAt(const tg_program *program, int index);

static const char *input_name(const tg_program *program, int index) {
  return index < tg_program_input_count(program) ? tg_port_name(tg_program_input(program, index)) : NULL;
}

static const char *symbol_name(const tg_program *program, int index) {
  return index < tg_program_symbol_count(program) ? tg_program_symbol(program, index) : NULL;
}

static bool is_symbol(const tg_program *program, const char *name) {
  for (int i = 0; i < tg_program_symbol_count(program); i++)
    if (strcmp(tg_program_symbol(program, i), name) == 0) return true;
  return false;
}

// Adds "; its inputs are: a, b" or the like to the complaint.
_Noreturn static void fail_listing(const tg_program *program, char *complaint, const char *kind,
                                   NameAt *name_at) {
  char *names = NULL;
  for (int i = 0; name_at(program, i); i++) text_append(&names, ", ", name_at(program, i));
  fail("%s; the model's %s are: %s", complaint, kind, names ? names : "none");
}

// Names and paths may both hold "=", so the longest name that the model has decides where NAME=FILE
// splits. The only input of a model needs no name.
static int find_input(const tg_program *program, const char *argument, const char **path) {
  int found = !strchr(argument, '=') && tg_program_input_count(program) == 1 ? 0 : -1;
  *path = argument;
  for (int i = 0; i < tg_program_input_count(program); i++) {
    size_t length = strlen(input_name(program, i));
    if (strncmp(argument, input_name(program, i), length) != 0 || argument[length] != '=') continue;
    if (argument + length < *path) continue;
    found = i;
    *path = argument + length + 1;
  }
  if (found < 0) fail_listing(program, text_new("--input %s names no input", argument), "inputs", input_name);
  return found;
}

static void load_input(Workload *workload, const char *argument) {
  const char *path;
  int index = find_input(workload->program, argument, &path);
  Input *input = &workload->inputs[index];
  if (input->from_file) fail_usage("--input gives '%s' twice", input_name(workload->program, index));
  tg_error error;
  check(tg_npy_load(path, &input->array, &error), &error);
  input->from_file = true;
}

// A forgotten --input must not pass for a wish to have it made up.
static void check_complete(const Workload *workload) {
  const Options *options = workload->options;
  for (int i = 0; i < options->dims.count; i++) {
    const char *name = options->dims.items[i].name;
    if (!is_symbol(workload->program, name))
      fail_listing(workload->program, text_new("--dim %s names no symbol", name), "symbols", symbol_name);
  }
  if (options->dims.count || !options->input_count) return;
  for (int i = 0; i < workload->input_count; i++)
    if (!workload->inputs[i].from_file)
      fail("missing input '%s': give it with --input, or have it generated with --dim",
           input_name(workload->program, i));
}

Workload workload_of(const Options *options, tg_program *program) {
  Workload workload = {.options = options, .program = program};
  workload.call = tg_call_new(workload.program);
  if (!workload.call) fail("out of memory");
  workload.input_count = tg_program_input_count(workload.program);
  workload.inputs = allocate((size_t)workload.input_count, sizeof(Input));
  for (int i = 0; i < options->input_count; i++) load_input(&workload, options->inputs[i]);
  check_complete(&workload);
  return workload;
}

Workload workload_open(const Options *options) {
  double start = seconds_now();
  tg_program *program = compile(options);
  double load_seconds = seconds_now() - start;
  Workload workload = workload_of(options, program);
  workload.load_seconds = load_seconds;
  return workload;
}

void workload_close(Workload *workload) {
  for (int i = 0; i < workload->input_count; i++) tg_array_release(&workload->inputs[i].array);
  free(workload->inputs);
  tg_call_free(workload->call);
  tg_program_free(workload->program);
}

// Lets the shape of a file's array size the inputs that are generated beside it.
static void set_symbols_from_input(const Workload *workload, int index) {
  const tg_port *port = tg_program_input(workload->program, index);
  const tg_array *array = &workload->inputs[index].array;
  if (array->rank != tg_port_rank(port)) return;
  for (int axis = 0; axis < array->rank; axis++) {
    const char *size = tg_port_size_text(port, axis);
    if (is_symbol(workload->program, size) && !dims_find(&workload->options->dims, size))
      tg_call_set_symbol(workload->call, size, array->sizes[axis]);
  }
}

static void generate_input(Workload *workload, int index) {
  tg_array shape, *array = &workload->inputs[index].array;
  tg_error error;
  if (tg_call_input_shape(workload->call, index, &shape, &error))
    fail_listing(workload->program, text_new("%s; give sizes with --dim NAME=SIZE", error.message), "symbols",
                 symbol_name);
  tg_array_release(array);
  check(tg_array_new(array, shape.dtype, shape.sizes, shape.rank, &error), &error);
  elements_generate(array, (uint64_t)index);
}

static void generate_inputs(Workload *workload) {
  for (int i = 0; i < workload->input_count; i++)
    if (workload->inputs[i].from_file) set_symbols_from_input(workload, i);
  for (int i = 0; i < workload->input_count; i++)
    if (!workload->inputs[i].from_file) generate_input(workload, i);
}

void workload_bind(Workload *workload, int case_index) {
  const Dims *dims = &workload->options->dims;
  tg_call_reset(workload->call);
  for (int i = 0; i < dims->count; i++)
    tg_call_set_symbol(workload->call, dims->items[i].name, dims_size(dims, case_index, i));
  if (workload->options->input_count < workload->input_count) generate_inputs(workload);
  for (int i = 0; i < workload->input_count; i++)
    tg_call_set_input_at(workload->call, i, workload->inputs[i].array);
}

void workload_begin_timing(Workload *workload, int case_index) {
  const Dims *dims = &workload->options->dims;
  char *label = dims_label(dims, case_index);
  progress_begin("timing %d of %d: %s", case_index + 1, dims_case_count(dims), label);
  free(label);
  workload_bind(workload, case_index);
}

void workload_run(const Workload *workload) {
  tg_error error;
  progress_begin("running %s", workload->options->model);
  check(tg_call_run(workload->call, &error), &error);
}

json_t *workload_report(const Workload *workload, json_t *cases) {
  json_t *stats = json_object();
  for (tg_statistic statistic = 0; tg_statistic_name(statistic); statistic++)
    json_object_set_new(stats, tg_statistic_name(statistic),
                        json_integer(tg_program_statistic(workload->program, statistic)));
  return json_pack("{so sf so so}", "model", json_name(workload->options->model), "load_seconds",
                   workload->load_seconds, "stats", stats, "cases", cases);
}
