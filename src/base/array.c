// Arrays: making, checking and copying them.
#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/dtype.h"
#include "base/error.h"
#include "base/integer.h"
#include "base/memory.h"

static bool rank_is_valid(int rank) { return rank >= 0 && rank <= TG_MAX_RANK; }

// Products are unsigned so that absurd sizes wrap, and reach array_validate to be reported.
tg_array tg_array_wrap(const void *data, tg_dtype dtype, const int64_t *sizes, int rank) {
  tg_array array = {.data = (void *)data, .dtype = dtype, .rank = rank};
  if (!rank_is_valid(rank)) return array;
  uint64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    array.sizes[axis] = sizes ? sizes[axis] : -1;
    array.strides[axis] = (int64_t)stride;
    stride *= (uint64_t)array.sizes[axis];
  }
  return array;
}

int64_t tg_array_count(const tg_array *array) {
  if (!array || !rank_is_valid(array->rank)) return 0;
  uint64_t count = 1;
  for (int axis = 0; axis < array->rank; axis++) count *= (uint64_t)array->sizes[axis];
  return (int64_t)count;
}

size_t array_bytes(const tg_array *array) {
  return (size_t)tg_array_count(array) * (size_t)dtype_bytes(array->dtype);
}

tg_status array_validate_shape(const tg_array *array, tg_error *error) {
  if (!dtype_is_valid(array->dtype))
    return set_error(error, TG_ERROR_DTYPE, "%d is not a dtype", (int)array->dtype);
  if (array->rank < 0) return set_error(error, TG_ERROR_ARGUMENT, "the rank is negative (%d)", array->rank);
  if (array->rank > TG_MAX_RANK)
    return set_error(error, TG_ERROR_LIMIT, "the rank is %d, and the limit is %d", array->rank, TG_MAX_RANK);
  int64_t bytes = dtype_bytes(array->dtype);
  for (int axis = 0; axis < array->rank; axis++) {
    int64_t size = array->sizes[axis];
    if (size < 0)
      return set_error(error, TG_ERROR_SHAPE, "axis %d has a negative size (%" PRId64 ")", axis, size);
    // An empty axis counts as 1, so that the strides of an empty array fit as well.
    if (__builtin_mul_overflow(bytes, max_i64(size, 1), &bytes))
      return set_error(error, TG_ERROR_LIMIT, "the sizes multiply to 2^63 bytes or more");
  }
  return TG_OK;
}

tg_status array_validate(const tg_array *array, tg_error *error) {
  tg_status status = array_validate_shape(array, error);
  if (status) return status;
  if (!array->data && tg_array_count(array) > 0)
    return set_error(error, TG_ERROR_ARGUMENT, "the array has elements, but its data is NULL");
  return TG_OK;
}

tg_status tg_array_new(tg_array *array, tg_dtype dtype, const int64_t *sizes, int rank, tg_error *error) {
  if (!array) return set_error(error, TG_ERROR_ARGUMENT, "the array is NULL");
  tg_array made = tg_array_wrap(NULL, dtype, sizes, rank);
  *array = (tg_array){0};
  if (!sizes && rank > 0) return set_error(error, TG_ERROR_ARGUMENT, "the sizes are NULL");
  tg_status status = array_validate_shape(&made, error);
  if (status) return status;
  made.owner = memory_allocate(array_bytes(&made) + CACHE_LINE);
  if (!made.owner)
    return set_error(error, TG_ERROR_MEMORY, "out of memory for an array of %zu bytes", array_bytes(&made));
  made.data = (char *)made.owner + -(uintptr_t)made.owner % CACHE_LINE;
  made.release = memory_free;
  *array = made;
  return TG_OK;
}

void tg_array_release(tg_array *array) {
  if (!array) return;
  if (array->release) array->release(array->owner);
  *array = (tg_array){0};
}

// The trailing axes that lie in memory as one row-major block.
typedef struct {
  int first_axis;
  int64_t count;
} Block;

static Block trailing_block(const tg_array *array) {
  Block block = {array->rank, 1};
  for (int axis = array->rank - 1; axis >= 0; axis--) {
    if (array->sizes[axis] != 1 && array->strides[axis] != block.count) break;
    block = (Block){axis, block.count * array->sizes[axis]};
  }
  return block;
}

