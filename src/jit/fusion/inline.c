#include "jit/fusion/inline.h"

#include <string.h>

#include "base/integer.h"
#include "ops/build.h"

void nest_add_layer(Arena *arena, Nest *nest, Layer *layer) {
  FOR_EACH (known, &nest->layers) {
    if (*known == layer) return;
  }
  PUSH(arena, &nest->layers, layer);
}

static Term elementwise(Inliner *inliner, const Node *node, const Expr *indices) {
  Term operands[3];
  for (int i = 0; i < node->operand_count; i++)
    operands[i] = inline_element(inliner, node->operands[i], indices);
  return term_apply(inliner->terms, node->op, node->dtype, operands, node->operand_count);
}

static Term movement(Inliner *inliner, const Node *node, const Expr *indices) {
  View view = node_view(node);
  Expr valid = expr_substitute_indices(view.valid, indices, node->shape.rank), source[MAX_RANK];
  Term fill = node->op == OP_PAD ? inline_element(inliner, node->operands[1], indices) : NULL;
  if (fill && expr_is(valid, 0)) return fill;
  for (int axis = 0; axis < view.source.rank; axis++)
    source[axis] = expr_substitute_indices(view.indices[axis], indices, node->shape.rank);
  Term element = inline_element(inliner, node->operands[0], source);
  return fill ? term_choose(inliner->terms, valid, element, fill, true) : element;
}

// The element of parts `first` and later, where the index along the axis counts from the first of them.
static Term concatenation(Inliner *inliner, const Node *node, int first, const Expr *indices) {
  const Node *part = node->operands[first];
  if (first == node->operand_count - 1) return inline_element(inliner, part, indices);
  int axis = node->attributes.axis;
  Expr inside = expr_less(indices[axis], node_size(part, axis)), shifted[MAX_RANK];
  if (expr_is(inside, 1)) return inline_element(inliner, part, indices);
  memcpy((void *)shifted, (const void *)indices, sizeof(Expr) * (size_t)node->shape.rank);
  shifted[axis] = expr_sub(indices[axis], node_size(part, axis));
  Term later = concatenation(inliner, node, first + 1, shifted);
  return term_choose(inliner->terms, inside, inline_element(inliner, part, indices), later, false);
}

static int first_free_lookup_slot(const Expr *indices, int rank) {
  int slot = FIRST_LOOKUP_SLOT;
  for (int axis = 0; axis < rank; axis++)
    while (indices[axis]->indices >> slot) slot++;
  return slot;
}

Term inline_lookups(Inliner *inliner, const Node *node, const Expr *indices, LookupBody *body) {
  const Shape *source = &node->operands[0]->shape;
  int rank = source->rank ? node->operands[1]->shape.rank : 0, slot = first_free_lookup_slot(indices, rank);
  Expr source_indices[MAX_RANK];
  for (int axis = 0; axis < source->rank; axis++) {
    if (!(node->attributes.axes & bit(axis))) {
      source_indices[axis] = expr_substitute_indices(node_formula(node->operands[1 + axis]), indices, rank);
    } else if (slot < VECTOR_SLOT) {
      source_indices[axis] = expr_index(slot++, source->sizes[axis]);
    } else {
      raise_error(TG_ERROR_LIMIT, "a kernel looks up too many indices at once");
    }
  }
  Term term = body(inliner, node, source_indices);
  for (int axis = source->rank - 1; axis >= 0; axis--) {
    if (!(node->attributes.axes & bit(axis))) continue;
    Term index = inline_element(inliner, node->operands[1 + axis], indices);
    term = term_lookup(inliner->terms, node->layer, index, --slot, source->sizes[axis], term);
  }
  return term;
}

static Term gathered_element(Inliner *inliner, const Node *node, const Expr *source_indices) {
  return inline_element(inliner, node->operands[0], source_indices);
}

static Term reduction(Inliner *inliner, const Node *node, const Expr *indices) {
  const Node *x = node->operands[0];
  Expr source[MAX_RANK];
  for (int axis = 0; axis < x->shape.rank; axis++)
    source[axis] =
        node->attributes.axes & bit(axis) ? nest_add_depth(inliner->nest, node_size(x, axis)) : indices[axis];
  return term_reduce(inliner->terms, node->attributes.combine, inline_element(inliner, x, source));
}

static Term compute(Inliner *inliner, const Node *node, const Expr *indices) {
  Terms *terms = inliner->terms;
  const Location *location = &inliner->locations[node->id];
  int rank = node->shape.rank;
  if (location->buffer)
    return term_load(terms, location->buffer, expr_substitute_indices(location->offset, indices, rank));
  if (node->op == OP_CONSTANT)
    return term_constant(terms, node->dtype, scalar_load(node->dtype, node->attributes.constant.data));
  if (node->op == OP_FORMULA)
    return term_formula(terms, node->dtype, expr_substitute_indices(node->attributes.formula, indices, rank));
  if (node_class(node) == CLASS_MOVEMENT) return movement(inliner, node, indices);
  nest_add_layer(terms->arena, inliner->nest, node->layer);
  switch (node->op) {
    case OP_CONCAT: return concatenation(inliner, node, 0, indices);
    case OP_GATHER: return inline_lookups(inliner, node, indices, gathered_element);
    case OP_REDUCE: return reduction(inliner, node, indices);
    case ANY_ELEMENTWISE: return elementwise(inliner, node, indices);
    default: raise_misplaced(node->op);  // it should have been stored
  }
}

typedef struct {
  const Node *node;
  const Expr *indices;
  Term term;
} Element;

static bool same_element(const void *item, const void *key) {
  const Element *a = item, *b = key;
  return a->node == b->node && !memcmp((const void *)a->indices, (const void *)b->indices,
                                       sizeof(Expr) * (size_t)a->node->shape.rank);
}

Term inline_element(Inliner *inliner, const Node *node, const Expr *indices) {
  Arena *arena = inliner->terms->arena;
  Element key = {node, indices, NULL};
  uint64_t hash = hash_mix(hash_bytes((const void *)indices, sizeof(Expr) * (size_t)node->shape.rank),
                           (uint64_t)node->id);
  const Element *known = table_find(&inliner->memo, hash, same_element, &key);
  if (known) return known->term;
  key.term = compute(inliner, node, indices);
  key.indices = COPY_ARRAY(arena, Expr, indices, node->shape.rank);
  table_add(arena, &inliner->memo, hash, COPY_ARRAY(arena, Element, &key, 1));
  return key.term;
}
