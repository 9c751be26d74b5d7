// Lowers a WHILE to two fences, at which the runtime takes over whole row-major buffers.
#include "control/loop.h"
#include "jit/fusion/lowering.h"

// The runtime replaces the states one by one, so no next value may lie in another state's memory.
static Buffer *next_array(Lowering *l, const Node *value) {
  const Buffer *home = l->locations[value->id].buffer;
  return (home && home->kind == BUFFER_CARRIED ? copy_to_array : as_array)(l, value);
}

void lower_while(Lowering *l, const Node *end) {
  const Node *loop = end->operands[0];
  Buffer **arrays = NEW_ARRAY(l->terms->arena, Buffer *, end->operand_count);
  for (int i = 0; i < loop->operand_count; i++)
    arrays[i] = (overwritten_state(l->placements, end, i) ? copy_to_array : as_array)(l, loop->operands[i]);
  add_fence(l, loop, arrays, loop->operand_count);
  lower_nodes(l, map_get(&l->bodies, loop));
  for (int i = 0; i < loop_value_count(end); i++)
    arrays[i] = (overwritten_state(l->placements, end, i) ? as_array : next_array)(l, loop_value(end, i));
  add_fence(l, end, arrays, end->operand_count - 1);
}
