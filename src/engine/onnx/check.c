// Reports on ONNX graphs.
#include "base/memory.h"
#include "display/subject.h"
#include "engine/onnx/model.h"

enum { MOST_GUARDS = 30 };

struct tg_onnx_report {
  Arena arena;
  bool is_valid;
  LIST(OnnxFault) faults;
  NameList inputs, outputs, guards;
};

static void free_context(void *context) { tg_context_free(context); }

static bool has_errors(const Findings *findings) {
  FOR_EACH (fault, &findings->faults) {
    if (!fault->is_warning) return true;
  }
  return false;
}

// Import has the last word on validity, so the two cannot disagree.
Findings graph_findings(Arena *arena, const tg_onnx_graph *graph, const tg_onnx_options *options,
                        tg_model **model) {
  Blob *bytes = graph_bytes(arena, graph);
  OnnxSource source = source_with_options(arena, bytes, graph->path, options);
  Findings findings = check_structure(arena, source_decode(arena, &source));
  tg_context *context = tg_context_new(NULL);
  if (!context) raise_out_of_memory();
  arena_defer(arena, free_context, context);
  tg_error error;
  *model = model_load(context, bytes, graph->path, options, &error);
  if (*model) {
    FOR_EACH (fault, &findings.faults) fault->is_warning = true;
    return findings;
  }
  if (error.code == TG_ERROR_MEMORY) raise_again(&error);
  check_nodes(&findings, source);
  if (!has_errors(&findings)) add_import_fault(&findings, &error);
  return findings;
}

// ---- Making a report ----

// Those that nobody would read share one line.
static void list_guards(tg_onnx_report *report, Subject *subject) {
  ShownConditions shown = subject_conditions(subject);
  Arena *arena = &report->arena;
  const char *first_omitted = NULL;
  FOR_EACH (guard, &shown.guards) {
    if (expr_is_brief(guard->condition) && report->guards.count < MOST_GUARDS)
      PUSH(arena, &report->guards,
           arena_format(arena, "%s, for %s", expr_text(subject->arena, guard->condition), guard->layer));
    else if (!first_omitted)
      first_omitted = guard->layer;
  }
  int omitted = shown.guards.count - report->guards.count;
  if (omitted)
    PUSH(arena, &report->guards,
         arena_format(arena, "%d not shown, the first for %s", omitted, first_omitted));
}

static const char *usual_type(Subject *subject, const Node *node) {
  Shape shape = node->shape;
  for (int axis = 0; axis < shape.rank; axis++)
    shape.sizes[axis] = expr_rewrite(&subject->usual, shape.sizes[axis]);
  return arena_format(subject->arena, "%s%s", dtype_name(node->dtype), shape_text(subject->arena, &shape));
}

// Outputs have the shapes of a usual call, in which sizes that meet in a broadcast are equal.
static void list_outputs(tg_onnx_report *report, Arena *scratch, const tg_model *model) {
  Arena *arena = &report->arena;
  tg_tensor *const *outputs = tg_model_outputs(model);
  int count = tg_model_output_count(model);
  if (outputs[0]->error) {
    for (int i = 0; i < count; i++)
      PUSH(arena, &report->outputs,
           arena_format(arena, "%s: as each call's values decide", outputs[i]->name));
    return;
  }
  Subject subject = subject_of(scratch, NULL, 0, outputs, count);
  subject_open(&subject);
  for (int i = 0; i < count; i++)
    PUSH(arena, &report->outputs,
         arena_format(arena, "%s: %s", outputs[i]->name, usual_type(&subject, outputs[i]->node)));
  list_guards(report, &subject);
}

typedef struct {
  const tg_onnx_graph *graph;
  const tg_onnx_options *options;
  tg_onnx_report *report;
} Checking;

static void fill_report(Arena *scratch, void *data) {
  const Checking *job = data;
  tg_onnx_report *report = job->report;
  if (!report) raise_out_of_memory();
  Arena *arena = &report->arena;
  tg_model *model = NULL;
  Findings findings = graph_findings(scratch, job->graph, job->options, &model);
  FOR_EACH (fault, &findings.faults)
    PUSH(arena, &report->faults,
         (OnnxFault){fault->kind, fault->is_warning, arena_format(arena, "%s", fault->message)});
  report->is_valid = model;
  for (int i = 0; i < tg_model_input_count(model); i++) {
    const tg_tensor *input = tg_model_inputs(model)[i];
    PUSH(arena, &report->inputs, arena_format(arena, "%s: %s", input->name, node_type_text(input->node)));
  }
  if (model) list_outputs(report, scratch, model);
}

tg_onnx_report *tg_onnx_graph_check(const tg_onnx_graph *graph, const tg_onnx_options *options,
                                    tg_error *error) {
  Checking job = {graph, options, memory_allocate(sizeof(tg_onnx_report))};
  if (!run_with_scratch(fill_report, &job, error)) return job.report;
  tg_onnx_report_free(job.report);
  return NULL;
}

void tg_onnx_report_free(tg_onnx_report *report) {
  if (report) arena_free(&report->arena);
  memory_free(report);
}

// ---- Reading a report ----

bool tg_onnx_report_is_sound(const tg_onnx_report *report) { return report && report->is_valid; }
int tg_onnx_report_fault_count(const tg_onnx_report *report) { return report ? report->faults.count : 0; }

static OnnxFault fault_at(const tg_onnx_report *report, int index) {
  return index >= 0 && index < tg_onnx_report_fault_count(report) ? report->faults.items[index]
                                                                  : (OnnxFault){0};
}

tg_onnx_fault tg_onnx_report_fault(const tg_onnx_report *report, int index) {
  return fault_at(report, index).kind;
}

bool tg_onnx_report_is_warning(const tg_onnx_report *report, int index) {
  return fault_at(report, index).is_warning;
}

const char *tg_onnx_report_message(const tg_onnx_report *report, int index) {
  return fault_at(report, index).message;
}

const char *tg_onnx_report_input(const tg_onnx_report *report, int index) {
  return report ? name_at(&report->inputs, index) : NULL;
}

const char *tg_onnx_report_output(const tg_onnx_report *report, int index) {
  return report ? name_at(&report->outputs, index) : NULL;
}

const char *tg_onnx_report_guard(const tg_onnx_report *report, int index) {
  return report ? name_at(&report->guards, index) : NULL;
}

// ---- Inputs ----

typedef struct {
  const tg_onnx_graph *graph;
  const char *const *names;
  const tg_array *arrays;
  int count;
} Trial;

static void try_inputs(Arena *scratch, void *data) {
  const Trial *trial = data;
  if (trial->count < 0 || (trial->count && (!trial->names || !trial->arrays)))
    raise_error(TG_ERROR_ARGUMENT, "the list of inputs is not valid");
  check_arrays(scratch, graph_model(scratch, trial->graph).graph, trial->names, trial->arrays, trial->count);
}

tg_status tg_onnx_graph_check_inputs(const tg_onnx_graph *graph, const char *const *names,
                                     const tg_array *arrays, int count, tg_error *error) {
  return run_with_scratch(try_inputs, &(Trial){graph, names, arrays, count}, error);
}
