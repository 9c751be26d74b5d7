// Walks the nodes in order, resolving names to values and handing each node to its operator's builder.
#include "onnx/import.h"

#include <inttypes.h>

#include "onnx/batch.h"
#include "onnx/inputs.h"
#include "onnx/labels.h"
#include "onnx/operator.h"
#include "onnx/record.h"
#include "onnx/variables.h"
#include "ops/marker.h"

// The names of one graph.
struct Environment {
  Arena *arena;
  Graph *graph;
  Storage *storage;
  int64_t opset;
  Environment *outer;
  NameMap values;
  NameMap initializers;  // each becomes a value when it is first read
};

typedef Node *LayerBody(Environment *environment, void *subject);

// Runs `body` in the current layer, and names that layer in any error.
static Node *build_in_layer(Environment *environment, LayerBody *body, void *subject) {
  const Layer *layer = environment->graph->layer;
  Trap trap;
  if (TRAPPED(&trap, NULL)) {
    tg_error error = *caught_error();
    char description[300];
    layer_describe(layer, description, sizeof description);
    prefix_error(&error, "%s", description);
    raise_again(&error);
  }
  Node *result = body(environment, subject);
  trap_leave(&trap);
  return result;
}

static Layer *begin_layer(Environment *environment, const char *op, const char *name) {
  return graph_begin_layer(environment->graph, op, *name ? name : NULL, (SourcePosition){0});
}

static const OnnxValue *define(Environment *environment, OnnxValue value, const NarrowType *narrow) {
  if (name_map_get(&environment->values, value.name))
    raise_error(TG_ERROR_FORMAT, "the tensor '%s' is defined twice", value.name);
  value.result =
      layer_add_result(environment->graph, value.layer,
                       (LayerResult){value.node, value.content ? NULL : value.name, .narrow = narrow});
  const OnnxValue *stored = COPY_ARRAY(environment->arena, OnnxValue, &value, 1);
  name_map_put(environment->arena, &environment->values, value.name, stored);
  return stored;
}

static Node *build_initializer(Environment *environment, void *tensor) {
  return onnx_initializer(environment->storage, tensor, !environment->outer);
}

static const OnnxValue *define_initializer(Environment *environment, OnnxTensor *tensor) {
  Layer *reader = environment->graph->layer;
  Layer *layer = begin_layer(environment, "initializer", tensor->name);
  Node *node = build_in_layer(environment, build_initializer, tensor);
  environment->graph->layer = reader;
  return define(environment, (OnnxValue){tensor->name, node, layer, 0, NULL},
                narrow_type(tensor->element_type));
}

static const OnnxValue *look_up(Environment *environment, const char *name) {
  for (; environment; environment = environment->outer) {
    const OnnxValue *value = name_map_get(&environment->values, name);
    if (value) return value;
    OnnxTensor *tensor = name_map_get(&environment->initializers, name);
    if (tensor) return define_initializer(environment, tensor);
  }
  raise_error(TG_ERROR_FORMAT, "nothing in the graph makes the tensor '%s'", name);
}

// Has the current layer descend from the value's.
static Content read_value(Environment *environment, const char *name) {
  const OnnxValue *value = look_up(environment, name);
  layer_add_input(environment->graph, environment->graph->layer, (LayerInput){value->layer, value->result});
  if (value->content) return *value->content;
  return (Content){.tensor = value->node, .narrow = value->layer->results.items[value->result].narrow};
}

static void define_content(Environment *environment, const char *name, Content content) {
  Graph *graph = environment->graph;
  OnnxValue value = {name, content.tensor, graph->layer, 0, NULL};
  if (!content.tensor) {
    const Sequence *sequence = content.sequence;
    bool has_length = sequence && !sequence->hidden_start;
    value.node =
        nd_size_value(graph, TG_I64, has_length ? sequence_length(graph, sequence) : graph_integer(graph, 0));
    value.content = COPY_ARRAY(environment->arena, Content, &content, 1);
  }
  define(environment, value, content.narrow);
}

static void read_input(Environment *environment, Operation *op, int index) {
  const char *name = op->node->inputs.items[index];
  Content content = read_value(environment, name);
  if (!content.tensor && !op->row->passes_contents)
    raise_error(TG_ERROR_DTYPE, "its input '%s' must be a tensor", name);
  if (content.narrow && op->row->narrow_use == REFUSES_NARROW)
    raise_error(TG_ERROR_UNSUPPORTED, "element type %s is not supported for its input '%s'",
                content.narrow->name, name);
  if (content.narrow && op->row->narrow_use == MOVES_NARROW && index &&
      content.narrow != op->input_narrows[0])
    raise_error(TG_ERROR_DTYPE, "its input '%s' is %s, and the first is not", name, content.narrow->name);
  op->inputs[index] = content.tensor;
  op->input_narrows[index] = content.narrow;
  op->input_sequences[index] = content.sequence;
}

