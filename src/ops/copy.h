// Rebuilds nodes in another graph, which is how graphs are specialised and rewritten. The copies fold
// again. Their shapes are the originals' rewritten, so shape rules neither run nor leave their guards again;
// but a new fold may leave a new guard with the copied layer, which a program must check too.
#pragma once

#include "ops/build.h"

typedef struct {
  Arena *arena;  // for the copier's own tables
  Graph *to;
  Rewriter sizes;  // applied to every expression
  Map nodes, layers;
  bool drops_markers;  // a marker's copy is that of its operand, a draw's is its number, and nominal casts
                       // round
  uint64_t draws;
  Node *host;  // for copies within a graph: the open loop that takes the place of any that is not copied
} Copier;

Copier copier_new(Arena *arena, Graph *to);
// Makes the layer's copy the current layer of `to`. It has the name, id and position, but neither the
// inputs nor the conditions.
Layer *copier_enter_layer(Copier *copier, const Layer *layer);
// Has what is built next join the copy of the WHILE that holds `node`; none, if that is NULL.
void copier_enter_while(Copier *copier, const Node *node);
Shape copier_shape(Copier *copier, const Shape *original);
// Copies one node, whose dependencies have been copied or set, within the copy of its layer.
Node *copier_copy(Copier *copier, const Node *node);
// The same within a graph, where an operand without a copy stands for itself. The copy stays in the
// original's layer, which its errors and its rule need.
Node *copier_copy_in_place(Copier *copier, const Node *node);
Node *copy_or_itself(const Copier *copier, Node *node);
// Has a node stand for `copy` from now on.
void copier_set(Copier *copier, const Node *node, Node *copy);
// NULL when the node has been neither copied nor set.
Node *copier_get(const Copier *copier, const Node *node);
