#include "jit/rewrite/placed.h"

#include <string.h>

#include "base/integer.h"
#include "base/memory.h"

typedef struct {
  Placed placed;
  int64_t tables[];  // the rows, and then the columns
} Kept;

static size_t row_table_bytes(const Panels *p) { return (size_t)(p->batches * p->depth) * sizeof(int64_t); }
static size_t column_table_bytes(const Panels *p) { return (size_t)p->columns * sizeof(int64_t); }

static void restore_element(const Placed *placed, const char *from, char *to) {
  tg_dtype wide = placed->panels.dtype;
  if (placed->dtype == wide) {
    memcpy(to, from, (size_t)dtype_bytes(wide));
  } else {
    scalar_store(placed->dtype, to, scalar_cast(scalar_load(wide, from), wide, placed->dtype));
  }
}

// The range is of whole elements.
static void read_back(void *source, size_t offset, size_t bytes, char *to) {
  const Placed *placed = source;
  const Panels *p = &placed->panels;
  if (bytes && !placed->offsets.rows) memcpy(to, p->data + offset, bytes);
  for (int64_t row = 0; bytes && placed->offsets.rows && row < p->batches * p->depth; row++) {
    for (int64_t panel = 0; panel < p->panel_count; panel++) {
      const char *from = panels_row(p, row / p->depth, panel, row % p->depth);
      const int64_t *columns = placed->offsets.columns + panel * p->panel;
      for (int64_t lane = 0; lane < min_i64(p->panel, p->columns - panel * p->panel); lane++) {
        size_t at = (size_t)(placed->offsets.rows[row] + columns[lane]) - offset;
        if (at < bytes) restore_element(placed, from + lane * dtype_bytes(p->dtype), to + at);
      }
    }
  }
}

static void release(void *source) {
  Kept *kept = source;
  blob_release(kept->placed.panels.blob);
  memory_free(kept);
}

Blob *placed_as_blob(Arena *owner, const Placed *placed, size_t bytes) {
  size_t rows = row_table_bytes(&placed->panels), columns = column_table_bytes(&placed->panels);
  Kept *kept = memory_allocate(sizeof *kept + rows + columns);
  if (!kept) raise_out_of_memory();
  kept->placed = *placed;
  blob_retain(placed->panels.blob);
  if (placed->offsets.rows)
    kept->placed.offsets = (Offsets){memcpy(kept->tables, placed->offsets.rows, rows),
                                     memcpy((char *)kept->tables + rows, placed->offsets.columns, columns)};
  return blob_defer(owner, bytes, read_back, release, kept);
}

const Panels *placed_like(const Blob *blob, const Placed *wanted) {
  const Placed *placed = blob_source(blob, read_back);
  if (!placed || placed->dtype != wanted->dtype) return NULL;
  const Panels *a = &placed->panels, *b = &wanted->panels;
  if (a->dtype != b->dtype || a->batches != b->batches || a->depth != b->depth || a->columns != b->columns ||
      a->panel != b->panel)
    return NULL;
  bool is_alike = !placed->offsets.rows ||
                  (memcmp(placed->offsets.rows, wanted->offsets.rows, row_table_bytes(a)) == 0 &&
                   memcmp(placed->offsets.columns, wanted->offsets.columns, column_table_bytes(a)) == 0);
  return is_alike ? a : NULL;
}
