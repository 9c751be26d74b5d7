// Lowers a WHILE to two fences, at which the runtime takes over whole row-major buffers.
#include "jit/fusion/lowering.h"

// The runtime replaces the states one by one, so no next value may lie in a state's memory.
static Buffer *next_array(Lowering *l, const Node *value) {
  const Buffer *home = l->locations[value->id].buffer;
  return (home && home->kind == BUFFER_CARRIED ? copy_to_array : as_array)(l, value);
}

void lower_while(Lowering *l, const Node *end) {
  const Node *loop = end->operands[0];
  Buffer **arrays = NEW_ARRAY(l->terms->arena, Buffer *, end->operand_count);
  for (int i = 0; i < loop->operand_count; i++) arrays[i] = as_array(l, loop->operands[i]);
  add_fence(l, loop, arrays, loop->operand_count);
  lower_nodes(l, map_get(&l->bodies, loop));
  for (int i = 1; i < end->operand_count; i++) arrays[i - 1] = next_array(l, end->operands[i]);
  add_fence(l, end, arrays, end->operand_count - 1);
}
