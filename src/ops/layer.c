#include "ops/layer.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "ops/graph.h"

static const char *copy_string(Graph *graph, const char *string) {
  return string ? arena_format(&graph->arena, "%s", string) : NULL;
}

Layer *graph_begin_layer(Graph *graph, const char *op, const char *name, SourcePosition position) {
  Layer *layer = NEW(&graph->arena, Layer);
  layer->op = copy_string(graph, op);
  layer->name = copy_string(graph, name);
  layer->position = (SourcePosition){copy_string(graph, position.file), position.line};
  layer->conditions.arena = &graph->arena;
  layer->id = graph->layer_count++;
  graph->layer = layer;
  return layer;
}

void layer_add_input(Graph *graph, Layer *layer, LayerInput input) {
  PUSH(&graph->arena, &layer->inputs, input);
}

static const char *const *copy_texts(Arena *arena, const char *const *texts, int count) {
  const char **copies = NEW_ARRAY(arena, const char *, count);
  for (int i = 0; i < count; i++) copies[i] = arena_format(arena, "%s", texts[i]);
  return copies;
}

Attribute attribute_copy(Arena *arena, Attribute a) {
  a.name = arena_format(arena, "%s", a.name);
  if (a.kind == HOLDS_ENCODED) blob_share(arena, a.encoded->blob);
  switch (a.kind) {
    case HOLDS_INTEGERS: a.integers = COPY_ARRAY(arena, int64_t, a.integers, a.count); break;
    case HOLDS_NUMBERS: a.numbers = COPY_ARRAY(arena, double, a.numbers, a.count); break;
    case HOLDS_EXPRS: a.exprs = COPY_ARRAY(arena, Expr, a.exprs, a.count); break;
    case HOLDS_TEXTS: a.texts = copy_texts(arena, a.texts, a.count); break;
    case HOLDS_ENCODED: a.encoded = COPY_ARRAY(arena, EncodedValue, a.encoded, 1); break;
    case HOLDS_HANDLES: a.handles = COPY_ARRAY(arena, tg_expr *, a.handles, a.count); break;
    case HOLDS_ARRAY: a.array = COPY_ARRAY(arena, tg_array, a.array, 1); break;
  }
  return a;
}

void layer_add_attribute(Graph *graph, Layer *layer, Attribute attribute) {
  PUSH(&graph->arena, &layer->attributes, attribute_copy(&graph->arena, attribute));
}

const Attribute *layer_attribute(const Layer *layer, const char *name) {
  FOR_EACH (attribute, &layer->attributes) {
    if (strcmp(attribute->name, name) == 0) return attribute;
  }
  return NULL;
}

int layer_add_result(Graph *graph, Layer *layer, LayerResult result) {
  result.name = copy_string(graph, result.name);
  PUSH(&graph->arena, &layer->results, result);
  return layer->results.count - 1;
}

void layer_remember(Graph *graph, Layer *layer, Blob *const *values) {
  for (int i = 0; i < layer->results.count; i++) {
    blob_share(&graph->arena, values[i]);
    graph->blob_bytes += blob_bytes(values[i]);
  }
  layer->values = COPY_ARRAY(&graph->arena, Blob *, values, layer->results.count);
}

const char *layer_name(Arena *arena, const Layer *layer) {
  return layer->name ? arena_format(arena, "%s", layer->name)
                     : arena_format(arena, "%s_%d", layer->op, layer->id);
}

void layer_describe(const Layer *layer, char *text, size_t size) {
  int length = layer->name ? snprintf(text, size, "%s '%s'", layer->op, layer->name)
                           : snprintf(text, size, "%s", layer->op);
  if (!layer->position.file || length < 0 || (size_t)length >= size) return;
  snprintf(text + length, size - (size_t)length, " at %s:%d", layer->position.file, layer->position.line);
}

static int by_id(const void *a, const void *b) { return (*(Layer *const *)a)->id - (*(Layer *const *)b)->id; }

void layers_sort(LayerList *layers) {
  if (layers->count) qsort((void *)layers->items, (size_t)layers->count, sizeof(Layer *), by_id);
}

static void visit(Arena *arena, Map *seen, LayerList *live, Layer *layer, int first_id) {
  if (layer && layer->id >= first_id && map_add(arena, seen, layer)) PUSH(arena, live, layer);
}

// The list is its own queue.
static LayerList layers_from(Arena *arena, Layer *const *roots, int root_count, int first_id,
                             bool stops_at_values) {
  LayerList live = {0};
  Map seen = {0};
  for (int i = 0; i < root_count; i++) visit(arena, &seen, &live, roots[i], first_id);
  for (int i = 0; i < live.count; i++) {
    const Layer *layer = live.items[i];
    if (stops_at_values && layer->values) continue;
    FOR_EACH (input, &layer->inputs) visit(arena, &seen, &live, input->layer, first_id);
  }
  layers_sort(&live);
  return live;
}

LayerList graph_live_layers(Arena *arena, Layer *const *roots, int root_count) {
  return layers_from(arena, roots, root_count, 0, false);
}

LayerList graph_pending_layers(Arena *arena, Layer *const *roots, int root_count) {
  return layers_from(arena, roots, root_count, 0, true);
}

LayerList graph_layers_since(Arena *arena, Layer *const *roots, int root_count, int first_id) {
  return layers_from(arena, roots, root_count, first_id, false);
}

int layer_body_start(const Layer *layer) {
  int start = INT_MAX;
  for (int i = 0; i < layer->origin.placeholder_count; i++)
    start = min_int(start, layer->inputs.items[i].layer->id);
  return start;
}

// False if that has changed what is known of a younger layer, as the input of an ONNX node with a subgraph
// is.
static bool pass_start_on(const Layer *layer, const Map *starts) {
  int passed = min_int(*(int *)map_get(starts, layer), layer_body_start(layer));
  bool is_settled = true;
  FOR_EACH (input, &layer->inputs) {
    int *start = input->layer ? map_get(starts, input->layer) : NULL;
    if (!start || *start >= passed) continue;
    *start = passed;
    is_settled &= input->layer->id < layer->id;
  }
  return is_settled;
}

// A layer is in a body if every way to it passes the end of one that began no later than it.
LayerList graph_checked_layers(Arena *arena, Layer *const *roots, int root_count, int first_id) {
  LayerList live = graph_layers_since(arena, roots, root_count, first_id), checked = {0};
  Map starts = {0};  // by layer: the latest start that any way to it has met
  FOR_EACH (layer, &live) map_put(arena, &starts, *layer, NEW(arena, int));
  for (int i = 0; i < root_count; i++) {
    int *start = map_get(&starts, roots[i]);
    if (start) *start = INT_MAX;
  }
  for (bool is_settled = false; !is_settled;) {
    is_settled = true;
    for (int i = live.count; i--;) is_settled &= pass_start_on(live.items[i], &starts);
  }
  FOR_EACH (layer, &live) {
    if ((*layer)->id < *(int *)map_get(&starts, *layer)) PUSH(arena, &checked, *layer);
  }
  return checked;
}
