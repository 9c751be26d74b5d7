// Lowers a callback to a fence, which reads and writes whole row-major buffers.
#include "jit/fusion/lowering.h"

static Buffer *new_array(Lowering *l, const Node *like) {
  Buffer *buffer = new_temporary(l, like->dtype, shape_count(&like->shape));
  buffer->escapes = true;
  return buffer;
}

Buffer *copy_to_array(Lowering *l, const Node *node) {
  Buffer *buffer = new_array(l, node);
  store_node(l, node, dense_location(buffer, &node->shape, NULL));
  return buffer;
}

Buffer *as_array(Lowering *l, const Node *node) {
  Location location = l->locations[node->id];
  if (!location.buffer || location.offset != dense_location(NULL, &node->shape, NULL).offset)
    return copy_to_array(l, node);
  location.buffer->escapes = true;
  return location.buffer;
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
