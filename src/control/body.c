#include "control/body.h"

#include <limits.h>

#include "base/integer.h"
#include "composite/creation.h"
#include "composite/random.h"
#include "control/loop.h"
#include "ops/computation.h"

static bool is_branch(const Body *body) {
  return body->placeholders.items[0]->attributes.number == PLACEHOLDER_BRANCH;
}

// ---- Finding the nodes ----

// A branch may share a node with an older layer that nothing needs, so its age says nothing.
static NodeList less_what_is_given(const Body *body, const NodeList *nodes) {
  NodeList given = graph_live_nodes(body->arena, body->given.items, body->given.count), rest = {0};
  Map is_given = {0};
  FOR_EACH (node, &given) map_add(body->arena, &is_given, *node);
  FOR_EACH (node, nodes) {
    if (!map_get(&is_given, *node)) PUSH(body->arena, &rest, *node);
  }
  return rest;
}

static NodeList candidates(const Body *body) {
  NodeList roots = {0};
  FOR_EACH (result, &body->results) PUSH(body->arena, &roots, *result);
  FOR_EACH (layer, &body->layers) {
    FOR_EACH (guard, &(*layer)->conditions.guards) add_nodes_for_size(body->arena, guard->condition, &roots);
    FOR_EACH (ceiling, &(*layer)->conditions.ceilings)
      add_nodes_for_size(body->arena, ceiling->condition, &roots);
  }
  int first_id = is_branch(body) ? 0 : INT_MAX;
  FOR_EACH (placeholder, &body->placeholders) first_id = min_int(first_id, (*placeholder)->id);
  NodeList nodes = graph_nodes_since(body->arena, roots.items, roots.count, first_id);
  return is_branch(body) ? less_what_is_given(body, &nodes) : nodes;
}

static bool belongs_inside(const Body *body, const Map *inside, const Node *node) {
  if (node->is_static || node->op == OP_INPUT || node->op == OP_VARIABLE || node->op == OP_DRAW) return false;
  if (is_branch(body)) return node->op != OP_PLACEHOLDER;
  if (node->op == OP_KEY || (node->loop && map_get(inside, node->loop))) return true;
  for (int i = 0; i < node->dependency_count; i++)
    if (map_get(inside, node->operands[i])) return true;
  return false;
}

// An inner loop is copied whole or not at all. False if that has added one, whose nodes may have been passed.
static bool mark_inside(const Body *body, const NodeList *nodes, Map *inside) {
  bool is_settled = true;
  FOR_EACH (node, nodes) {
    if (map_get(inside, *node) || !belongs_inside(body, inside, *node)) continue;
    map_add(body->arena, inside, *node);
    Node *innermost = is_loop_end(*node) ? (*node)->operands[0] : (*node)->loop;
    for (Node *loop = innermost; loop && loop->end; loop = loop->loop)
      if (map_add(body->arena, inside, loop)) is_settled = false;
  }
  return is_settled;
}

static void note_open_loop(Body *body, const Node *node) {
  if (node->loop && !node->loop->end) body->outer = inner_loop(body->outer, node->loop);
}

void body_find(Body *body) {
  NodeList nodes = candidates(body);
  Map inside = {0}, own = {0};
  FOR_EACH (placeholder, &body->placeholders) {
    if (!map_add(body->arena, &own, *placeholder))
      raise_error(TG_ERROR_ARGUMENT, "a state or a row is listed twice");
    map_add(body->arena, &inside, *placeholder);
    note_open_loop(body, *placeholder);
  }
  while (!mark_inside(body, &nodes, &inside)) continue;
  FOR_EACH (node, &nodes) {
    note_open_loop(body, *node);
    if (map_get(&inside, *node) && !map_get(&own, *node)) PUSH(body->arena, &body->nodes, *node);
  }
}

// ---- Copying ----

Copier body_copier(const Body *body, const NodeList *values, Node *host) {
  Copier copier = copier_new(body->arena, body->placeholders.items[0]->graph);
  copier.host = host ? host : body->outer;
  for (int i = 0; i < values->count; i++)
    copier_set(&copier, body->placeholders.items[i], op_widened(values->items[i]));
  return copier;
}

// What does not change in a loop runs outside it, so its guards must hold even if the loop never runs.
static Conditions *conditions_for(const Body *body, Graph *graph, Expr original, Expr copy) {
  Conditions *conditions = graph_conditions(graph);
  if (copy == original && !is_branch(body)) conditions->iteration = NULL;
  return conditions;
}

void body_pass_conditions(const Body *body, Copier *copier) {
  Graph *graph = copier->to;
  FOR_EACH (layer, &body->layers) {
    const Conditions *own = &(*layer)->conditions;
    char description[DESCRIPTION_BYTES];
    layer_describe(*layer, description, sizeof description);
    FOR_EACH (guard, &own->guards) {
      Expr condition = expr_rewrite(&copier->sizes, guard->condition);
      require(conditions_for(body, graph, guard->condition, condition), condition, "%s: %s", description,
              guard->meaning);
    }
    FOR_EACH (ceiling, &own->ceilings)
      pass_ceiling(graph_conditions(graph), expr_rewrite(&copier->sizes, ceiling->condition));
    FOR_EACH (assumption, &own->assumptions)
      assume(graph_conditions(graph), expr_rewrite(&copier->sizes, *assumption));
  }
}

static void vary_key(Copier *copier, Node *key, Expr iteration) {
  Node *open_while = copier->to->open_while;
  copier_enter_while(copier, key);
  copier_set(
      copier, key,
      nd_vary_key(copy_or_itself(copier, key->operands[0]), nd_size_value(copier->to, TG_I64, iteration)));
  copier->to->open_while = open_while;
}

NodeList body_copy(const Body *body, const NodeList *values, Node *host, Expr iteration) {
  Copier copier = body_copier(body, values, host);
  FOR_EACH (node, &body->nodes) {
    if ((*node)->op == OP_KEY && iteration) {
      vary_key(&copier, *node, iteration);
    } else {
      copier_copy_in_place(&copier, *node);
    }
  }
  body_pass_conditions(body, &copier);
  NodeList results = {0};
  FOR_EACH (result, &body->results) PUSH(body->arena, &results, copy_or_itself(&copier, *result));
  return results;
}
