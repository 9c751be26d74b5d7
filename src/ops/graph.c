#include "ops/graph.h"

#include <stdlib.h>

static void free_with_owner(void *graph) { graph_free(graph); }

Graph *graph_new(Arena *owner) {
  Graph *graph = NEW(owner, Graph);
  arena_defer(owner, free_with_owner, graph);
  graph->byte_limit = SIZE_MAX;
  graph->pool = expr_pool_new(&graph->arena);
  graph_begin_layer(graph, "graph", NULL, (SourcePosition){0});
  return graph;
}

void graph_free(Graph *graph) {
  if (!graph) return;
  arena_free(&graph->arena);
  *graph = (Graph){0};
}

void graph_check_room(const Graph *graph, size_t bytes) {
  size_t held = graph_held_bytes(graph);
  if (held <= graph->byte_limit && bytes <= graph->byte_limit - held) return;
  raise_error(TG_ERROR_MEMORY,
              "out of memory: %zu bytes are in use and %zu more are needed, and the limit is %zu", held,
              bytes, graph->byte_limit);
}

const char *node_type_text(const Node *node) {
  Arena *arena = &node->graph->arena;
  return arena_format(arena, "%s%s", dtype_name(node->dtype), shape_text(arena, &node->shape));
}

// ---- What is live ----

static int compare_nodes(const void *a, const void *b) {
  return (*(Node *const *)a)->id - (*(Node *const *)b)->id;
}

void nodes_sort(NodeList *nodes) {
  if (nodes->count) qsort((void *)nodes->items, (size_t)nodes->count, sizeof(Node *), compare_nodes);
}

static void visit_nodes(Arena *arena, Map *seen, NodeList *live, Node *const *nodes, int count,
                        int first_id) {
  for (int i = 0; i < count; i++)
    if (nodes[i] && nodes[i]->id >= first_id && map_add(arena, seen, nodes[i])) PUSH(arena, live, nodes[i]);
}

NodeList graph_live_nodes(Arena *arena, Node *const *roots, int root_count) {
  return graph_nodes_since(arena, roots, root_count, 0);
}

// The list is its own queue.
NodeList graph_nodes_since(Arena *arena, Node *const *roots, int root_count, int first_id) {
  NodeList live = {0};
  Map seen = {0};
  visit_nodes(arena, &seen, &live, roots, root_count, first_id);
  for (int i = 0; i < live.count; i++)
    visit_nodes(arena, &seen, &live, live.items[i]->operands, live.items[i]->dependency_count, first_id);
  nodes_sort(&live);
  return live;
}

void refuse_placeholder(const Node *placeholder) {
  char description[DESCRIPTION_BYTES];
  layer_describe(placeholder->layer, description, sizeof description);
  raise_error(TG_ERROR_ARGUMENT,
              "%s has a value only inside its loop, branch or map, and is needed outside it", description);
}