static void define_output(Environment *environment, const Operation *op, int index) {
  const char *name = op->node->outputs.items[index];
  Node *node = op->outputs[index];
  if (!node && !op->has_content[index])
    raise_error(TG_ERROR_UNSUPPORTED, "output %d ('%s') is not supported", index, name);
  if (node && node->shape.rank > TG_MAX_RANK)
    raise_error(TG_ERROR_LIMIT, "rank %d is above the limit of %d", node->shape.rank, TG_MAX_RANK);
  if (name_map_get(&environment->initializers, name))
    raise_error(TG_ERROR_FORMAT, "its output '%s' is an initializer too", name);
  const NarrowType *narrow =
      op->row->narrow_use == MOVES_NARROW ? op->input_narrows[0] : op->output_narrows[index];
  define_content(
      environment, name,
      (Content){!node || node->is_static ? node : op_marker(node), op->output_sequences[index], narrow});
}

static int depth_of(const Environment *environment) {
  return environment->outer ? 1 + depth_of(environment->outer) : 0;
}

static Node *build_node(Environment *environment, void *subject) {
  OnnxNode *node = subject;
  Operation op = {.arena = environment->arena,
                  .graph = environment->graph,
                  .storage = environment->storage,
                  .environment = environment,
                  .opset = node->opset ? node->opset : environment->opset,
                  .node = node,
                  .row = operator_find(node),
                  .inputs = NEW_ARRAY(environment->arena, Node *, node->inputs.count),
                  .input_count = node->inputs.count,
                  .outputs = NEW_ARRAY(environment->arena, Node *, node->outputs.count),
                  .output_count = node->outputs.count,
                  .input_sequences = NEW_ARRAY(environment->arena, const Sequence *, node->inputs.count),
                  .output_sequences = NEW_ARRAY(environment->arena, const Sequence *, node->outputs.count),
                  .has_content = NEW_ARRAY(environment->arena, bool, node->outputs.count),
                  .input_narrows = NEW_ARRAY(environment->arena, const NarrowType *, node->inputs.count),
                  .output_narrows = NEW_ARRAY(environment->arena, const NarrowType *, node->outputs.count)};
  if (node->opset) onnx_check_opset(node->opset);
  Layer *layer = environment->graph->layer;
  operator_check_inputs(op.row, node);
  onnx_record_node(environment->storage, node, op.opset, depth_of(environment));
  for (int i = 0; i < op.input_count; i++) {
    if (*node->inputs.items[i])
      read_input(environment, &op, i);
    else
      layer_add_input(environment->graph, layer, (LayerInput){0});
  }
  op.outputs[0] = op.row->build(&op);
  for (int i = 0; i < op.output_count; i++) {
    if (wants_output(&op, i))
      define_output(environment, &op, i);
    else
      layer_add_result(environment->graph, layer, (LayerResult){0});
  }
  return op.outputs[0];
}

void onnx_scope_add_node(Environment *environment, OnnxNode *node) {
  begin_layer(environment, operator_find(node)->name, onnx_node_name(node));
  build_in_layer(environment, build_node, node);
}

const OnnxValue *onnx_scope_value(Environment *environment, const char *name) {
  const OnnxValue *value = look_up(environment, name);
  if (value->content)
    raise_error(TG_ERROR_UNSUPPORTED, "only tensors are supported as outputs, and '%s' is none", name);
  return value;
}

static void build_nodes(Environment *environment, OnnxNodeList *nodes) {
  FOR_EACH (node, nodes) onnx_scope_add_node(environment, *node);
}

static void add_initializers(Environment *environment, OnnxGraph *graph) {
  FOR_EACH (tensor, &graph->initializers)
    name_map_put(environment->arena, &environment->initializers, (*tensor)->name, *tensor);
}

Environment *onnx_open_scope(Storage *storage, const OnnxModel *model) {
  Environment *environment = NEW(storage->arena, Environment);
  *environment = (Environment){
      .arena = storage->arena, .graph = storage->graph, .storage = storage, .opset = model->opset};
  add_initializers(environment, model->graph);
  return environment;
}

