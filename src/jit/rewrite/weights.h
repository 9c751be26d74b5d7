// A program's weights: large constants, laid out as its kernels read them, side by side on huge pages.
#pragma once

#include "jit/rewrite/placed.h"
#include "jit/target.h"
#include "ops/copy.h"

typedef struct {
  Arena *arena;  // holds the slabs until graphs share them
  const Target *target;
  Blob *slab;
  size_t used, bytes, expected_bytes;
  Map slabs;                   // the blobs that are ours
  Map packed;                  // from a matrix to its packed form
  Blob *buffer;                // through which deferred constants are read
  const WeightKeeper *keeper;  // or NULL
} Weights;

// `nodes` show how much room will be needed.
Weights weights_new(Arena *arena, const Target *target, const NodeList *nodes);

Panels weights_allocate_panels(Weights *weights, tg_dtype dtype, int64_t batches, int64_t depth,
                               int64_t columns);
// The matrices, as a view of the panels with this shape.
Node *panels_as_node(const Panels *panels, Graph *graph, const Shape *shape);

// A static [..., depth, columns] as a view of a constant in panels.
Node *weights_pack(Weights *weights, Node *matrix);

// A RewriteRule that moves the remaining large constants in with the Weights in `data`.
Node *move_into_weights(Copier *copier, const Node *node, void *data);
