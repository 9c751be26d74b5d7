#include "ops/copy.h"

#include "base/integer.h"
#include "ops/fold/fold.h"
#include "ops/fold/formula.h"
#include "ops/marker.h"

Copier copier_new(Arena *arena, Graph *to) {
  return (Copier){.arena = arena, .to = to, .sizes = {.arena = arena, .pool = to->pool}};
}

void copier_set(Copier *copier, const Node *node, Node *copy) {
  map_put(copier->arena, &copier->nodes, node, copy);
}

Node *copier_get(const Copier *copier, const Node *node) { return map_get(&copier->nodes, node); }

Layer *copier_enter_layer(Copier *copier, const Layer *layer) {
  Graph *to = copier->to;
  Layer *copy = map_get(&copier->layers, layer);
  if (!copy) {
    copy = graph_begin_layer(to, layer->op, layer->name, layer->position);
    copy->id = layer->id;
    to->layer_count = max_int(to->layer_count, layer->id + 1);
    map_put(copier->arena, &copier->layers, layer, copy);
  }
  to->layer = copy;
  return copy;
}

static Node *copy_of(const Copier *copier, const Node *dependency) {
  Node *copy = copier_get(copier, dependency);
  if (!copy) raise_error(TG_ERROR_INTERNAL, "a node is copied before a %s", op_traits[dependency->op].name);
  return copy;
}

Shape copier_shape(Copier *copier, const Shape *original) {
  Shape shape = {.pool = copier->to->pool, .rank = original->rank};
  for (int axis = 0; axis < shape.rank; axis++)
    shape.sizes[axis] = expr_rewrite(&copier->sizes, original->sizes[axis]);
  return shape;
}

static Node *copy_loop(Copier *copier, const Node *loop) {
  Expr count = expr_rewrite(&copier->sizes, loop->attributes.symbol->symbol->extent);
  Node *outer = loop->loop ? copier_get(copier, loop->loop) : NULL;
  Node *copy = op_loop(copier->to, count, outer ? outer : copier->host);
  rewriter_replace(&copier->sizes, loop->attributes.symbol, copy->attributes.symbol);
  return copy;
}

static Node *copy_while(Copier *copier, const Node *loop) {
  Node **initials = NEW_ARRAY(copier->arena, Node *, loop->operand_count);
  for (int i = 0; i < loop->operand_count; i++) initials[i] = copy_of(copier, loop->operands[i]);
  Node *copy = op_while(initials, loop->operand_count);
  rewriter_replace(&copier->sizes, loop->attributes.symbol, copy->attributes.symbol);
  return copy;
}

// Where the value has become known there is nothing to measure, and the copy is that value.
static Node *copy_measure(Copier *copier, const Node *measure) {
  Node *operand = copy_of(copier, measure->operands[0]);
  Expr size = (measure->attributes.number ? op_measure_size : op_measure)(operand);
  rewriter_replace(&copier->sizes, measure->attributes.symbol, size);
  return node_formula(operand) ? operand : size->symbol->source;
}

// The copy of a small formula is a constant, so known indices are made again from the originals. Others
// may have become known.
static void copy_indices(Copier *copier, const Node *node, Node *draft) {
  for (int axis = 0; axis < node->operands[0]->shape.rank; axis++) {
    if (has_axis(node->attributes.axes, axis)) continue;
    const Node *index = node->operands[1 + axis];
    Shape shape = copier_shape(copier, &index->shape);
    Expr formula = expr_rewrite(&copier->sizes, index->attributes.formula);
    draft->operands[1 + axis] = known_index(copier->to, &shape, formula);
  }
  settle_indices(draft);
  if (node->is_template) require_something_to_index(draft);
}

static Node *copy_from_draft(Copier *copier, const Node *node, const Shape *shape) {
  Node **operands = NEW_ARRAY(copier->arena, Node *, node->operand_count);
  for (int i = 0; i < node->operand_count; i++) operands[i] = copy_of(copier, node->operands[i]);
  Node draft = node_draft(copier->to, node->op, node->dtype, shape, operands, node->operand_count);
  draft.attributes = node->attributes;
  if (copier->drops_markers && node->op == OP_CAST) draft.attributes.number = ROUNDING;
  Expr *fields[MAX_ATTRIBUTE_EXPRESSIONS];
  for (int i = draft_expressions(&draft, fields); i--;) *fields[i] = expr_rewrite(&copier->sizes, *fields[i]);
  if (node->op == OP_FORMULA)
    return node_from_formula(copier->to, node->dtype, shape, draft.attributes.formula);
  if (node->op == OP_GATHER || node->op == OP_SCATTER) copy_indices(copier, node, &draft);
  return node_finish(&draft);
}

static Node *copy_node(Copier *copier, const Node *node) {
  if (copier->drops_markers && node->op == OP_PLACEHOLDER) refuse_placeholder(node);
  if (copier->drops_markers && node->op == OP_DRAW)
    return op_scalar(copier->to, TG_U64, (Scalar){.u = copier->draws++});
  if (copier->drops_markers && (node_is_marker(node) || node->op == OP_RULE))
    return copy_of(copier, node->operands[0]);
  const Attributes *attributes = &node->attributes;
  Shape shape = copier_shape(copier, &node->shape);
  switch (node->op) {
    case OP_INPUT: return op_input(copier->to, attributes->name, node->dtype, &shape);
    case OP_VARIABLE: return op_variable(copier->to, node->dtype, &shape, attributes->variable);
    case OP_CONSTANT:
      return op_constant_in(copier->to, node->dtype, &shape, attributes->constant.blob,
                            attributes->constant.data);
    case OP_MEASURE: return copy_measure(copier, node);
    case OP_LOOP: return copy_loop(copier, node);
    case OP_WHILE: return copy_while(copier, node);
    case OP_LOOP_STATE: {
      Node *loop = copy_of(copier, node->operands[0]);
      return op_loop_state(loop, copy_of(copier, node->operands[1]));
    }
    default: return copy_from_draft(copier, node, &shape);
  }
}

static Node *while_around(Node *loop) {
  while (loop && loop->op != OP_WHILE) loop = loop->loop;
  return loop;
}

void copier_enter_while(Copier *copier, const Node *node) {
  const Node *loop = node ? while_around(node->loop) : NULL;
  Node *copy = loop ? copier_get(copier, loop) : NULL;
  copier->to->open_while = while_around(copy ? copy : copier->host);
}

Node *copier_copy(Copier *copier, const Node *node) {
  Node *open_while = copier->to->open_while;
  copier_enter_layer(copier, node->layer);
  copier_enter_while(copier, node);
  Node *copy = copy_node(copier, node);
  copier->to->open_while = open_while;
  copier_set(copier, node, copy);
  return copy;
}

Node *copy_or_itself(const Copier *copier, Node *node) {
  Node *copy = copier_get(copier, node);
  return copy ? copy : node;
}

Node *copier_copy_in_place(Copier *copier, const Node *node) {
  LayerVisit visit = graph_visit_layer(copier->to, node->layer);
  for (int i = 0; i < node->operand_count; i++)
    copier_set(copier, node->operands[i], copy_or_itself(copier, node->operands[i]));
  map_put(copier->arena, &copier->layers, node->layer, node->layer);
  Node *copy = copier_copy(copier, node);
  graph_end_visit(copier->to, visit);
  return copy;
}
