// The formats of products: which numbers are multiplied, how the right operand lies, and in what tiles.
#pragma once

#include "jit/cpu/target.h"
#include "jit/ir/ir.h"
#include "ops/graph.h"

typedef struct {
  const char *name;
  tg_dtype left, right, sums;
  unsigned needs;  // extensions
  // The register tile: its rows, and the share of the registers that one of them fills with sums.
  int tile_rows, registers_per_vector;
  // Gathers `count` elements of `dtype` at these byte offsets into one row of a panel.
  void (*pack_row)(char *to, const char *row, tg_dtype dtype, const int64_t *offsets, int64_t count);
  // One step of depth: a scalar of the left operand, by a vector of the right one.
  Value (*accumulate)(Function *f, Value left, Value right, Value sums);
} ProductFormat;

// A format on one processor.
typedef struct {
  const ProductFormat *format;
  int rows, vectors, lanes;
  int width;  // of the tile in columns, and so of a panel
} Tiling;

// The first format that the target has for a left operand of this dtype. Raises if there is none.
Tiling tiling_for(const Target *target, tg_dtype left);

// ---- The layout ----
// A right operand is cut into panels of `width` columns, which lie `pitch` elements apart. In a panel, one
// step of depth follows another. Offsets count elements.

Expr layout_pitch(const Tiling *tiling, Expr depth);
Expr layout_offset(const Tiling *tiling, Expr pitch, Expr depth, Expr column);
// In a kernel: the address of a panel's first column, and of a vector of the tile that begins at `panels`.
Value layout_panel_address(Function *f, const Tiling *tiling, Value panels, Value pitch, Value depth,
                           Value column);
Value layout_vector_address(Function *f, const Tiling *tiling, Value panels, Value pitch, Value depth,
                            int vector);

// Constant matrices [batches, depth, columns] in that layout.
typedef struct {
  Tiling tiling;
  int64_t batches, depth, columns;
  Blob *blob;
  char *data;
} Panels;

int64_t panels_count(const Panels *panels);  // in one batch
size_t panels_bytes(const Panels *panels);
// Where one row of one panel lies. Lanes past the last column must be filled with zeros.
void *panels_row(const Panels *panels, int64_t batch, int64_t panel, int64_t depth);
// The matrices, as a view of the panels with this shape.
Node *panels_as_node(const Panels *panels, Graph *graph, const Shape *shape);
