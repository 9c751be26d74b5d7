// Reads a constant back from its panels, so that a program needs neither its file nor a second copy.
#include <string.h>

#include "base/integer.h"
#include "base/memory.h"
#include "jit/cpu/prepare/prepare.h"

typedef struct {
  Packing packing;
  int64_t tables[];  // the rows, and then the columns
} Kept;

static size_t row_table_bytes(const Panels *p) { return (size_t)(p->batches * p->depth) * sizeof(int64_t); }
static size_t column_table_bytes(const Panels *p) { return (size_t)p->columns * sizeof(int64_t); }

static void restore_element(tg_dtype packed, const char *from, tg_dtype original, char *to) {
  if (original == packed) {
    memcpy(to, from, (size_t)dtype_bytes(packed));
  } else {
    scalar_store(original, to, scalar_cast(scalar_load(packed, from), packed, original));
  }
}

// The range is of whole elements.
static void read_back(void *source, size_t offset, size_t bytes, char *to) {
  const Packing *packing = source;
  const Panels *p = &packing->panels;
  tg_dtype dtype = p->tiling.format->right;
  int64_t width = p->tiling.width;
  for (int64_t row = 0; bytes && row < p->batches * p->depth; row++) {
    for (int64_t panel = 0; panel < panels_count(p); panel++) {
      const char *from = panels_row(p, row / p->depth, panel, row % p->depth);
      const int64_t *columns = packing->offsets.columns + panel * width;
      for (int64_t lane = 0; lane < min_i64(width, p->columns - panel * width); lane++) {
        size_t at = (size_t)(packing->offsets.rows[row] + columns[lane]) - offset;
        if (at < bytes) restore_element(dtype, from + lane * dtype_bytes(dtype), packing->dtype, to + at);
      }
    }
  }
}

static void release(void *source) {
  Kept *kept = source;
  blob_release(kept->packing.panels.blob);
  memory_free(kept);
}

Blob *packing_stand_in(Arena *owner, const Packing *packing, size_t bytes) {
  size_t rows = row_table_bytes(&packing->panels), columns = column_table_bytes(&packing->panels);
  Kept *kept = memory_allocate(sizeof *kept + rows + columns);
  if (!kept) raise_out_of_memory();
  kept->packing = *packing;
  blob_retain(packing->panels.blob);
  kept->packing.offsets = (Offsets){memcpy(kept->tables, packing->offsets.rows, rows),
                                    memcpy((char *)kept->tables + rows, packing->offsets.columns, columns)};
  return blob_defer(owner, bytes, read_back, release, kept);
}

const Panels *packed_like(const Blob *blob, const Packing *wanted) {
  const Packing *packing = blob_source(blob, read_back);
  if (!packing || packing->dtype != wanted->dtype) return NULL;
  const Panels *a = &packing->panels, *b = &wanted->panels;
  bool is_alike = a->tiling.format == b->tiling.format && a->tiling.width == b->tiling.width &&
                  a->batches == b->batches && a->depth == b->depth && a->columns == b->columns &&
                  memcmp(packing->offsets.rows, wanted->offsets.rows, row_table_bytes(a)) == 0 &&
                  memcmp(packing->offsets.columns, wanted->offsets.columns, column_table_bytes(a)) == 0;
  return is_alike ? a : NULL;
}
