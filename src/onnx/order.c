// A depth-first walk over tensor names, with a stack of its own.
#include "onnx/order.h"

#include "base/table.h"

typedef enum { UNSEEN, OPEN, DONE } Progress;

typedef struct {
  OnnxNode *node;
  NameList reads;
  int next_read;
  Progress progress;
} Visit;

typedef struct {
  Arena *arena;
  NameMap producers;  // from a tensor's name to a visit
  LIST(Visit *) stack;
  OnnxNodeList order;
} Walk;

const char *onnx_node_name(OnnxNode *node) {
  if (*node->name) return node->name;
  FOR_EACH (output, &node->outputs) {
    if (**output) return *output;
  }
  return "";
}

static void append_reads(Arena *arena, OnnxNode *node, NameList *reads);

// What a subgraph reads from the graphs around it.
static void append_captures(Arena *arena, OnnxGraph *graph, NameList *captures) {
  NameMap own = {0};
  NameList reads = {0};
  FOR_EACH (input, &graph->inputs) name_map_put(arena, &own, input->name, graph);
  FOR_EACH (initializer, &graph->initializers) name_map_put(arena, &own, (*initializer)->name, graph);
  FOR_EACH (node, &graph->nodes) {
    FOR_EACH (output, &node->outputs) name_map_put(arena, &own, *output, graph);
    append_reads(arena, node, &reads);
  }
  FOR_EACH (output, &graph->outputs) PUSH(arena, &reads, output->name);
  FOR_EACH (name, &reads) {
    if (!name_map_get(&own, *name)) PUSH(arena, captures, *name);
  }
}

static void append_reads(Arena *arena, OnnxNode *node, NameList *reads) {
  FOR_EACH (input, &node->inputs) PUSH(arena, reads, *input);
  FOR_EACH (attribute, &node->attributes) {
    if (attribute->graph) append_captures(arena, attribute->graph, reads);
  }
}

NameList onnx_node_reads(Arena *arena, OnnxNode *node) {
  NameList reads = {0};
  append_reads(arena, node, &reads);
  return reads;
}

static void add_producer(Walk *walk, const char *tensor, Visit *visit) {
  const Visit *other = name_map_get(&walk->producers, tensor);
  if (other)
    raise_error(TG_ERROR_FORMAT, "the tensor '%s' is made twice, by %s '%s' and %s '%s'", tensor,
                other->node->op, onnx_node_name(other->node), visit->node->op, onnx_node_name(visit->node));
  name_map_put(walk->arena, &walk->producers, tensor, visit);
}

_Noreturn static void raise_cycle(Walk *walk, const Visit *first) {
  Text members = {.arena = walk->arena};
  FOR_EACH (visit, &walk->stack) {
    if (*visit == first || members.length)
      text_append(&members, "'%s' reads ", onnx_node_name((*visit)->node));
  }
  raise_error(TG_ERROR_FORMAT, "the graph has a cycle: %s'%s'", text_string(&members),
              onnx_node_name(first->node));
}

static void open_visit(Walk *walk, Visit *visit) {
  if (!visit || visit->progress == DONE) return;
  if (visit->progress == OPEN) raise_cycle(walk, visit);
  visit->progress = OPEN;
  visit->next_read = 0;
  PUSH(walk->arena, &walk->stack, visit);
}

static void walk_from(Walk *walk, Visit *root) {
  open_visit(walk, root);
  while (walk->stack.count) {
    Visit *top = walk->stack.items[walk->stack.count - 1];
    if (top->next_read < top->reads.count) {
      open_visit(walk, name_map_get(&walk->producers, top->reads.items[top->next_read++]));
      continue;
    }
    top->progress = DONE;
    walk->stack.count--;
    PUSH(walk->arena, &walk->order, top->node);
  }
}

OnnxNodeList onnx_order_nodes(Arena *arena, OnnxGraph *graph) {
  Walk walk = {.arena = arena};
  Visit *visits = NEW_ARRAY(arena, Visit, graph->nodes.count);
  for (int i = 0; i < graph->nodes.count; i++) {
    visits[i].node = &graph->nodes.items[i];
    append_reads(arena, visits[i].node, &visits[i].reads);
    FOR_EACH (output, &visits[i].node->outputs) {
      if (**output) add_producer(&walk, *output, &visits[i]);
    }
  }
  // The first walk finds the live nodes, and the second goes over them alone, in the file's order.
  FOR_EACH (output, &graph->outputs) walk_from(&walk, name_map_get(&walk.producers, output->name));
  for (int i = 0; i < graph->nodes.count; i++)
    visits[i].progress = visits[i].progress == DONE ? UNSEEN : DONE;
  walk.order.count = 0;
  for (int i = 0; i < graph->nodes.count; i++) walk_from(&walk, &visits[i]);
  return walk.order;
}
