#include "onnx/functions.h"

#include <string.h>

#include "base/table.h"
#include "onnx/order.h"

// A few functions that each call the next twice would otherwise fill memory.
enum { DEEPEST_NESTING = 64, MOST_NODES = 2 << 20 };

typedef struct {
  Arena *arena;
  NameMap functions;
  NameMap prefixes;
  int depth, node_count;
} Inliner;

// One call, whose own names have been resolved.
typedef struct {
  const OnnxNode *node;
  const OnnxFunction *function;
  const char *prefix;
  NameMap names;  // from the function's inputs and outputs to the call's
} Frame;

static const char *key_of(Arena *arena, const char *domain, const char *name, const char *overload) {
  return arena_format(arena, "%s\n%s\n%s", onnx_is_default_domain(domain) ? "" : domain, name,
                      overload ? overload : "");
}

// `frame` is NULL in the main graph.
static const char *renamed(const Inliner *inliner, const Frame *frame, const char *name) {
  if (!frame || !*name) return name;
  const char *given = name_map_get(&frame->names, name);
  return given ? given : arena_format(inliner->arena, "%s/%s", frame->prefix, name);
}

static NameList all_renamed(const Inliner *inliner, const Frame *frame, const NameList *names) {
  NameList result = {0};
  FOR_EACH (name, names) PUSH(inliner->arena, &result, renamed(inliner, frame, *name));
  return result;
}

static void descend(Inliner *inliner) {
  if (inliner->depth++ > DEEPEST_NESTING)
    raise_error(TG_ERROR_LIMIT, "functions and graphs nest more than %d deep", DEEPEST_NESTING);
}

static OnnxFunction *function_of(const Inliner *inliner, const OnnxNode *node) {
  return name_map_get(&inliner->functions, key_of(inliner->arena, node->domain, node->op, node->overload));
}

// ---- Counting, so that a model is refused before it fills memory ----

static int64_t count_nodes(Inliner *inliner, const OnnxGraph *graph);

static int64_t expansion_of(Inliner *inliner, OnnxFunction *function) {
  if (function->is_open) raise_error(TG_ERROR_FORMAT, "the function '%.200s' calls itself", function->name);
  function->is_open = true;
  if (!function->expansion) function->expansion = count_nodes(inliner, &function->body);
  function->is_open = false;
  return function->expansion;
}

static int64_t count_nodes(Inliner *inliner, const OnnxGraph *graph) {
  descend(inliner);
  int64_t count = 0;
  FOR_EACH (node, &graph->nodes) {
    OnnxFunction *function = function_of(inliner, node);
    count += 1 + (function ? expansion_of(inliner, function) : 0);
    FOR_EACH (attribute, &node->attributes)
      count += attribute->graph ? count_nodes(inliner, attribute->graph) : 0;
    if (count > MOST_NODES)
      raise_error(TG_ERROR_LIMIT, "the functions expand to more than %d nodes", MOST_NODES);
  }
  inliner->depth--;
  return count;
}

// ---- Writing out ----

static void add_nodes(Inliner *inliner, const Frame *frame, const OnnxGraph *from, OnnxGraph *to);

static OnnxGraph *copy_graph(Inliner *inliner, const Frame *frame, const OnnxGraph *graph) {
  Arena *arena = inliner->arena;
  OnnxGraph *copy = COPY_ARRAY(arena, OnnxGraph, graph, 1);
  copy->inputs.items = COPY_ARRAY(arena, OnnxPort, graph->inputs.items, graph->inputs.capacity);
  copy->outputs.items = COPY_ARRAY(arena, OnnxPort, graph->outputs.items, graph->outputs.capacity);
  copy->initializers.items =
      COPY_ARRAY(arena, OnnxTensor *, graph->initializers.items, graph->initializers.capacity);
  FOR_EACH (port, &copy->inputs) port->name = renamed(inliner, frame, port->name);
  FOR_EACH (port, &copy->outputs) port->name = renamed(inliner, frame, port->name);
  FOR_EACH (tensor, &copy->initializers) {
    *tensor = COPY_ARRAY(arena, OnnxTensor, *tensor, 1);
    (*tensor)->name = renamed(inliner, frame, (*tensor)->name);
  }
  memset(&copy->nodes, 0, sizeof copy->nodes);
  add_nodes(inliner, frame, graph, copy);
  return copy;
}

