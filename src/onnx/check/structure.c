// The faults that show in names: of nodes, of tensors and of operators.
#include <stdarg.h>
#include <stdio.h>

#include "onnx/check/check.h"
#include "onnx/operator.h"

void add_fault(Findings *findings, tg_onnx_fault kind, bool is_warning, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *message = arena_allocate(findings->arena, bytes, 1);
  va_start(arguments, format);
  vsnprintf(message, bytes, format, arguments);
  va_end(arguments);
  PUSH(findings->arena, &findings->faults, (OnnxFault){kind, is_warning, message});
}

// One graph, which may be a subgraph.
typedef struct Level {
  Findings *findings;
  const struct Level *outer;
  OnnxGraph *graph;
  Links links;
  const char *place;  // "" or " in the body of Loop 'l'"
  bool is_live;
  NameMap makers;  // from a tensor's name to a description
  OnnxNodeList *live_nodes, *dead_nodes;
} Level;

static const char *node_text(const Level *level, OnnxNode *node) {
  return arena_format(level->findings->arena, "%s '%s'", node->op, onnx_node_name(node));
}

static void check_node_names(const Level *level) {
  Arena *arena = level->findings->arena;
  NameMap counts = {0};
  NameList repeated = {0};
  FOR_EACH (node, &level->graph->nodes) {
    if (!name_map_get(&counts, node->name)) name_map_put(arena, &counts, node->name, NEW(arena, int));
    int *count = name_map_get(&counts, node->name);
    if (++*count == 2 && *node->name) PUSH(arena, &repeated, node->name);
  }
  FOR_EACH (name, &repeated)
    add_fault(level->findings, TG_ONNX_DUPLICATE_NODE_NAME, true, "%d nodes%s are named '%s'",
              *(int *)name_map_get(&counts, *name), level->place, *name);
}

static void add_maker(Level *level, const char *tensor, const char *maker) {
  Findings *findings = level->findings;
  const char *other = name_map_get(&level->makers, tensor);
  if (!other) {
    if (*tensor) name_map_put(findings->arena, &level->makers, tensor, maker);
    return;
  }
  add_fault(findings, TG_ONNX_TWO_PRODUCERS, !level->is_live,
            "the tensor '%s'%s is made twice, by %s and by %s", tensor, level->place, other, maker);
  if (!level->outer) name_map_put(findings->arena, &findings->ambiguous, tensor, maker);
}

// An initializer may be an input too.
static void check_makers(Level *level) {
  FOR_EACH (tensor, &level->graph->initializers) add_maker(level, (*tensor)->name, "an initializer");
  NameMap defaults = {0};
  FOR_EACH (tensor, &level->graph->initializers)
    name_map_put(level->findings->arena, &defaults, (*tensor)->name, *tensor);
  FOR_EACH (input, &level->graph->inputs) {
    if (!name_map_get(&defaults, input->name)) add_maker(level, input->name, "an input");
  }
  FOR_EACH (node, &level->graph->nodes) {
    FOR_EACH (output, &node->outputs) add_maker(level, *output, node_text(level, node));
  }
}

static bool is_made(const Level *level, const char *tensor) {
  while (level && !name_map_get(&level->makers, tensor)) level = level->outer;
  return level;
}

static void check_reads(const Level *level, NameMap *reported, const Link *link) {
  FOR_EACH (name, &link->node->inputs) {
    if (!**name || is_made(level, *name) || name_map_get(reported, *name)) continue;
    name_map_put(level->findings->arena, reported, *name, link);
    add_fault(level->findings, TG_ONNX_NO_PRODUCER, !level->is_live || !link->is_live,
              "nothing makes the tensor '%s', which %s%s reads", *name, node_text(level, link->node),
              level->place);
  }
}

static void check_tensors(const Level *level) {
  NameMap reported = {0};
  for (int is_live = 1; is_live >= 0; is_live--) {
    FOR_EACH (link, &level->links.order) {
      if ((*link)->is_live == is_live) check_reads(level, &reported, *link);
    }
  }
  if (!level->graph->outputs.count)
    add_fault(level->findings, TG_ONNX_MISSING_OUTPUT, !level->is_live, "the graph%s has no outputs",
              level->place);
  FOR_EACH (output, &level->graph->outputs) {
    if (!is_made(level, output->name))
      add_fault(level->findings, TG_ONNX_MISSING_OUTPUT, !level->is_live, "nothing%s makes the output '%s'",
                level->place, output->name);
  }
}

static void check_cycles(const Level *level) {
  Link *const *order = level->links.order.items;
  for (int first = 0, end = 0; first < level->links.order.count; first = end) {
    end = first + 1;
    if (!order[first]->cycle) continue;
    Text members = {.arena = level->findings->arena};
    text_append(&members, "%s", node_text(level, order[first]->node));
    for (; end < level->links.order.count && order[end]->cycle == order[first]->cycle; end++)
      text_append(&members, ", %s", node_text(level, order[end]->node));
    add_fault(level->findings, TG_ONNX_CYCLE, !level->is_live || !order[first]->is_live,
              "the graph%s has a cycle through %s", level->place, text_string(&members));
  }
}

static void check_level(Level *level);

static void check_subgraphs(const Level *outer, const Link *link) {
  Arena *arena = outer->findings->arena;
  FOR_EACH (attribute, &link->node->attributes) {
    if (!attribute->graph) continue;
    check_level(&(Level){
        .findings = outer->findings,
        .outer = outer,
        .graph = attribute->graph,
        .links = onnx_links(arena, attribute->graph),
        .place = arena_format(arena, " in the %s of %s", attribute->name, node_text(outer, link->node)),
        .is_live = outer->is_live && link->is_live,
        .live_nodes = outer->live_nodes,
        .dead_nodes = outer->dead_nodes});
  }
}

static void check_level(Level *level) {
  check_node_names(level);
  check_makers(level);
  check_tensors(level);
  check_cycles(level);
  FOR_EACH (link, &level->links.order) {
    OnnxNodeList *nodes = level->is_live && (*link)->is_live ? level->live_nodes : level->dead_nodes;
    PUSH(level->findings->arena, nodes, (*link)->node);
    check_subgraphs(level, *link);
  }
}

static void check_operators(Findings *findings, OnnxNodeList *nodes, bool are_live) {
  NameList lacks = operators_lacking(findings->arena, nodes);
  FOR_EACH (lack, &lacks)
    add_fault(findings, TG_ONNX_UNKNOWN_OPERATOR, !are_live, "unsupported operator%s: %s",
              are_live ? "" : " that no output needs", *lack);
}

Findings check_structure(Arena *arena, OnnxModel model) {
  Findings findings = {.arena = arena, .model = model, .links = onnx_links(arena, model.graph)};
  OnnxNodeList live = {0}, dead = {0};
  check_level(&(Level){.findings = &findings,
                       .graph = model.graph,
                       .links = findings.links,
                       .place = "",
                       .is_live = true,
                       .live_nodes = &live,
                       .dead_nodes = &dead});
  check_operators(&findings, &live, true);
  check_operators(&findings, &dead, false);
  return findings;
}
