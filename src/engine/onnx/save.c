// The public face of saving tensors as ONNX.
#include "onnx/save/save.h"
#include "context/context.h"
#include "engine/onnx/model.h"
#include "engine/program/program.h"
#include "tgjit/onnx_graph.h"

typedef struct {
  const char *path;
  tg_tensor *const *inputs, *const *outputs;
  int input_count, output_count;
  const tg_onnx_save_options *options;
} Request;

static void refuse_assignments(Arena *arena, const Computation *computation) {
  if (!computation->assignments.count) return;
  raise_error(TG_ERROR_UNSUPPORTED, "ONNX has no form for an assignment, and the outputs assign to '%s'",
              layer_name(arena, computation->assignments.items[0].variable->layer));
}

static Computation without_markers(Arena *arena, const Computation *computation) {
  Copier copier = copier_new(arena, graph_new(arena));
  copier.drops_markers = true;
  return computation_copy(computation, &copier, NULL, NULL);
}

static void save(Arena *arena, void *data) {
  const Request *request = data;
  tg_onnx_save_options options;
  if (!request->path) raise_error(TG_ERROR_ARGUMENT, "cannot save a model: the path is NULL");
  if (!copy_options(&options, sizeof options, request->options))
    raise_error(TG_ERROR_ARGUMENT, "the options' size is not that of a tg_onnx_save_options");
  Computation source = computation_of_tensors(arena, request->inputs, request->input_count, request->outputs,
                                              request->output_count);
  refuse_assignments(arena, &source);
  Computation computation = without_markers(arena, &source);
  SaveRequest saved = {.path = request->path,
                       .nodes = computation_live_nodes(arena, &computation),
                       .external_data = options.external_data};
  FOR_EACH (port, &computation.inputs) PUSH(arena, &saved.inputs, (SavedPort){port->name, port->node});
  FOR_EACH (port, &computation.outputs) PUSH(arena, &saved.outputs, (SavedPort){port->name, port->node});
  FOR_EACH (check, &computation.checks) {
    if (!check->is_ceiling) PUSH(arena, &saved.guards, (Guard){check->condition, check->text});
  }
  onnx_save(arena, &saved);
}

tg_status tg_onnx_save(const char *path, tg_tensor *const *inputs, int input_count, tg_tensor *const *outputs,
                       int output_count, const tg_onnx_save_options *options, tg_error *error) {
  return run_with_scratch(save, &(Request){path, inputs, outputs, input_count, output_count, options}, error);
}