static const OnnxAttribute *find_named(const OnnxAttributes *attributes, const char *name) {
  FOR_EACH (attribute, attributes) {
    if (strcmp(attribute->name, name) == 0) return attribute;
  }
  return NULL;
}

// One that refers to an attribute which neither the call nor the function gives is left out.
static OnnxAttributes resolved_attributes(Inliner *inliner, const Frame *frame, const OnnxNode *node) {
  OnnxAttributes result = {0};
  FOR_EACH (attribute, &node->attributes) {
    OnnxAttribute copy = *attribute;
    if (frame && attribute->reference) {
      const OnnxAttribute *given = find_named(&frame->node->attributes, attribute->reference);
      if (!given) given = find_named(&frame->function->defaults, attribute->reference);
      if (!given) continue;
      copy = *given;
      copy.name = attribute->name;
    } else if (attribute->graph) {
      int inlined = inliner->node_count;
      copy.graph = copy_graph(inliner, frame, attribute->graph);
      if (frame || inliner->node_count > inlined) copy.message = (Wire){0};  // no longer what the graph is
    }
    PUSH(inliner->arena, &result, copy);
  }
  return result;
}

static const char *unused_prefix(Inliner *inliner, OnnxNode *call) {
  const char *prefix = onnx_node_name(call);
  while (name_map_get(&inliner->prefixes, prefix))
    prefix = arena_format(inliner->arena, "%s_%d", prefix, inliner->node_count);
  name_map_put(inliner->arena, &inliner->prefixes, prefix, prefix);
  return prefix;
}

// An output that is an input, or is listed twice, has its name already.
static void name_outputs(const Inliner *inliner, Frame *frame, OnnxGraph *to) {
  Arena *arena = inliner->arena;
  for (int i = 0; i < frame->node->outputs.count; i++) {
    const char *formal = frame->function->outputs.items[i], *actual = frame->node->outputs.items[i];
    const char *earlier = name_map_get(&frame->names, formal);
    if (*actual && !earlier) name_map_put(arena, &frame->names, formal, actual);
    if (!*actual || !earlier) continue;
    OnnxNode identity = {.name = "", .op = "Identity", .domain = ""};
    PUSH(arena, &identity.inputs, earlier);
    PUSH(arena, &identity.outputs, actual);
    PUSH(arena, &to->nodes, identity);
  }
}

static void add_call(Inliner *inliner, OnnxNode *call, const OnnxFunction *function, OnnxGraph *to) {
  if (call->inputs.count > function->inputs.count || call->outputs.count > function->outputs.count)
    raise_error(TG_ERROR_FORMAT, "%.200s '%.200s' has more inputs or outputs than its function", call->op,
                onnx_node_name(call));
  Frame frame = {call, function, .prefix = unused_prefix(inliner, call)};
  for (int i = 0; i < function->inputs.count; i++)
    name_map_put(inliner->arena, &frame.names, function->inputs.items[i],
                 i < call->inputs.count ? call->inputs.items[i] : "");
  name_outputs(inliner, &frame, to);
  add_nodes(inliner, &frame, &function->body, to);
}

static void add_nodes(Inliner *inliner, const Frame *frame, const OnnxGraph *from, OnnxGraph *to) {
  descend(inliner);
  FOR_EACH (original, &from->nodes) {
    inliner->node_count += frame != NULL;
    OnnxNode node = *original;
    if (frame && *node.name) node.name = arena_format(inliner->arena, "%s/%s", frame->prefix, node.name);
    if (frame) node.opset = frame->function->opset;
    node.inputs = all_renamed(inliner, frame, &original->inputs);
    node.outputs = all_renamed(inliner, frame, &original->outputs);
    node.attributes = resolved_attributes(inliner, frame, original);
    OnnxFunction *function = function_of(inliner, &node);
    if (function) add_call(inliner, &node, function, to);
    if (!function) PUSH(inliner->arena, &to->nodes, node);
  }
  inliner->depth--;
}

OnnxGraph *onnx_inline_functions(Arena *arena, OnnxGraph *graph, OnnxFunctions *functions) {
  if (!functions->count) return graph;
  Inliner inliner = {.arena = arena};
  FOR_EACH (function, functions)
    name_map_put(arena, &inliner.functions,
                 key_of(arena, function->domain, function->name, function->overload), function);
  count_nodes(&inliner, graph);
  return copy_graph(&inliner, NULL, graph);
}
