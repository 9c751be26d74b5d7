// Every option, in one table that both the parser and the help read.
#include "options.h"

#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ports.h"
#include "terminal.h"
#include "tgjit/display.h"

typedef enum {
  INPUT,
  DIM,
  OUTPUT_DIR,
  SECONDS,
  STEPS,
  JSON,
  AS,
  PASS,
  SHOWN_DIM,
  OUTPUT,
  WIDTH,
  LEFT_TO_RIGHT,
  BOX_KERNELS,
  EXPORTED_NAME,
  EXPORTED_CPU,
  FIXED_DIM,
  FIXED_INPUT,
  CARRY,
  PART,
  THREADS,
  DEVICE,
  CPU,
  FACTS,
  QUANTIZE,
  PADDING,
  FREE_BATCH,
  HELP,
  OPTION_COUNT
} OptionId;

enum { FIRST_CODE = UCHAR_MAX + 1 };  // getopt's codes below this are letters

static const struct {
  const char *name, *argument;
  unsigned groups;
  const char *help;
} table[OPTION_COUNT] = {
    [INPUT] = {"input", "NAME=FILE", TAKES_INPUTS, "read an input from an .npy file; repeat for each"},
    [DIM] = {"dim", "NAME=SIZES", TAKES_INPUTS, "size a symbol, and generate the inputs not given"},
    [OUTPUT_DIR] = {"output-dir", "DIR", TAKES_OUTPUT_DIR, "write each output there as NAME.npy"},
    [SECONDS] = {"seconds", "S", TAKES_TIMING, "measure each size for this long (default: 1)"},
    [STEPS] = {"steps", NULL, TAKES_STEPS, "list each step in order, in place of kernels"},
    [JSON] = {"json", NULL, TAKES_TIMING, "print JSON in place of a table"},
    [AS] = {"as", "FORMAT", TAKES_DISPLAY,
            "table, tree, levels, mermaid, dot, json, guards, index, kernels, loops, ir, asm or passes"},
    [PASS] = {"pass", "NAME", TAKES_DISPLAY, "show what this pass of the compiler leaves"},
    [SHOWN_DIM] = {"dim", "NAME=SIZE", TAKES_DISPLAY, "show a symbol as a number"},
    [OUTPUT] = {"output", "FILE", TAKES_DISPLAY, "write there; JSON's large weights go beside it"},
    [WIDTH] = {"width", "N", TAKES_DISPLAY, "fit N columns (default: the terminal's)"},
    [LEFT_TO_RIGHT] = {"left-to-right", NULL, TAKES_DISPLAY, "lay a diagram out sideways"},
    [BOX_KERNELS] = {"box-kernels", NULL, TAKES_DISPLAY, "draw a box around each fused kernel"},
    [EXPORTED_NAME] = {"output", "NAME", TAKES_EXPORT, "or -o: write NAME.o and NAME.h"},
    [EXPORTED_CPU] = {"cpu", "NAME", TAKES_EXPORT,
                      "for this processor, or native (default on x86: x86-64-v3)"},
    [FIXED_DIM] = {"dim", "NAME=SIZE", TAKES_EXPORT, "make a dimension a number"},
    [FIXED_INPUT] = {"input", "NAME=FILE", TAKES_EXPORT, "make an input a constant, from an .npy file"},
    [CARRY] = {"carry", "OUT=IN", TAKES_EXPORT,
               "have streams feed an output back; auto takes the usual names"},
    [PART] = {"part", "SLICE", TAKES_EXPORT, "compute only part of an output, such as 'logits[:, -1:]'"},
    [THREADS] = {"threads", "N", TAKES_MODEL, "use at most N threads"},
    [DEVICE] = {"device", "NAME", TAKES_MODEL, "run on this device, such as opencl (see tgjit devices)"},
    [CPU] = {"cpu", "NAME", TAKES_MODEL, "compile for this processor, such as x86-64-v3"},
    [FACTS] = {"facts", "TEXT", TAKES_MODEL | TAKES_EXPORT, "rely on facts such as 'batch == 1, seq <= 512'"},
    [QUANTIZE] = {"quantize", "WIDTH", TAKES_QUANTIZE, "round the weights to int8 or int4 while loading"},
    [PADDING] = {"padding", "INPUT", TAKES_MODEL | TAKES_EXPORT,
                 "skip the positions at which this mask is 0"},
    [FREE_BATCH] = {"free-batch", NULL, TAKES_MODEL | TAKES_EXPORT,
                    "make the inputs' fixed first axis the symbol batch"},
    [HELP] = {"help", NULL, UINT_MAX, "show this help"},
};

