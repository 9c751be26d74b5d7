#include "ops/computation.h"

static void add_checks(Arena *arena, Computation *computation, const Layer *layer, bool are_ceilings) {
  const GuardList *guards = are_ceilings ? &layer->conditions.ceilings : &layer->conditions.guards;
  char description[DESCRIPTION_BYTES];
  if (guards->count) layer_describe(layer, description, sizeof description);
  FOR_EACH (guard, guards) {
    const char *text = arena_format(arena, "%s: %.300s", description, guard->meaning);
    PUSH(arena, &computation->checks, (Requirement){guard->condition, text, .is_ceiling = are_ceilings});
  }
}

void computation_add_conditions(Arena *arena, Computation *computation, const Layer *layer) {
  add_checks(arena, computation, layer, true);
  add_checks(arena, computation, layer, false);
  // A variant is chosen before anything runs, so it cannot depend on sizes that come from data.
  FOR_EACH (assumption, &layer->conditions.assumptions) {
    if (!(*assumption)->has_sources) PUSH(arena, &computation->assumptions, *assumption);
  }
}

void computation_add_conditions_behind(Arena *arena, Computation *computation, const LayerList *roots) {
  LayerList layers = graph_checked_layers(arena, roots->items, roots->count, 0);
  FOR_EACH (layer, &layers) computation_add_conditions(arena, computation, *layer);
}

static void refuse_second_assignment(Arena *arena, const Node *variable, const Layer *layer) {
  char description[DESCRIPTION_BYTES];
  layer_describe(layer, description, sizeof description);
  raise_error(TG_ERROR_ARGUMENT,
              "%s: the variable '%.200s' is already assigned another value in the same call", description,
              layer_name(arena, variable->layer));
}

void computation_add_assignments(Arena *arena, Computation *computation, const LayerList *layers) {
  Map values = {0};
  FOR_EACH (layer, layers) {
    FOR_EACH (assignment, &(*layer)->assignments) {
      const Node *earlier = map_get(&values, assignment->variable);
      if (earlier && earlier != assignment->value)
        refuse_second_assignment(arena, assignment->variable, *layer);
      if (!earlier) PUSH(arena, &computation->assignments, *assignment);
      map_put(arena, &values, assignment->variable, assignment->value);
    }
  }
}

void add_nodes_for_size(Arena *arena, Expr size, NodeList *nodes) {
  ExprList symbols = {0};
  if (size->has_sources) expr_collect_symbols(arena, size, &symbols);
  FOR_EACH (symbol, &symbols) {
    for (Node *node = (*symbol)->symbol->source; node; node = node->loop)
      PUSH(arena, nodes, node->end ? node->end : node);
  }
}

static NodeList needed_for_sizes(Arena *arena, const Computation *computation) {
  NodeList nodes = {0};
  FOR_EACH (check, &computation->checks) add_nodes_for_size(arena, check->condition, &nodes);
  FOR_EACH (state, &computation->states) {
    if (state->first) add_nodes_for_size(arena, state->first, &nodes);
    if (state->first) add_nodes_for_size(arena, state->end, &nodes);
  }
  return nodes;
}

NodeList computation_live_nodes(Arena *arena, const Computation *computation) {
  NodeList roots = needed_for_sizes(arena, computation);
  FOR_EACH (port, &computation->inputs) PUSH(arena, &roots, port->node);
  FOR_EACH (port, &computation->outputs) PUSH(arena, &roots, port->node);
  FOR_EACH (assignment, &computation->assignments) {
    PUSH(arena, &roots, assignment->variable);
    PUSH(arena, &roots, assignment->value);
  }
  return graph_live_nodes(arena, roots.items, roots.count);
}

int *computation_readers(Arena *arena, const Computation *computation) {
  int *readers = NEW_ARRAY(arena, int, computation->graph->node_count);
  NodeList nodes = computation_live_nodes(arena, computation);
  FOR_EACH (node, &nodes) {
    for (int i = 0; i < (*node)->operand_count; i++) readers[(*node)->operands[i]->id]++;
  }
  FOR_EACH (port, &computation->outputs) readers[port->node->id]++;
  FOR_EACH (assignment, &computation->assignments) readers[assignment->value->id]++;
  return readers;
}

// ---- Copying ----

static LayerList copy_nodes(const Computation *computation, Copier *copier, RewriteRule *rule, void *data) {
  NodeList nodes = computation_live_nodes(copier->arena, computation);
  LayerList layers = {0};
  FOR_EACH (node, &nodes) {
    bool is_new_layer = !map_get(&copier->layers, (*node)->layer);
    Layer *layer = copier_enter_layer(copier, (*node)->layer);
    if (is_new_layer) PUSH(copier->arena, &layers, layer);
    copier_enter_while(copier, *node);
    Node *copy = rule ? rule(copier, *node, data) : NULL;
    copier_enter_while(copier, NULL);
    if (copy) {
      copier_set(copier, *node, copy);
    } else {
      copier_copy(copier, *node);
    }
  }
  return layers;
}

static Port copy_port(Copier *copier, Rewriter *plain, const Port *port) {
  Port copy = {arena_format(&copier->to->arena, "%s", port->name), copier_get(copier, port->node),
               port->declared};
  copy.declared.pool = copier->to->pool;
  for (int axis = 0; axis < copy.declared.rank; axis++)
    copy.declared.sizes[axis] = expr_rewrite(plain, port->declared.sizes[axis]);
  return copy;
}

static CarriedState copy_state(Copier *copier, CarriedState state) {
  if (state.first) state.first = expr_rewrite(&copier->sizes, state.first);
  if (state.end) state.end = expr_rewrite(&copier->sizes, state.end);
  return state;
}

// False for a condition that is certain, or has been seen.
static bool is_new(Arena *arena, Map *seen, Expr condition) {
  return !expr_is(condition, 1) && map_add(arena, seen, condition);
}

Computation computation_copy(const Computation *computation, Copier *copier, RewriteRule *rule, void *data) {
  Arena *arena = &copier->to->arena;
  Rewriter plain = {.arena = copier->arena, .pool = copier->to->pool};
  Computation copy = {.graph = copier->to};
  LayerList layers = copy_nodes(computation, copier, rule, data);
  FOR_EACH (port, &computation->inputs) PUSH(arena, &copy.inputs, copy_port(copier, &plain, port));
  FOR_EACH (port, &computation->outputs) PUSH(arena, &copy.outputs, copy_port(copier, &plain, port));
  FOR_EACH (assignment, &computation->assignments)
    PUSH(arena, &copy.assignments,
         (Assignment){copier_get(copier, assignment->variable),
                      .value = copier_get(copier, assignment->value)});
  FOR_EACH (state, &computation->states) PUSH(arena, &copy.states, copy_state(copier, *state));
  FOR_EACH (part, &computation->parts) PUSH(arena, &copy.parts, *part);
  Map checked = {0}, assumed = {0};
  FOR_EACH (check, &computation->checks) {
    Expr condition = expr_rewrite(check->condition->has_sources ? &copier->sizes : &plain, check->condition);
    if (is_new(copier->arena, &checked, condition))
      PUSH(arena, &copy.checks,
           (Requirement){condition, arena_format(arena, "%s", check->text), check->is_assumption,
                         check->is_ceiling});
  }
  FOR_EACH (assumption, &computation->assumptions) {
    Expr condition = expr_rewrite(&copier->sizes, *assumption);
    if (is_new(copier->arena, &assumed, condition)) PUSH(arena, &copy.assumptions, condition);
  }
  FOR_EACH (layer, &layers) computation_add_conditions(arena, &copy, *layer);
  return copy;
}
