// Constants made of elements that lie in blobs already.
#pragma once

#include "context/tensor.h"

typedef struct {
  tg_array array;  // row-major, and borrowed
  Blob *blob;      // in which the elements lie; NULL when they must be copied
  bool is_weak;
} Elements;

// Raises. Room for an array of this dtype and shape, which `owner` holds.
Elements elements_allocate(Arena *owner, const tg_array *like);
Elements elements_copied(Arena *owner, const tg_array *array);
// One layer, with a result for each. Poisoned on failure.
tg_tensor *constants_from(tg_context *context, const Elements *elements, int count);
// The elements of a node that is a constant, which stay in memory from now on; else false. Raises.
bool elements_of(Node *node, Elements *elements);
// Describes row-major memory. The sizes are numbers.
tg_array array_like(tg_dtype dtype, const Shape *shape, const void *data);
