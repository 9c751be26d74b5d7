#include "onnx/batch.h"

#include <inttypes.h>
#include <string.h>

#include "base/integer.h"
#include "onnx/inputs.h"

// ---- Inputs ----

static bool has_initializer(const OnnxGraph *graph, const char *name) {
  FOR_EACH (tensor, &graph->initializers) {
    if (strcmp((*tensor)->name, name) == 0) return true;
  }
  return false;
}

static OnnxDimension *named_axis(OnnxGraph *graph, const FixedSymbol *axis) {
  FOR_EACH (port, &graph->inputs) {
    if (strcmp(port->name, axis->name) != 0) continue;
    if (axis->value < 0 || axis->value >= port->dimensions.count)
      raise_error(TG_ERROR_ARGUMENT, "cannot free the batch: input '%.200s' has no axis %" PRId64, axis->name,
                  axis->value);
    return &port->dimensions.items[axis->value];
  }
  raise_error(TG_ERROR_ARGUMENT, "cannot free the batch: there is no input '%.200s'", axis->name);
}

typedef LIST(OnnxDimension *) Dimensions;

static Dimensions named_axes(Arena *arena, OnnxGraph *graph, const FixedSymbols *axes) {
  Dimensions found = {0};
  FOR_EACH (axis, axes) {
    PUSH(arena, &found, named_axis(graph, axis));
    int64_t size = found.items[found.count - 1]->size;
    if (size < 1 || size != found.items[0]->size)
      raise_error(TG_ERROR_ARGUMENT, "cannot free the batch: axis %" PRId64 " of '%.200s' %s", axis->value,
                  axis->name,
                  size < 1 ? "is not fixed to 1 or more" : "differs in size from the first that was named");
  }
  return found;
}

// Of the first input, and of each other that begins with the same size. None if that is dynamic already.
static Dimensions first_axes(Arena *arena, OnnxGraph *graph) {
  Dimensions found = {0};
  FOR_EACH (port, &graph->inputs) {
    OnnxDimension *first = port->dimensions.items;
    if (!port->dimensions.count || has_initializer(graph, port->name)) continue;
    if (!found.count && first->size < 1) break;
    if (!found.count || first->size == found.items[0]->size) PUSH(arena, &found, first);
  }
  return found;
}

void batch_free_inputs(Arena *arena, OnnxGraph *graph, FreeBatch *batch) {
  if (!batch->is_wanted) return;
  Dimensions axes = batch->axes.count ? named_axes(arena, graph, &batch->axes) : first_axes(arena, graph);
  NameMap taken = onnx_dimension_names(arena, graph);
  for (batch->symbol = "batch"; name_map_get(&taken, batch->symbol);)
    batch->symbol = arena_format(arena, "%s_", batch->symbol);
  batch->old_size = axes.count ? axes.items[0]->size : 0;
  FOR_EACH (axis, &axes) **axis = (OnnxDimension){-1, batch->symbol};
}

// ---- Reshapes ----

// The first axis that holds the batch, or the rank.
static int batch_axis(const Shape *shape, Expr symbol) {
  int axis = 0;
  while (axis < shape->rank && !expr_contains(shape->sizes[axis], symbol)) axis++;
  return axis;
}

static Expr count_before(const Shape *shape, int axis) {
  Shape outer = shape_of(shape->pool, shape->sizes, axis);
  return shape_count(&outer);
}

void batch_free_entries(const FreeBatch *batch, const Shape *source, Shape *entries) {
  if (!batch->old_size) return;
  Expr symbol = expr_symbol(source->pool, batch->symbol);
  int held = batch_axis(source, symbol);
  if (held == source->rank || batch_axis(entries, symbol) < entries->rank) return;
  for (int axis = 0; axis < entries->rank; axis++) {
    if (count_before(entries, axis) != count_before(source, held)) continue;
    Expr entry = entries->sizes[axis];
    if (!expr_is_constant(entry) || entry->value < 1) return;
    if (entry->value % batch->old_size) continue;
    entries->sizes[axis] = expr_times(symbol, entry->value / batch->old_size);
    return;
  }
}

// ---- What pins it ----