void options_describe(unsigned groups) {
  for (int id = 0; id < OPTION_COUNT; id++) {
    if (!(table[id].groups & groups)) continue;
    char *usage = text_new("--%s %s", table[id].name, table[id].argument ? table[id].argument : "");
    say("  %-20s%s", usage, table[id].help);
    free(usage);
  }
}

static int parse_count(OptionId id, const char *text) {
  char *end;
  long count = strtol(text, &end, 10);
  if (*end || count < 1 || count > INT_MAX)
    fail_usage("--%s takes 1 or more, and got '%s'", table[id].name, text);
  return (int)count;
}

static double parse_seconds(const char *text) {
  char *end;
  double seconds = strtod(text, &end);
  if (*end || !isfinite(seconds) || seconds <= 0)
    fail_usage("--seconds takes a number above 0, and got '%s'", text);
  return seconds;
}

static void apply(Options *options, OptionId id, const char *value) {
  if (table[id].argument && !*value) fail_usage("--%s needs %s", table[id].name, table[id].argument);
  switch (id) {
    case FIXED_INPUT:
    case INPUT: options->inputs[options->input_count++] = value; break;
    case DIM:
    case FIXED_DIM:
    case SHOWN_DIM: dims_add(&options->dims, value); break;
    case OUTPUT_DIR: options->output_dir = value; break;
    case SECONDS: options->seconds = parse_seconds(value); break;
    case STEPS: options->steps = true; break;
    case JSON: options->json = true; break;
    case AS: options->format = value; break;
    case PASS: options->pass = value; break;
    case EXPORTED_NAME:
    case OUTPUT: options->output = value; break;
    case WIDTH: options->width = parse_count(id, value); break;
    case LEFT_TO_RIGHT: options->left_to_right = true; break;
    case BOX_KERNELS: options->box_kernels = true; break;
    case THREADS: options->compile.threads = parse_count(id, value); break;
    case DEVICE: options->compile.device = value; break;
    case EXPORTED_CPU:
    case CPU: options->compile.cpu = value; break;
    case CARRY: ports_add_carry(&options->compile, value); break;
    case PART: ports_add_part(&options->compile, value); break;
    case FACTS: options->compile.facts = value; break;
    case QUANTIZE: options->compile.quantize = value; break;
    case PADDING: options->compile.padding = value; break;
    case FREE_BATCH: options->onnx.free_batch = true; break;
    default: options->help = true;
  }
}

static void add_operand(Options *options, const char *text, unsigned groups) {
  const char **operand = groups & TAKES_ACTION ? &options->action : &options->model;
  if (*operand || !groups) fail_usage("unexpected argument '%s'", text);
  *operand = text;
}

Options options_parse(int argc, char **argv, unsigned groups) {
  struct option known[OPTION_COUNT + 1] = {0}, *next = known;
  for (int id = 0; id < OPTION_COUNT; id++)
    if (table[id].groups & groups || id == HELP)
      *next++ = (struct option){table[id].name, table[id].argument ? required_argument : no_argument, NULL,
                                FIRST_CODE + id};

  Options options = {.compile.size = sizeof options.compile, .onnx.size = sizeof options.onnx, .seconds = 1};
  options.inputs = allocate((size_t)argc, sizeof *options.inputs);
  const char *letters = groups & TAKES_EXPORT ? "-:ho:" : "-:h";
  for (int code, at = 1; (code = getopt_long(argc, argv, letters, known, NULL)) != -1; at = optind) {
    switch (code) {
      case '?': fail_usage("%s does not take '%s'", argv[0], argv[at]);
      case ':': fail_usage("%s needs a value", argv[at]);
      case 'h': options.help = true; break;
      case 'o': apply(&options, EXPORTED_NAME, optarg); break;
      case 1: add_operand(&options, optarg, groups); break;
      default: apply(&options, code - FIRST_CODE, optarg);
    }
  }
  for (int i = optind; i < argc; i++) add_operand(&options, argv[i], groups);
  if (groups && !options.model && !options.action && !options.help)
    fail_usage("%s needs %s", argv[0], groups & TAKES_ACTION ? "info or clear" : "a model");
  return options;
}

void options_free(Options *options) {
  free(options->inputs);
  dims_free(&options->dims);
  ports_free(&options->compile);
}

bool is_json_path(const char *path) {
  const char *ending = strrchr(path, '.');
  return ending && strcasecmp(ending, ".json") == 0;
}

tg_model *load_model_file(tg_context *context, const Options *options, tg_error *error) {
  if (!is_json_path(options->model)) return tg_onnx_load(context, options->model, &options->onnx, error);
  if (options->onnx.free_batch) fail_usage("--free-batch is for ONNX files");
  return tg_json_load(context, options->model, error);
}
