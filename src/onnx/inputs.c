// Turns declared dimensions into sizes and symbols.
#include "onnx/inputs.h"

#include <string.h>

#include "onnx/storage.h"

NameMap onnx_dimension_names(Arena *arena, OnnxGraph *graph) {
  NameMap names = {0};
  FOR_EACH (port, &graph->inputs) {
    FOR_EACH (dimension, &port->dimensions) name_map_put(arena, &names, dimension->name, port);
  }
  return names;
}

// What exporters write for "unknown", which says nothing about equality.
static bool is_placeholder(const char *name) {
  bool is_negative = name[0] == '-' && !name[1 + strspn(name + 1, "0123456789")];
  return !*name || is_negative || strcmp(name, "?") == 0 || strcmp(name, "None") == 0;
}

static const char *unused_name(Arena *arena, const OnnxPort *port, int axis, NameMap *names) {
  const char *name = arena_format(arena, "%s_%d", port->name, axis);
  while (name_map_get(names, name)) name = arena_format(arena, "%s_", name);
  name_map_put(arena, names, name, port);
  return name;
}

// A name such as "past + 1" is one symbol too: it holds for the call that was traced, and decoders are
// then called with other lengths.
static Expr declared_size(Arena *arena, ExprPool *pool, const OnnxPort *port, int axis, NameMap *names) {
  OnnxDimension dimension = port->dimensions.items[axis];
  if (dimension.size >= 0) return expr_constant(pool, dimension.size);
  return expr_symbol(pool,
                     is_placeholder(dimension.name) ? unused_name(arena, port, axis, names) : dimension.name);
}

Node *onnx_input(Arena *arena, Graph *graph, const OnnxPort *port, NameMap *names) {
  if (!port->is_tensor) raise_error(TG_ERROR_UNSUPPORTED, "only tensors are supported as inputs");
  if (!port->has_shape)
    raise_error(TG_ERROR_UNSUPPORTED, "it declares no shape; sizes may be unknown, but the rank may not");
  if (port->dimensions.count > TG_MAX_RANK)
    raise_error(TG_ERROR_LIMIT, "rank %d is above the limit of %d", port->dimensions.count, TG_MAX_RANK);
  Shape shape = {.pool = graph->pool};
  for (int axis = 0; axis < port->dimensions.count; axis++)
    shape_append(&shape, declared_size(arena, graph->pool, port, axis, names));
  return op_input(graph, port->name, onnx_dtype(port->element_type), &shape);
}