static bool pairs_rows(const Shape *shape, Expr symbol) {
  int axes = 0;
  for (int axis = 0; axis < shape->rank; axis++) axes += expr_contains(shape->sizes[axis], symbol);
  return axes > 1;
}

// Whether a gather's or a scatter's index is the position along its own batch.
static bool keeps_to_its_row(const Node *index, Expr symbol) {
  int axis = batch_axis(&index->shape, symbol);
  return axis < index->shape.rank && node_formula(index) == shape_index(&index->shape, axis);
}

// Whether it moves or combines elements along this axis of its first operand.
static bool works_along(const Node *node, int axis, Expr symbol) {
  const Attributes *a = &node->attributes;
  const Shape *source = &node->operands[0]->shape;
  switch (node->op) {
    case OP_REDUCE: return has_axis(a->axes, axis);
    case OP_MATMUL:
    case OP_PACKED_MATMUL: return axis == source->rank - 1;
    case OP_CONV: return axis > 0;
    case OP_FOURIER: return axis >= source->rank - 2;
    case OP_SLICE: return axis == a->axis && !(expr_is(a->slice.start, 0) && expr_is(a->slice.step, 1));
    case OP_PAD:
    case OP_WINDOW:
    case OP_CONCAT:
    case OP_SCAN:
    case OP_ARGSORT:
    case OP_SORT:
    case OP_ARG_EXTREME:
    case OP_SUPPRESS: return axis == a->axis;
    case OP_GATHER:
    case OP_SCATTER: return !keeps_to_its_row(node->operands[1 + axis], symbol);
    case OP_RESHAPE:
      return count_before(source, axis) != count_before(&node->shape, batch_axis(&node->shape, symbol));
    case OP_PERMUTE:
    case OP_EXPAND:
    case OP_CONTIGUOUS:
    case ANY_SOURCE:
    case ANY_ELEMENTWISE:
    case ANY_CONTROL: break;
  }
  return false;
}

static bool has_batch(const Node *node, Expr symbol) {
  return batch_axis(&node->shape, symbol) < node->shape.rank;
}

static bool mixes_rows(const Node *node, Expr symbol) {
  if (pairs_rows(&node->shape, symbol)) return true;
  if (!node->operand_count || node_class(node) == CLASS_CONTROL) return false;
  for (int i = 0; i < node->operand_count; i++)
    if (has_batch(node->operands[i], symbol) && !has_batch(node, symbol)) return true;
  // Any part of a concatenation may be the one that has it.
  const Node *holder = node->op == OP_CONCAT ? node : node->operands[0];
  return has_batch(holder, symbol) && works_along(node, batch_axis(&holder->shape, symbol), symbol);
}

static const Layer *first_to_mix(Arena *arena, const NodeList *outputs, Expr symbol) {
  NodeList nodes = graph_live_nodes(arena, outputs->items, outputs->count);
  FOR_EACH (node, &nodes) {
    if (mixes_rows(*node, symbol)) return (*node)->layer;
  }
  return NULL;
}

static bool needs_old_size(const Layer *layer, Expr symbol, int64_t old_size) {
  Expr other = expr_times(expr_constant(symbol->pool, old_size), 2);
  FOR_EACH (guard, &layer->conditions.guards) {
    if (expr_is(expr_substitute(guard->condition, &symbol, &other, 1), 0)) return true;
  }
  return false;
}

void batch_check_layers(Arena *arena, const FreeBatch *batch, const NodeList *outputs,
                        const LayerList *roots) {
  if (!batch->old_size) return;
  Expr symbol = expr_symbol(outputs->items[0]->shape.pool, batch->symbol);
  const Layer *mixer = first_to_mix(arena, outputs, symbol);
  LayerList layers = graph_live_layers(arena, roots->items, roots->count);
  FOR_EACH (layer, &layers) {
    bool needs = needs_old_size(*layer, symbol, batch->old_size);
    if (!needs && *layer != mixer) continue;
    char description[DESCRIPTION_BYTES];
    layer_describe(*layer, description, sizeof description);
    raise_error(TG_ERROR_UNSUPPORTED, "%s pins the batch to %" PRId64 ": %s", description, batch->old_size,
                needs ? "its sizes fit no other" : "it would mix the rows");
  }
}
