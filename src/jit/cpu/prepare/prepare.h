// Rewrites a graph into the forms that the CPU's schedules are good at. Each function takes nodes of the new
// graph, and its result means what the original did.
#pragma once

#include "jit/cpu/format.h"
#include "jit/rewrite/weights.h"

typedef struct {
  const Target *target;
  Weights *weights;
} Packer;

Computation prepare_for_cpu(const Packer *packer, const Computation *source);

// A product with its weights packed, or a reduction if it is thin.
Node *packed_product(const Packer *packer, Node *left, Node *right);
// A product over windows of a channels-last image, or a reduction over them if it is depthwise.
Node *conv_as_product(const Packer *packer, Node *image, Node *filters, const ConvOptions *options);
// The same for a channels-last result and image, by Winograd's algorithm; NULL where that does not pay.
Node *conv_by_winograd(const Packer *packer, Node *image, Node *filters, const ConvOptions *options);

// ---- Constants (pack.c) ----

bool is_view_of_constant(const Node *node);
// Such a view's elements, row-major and aligned.
const void *elements_of_view(Arena *arena, Node *view);
// Such a view, [..., depth, columns] of f32 or f64, as a view of panels.
Node *packed_matrices(const Packer *packer, Node *matrices);
// Fill the panels between these two.
Panels panels_allocate(const Packer *packer, tg_dtype dtype, int64_t batches, int64_t depth, int64_t columns);
void panels_commit(const Packer *packer, Panels *panels);

// ---- Reading constants back (stand_in.c) ----

// Element (row, column) of the matrices is at byte rows[row] + columns[column] of their source.
typedef struct {
  const int64_t *rows, *columns;
} Offsets;

// How a constant has been packed.
typedef struct {
  Panels panels;
  Offsets offsets;
  tg_dtype dtype;  // the constant's, which the panels hold exactly
} Packing;

// A deferred blob with the constant's bytes, which shares the panels.
Blob *packing_stand_in(Arena *owner, const Packing *packing, size_t bytes);
// The panels behind such a blob, or a part that is all of it, if they have the wanted form; else NULL.
const Panels *packed_like(const Blob *blob, const Packing *wanted);
