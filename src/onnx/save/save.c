// The ends of a saved graph: its inputs and the symbols that they fix, its guards, and its outputs.
#include "onnx/save/save.h"

#include <string.h>

#include "onnx/inputs.h"
#include "onnx/save/writer.h"
#include "onnx/storage.h"
#include "shape/solve.h"

// ---- Inputs ----

static void declare(Writer *w, int field, const SavedPort *value) {
  const Node *node = value->node;
  OnnxPort port = {.name = value->name, .has_shape = true, .element_type = onnx_element_type(node->dtype)};
  for (int axis = 0; axis < node->shape.rank; axis++)
    PUSH(w->arena, &port.dimensions, onnx_dimension_of(w->arena, node_size(node, axis)));
  put_message(&w->main.graph, field, encode_port(w->arena, &port));
}

static SavedTensor measured_size(Writer *w, const Node *input, int axis) {
  SavedTensor shape = emit(w, "Shape", TG_I64, NO_ATTRIBUTES, VALUES(value_of(w, input)));
  return apply2(w, "Gather", shape, literal_integer(w, axis));
}

static void bind_symbols(Writer *w, const SavedPorts *inputs) {
  Shape *shapes = NEW_ARRAY(w->arena, Shape, inputs->count);
  for (int i = 0; i < inputs->count; i++) shapes[i] = inputs->items[i].node->shape;
  SolvedSymbols solved = shapes_solve(w->arena, shapes, inputs->count);
  FOR_EACH (solution, &solved) {
    w->layer = solution->symbol->symbol->name;
    SavedTensor value = measured_size(w, inputs->items[solution->shape].node, solution->axis);
    if (!expr_is(solution->rest, 0)) value = apply2(w, "Sub", value, size_value(w, solution->rest));
    if (solution->coefficient != 1)
      value = apply2(w, "Div", value, literal_integer(w, solution->coefficient));
    bind_symbol(w, solution->symbol, value);
  }
}

static void write_inputs(Writer *w, const SavedPorts *inputs) {
  FOR_EACH (input, inputs) {
    declare(w, GRAPH_INPUT, input);
    set_value(w, input->node, (SavedTensor){input->name, input->node->dtype});
  }
  bind_symbols(w, inputs);
}

// ---- Outputs ----

static void write_outputs(Writer *w, const SavedPorts *outputs) {
  NameMap written = {0};
  FOR_EACH (output, outputs) {
    w->layer = output->name;
    declare(w, GRAPH_OUTPUT, output);
    SavedTensor value = value_of(w, output->node);
    if (strcmp(value.name, output->name) == 0 || name_map_get(&written, output->name)) continue;
    value = guarded(w, NULL, value);
    write_copy(w, value, output->name);
    name_map_put(w->arena, &written, output->name, output);
  }
}

// A name in a file stands for one tensor.
static void reserve_name(Writer *w, const SavedPort *port, bool may_repeat) {
  const Node *other = name_map_get(&w->names, port->name);
  if (!*port->name) raise_error(TG_ERROR_ARGUMENT, "an input or output has an empty name");
  if (other && (other != port->node || !may_repeat))
    raise_error(TG_ERROR_ARGUMENT, "two of the inputs and outputs are named '%s'", port->name);
  name_map_put(w->arena, &w->names, port->name, port->node);
}

void onnx_save(Arena *arena, const SaveRequest *request) {
  enum { OLDEST_OPSET_SAVED = 18 };  // the first with bitwise operators, and with axes for Pad
  Writer w = {.arena = arena,
              .pool = request->outputs.items[0].node->graph->pool,
              .opset = OLDEST_OPSET_SAVED,
              .main.graph.arena = arena,
              .body = &w.main};
  FOR_EACH (input, &request->inputs) reserve_name(&w, input, false);
  FOR_EACH (output, &request->outputs) reserve_name(&w, output, true);
  put_string(&w.main.graph, GRAPH_NAME, "main");
  FOR_EACH (guard, &request->guards) add_guard(&w, *guard);
  write_inputs(&w, &request->inputs);
  write_nodes(&w, &request->nodes);
  write_outputs(&w, &request->outputs);
  write_files(&w, request->path, request->external_data);
}
