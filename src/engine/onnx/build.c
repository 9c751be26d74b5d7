// Building graphs of named nodes, and encoding them as models.
#include <string.h>

#include "base/array.h"
#include "engine/onnx/model.h"
#include "onnx/inputs.h"
#include "symbolic/expr.h"

// What one building call was given; each uses a few of these.
typedef struct {
  tg_onnx_graph *graph;
  tg_onnx_node *node;
  const char *name, *text;
  AttributeType type;
  tg_array array;
  const void *values, *outputs;
  int count, output_count;
} Change;

typedef void Changer(Arena *arena, Change *change);

static bool try_changing(Changer *changer, Change *change, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return false;
  if (change->graph->root->file) raise_error(TG_ERROR_ARGUMENT, "a graph from a file cannot be changed");
  if (!change->name) raise_error(TG_ERROR_ARGUMENT, "its name is NULL");
  changer(&change->graph->root->arena, change);
  trap_leave(&trap);
  return true;
}

// The change as the changer left it, or one of zeros after a failure.
static Change apply(const char *subject, Changer *changer, Change change) {
  tg_error error;
  if (change.node) change.graph = change.node->graph;
  if (!change.graph) return (Change){0};
  if (try_changing(changer, &change, &error)) return change;
  prefix_error(&error, "%s '%.100s'", subject, change.name ? change.name : "");
  if (change.node)
    prefix_error(&error, "%.100s '%.100s'", change.node->names.op, onnx_node_name(&change.node->names));
  if (!change.graph->root->error.code) change.graph->root->error = error;
  return (Change){0};
}

static void require_list(const void *items, int count) {
  if (count < 0 || (count && !items)) raise_error(TG_ERROR_ARGUMENT, "a list is NULL, or its count negative");
}

static const char *required_text(const char *text, const char *role) {
  if (!text) raise_error(TG_ERROR_ARGUMENT, "%s is NULL", role);
  return text;
}

// ---- Inputs, outputs and initializers ----

static void add_field(Arena *arena, const Change *change, NameList *names, Message field) {
  if (!*change->name) raise_error(TG_ERROR_ARGUMENT, "its name is empty");
  PUSH(arena, &change->graph->fields, field);
  PUSH(arena, names, arena_format(arena, "%s", change->name));
}

static void add_input(Arena *arena, Change *change) {
  if (!dtype_is_valid(change->array.dtype)) raise_error(TG_ERROR_ARGUMENT, "its dtype is not valid");
  OnnxPort port = {change->name, .has_shape = true, .element_type = onnx_element_type(change->array.dtype)};
  Arena *scratch = arena_child(arena);
  const char *text = required_text(change->text, "its shape");
  ExprList sizes = expr_parse_list(scratch, expr_pool_new(scratch), text);
  FOR_EACH (size, &sizes) {
    if ((*size)->bounds.high < 0) raise_error(TG_ERROR_SHAPE, "a size is negative");
    PUSH(scratch, &port.dimensions, onnx_dimension_of(scratch, *size));
  }
  add_field(arena, change, &change->graph->inputs, encode_field(GRAPH_INPUT, encode_port(arena, &port)));
  arena_free(scratch);
}

static void add_output(Arena *arena, Change *change) {
  Message port = {.arena = arena};
  put_string(&port, 1, change->name);
  add_field(arena, change, &change->graph->outputs, encode_field(GRAPH_OUTPUT, port));
}

static Message encode_array(Arena *arena, int field, const char *name, const tg_array *array) {
  tg_error error;
  if (array_validate(array, &error)) raise_again(&error);
  size_t bytes = array_bytes(array);
  Message tensor = encode_tensor_heading(arena, name, array->dtype, array->sizes, array->rank);
  Message whole = {.arena = arena};
  put_length(&tensor, TENSOR_RAW_DATA, bytes);
  put_length(&whole, field, tensor.count + bytes);
  message_append(&whole, tensor);
  if (bytes) array_copy_row_major(message_extend(&whole, bytes), array);
  return whole;
}