bool array_is_row_major(const tg_array *array) {
  return trailing_block(array).first_axis == 0 || tg_array_count(array) == 0;
}

bool array_same_shape(const tg_array *a, const tg_array *b) {
  return a->rank == b->rank && memcmp(a->sizes, b->sizes, (size_t)a->rank * sizeof *a->sizes) == 0;
}

static inline void copy_spaced(char *to, const char *from, int64_t count, int64_t step, size_t bytes) {
  for (int64_t i = 0; i < count; i++) memcpy(to + (size_t)i * bytes, from + i * step, bytes);
}

// Spelling out the element sizes turns their memcpy into one move.
static void copy_blocks(char *to, const char *from, int64_t count, int64_t step, size_t bytes) {
  switch (bytes) {
    case 1: copy_spaced(to, from, count, step, 1); break;
    case 2: copy_spaced(to, from, count, step, 2); break;
    case 4: copy_spaced(to, from, count, step, 4); break;
    case 8: copy_spaced(to, from, count, step, 8); break;
    default: copy_spaced(to, from, count, step, bytes);
  }
}

// Copies the axes from `axis` on, and returns the end of what it wrote.
static char *copy_axes(char *to, const char *from, const tg_array *array, int axis, Block block) {
  int64_t size = array->sizes[axis];
  int64_t step = size > 1 ? array->strides[axis] * dtype_bytes(array->dtype) : 0;
  if (axis + 1 == block.first_axis) {
    int64_t bytes = block.count * dtype_bytes(array->dtype);
    copy_blocks(to, from, size, step, (size_t)bytes);
    return to + size * bytes;
  }
  for (int64_t i = 0; i < size; i++) to = copy_axes(to, from + i * step, array, axis + 1, block);
  return to;
}

void array_copy_row_major(void *to, const tg_array *from) {
  if (tg_array_count(from) == 0) return;
  Block block = trailing_block(from);
  if (block.first_axis == 0) {
    memcpy(to, from->data, array_bytes(from));
  } else {
    copy_axes(to, from->data, from, 0, block);
  }
}

ArrayType array_type_text(const tg_array *array) {
  ArrayType type;
  char *at = type.text, *end = type.text + sizeof type.text;
  at += snprintf(at, (size_t)(end - at), "%s[", dtype_name(array->dtype));
  for (int axis = 0; axis < array->rank; axis++)
    at += snprintf(at, (size_t)(end - at), "%s%" PRId64, axis ? ", " : "", array->sizes[axis]);
  snprintf(at, (size_t)(end - at), "]");
  return type;
}

// ---- Single elements ----

// NULL outside the array.
static char *element_at(const tg_array *array, int64_t position) {
  if (!array || array_validate(array, NULL) || position < 0 || position >= tg_array_count(array)) return NULL;
  int64_t offset = 0;
  for (int axis = array->rank; axis--; position /= array->sizes[axis])
    offset += position % array->sizes[axis] * array->strides[axis];
  return (char *)array->data + offset * dtype_bytes(array->dtype);
}

static Scalar read_element(const tg_array *array, int64_t position, tg_dtype dtype) {
  const char *element = element_at(array, position);
  return element ? scalar_cast(scalar_load(array->dtype, element), array->dtype, dtype) : (Scalar){0};
}

static void write_element(const tg_array *array, int64_t position, tg_dtype dtype, Scalar value) {
  char *element = element_at(array, position);
  if (element) scalar_store(array->dtype, element, scalar_cast(value, dtype, array->dtype));
}

double tg_array_number(const tg_array *array, int64_t position) {
  return read_element(array, position, TG_F64).f;
}
int64_t tg_array_integer(const tg_array *array, int64_t position) {
  return read_element(array, position, TG_I64).i;
}

void tg_array_set_number(const tg_array *array, int64_t position, double value) {
  write_element(array, position, TG_F64, (Scalar){.f = value});
}

void tg_array_set_integer(const tg_array *array, int64_t position, int64_t value) {
  write_element(array, position, TG_I64, (Scalar){.i = value});
}
