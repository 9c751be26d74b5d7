// Builds the term for one element of a node, through everything that is not stored.
#pragma once

#include "jit/fusion/nest.h"

// Where a stored node lies.
typedef struct {
  Buffer *buffer;
  Expr offset;  // over the indices of the node's shape
} Location;

typedef struct {
  Terms *terms;
  const Location *locations;  // by node id; no buffer for a node that is inlined
  Nest *nest;                 // receives the layers met, and the depth axes of a reduction
  Table memo;
} Inliner;

Term inline_element(Inliner *inliner, const Node *node, const Expr *indices);
// The element of a gather's source, or the position in a scatter's target, that `body` makes from the
// indices which the node's index operands give at `indices`.
typedef Term LookupBody(Inliner *inliner, const Node *node, const Expr *source_indices);
Term inline_lookups(Inliner *inliner, const Node *node, const Expr *indices, LookupBody *body);
void nest_add_layer(Arena *arena, Nest *nest, Layer *layer);
