// The public face of displays.
#include "engine/json/json.h"

#include "base/integer.h"
#include "context/expr.h"
#include "display/inspection.h"
#include "display/text.h"
#include "engine/program/program.h"
#include "tgjit/display.h"
#include "tgjit/lazy.h"

const char *tg_format_name(tg_format format) {
  static const char *const names[] = {"table", "tree",    "levels", "mermaid", "dot", "json",  "guards",
                                      "index", "kernels", "loops",  "ir",      "asm", "passes"};
  return (unsigned)format < COUNT_OF(names) ? names[format] : NULL;
}

const char *tg_pass_name(int index) { return index >= 0 && index <= PASS_EMIT ? pass_name(index) : NULL; }

typedef LIST(tg_tensor *) Tensors;

// The live tensors that no live layer reads, each value once, under a name if it has one.
static Tensors ends_of(Arena *arena, const tg_context *context) {
  int count = tg_context_tensors(context, NULL, 0);
  tg_tensor **live = NEW_ARRAY(arena, tg_tensor *, count);
  tg_context_tensors(context, live, count);
  LayerList layers = {0};
  Map chosen = {0}, read = {0};
  for (int i = 0; i < count; i++) {
    if (live[i]->error || (live[i]->is_weak && !live[i]->name)) continue;
    const LayerResult *value = result_of(tensor_source(live[i]));
    if (live[i]->name || !map_get(&chosen, value)) map_put(arena, &chosen, value, live[i]);
    PUSH(arena, &layers, live[i]->layer);
  }
  layers = graph_live_layers(arena, layers.items, layers.count);
  FOR_EACH (layer, &layers) {
    FOR_EACH (input, &(*layer)->inputs) {
      if (input->layer) map_add(arena, &read, result_of(*input));
    }
  }
  Tensors ends = {0};
  for (int i = 0; i < count; i++) {
    const LayerResult *value = live[i]->error ? NULL : result_of(tensor_source(live[i]));
    if (value && map_get(&chosen, value) == live[i] && !map_get(&read, value)) PUSH(arena, &ends, live[i]);
  }
  return ends;
}

typedef struct {
  tg_context *context;  // NULL where outputs are given
  tg_tensor *const *outputs;
  int count;
  tg_format format;
  const tg_display_options *options;
} Request;

static Inspection *inspection_of(Subject *subject, const tg_context *context,
                                 const tg_compile_options *given) {
  tg_compile_options options;
  if (!copy_options(&options, sizeof options, given))
    raise_error(TG_ERROR_ARGUMENT, "the options' size is not that of a tg_compile_options");
  if (!subject->graph) raise_error(TG_ERROR_ARGUMENT, "there is nothing to compile");
  Computation source = subject_computation(subject);
  ExprList facts = parse_facts(subject->arena, &source, options.facts);
  const Backend *backend = backend_of_options(subject->arena, context, &options);
  Inspection *inspection = inspection_new(subject, &source, facts, backend);
  inspection->compilation.quantization.precision = precision_named(options.quantize);
  inspection->compilation.padding = options.padding;
  return inspection;
}

static const int *boxes_for(Subject *subject, const tg_context *context, tg_format format,
                            const tg_display_options *options) {
  if (!options->box_kernels || !subject->graph || (format != TG_FORMAT_MERMAID && format != TG_FORMAT_DOT))
    return NULL;
  Inspection *inspection = inspection_of(subject, context, options->compile);
  inspect_through(inspection, PASS_GROUP);
  return kernels_of_layers(inspection);
}

static void write_format(Text *out, Subject *s, const tg_context *context, tg_format format,
                         const tg_display_options *options) {
  Outline outline =
      format <= TG_FORMAT_DOT ? subject_outline(s, boxes_for(s, context, format, options)) : (Outline){0};
  Inspection *inspection = format >= TG_FORMAT_KERNELS ? inspection_of(s, context, options->compile) : NULL;
  switch (format) {
    case TG_FORMAT_TABLE: render_table(out, &outline, options->width); break;
    case TG_FORMAT_TREE: render_tree(out, &outline); break;
    case TG_FORMAT_LEVELS: render_levels(out, &outline, options->width); break;
    case TG_FORMAT_MERMAID: render_mermaid(out, &outline, options->left_to_right); break;
    case TG_FORMAT_DOT: render_dot(out, &outline, options->left_to_right); break;
    case TG_FORMAT_JSON: write_json(out, s); break;
    case TG_FORMAT_GUARDS: report_guards(out, s, options->width); break;
    case TG_FORMAT_INDEX: report_indices(out, s); break;
    case TG_FORMAT_KERNELS: report_kernels(out, inspection, options->width); break;
    case TG_FORMAT_LOOPS: report_loops(out, inspection); break;
    case TG_FORMAT_LLVM_IR: report_code(out, inspection, EMIT_IR); break;
    case TG_FORMAT_ASSEMBLY: report_code(out, inspection, EMIT_ASSEMBLY); break;
    case TG_FORMAT_PASSES: report_passes(out, inspection, options->pass); break;
  }
}

static void write_display(Text *out, const void *data) {
  const Request *request = data;
  tg_display_options options;
  if (!copy_options(&options, sizeof options, request->options))
    raise_error(TG_ERROR_ARGUMENT, "the options' size is not that of a tg_display_options");
  if (!tg_format_name(request->format))
    raise_error(TG_ERROR_ARGUMENT, "there is no format %d", request->format);
  if (options.width < 0) raise_error(TG_ERROR_ARGUMENT, "the width is negative");
  if (options.pass && request->format != TG_FORMAT_PASSES)
    raise_error(TG_ERROR_ARGUMENT, "only the format 'passes' shows a pass");
  text_use_utf8(out->arena);
  Tensors outputs = {(tg_tensor **)request->outputs, request->count, 0};
  if (request->context) outputs = ends_of(out->arena, request->context);
  Subject subject = subject_of(out->arena, options.inputs, options.input_count, outputs.items, outputs.count);
  subject.bindings = options.symbols;
  subject.binding_count = options.symbol_count;
  subject_open(&subject);
  write_format(out, &subject, outputs.count ? outputs.items[0]->context : NULL, request->format, &options);
}

char *tg_display(tg_tensor *const *outputs, int count, tg_format format, const tg_display_options *options,
                 tg_error *error) {
  return text_for_user(write_display, &(Request){NULL, outputs, count, format, options}, error);
}

char *tg_display_context(tg_context *context, tg_format format, const tg_display_options *options,
                         tg_error *error) {
  if (context) return text_for_user(write_display, &(Request){context, NULL, 0, format, options}, error);
  set_error(error, TG_ERROR_ARGUMENT, "the context is NULL");
  return NULL;
}
