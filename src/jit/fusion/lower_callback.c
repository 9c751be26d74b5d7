// Lowers a callback to a fence, which reads and writes whole row-major buffers.
#include "jit/fusion/lowering.h"

static Buffer *new_array(Lowering *l, const Node *like) {
  Buffer *buffer = new_temporary(l, like->dtype, shape_count(&like->shape));
  buffer->escapes = true;
  return buffer;
}

static Buffer *as_array(Lowering *l, const Node *operand) {
  Location location = l->locations[operand->id];
  if (location.buffer && location.offset == dense_location(NULL, &operand->shape, NULL).offset) {
    location.buffer->escapes = true;
    return location.buffer;
  }
  Buffer *buffer = new_array(l, operand);
  store_node(l, operand, dense_location(buffer, &operand->shape, NULL));
  return buffer;
}

void lower_callback(Lowering *l, const Node *node) {
  Buffer **arrays = NEW_ARRAY(l->terms->arena, Buffer *, node->operand_count);
  for (int i = 0; i < node->operand_count; i++)
    arrays[i] = (i < node->attributes.number ? as_array : new_array)(l, node->operands[i]);
  map_put(l->terms->arena, &l->callback_arrays, node, (const void *)arrays);
  add_fence(l, node, arrays, node->operand_count);
}

void locate_callback_result(Lowering *l, const Node *node) {
  const Node *callback = node->operands[0];
  Buffer *const *arrays = (Buffer *const *)map_get(&l->callback_arrays, callback);
  l->locations[node->id] =
      dense_location(arrays[callback->attributes.number + node->attributes.number], &node->shape, NULL);
}
