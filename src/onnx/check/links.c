// Tarjan's strongly connected components, with stacks of its own.
#include "onnx/check/links.h"

#include "base/integer.h"

typedef struct {
  Link link;
  int next_read;
  int found, lowest;  // when it was reached, from 1, and the earliest open one that it reaches
  bool is_open, reads_itself;
} Visit;

typedef struct {
  Arena *arena;
  Links links;
  LIST(Visit *) path, open;
  int found, cycles;
} Walk;

static void enter(Walk *walk, Visit *visit) {
  visit->found = visit->lowest = ++walk->found;
  visit->is_open = true;
  PUSH(walk->arena, &walk->path, visit);
  PUSH(walk->arena, &walk->open, visit);
}

static void close_component(Walk *walk, const Visit *root) {
  int first = walk->open.count - 1;
  while (walk->open.items[first] != root) first--;
  int cycle = first < walk->open.count - 1 || root->reads_itself ? ++walk->cycles : 0;
  for (int i = first; i < walk->open.count; i++) {
    Visit *member = walk->open.items[i];
    member->is_open = false;
    member->link.cycle = cycle;
    PUSH(walk->arena, &walk->links.order, &member->link);
  }
  walk->open.count = first;
}

// A producer is looked at again once it has been walked, which passes on what it reaches.
static void step(Walk *walk, Visit *top) {
  if (top->next_read == top->link.reads.count) {
    walk->path.count--;
    if (top->lowest == top->found) close_component(walk, top);
    return;
  }
  Visit *producer = name_map_get(&walk->links.producers, top->link.reads.items[top->next_read]);
  if (producer && !producer->found) {
    enter(walk, producer);
    return;
  }
  if (producer && producer->is_open) top->lowest = (int)min_i64(top->lowest, producer->lowest);
  top->reads_itself |= producer == top;
  top->next_read++;
}

static void mark_live(Arena *arena, const Links *links, OnnxGraph *graph) {
  NameList needed = {0};
  FOR_EACH (output, &graph->outputs) PUSH(arena, &needed, output->name);
  while (needed.count) {
    Link *link = name_map_get(&links->producers, needed.items[--needed.count]);
    if (!link || link->is_live) continue;
    link->is_live = true;
    FOR_EACH (name, &link->reads) PUSH(arena, &needed, *name);
  }
}

Links onnx_links(Arena *arena, OnnxGraph *graph) {
  Walk walk = {.arena = arena};
  Visit *visits = NEW_ARRAY(arena, Visit, graph->nodes.count);
  for (int i = 0; i < graph->nodes.count; i++) {
    OnnxNode *node = &graph->nodes.items[i];
    visits[i].link = (Link){node, onnx_node_reads(arena, node), .index = i};
    FOR_EACH (output, &node->outputs) {
      if (**output && !name_map_get(&walk.links.producers, *output))
        name_map_put(arena, &walk.links.producers, *output, &visits[i]);
    }
  }
  for (int i = 0; i < graph->nodes.count; i++) {
    if (!visits[i].found) enter(&walk, &visits[i]);
    while (walk.path.count) step(&walk, walk.path.items[walk.path.count - 1]);
  }
  mark_live(arena, &walk.links, graph);
  return walk.links;
}
