// Copies what is reachable bit for bit, noting every place that holds a pointer, and then redirects those.
#include "ops/compact.h"

#include <stdlib.h>

#include "ops/draft.h"
#include "symbolic/pool.h"

struct Compactor {
  Arena *arena;
  const Graph *from;
  Graph *to;
  Map moved;  // from what has been reached to itself, and later to its copy
  LayerList layers;
  NodeList nodes;
  ExprList exprs;
  LIST(const void **) places;
};

Compactor *compactor_new(Arena *scratch, const Graph *graph) {
  return COPY_ARRAY(scratch, Compactor, (&(Compactor){.arena = scratch, .from = graph}), 1);
}

static bool is_new(Compactor *c, const void *item) { return item && map_add(c->arena, &c->moved, item); }
static void *copy_of(const Compactor *c, const void *item) { return item ? map_get(&c->moved, item) : NULL; }

// ---- Finding what is in use ----

static void reach_layer(Compactor *c, Layer *layer) {
  if (is_new(c, layer)) PUSH(c->arena, &c->layers, layer);
}

static void reach_node(Compactor *c, Node *node) {
  if (is_new(c, node)) PUSH(c->arena, &c->nodes, node);
}

static void reach_expr(Compactor *c, Expr e) {
  if (is_new(c, e)) PUSH(c->arena, &c->exprs, e);
}

static void note_place(Compactor *c, void *place) { PUSH(c->arena, &c->places, (const void **)place); }

void compactor_keep_layer(Compactor *compactor, Layer **place) {
  note_place(compactor, (void *)place);
  reach_layer(compactor, *place);
}

void compactor_keep_node(Compactor *compactor, Node **place) {
  note_place(compactor, (void *)place);
  reach_node(compactor, *place);
}

void compactor_keep_expr(Compactor *compactor, Expr *place) {
  note_place(compactor, (void *)place);
  reach_expr(compactor, *place);
}

enum { MOST_NODE_EXPRESSIONS = MAX_RANK + MAX_ATTRIBUTE_EXPRESSIONS };

static int node_expressions(Node *node, Expr **fields) {
  int count = draft_expressions(node, fields);
  if (node->op == OP_MEASURE || node->op == OP_WHILE) fields[count++] = &node->attributes.symbol;
  for (int axis = 0; axis < node->shape.rank; axis++) fields[count++] = &node->shape.sizes[axis];
  return count;
}

static void explore_layer(Compactor *c, const Layer *layer) {
  FOR_EACH (input, &layer->inputs) reach_layer(c, input->layer);
  FOR_EACH (result, &layer->results) reach_node(c, result->node);
  FOR_EACH (option, &layer->attributes) {
    for (int i = 0; option->kind == HOLDS_EXPRS && i < option->count; i++) reach_expr(c, option->exprs[i]);
  }
  FOR_EACH (assignment, &layer->assignments) {
    reach_node(c, assignment->variable);
    reach_node(c, assignment->value);
  }
  FOR_EACH (guard, &layer->conditions.guards) reach_expr(c, guard->condition);
  FOR_EACH (ceiling, &layer->conditions.ceilings) reach_expr(c, ceiling->condition);
  FOR_EACH (assumption, &layer->conditions.assumptions) reach_expr(c, *assumption);
}

static void explore_node(Compactor *c, Node *node) {
  for (int i = 0; i < node->dependency_count; i++) reach_node(c, node->operands[i]);
  reach_node(c, node->loop);
  reach_node(c, node->end);
  if (node->op == OP_MEASURE) reach_layer(c, node->layer);  // for those that borrow its size
  Expr *fields[MOST_NODE_EXPRESSIONS];
  for (int i = node_expressions(node, fields); i--;) reach_expr(c, *fields[i]);
}

static void explore_expr(Compactor *c, Expr e) {
  for (int i = 0; i < e->operand_count; i++) reach_expr(c, e->operands[i]);
  if (e->kind != EXPR_SYMBOL) return;
  reach_expr(c, e->symbol->extent);
  reach_node(c, e->symbol->source);
}

// The lists are their own queues.
static void explore(Compactor *c) {
  int layers = 0, nodes = 0, exprs = 0;
  while (layers < c->layers.count || nodes < c->nodes.count || exprs < c->exprs.count) {
    if (layers < c->layers.count) explore_layer(c, c->layers.items[layers++]);
    if (nodes < c->nodes.count) explore_node(c, c->nodes.items[nodes++]);
    if (exprs < c->exprs.count) explore_expr(c, c->exprs.items[exprs++]);
  }
}

// A shared node may outlive the layer that first made it, of which only the name then stays.
static void add_makers(Compactor *c) {
  FOR_EACH (node, &c->nodes) {
    const Layer *maker = (*node)->layer;
    if (!is_new(c, maker)) continue;
    Layer *stub = NEW(c->arena, Layer);
    *stub = (Layer){.id = maker->id, .op = maker->op, .name = maker->name, .position = maker->position};
    map_put(c->arena, &c->moved, maker, stub);
    PUSH(c->arena, &c->layers, stub);
  }
}

// ---- Copying, oldest first ----

static int compare_exprs(const void *a, const void *b) {
  return (*(const Expr *)a)->id - (*(const Expr *)b)->id;
}

static Expr copy_symbol(const Compactor *c, Expr e) {
  const Symbol *symbol = e->symbol;
  if (name_map_get(&e->pool->symbols, symbol->name) == e) return expr_symbol(c->to->pool, symbol->name);
  ExprPool *pool = c->to->pool;
  Expr copy =
      expr_fresh_symbol(pool, (Symbol){symbol->name, copy_of(c, symbol->extent), symbol->source}, e->bounds);
  if (name_map_get(&e->pool->measured, symbol->name) == e)
    name_map_put(pool->arena, &pool->measured, copy->symbol->name, copy);
  return copy;
}

