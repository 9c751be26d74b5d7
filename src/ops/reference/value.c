#include "ops/reference/value.h"

#include <string.h>

#include "base/memory.h"

// It lies in the first cache line of its own pages.
struct Storage {
  Pages pages;
  int references;
};

int64_t value_count(const Strided *value) {
  int64_t count = 1;
  for (int axis = 0; axis < value->rank; axis++)
    if (value->sizes[axis] == 0) return 0;
  for (int axis = 0; axis < value->rank; axis++)
    if (__builtin_mul_overflow(count, value->sizes[axis], &count) || count > INT64_MAX / 16)
      raise_out_of_memory();
  return count;
}

static bool value_is_row_major(const Strided *value) {
  if (!value_count(value)) return true;
  int64_t step = dtype_bytes(value->dtype);
  for (int axis = value->rank; axis--; step *= value->sizes[axis])
    if (value->sizes[axis] > 1 && value->steps[axis] != step) return false;
  return true;
}

void value_wrap(Strided *value, const void *data) {
  static const char nothing;  // an empty array may have no address, on which no arithmetic is allowed
  int64_t step = value_count(value) ? dtype_bytes(value->dtype) : 0;
  for (int axis = value->rank; axis--; step *= value->sizes[axis]) value->steps[axis] = step;
  value->data = (char *)(data ? data : &nothing);
}

void value_allocate(Strided *value) {
  Pages pages = {0};
  if (!pages_reserve(&pages, CACHE_LINE + (size_t)(value_count(value) * dtype_bytes(value->dtype))))
    raise_out_of_memory();
  value->storage = (Storage *)pages.data;
  *value->storage = (Storage){pages, 1};
  value_wrap(value, pages.data + CACHE_LINE);
}

void value_share(Strided *to, const Strided *from) {
  *to = *from;
  if (to->storage) to->storage->references++;
}

static void release(void *resource) {
  Storage *storage = resource;
  if (!storage || --storage->references) return;
  Pages pages = storage->pages;
  pages_free(&pages);
}

void value_release(Strided *value) {
  release(value->storage);
  value->storage = NULL;
}

void value_give(Arena *arena, Strided *value) {
  Storage *storage = value->storage;
  value->storage = NULL;
  if (storage) arena_defer(arena, release, storage);
}

Strided value_slice(const Strided *value, int axis, int64_t start, int64_t count) {
  Strided part = *value;
  part.storage = NULL;
  part.sizes[axis] = count;
  if (count) part.data += start * value->steps[axis];
  return part;
}

// ---- Walking ----

bool advance(int64_t *position, const int64_t *sizes, int rank) {
  for (int axis = rank; axis--; position[axis] = 0)
    if (++position[axis] < sizes[axis]) return true;
  return false;
}

char *value_element(const Strided *value, const int64_t *position) {
  int64_t offset = 0;
  for (int axis = 0; axis < value->rank; axis++) offset += position[axis] * value->steps[axis];
  return value->data + offset;
}

static bool continues_last_axis(const Rows *rows, const Strided *const *values, int axis) {
  for (int i = 0; rows->rank && i < rows->count; i++)
    if (rows->outer_steps[rows->rank - 1][i] != values[i]->steps[axis] * values[0]->sizes[axis]) return false;
  return rows->rank > 0;
}

Rows rows_begin(const Strided *const *values, int count) {
  Rows rows = {.count = count, .length = value_count(values[0]) > 0};
  for (int i = 0; i < count; i++) rows.starts[i] = values[i]->data;
  for (int axis = 0; rows.length && axis < values[0]->rank; axis++) {
    int64_t size = values[0]->sizes[axis];
    if (size == 1) continue;
    if (!continues_last_axis(&rows, values, axis)) rows.sizes[rows.rank++] = 1;
    rows.sizes[rows.rank - 1] *= size;
    for (int i = 0; i < count; i++) rows.outer_steps[rows.rank - 1][i] = values[i]->steps[axis];
  }
  if (!rows.rank) return rows;
  rows.length = rows.sizes[--rows.rank];
  memcpy(rows.steps, rows.outer_steps[rows.rank], sizeof rows.steps);
  return rows;
}

void rows_next(Rows *rows) {
  for (int axis = rows->rank; axis--;) {
    bool wraps = rows->position[axis] + 1 == rows->sizes[axis];
    int64_t move = wraps ? -rows->position[axis] : 1;
    rows->position[axis] += move;
    for (int i = 0; i < rows->count; i++) rows->starts[i] += move * rows->outer_steps[axis][i];
    if (!wraps) return;
  }
  rows->length = 0;
}

// ---- Copying ----

static inline void copy_row(const Rows *rows, size_t bytes) {
  char *to = rows->starts[0];
  const char *from = rows->starts[1];
  int64_t length = rows->length, to_step = rows->steps[0], from_step = rows->steps[1];
  for (int64_t i = 0; i < length; i++) memcpy(to + i * to_step, from + i * from_step, bytes);
}

// With a constant width, each element is one move.
void value_copy(const Strided *to, const Strided *from) {
  for (Rows rows = rows_begin((const Strided *[]){to, from}, 2); rows.length; rows_next(&rows)) {
    switch (dtype_bytes(to->dtype)) {
      case 1: copy_row(&rows, 1); break;
      case 2: copy_row(&rows, 2); break;
      case 4: copy_row(&rows, 4); break;
      default: copy_row(&rows, 8);
    }
  }
}

void value_fill(const Strided *to, const void *element) {
  value_copy(to, &(Strided){.data = (char *)element});
}

void value_reshape(Strided *to, const Strided *from) {
  if (value_is_row_major(from)) {
    to->storage = from->storage;
    if (to->storage) to->storage->references++;
    value_wrap(to, from->data);
    return;
  }
  value_allocate(to);
  Strided in_source_shape = *from;
  value_wrap(&in_source_shape, to->data);
  value_copy(&in_source_shape, from);
}