// Checks the graph as a whole, and returns the nodes to build.
static OnnxNodeList open_graph(Environment *environment, OnnxGraph *graph) {
  OnnxNodeList nodes = onnx_order_nodes(environment->arena, graph);
  operators_require_support(environment->arena, &nodes);
  add_initializers(environment, graph);
  return nodes;
}

const Content *import_subgraph(Operation *op, OnnxGraph *graph, const Content *inputs, int input_count,
                               int output_count) {
  if (graph->inputs.count != input_count || graph->outputs.count != output_count)
    raise_error(TG_ERROR_FORMAT, "its subgraph needs %d inputs and %d outputs, and has %d and %d",
                input_count, output_count, graph->inputs.count, graph->outputs.count);
  Environment environment = {.arena = op->arena,
                             .graph = op->graph,
                             .storage = op->storage,
                             .opset = op->opset,
                             .outer = op->environment};
  Layer *layer = op->graph->layer;
  OnnxNodeList nodes = open_graph(&environment, graph);
  if (onnx_labelled_values(op->arena, &nodes).table.count)
    raise_error(TG_ERROR_UNSUPPORTED, "maps and strings are not supported in a subgraph");
  for (int i = 0; i < input_count; i++) {
    begin_layer(&environment, "argument", graph->inputs.items[i].name)->origin.depth = depth_of(&environment);
    define_content(&environment, graph->inputs.items[i].name, inputs[i]);
  }
  build_nodes(&environment, &nodes);
  op->graph->layer = layer;
  Content *outputs = NEW_ARRAY(op->arena, Content, output_count);
  for (int i = 0; i < output_count; i++) outputs[i] = read_value(&environment, graph->outputs.items[i].name);
  return outputs;
}

typedef struct {
  const OnnxPort *port;
  NameMap *dimension_names;
} InputCursor;

static Fixings *fixings_of(const Environment *environment) {
  Specialization *specialization = environment->storage->source.specialization;
  return specialization ? &specialization->fixed : NULL;
}

static Node *build_input(Environment *environment, void *subject) {
  InputCursor *cursor = subject;
  return onnx_input(environment->arena, environment->graph, cursor->port, cursor->dimension_names,
                    fixings_of(environment));
}

static bool takes_initializer(const Environment *environment, const OnnxPort *port) {
  const Fixings *fixed = fixings_of(environment);
  return name_map_get(&environment->initializers, port->name) &&
         !(fixed && (find_fixed_input(fixed, port->name) || is_named_in(&fixed->fed_inputs, port->name)));
}

const OnnxValue *onnx_scope_add_input(Environment *environment, const OnnxPort *port,
                                      NameMap *dimension_names) {
  bool is_fixed = fixings_of(environment) && find_fixed_input(fixings_of(environment), port->name);
  if (takes_initializer(environment, port)) return NULL;
  if (!*port->name) raise_error(TG_ERROR_FORMAT, "an input of the graph has no name");
  Layer *layer = begin_layer(environment, "input", port->name);
  Node *node = build_in_layer(environment, build_input, &(InputCursor){port, dimension_names});
  const OnnxValue *input =
      define(environment, (OnnxValue){port->name, node, layer, 0, NULL}, narrow_type(port->element_type));
  return is_fixed ? NULL : input;
}

static OnnxValueList define_inputs(Environment *environment, OnnxGraph *graph) {
  OnnxValueList inputs = {0};
  NameMap dimension_names = onnx_dimension_names(environment->arena, graph);
  FOR_EACH (port, &graph->inputs) {
    const OnnxValue *input = onnx_scope_add_input(environment, port, &dimension_names);
    if (input) PUSH(environment->arena, &inputs, *input);
  }
  if (fixings_of(environment)) onnx_check_fixed_names(graph, &dimension_names, fixings_of(environment));
  return inputs;
}

// Before version 4 of the format, every initializer had to be listed as an input.
static DeclaredPorts optional_inputs(const Environment *environment, const OnnxModel *model) {
  DeclaredPorts ports = {0};
  FOR_EACH (port, &model->graph->inputs) {
    if (model->ir_version >= 4 && takes_initializer(environment, port) &&
        dtype_is_valid(onnx_dtype_or_none(port->element_type)))
      PUSH(environment->arena, &ports, onnx_declared_port(port));
  }
  return ports;
}

