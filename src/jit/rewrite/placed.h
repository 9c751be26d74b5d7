// Where a constant has come to lie among a program's weights. It can be read back from there, so a program
// that may import its model again needs neither the file nor a second copy.
#pragma once

#include "base/blob.h"
#include "base/dtype.h"

// Room for constant matrices [batches, depth, columns], cut into panels of columns.
typedef struct {
  Blob *blob;
  char *data;
  tg_dtype dtype;
  int64_t batches, depth, columns, panel, panel_count;
} Panels;

// Where one row of one panel lies. Lanes past the last column must be filled with zeros.
static inline void *panels_row(const Panels *panels, int64_t batch, int64_t panel, int64_t k) {
  int64_t row = (batch * panels->panel_count + panel) * panels->depth + k;
  return panels->data + row * panels->panel * dtype_bytes(panels->dtype);
}

// Element (row, column) of the matrices is at byte rows[row] + columns[column] of their source.
typedef struct {
  const int64_t *rows, *columns;
} Offsets;

typedef struct {
  Panels panels;    // only `blob` and `data`, for a constant that was copied as it is
  Offsets offsets;  // and then no tables
  tg_dtype dtype;   // the constant's, which the panels hold exactly
} Placed;

// A deferred blob with the constant's bytes, which shares the weights. Raises.
Blob *placed_as_blob(Arena *owner, const Placed *placed, size_t bytes);
// The panels behind such a blob, or a part that is all of it, if they have the wanted form; else NULL.
const Panels *placed_like(const Blob *blob, const Placed *wanted);

// Is offered a stand-in for each deferred constant that the weights can give back.
typedef struct {
  void (*offer)(void *data, const Blob *original, Blob *stand_in);
  void *data;
} WeightKeeper;