static void add_initializer(Arena *arena, Change *change) {
  add_field(arena, change, &change->graph->initializers,
            encode_array(arena, GRAPH_INITIALIZER, change->name, &change->array));
}

void tg_onnx_graph_add_input(tg_onnx_graph *graph, const char *name, tg_dtype dtype, const char *shape) {
  apply("input", add_input, (Change){graph, .name = name, .text = shape, .array.dtype = dtype});
}

void tg_onnx_graph_add_initializer(tg_onnx_graph *graph, const char *name, tg_array array) {
  apply("initializer", add_initializer, (Change){graph, .name = name, .array = array});
}

void tg_onnx_graph_add_output(tg_onnx_graph *graph, const char *name) {
  apply("output", add_output, (Change){graph, .name = name});
}

// ---- Nodes ----

static NameList copied_names(Arena *arena, const char *const *names, int count) {
  NameList copies = {0};
  require_list((const void *)names, count);
  for (int i = 0; i < count; i++) PUSH(arena, &copies, arena_format(arena, "%s", names[i] ? names[i] : ""));
  return copies;
}

static void add_node(Arena *arena, Change *change) {
  tg_onnx_node *node = NEW(arena, tg_onnx_node);
  node->graph = change->graph;
  node->names.name = arena_format(arena, "%s", change->name);
  node->names.op = arena_format(arena, "%s", required_text(change->text, "its operator"));
  node->names.inputs = copied_names(arena, (const char *const *)change->values, change->count);
  node->names.outputs = copied_names(arena, (const char *const *)change->outputs, change->output_count);
  PUSH(arena, &change->graph->nodes, node);
  change->node = node;
}

tg_onnx_node *tg_onnx_graph_add_node(tg_onnx_graph *graph, const char *name, const char *op,
                                     const char *const *inputs, int input_count, const char *const *outputs,
                                     int output_count) {
  Change change = {graph,
                   .name = name ? name : "",
                   .text = op,
                   .values = (const void *)inputs,
                   .count = input_count,
                   .outputs = (const void *)outputs,
                   .output_count = output_count};
  return apply("node", add_node, change).node;
}

// ---- Attributes ----

static Message encode_value(Arena *arena, const Change *change) {
  AttributeType type = change->type;
  if (type == ATTRIBUTE_TENSOR)
    return encode_attribute(change->name, type, encode_array(arena, 5, "", &change->array));
  require_list(change->values, change->count);
  if (type == ATTRIBUTE_INT) return encode_int(arena, change->name, *(const int64_t *)change->values);
  if (type == ATTRIBUTE_INTS) return encode_ints(arena, change->name, change->values, change->count);
  Message value = {.arena = arena};
  for (int i = 0; i < change->count; i++) {
    if (type == ATTRIBUTE_FLOAT || type == ATTRIBUTE_FLOATS) {
      put_float(&value, type == ATTRIBUTE_FLOAT ? 2 : 7, ((const float *)change->values)[i]);
    } else {
      put_string(&value, type == ATTRIBUTE_STRING ? 4 : 9,
                 required_text(((const char *const *)change->values)[i], "a string"));
    }
  }
  return encode_attribute(change->name, type, value);
}

static tg_onnx_graph *new_subgraph(Arena *arena, const tg_onnx_graph *outer) {
  if (outer->depth == MAX_GRAPH_DEPTH)
    raise_error(TG_ERROR_LIMIT, "graphs nest more than %d deep", MAX_GRAPH_DEPTH);
  tg_onnx_graph *subgraph = NEW(arena, tg_onnx_graph);
  subgraph->root = outer->root;
  subgraph->depth = outer->depth + 1;
  return subgraph;
}

static void set_attribute(Arena *arena, Change *change) {
  NodeAttribute added = {.name = arena_format(arena, "%s", change->name)};
  if (change->type == ATTRIBUTE_GRAPH) {
    change->graph = added.subgraph = new_subgraph(arena, change->graph);
  } else {
    added.field = encode_value(arena, change);
  }
  FOR_EACH (attribute, &change->node->attributes) {
    if (strcmp(attribute->name, added.name) != 0) continue;
    *attribute = added;
    return;
  }
  PUSH(arena, &change->node->attributes, added);
}