static OnnxValueList define_variables(Environment *environment, OnnxGraph *graph) {
  OnnxValueList variables = {0};
  Fixings *fixings = fixings_of(environment);
  if (!fixings) return variables;
  onnx_choose_variables(environment->storage, graph, fixings);
  FOR_EACH (variable, &fixings->variables)
    PUSH(environment->arena, &variables, *look_up(environment, variable->name));
  return variables;
}

void onnx_check_opset(int64_t opset) {
  if (opset < OLDEST_OPSET || opset > NEWEST_OPSET)
    raise_error(TG_ERROR_UNSUPPORTED,
                "opset %" PRId64 " is not supported, only %d to %d; onnx.version_converter converts models",
                opset, OLDEST_OPSET, NEWEST_OPSET);
}

void onnx_check_opsets(const OnnxModel *model) {
  onnx_check_opset(model->opset);
  if (model->microsoft_opset > 1)
    raise_error(TG_ERROR_UNSUPPORTED, "opset %" PRId64 " of " MICROSOFT_DOMAIN " is not supported, only 1",
                model->microsoft_opset);
  if (model->ml_opset > NEWEST_ML_OPSET)
    raise_error(TG_ERROR_UNSUPPORTED, "opset %" PRId64 " of " ML_DOMAIN " is not supported, only 1 to %d",
                model->ml_opset, NEWEST_ML_OPSET);
}

Layer *onnx_import_node(Storage *storage, OnnxNode *node, int64_t opset, OnnxValueList *values) {
  Environment environment = {
      .arena = storage->arena, .graph = storage->graph, .storage = storage, .opset = opset};
  OnnxNodeList nodes = {&node, 1, 1};
  onnx_check_opset(opset);
  operators_require_support(environment.arena, &nodes);
  FOR_EACH (value, values) name_map_put(environment.arena, &environment.values, value->name, value);
  Layer *layer = begin_layer(&environment, operator_find(node)->name, node->name);
  build_in_layer(&environment, build_node, node);
  FOR_EACH (output, &node->outputs) {
    if (**output) PUSH(environment.arena, values, *look_up(&environment, *output));
  }
  return layer;
}

// False when a node needs a value that calls bring.
static bool build_until_stopped(Environment *environment, OnnxNodeList *nodes, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) {
    if (error->code != TG_ERROR_VARIANT) raise_again(error);
    return false;
  }
  build_nodes(environment, nodes);
  trap_leave(&trap);
  return true;
}

static void check_free_batch(Arena *arena, const FreeBatch *batch, const OnnxValueList *outputs) {
  NodeList nodes = {0};
  LayerList layers = {0};
  FOR_EACH (output, outputs) {
    PUSH(arena, &nodes, output->node);
    PUSH(arena, &layers, output->layer);
  }
  batch_check_layers(arena, batch, &nodes, &layers);
}

OnnxImport onnx_try_import(Arena *arena, Graph *graph, OnnxSource source) {
  OnnxModel model = source_decode(arena, &source);
  if (!model.graph->outputs.count) raise_error(TG_ERROR_FORMAT, "the graph has no outputs");
  Storage storage = {.arena = arena, .graph = graph, .source = source};
  Environment environment = {.arena = arena, .graph = graph, .storage = &storage, .opset = model.opset};
  if (model.opset) onnx_check_opsets(&model);
  OnnxNodeList nodes = open_graph(&environment, model.graph);
  // Only now, so that a model made of another domain's operators is told about those.
  if (!model.opset) raise_error(TG_ERROR_FORMAT, "the model imports no opset of the default domain");
  OnnxImport result = {.inputs = define_inputs(&environment, model.graph)};
  result.labels = onnx_labelled_values(arena, &nodes);
  result.optional_inputs = optional_inputs(&environment, &model);
  result.variables = define_variables(&environment, model.graph);
  tg_error *stop = NEW(arena, tg_error);
  if (!build_until_stopped(&environment, &nodes, stop)) result.stop = stop;
  FOR_EACH (port, &model.graph->outputs) {
    if (result.stop) PUSH(arena, &result.declared_outputs, onnx_declared_port(port));
    if (!result.stop) PUSH(arena, &result.outputs, *onnx_scope_value(&environment, port->name));
  }
  if (!result.stop && source.specialization)
    check_free_batch(arena, &source.specialization->fixed.batch, &result.outputs);
  return result;
}

OnnxImport onnx_import(Arena *arena, Graph *graph, OnnxSource source) {
  OnnxImport result = onnx_try_import(arena, graph, source);
  if (result.stop) raise_again(result.stop);
  return result;
}