static Expr copy_expr(Compactor *c, Expr e) {
  if (e->kind == EXPR_SYMBOL) {
    Expr copy = copy_symbol(c, e);
    note_place(c, (void *)&copy->symbol->source);
    return copy;
  }
  Expr *operands = e->operand_count ? NEW_ARRAY(c->arena, Expr, e->operand_count) : NULL;
  for (int i = 0; i < e->operand_count; i++) operands[i] = copy_of(c, e->operands[i]);
  return pool_intern(&(struct ExprNode){.kind = e->kind,
                                        .pool = c->to->pool,
                                        .divisor_positive = e->divisor_positive,
                                        .slot = e->slot,
                                        .value = e->value,
                                        .operand_count = e->operand_count,
                                        .operands = operands,
                                        .coefficients = e->coefficients});
}

static void copy_option(const Compactor *c, Layer *copy, Attribute option) {
  if (option.kind == HOLDS_EXPRS) {
    Expr *exprs = NEW_ARRAY(c->arena, Expr, option.count);
    for (int i = 0; i < option.count; i++) exprs[i] = copy_of(c, option.exprs[i]);
    option.exprs = exprs;
  }
  layer_add_attribute(c->to, copy, option);
}

static void copy_conditions(const Compactor *c, Conditions *to, const Conditions *from) {
  FOR_EACH (guard, &from->guards)
    PUSH(to->arena, &to->guards,
         (Guard){copy_of(c, guard->condition), arena_format(to->arena, "%s", guard->meaning)});
  FOR_EACH (ceiling, &from->ceilings)
    PUSH(to->arena, &to->ceilings, (Guard){copy_of(c, ceiling->condition), ceiling->meaning});
  FOR_EACH (assumption, &from->assumptions) PUSH(to->arena, &to->assumptions, copy_of(c, *assumption));
}

static Layer *copy_layer(Compactor *c, const Layer *layer) {
  Graph *to = c->to;
  Layer *copy = graph_begin_layer(to, layer->op, layer->name, layer->position);
  copy->origin = layer->origin;
  copy->borrows_sizes = layer->borrows_sizes;
  FOR_EACH (option, &layer->attributes) copy_option(c, copy, *option);
  copy_conditions(c, &copy->conditions, &layer->conditions);
  FOR_EACH (input, &layer->inputs) layer_add_input(to, copy, *input);
  FOR_EACH (result, &layer->results) layer_add_result(to, copy, *result);
  FOR_EACH (assignment, &layer->assignments) PUSH(&to->arena, &copy->assignments, *assignment);
  copy->computations = layer->computations;
  if (layer->values) layer_remember(to, copy, layer->values);

  FOR_EACH (input, &copy->inputs) note_place(c, (void *)&input->layer);
  FOR_EACH (result, &copy->results) note_place(c, (void *)&result->node);
  FOR_EACH (assignment, &copy->assignments) {
    note_place(c, (void *)&assignment->variable);
    note_place(c, (void *)&assignment->value);
  }
  return copy;
}

static Layer *copy_of_maker(const Compactor *c, const Node *node) {
  Layer *maker = copy_of(c, node->layer);
  Layer *copy_of_stub = copy_of(c, maker);
  return copy_of_stub ? copy_of_stub : maker;
}

static Node *copy_node(Compactor *c, const Node *node) {
  Node draft = *node;
  draft.graph = c->to;
  draft.shape.pool = c->to->pool;
  draft.loop = copy_of(c, node->loop);
  draft.operands = NEW_ARRAY(c->arena, Node *, node->dependency_count);
  for (int i = 0; i < node->dependency_count; i++) draft.operands[i] = copy_of(c, node->operands[i]);
  Expr *fields[MOST_NODE_EXPRESSIONS];
  for (int i = node_expressions(&draft, fields); i--;) *fields[i] = copy_of(c, *fields[i]);
  if (node->op == OP_INPUT) draft.attributes.name = arena_format(&c->to->arena, "%s", node->attributes.name);
  c->to->layer = copy_of_maker(c, node);
  return node_adopt(&draft);
}

static void copy_all(Compactor *c) {
  Layer *first = c->to->layer;
  if (c->exprs.count) qsort((void *)c->exprs.items, (size_t)c->exprs.count, sizeof(Expr), compare_exprs);
  layers_sort(&c->layers);
  nodes_sort(&c->nodes);
  FOR_EACH (e, &c->exprs) map_put(c->arena, &c->moved, *e, copy_expr(c, *e));
  FOR_EACH (layer, &c->layers) map_put(c->arena, &c->moved, *layer, copy_layer(c, *layer));
  FOR_EACH (node, &c->nodes) map_put(c->arena, &c->moved, *node, copy_node(c, *node));
  c->to->layer = first;
}

Graph *compactor_move(Compactor *compactor, Arena *owner) {
  explore(compactor);
  add_makers(compactor);
  Graph *to = compactor->to = graph_new(owner);
  to->pool->unknown_count = compactor->from->pool->unknown_count;
  to->pool->measured_count = compactor->from->pool->measured_count;
  to->pool->examples = compactor->from->pool->examples;
  copy_all(compactor);
  to->byte_limit = compactor->from->byte_limit;
  // Nothing fails from here on. A place that comes twice has no entry the second time.
  FOR_EACH (place, &compactor->places) {
    const void *copy = copy_of(compactor, **place);
    if (copy) **place = copy;
  }
  return to;
}
