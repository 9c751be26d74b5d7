// Hands each node to what writes its class of primitive, and remembers what it became.
#include <string.h>

#include "onnx/save/writer.h"

// A constant this small has no name, and is shared with its equals.
enum { LONGEST_LITERAL = 8 };

Narrow narrow_of(const Writer *w, const Node *node) { return *(const Narrow *)map_get(&w->narrows, node); }

static void set_narrow(Writer *w, const Node *node, Narrow narrow) {
  map_put(w->arena, &w->narrows, node, COPY_ARRAY(w->arena, Narrow, &narrow, 1));
}

static AxisSet long_axes(const Shape *shape) {
  AxisSet axes = 0;
  for (int axis = 0; axis < shape->rank; axis++)
    if (!expr_is(shape->sizes[axis], 1)) axes |= (AxisSet)bit(axis);
  return axes;
}

void set_value(Writer *w, const Node *node, SavedTensor value) {
  AxisSet axes = long_axes(&node->shape);
  set_narrow(w, node, (Narrow){value, node->shape.rank, axes, axes});
}

SavedTensor value_of(Writer *w, const Node *node) {
  Narrow narrow = narrow_of(w, node);
  bool is_whole = narrow.rank == node->shape.rank && !(long_axes(&node->shape) & ~narrow.whole);
  return is_whole ? narrow.value : expanded(w, narrow.value, &node->shape);
}

static Narrow narrow_expansion(const Writer *w, const Node *node) {
  const Node *x = node->operands[0];
  Narrow narrow = narrow_of(w, x);
  for (int axis = 0; axis < node->shape.rank; axis++)
    if (node_size(x, axis) != node_size(node, axis)) narrow.whole &= ~(AxisSet)bit(axis);
  return narrow;
}

static const void *present_elements(Arena *arena, Variable *variable) {
  void *copy = blob_data(blob_allocate(arena, variable_bytes(variable)));
  variable_read(variable, copy);
  return copy;
}

static SavedTensor write_elements(Writer *w, const Node *node) {
  IntegerList sizes = {0};
  for (int axis = 0; axis < node->shape.rank; axis++) PUSH(w->arena, &sizes, node_size(node, axis)->value);
  if (node->op == OP_VARIABLE)
    return add_weights(w, w->layer, node->dtype, sizes,
                       present_elements(w->arena, node->attributes.variable));
  const void *data = constant_elements(w->arena, node);
  return has_at_most(&node->shape, LONGEST_LITERAL) ? literal(w, node->dtype, sizes, data)
                                                    : add_weights(w, w->layer, node->dtype, sizes, data);
}

_Noreturn static void refuse(const Node *node) {
  char description[300];
  layer_describe(node->layer, description, sizeof description);
  raise_error(TG_ERROR_UNSUPPORTED, "%s: ONNX has no form for a %s", description, op_traits[node->op].name);
}

static void write_primitive(Writer *w, const Node *node) {
  w->layer = layer_name(w->arena, node->layer);
  switch (node->op) {
    case OP_INPUT:
    case OP_WHILE:
    case OP_LOOP:
    case OP_LOOP_STATE: break;
    case OP_LOOP_END: write_loop(w, node); break;
    case OP_WHILE_END: write_while(w, node); break;
    case OP_MEASURE: bind_symbol(w, node->attributes.symbol, value_of(w, node->operands[0])); break;
    case OP_FORMULA:
      set_narrow(w, node, write_formula(w, &node->shape, node->attributes.formula, node->dtype));
      break;
    case OP_EXPAND: set_narrow(w, node, narrow_expansion(w, node)); break;
    case OP_CONTIGUOUS: set_narrow(w, node, narrow_of(w, node->operands[0])); break;
    case ANY_ELEMENTWISE: set_narrow(w, node, write_elementwise(w, node)); break;
    case OP_CONSTANT:
    case OP_VARIABLE: set_value(w, node, write_elements(w, node)); break;
    case OP_LOOP_RESULT: set_value(w, node, write_loop_result(w, node)); break;
    case OP_CARRIED: set_value(w, node, write_carried(w, node)); break;
    case OP_RESHAPE:
    case OP_PERMUTE:
    case OP_SLICE:
    case OP_PAD:
    case OP_WINDOW: set_value(w, node, write_movement(w, node)); break;
    case ANY_INDEXING: set_value(w, node, write_indexing(w, node)); break;
    case ANY_COMBINING: set_value(w, node, write_combining(w, node)); break;
    case ANY_MARKING:
    case OP_CALLBACK:
    case OP_RETURNED: refuse(node);
  }
}

static NodeList *members_of(Writer *w, const Node *loop) {
  if (!map_get(&w->members, loop)) map_put(w->arena, &w->members, loop, NEW(w->arena, NodeList));
  return map_get(&w->members, loop);
}

void write_loop_body(Writer *w, const Node *loop) {
  const NodeList *members = members_of(w, loop);
  FOR_EACH (node, members) write_primitive(w, *node);
}

// A body is written at its loop's end, which comes after all that the body reads.
void write_nodes(Writer *w, const NodeList *nodes) {
  FOR_EACH (node, nodes) {
    if (!(*node)->loop) {
      write_primitive(w, *node);
      continue;
    }
    NodeList *members = members_of(w, (*node)->loop);
    PUSH(w->arena, members, *node);
  }
}
