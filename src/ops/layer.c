#include "ops/layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static const char *const *copy_texts(Graph *graph, const char *const *texts, int count) {
  const char **copies = NEW_ARRAY(&graph->arena, const char *, count);
  for (int i = 0; i < count; i++) copies[i] = copy_string(graph, texts[i]);
  return copies;
}

static const EncodedOption *copy_encoded(Graph *graph, const EncodedOption *encoded) {
  blob_share(&graph->arena, encoded->blob);
  return COPY_ARRAY(&graph->arena, EncodedOption, encoded, 1);
}

void layer_add_option(Graph *graph, Layer *layer, LayerOption option) {
  Arena *arena = &graph->arena;
  option.name = copy_string(graph, option.name);
  switch (option.kind) {
    case OPTION_INTEGER: option.integers = COPY_ARRAY(arena, int64_t, option.integers, option.count); break;
    case OPTION_NUMBER: option.numbers = COPY_ARRAY(arena, double, option.numbers, option.count); break;
    case OPTION_EXPR: option.exprs = COPY_ARRAY(arena, Expr, option.exprs, option.count); break;
    case OPTION_TEXT: option.texts = copy_texts(graph, option.texts, option.count); break;
    case OPTION_ENCODED: option.encoded = copy_encoded(graph, option.encoded); break;
  }
  PUSH(arena, &layer->options, option);
}

const LayerOption *layer_option(const Layer *layer, const char *name) {
  FOR_EACH (option, &layer->options) {
    if (strcmp(option->name, name) == 0) return option;
  }
  return NULL;
}

int layer_add_result(Graph *graph, Layer *layer, LayerResult result) {
  result.name = copy_string(graph, result.name);
  PUSH(&graph->arena, &layer->results, result);
  return layer->results.count - 1;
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

static void visit(Arena *arena, Map *seen, LayerList *live, Layer *layer) {
  if (layer && map_add(arena, seen, layer)) PUSH(arena, live, layer);
}

// The list is its own queue.
LayerList graph_live_layers(Arena *arena, Layer *const *roots, int root_count) {
  LayerList live = {0};
  Map seen = {0};
  for (int i = 0; i < root_count; i++) visit(arena, &seen, &live, roots[i]);
  for (int i = 0; i < live.count; i++) {
    const Layer *layer = live.items[i];
    FOR_EACH (input, &layer->inputs) visit(arena, &seen, &live, input->layer);
  }
  layers_sort(&live);
  return live;
}
