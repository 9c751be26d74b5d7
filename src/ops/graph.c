#include "ops/graph.h"

#include <stdio.h>
#include <stdlib.h>

static void free_with_owner(void *graph) { graph_free(graph); }

Graph *graph_new(Arena *owner) {
  Graph *graph = NEW(owner, Graph);
  arena_defer(owner, free_with_owner, graph);
  graph->pool = expr_pool_new(&graph->arena);
  graph_begin_layer(graph, "graph", NULL, (SourcePosition){0});
  return graph;
}

void graph_free(Graph *graph) {
  if (!graph) return;
  arena_free(&graph->arena);
  *graph = (Graph){0};
}

// ---- Layers ----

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

void layer_add_input(Graph *graph, Layer *layer, Layer *input) {
  if (input && input != layer) PUSH(&graph->arena, &layer->inputs, input);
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

const char *node_type_text(const Node *node) {
  Arena *arena = &node->graph->arena;
  return arena_format(arena, "%s%s", dtype_name(node->dtype), shape_text(arena, &node->shape));
}

// ---- What is live ----

static bool first_visit(Arena *arena, Map *seen, const void *item) {
  if (!item || map_get(seen, item)) return false;
  map_put(arena, seen, item, item);
  return true;
}

static int compare_nodes(const void *a, const void *b) {
  return (*(Node *const *)a)->id - (*(Node *const *)b)->id;
}

static int compare_layers(const void *a, const void *b) {
  return (*(Layer *const *)a)->id - (*(Layer *const *)b)->id;
}

static void visit_nodes(Arena *arena, Map *seen, NodeList *live, Node *const *nodes, int count) {
  for (int i = 0; i < count; i++)
    if (first_visit(arena, seen, nodes[i])) PUSH(arena, live, nodes[i]);
}

static void visit_layers(Arena *arena, Map *seen, LayerList *live, Layer *const *layers, int count) {
  for (int i = 0; i < count; i++)
    if (first_visit(arena, seen, layers[i])) PUSH(arena, live, layers[i]);
}

// The list is its own queue, here and below.
NodeList graph_live_nodes(Arena *arena, Node *const *roots, int root_count) {
  NodeList live = {0};
  Map seen = {0};
  visit_nodes(arena, &seen, &live, roots, root_count);
  for (int i = 0; i < live.count; i++)
    visit_nodes(arena, &seen, &live, live.items[i]->operands, live.items[i]->dependency_count);
  if (live.count) qsort((void *)live.items, (size_t)live.count, sizeof(Node *), compare_nodes);
  return live;
}

LayerList graph_live_layers(Arena *arena, Layer *const *roots, int root_count) {
  LayerList live = {0};
  Map seen = {0};
  visit_layers(arena, &seen, &live, roots, root_count);
  for (int i = 0; i < live.count; i++)
    visit_layers(arena, &seen, &live, live.items[i]->inputs.items, live.items[i]->inputs.count);
  if (live.count) qsort((void *)live.items, (size_t)live.count, sizeof(Layer *), compare_layers);
  return live;
}