static Change set(tg_onnx_node *node, const char *name, AttributeType type, const void *values, int count) {
  return apply("attribute", set_attribute,
               (Change){.node = node, .name = name, .type = type, .values = values, .count = count});
}

void tg_onnx_node_set_int(tg_onnx_node *node, const char *name, int64_t value) {
  set(node, name, ATTRIBUTE_INT, &value, 1);
}

void tg_onnx_node_set_ints(tg_onnx_node *node, const char *name, const int64_t *values, int count) {
  set(node, name, ATTRIBUTE_INTS, values, count);
}

void tg_onnx_node_set_float(tg_onnx_node *node, const char *name, float value) {
  set(node, name, ATTRIBUTE_FLOAT, &value, 1);
}

void tg_onnx_node_set_floats(tg_onnx_node *node, const char *name, const float *values, int count) {
  set(node, name, ATTRIBUTE_FLOATS, values, count);
}

void tg_onnx_node_set_string(tg_onnx_node *node, const char *name, const char *value) {
  set(node, name, ATTRIBUTE_STRING, (const void *)&value, 1);
}

void tg_onnx_node_set_strings(tg_onnx_node *node, const char *name, const char *const *values, int count) {
  set(node, name, ATTRIBUTE_STRINGS, (const void *)values, count);
}

void tg_onnx_node_set_tensor(tg_onnx_node *node, const char *name, tg_array value) {
  apply("attribute", set_attribute,
        (Change){.node = node, .name = name, .type = ATTRIBUTE_TENSOR, .array = value});
}

tg_onnx_graph *tg_onnx_node_set_graph(tg_onnx_node *node, const char *name) {
  return set(node, name, ATTRIBUTE_GRAPH, NULL, 0).graph;
}

// ---- Encoding ----

static Message encode_nodes(Arena *arena, const tg_onnx_graph *graph);

static Message encode_subgraph(Arena *arena, const NodeAttribute *attribute) {
  Message graph = encode_nodes(arena, attribute->subgraph);
  FOR_EACH (field, &attribute->subgraph->fields) message_append(&graph, *field);
  return encode_graph(arena, attribute->name, graph);
}

static Message encode_nodes(Arena *arena, const tg_onnx_graph *graph) {
  Message nodes = {.arena = arena};
  FOR_EACH (node, &graph->nodes) {
    Message message = {.arena = arena};
    FOR_EACH (name, &(*node)->names.inputs) put_string(&message, NODE_INPUT, *name);
    FOR_EACH (name, &(*node)->names.outputs) put_string(&message, NODE_OUTPUT, *name);
    put_string(&message, NODE_NAME, (*node)->names.name);
    put_string(&message, NODE_OP, (*node)->names.op);
    FOR_EACH (attribute, &(*node)->attributes)
      message_append(&message, attribute->subgraph ? encode_subgraph(arena, attribute) : attribute->field);
    put_message(&nodes, GRAPH_NODE, message);
  }
  return nodes;
}

Blob *graph_bytes(Arena *arena, const tg_onnx_graph *graph) {
  tg_error error;
  if (tg_onnx_graph_status(graph, &error)) raise_again(&error);
  if (graph->file) return graph->file;
  Message nodes = encode_nodes(arena, graph);
  size_t rest = 0;
  FOR_EACH (field, &graph->fields) rest += field->count;
  Message start = encode_model_heading(arena, graph->root->opset, nodes.count + rest);
  message_append(&start, nodes);
  Blob *bytes = blob_allocate(arena, start.count + rest);
  char *next = mempcpy(blob_data(bytes), start.bytes, start.count);
  FOR_EACH (field, &graph->fields) next = mempcpy(next, field->bytes, field->count);
  return bytes;
}
