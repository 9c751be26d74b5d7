// A program's weights: large constants, laid out as its kernels read them, side by side on huge pages.
#pragma once

#include "jit/target.h"
#include "ops/copy.h"

typedef struct {
  Arena *arena;  // holds the slabs until graphs share them
  const Target *target;
  Blob *slab;
  size_t used, bytes, expected_bytes;
  Map slabs;   // the blobs that are ours
  Map packed;  // from a matrix to its packed form
} Weights;

// `nodes` show how much room will be needed.
Weights weights_new(Arena *arena, const Target *target, const NodeList *nodes);

// Room for constant matrices [batches, depth, columns], cut into panels of columns.
typedef struct {
  Blob *blob;
  char *data;
  tg_dtype dtype;
  int64_t batches, depth, columns, panel, panel_count;
} Panels;

Panels weights_allocate_panels(Weights *weights, tg_dtype dtype, int64_t batches, int64_t depth,
                               int64_t columns);
// Where one row of one panel lies. Lanes past the last column must be filled with zeros.
void *panels_row(const Panels *panels, int64_t batch, int64_t panel, int64_t k);
// The matrices, as a view of the panels with this shape.
Node *panels_as_node(const Panels *panels, Graph *graph, const Shape *shape);

// A static [..., depth, columns] as a view of a constant in panels.
Node *weights_pack(Weights *weights, Node *matrix);
// Lets the pages of the constant behind a static view leave memory.
void evict_source(const Node *node);

// A RewriteRule that moves the remaining large constants in with the Weights in `data`.
Node *move_into_weights(Copier *copier, const Node *node, void *data);
