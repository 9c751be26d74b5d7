// Lowers a loop. Each state has two slots, which iterations read and write in turn, and each kept value
// has a slot per iteration.
#include "jit/fusion/lowering.h"

static Buffer *new_slots(Lowering *l, const Node *value, Expr slots) {
  Buffer *buffer = new_temporary(l, value->dtype, expr_mul(slots, shape_count(&value->shape)));
  buffer->escapes = buffer->outlasts_iteration = true;
  return buffer;
}

static Location slot_of(Buffer *buffer, const Node *value, Expr slot) {
  Location location = dense_location(buffer, &value->shape, NULL);
  location.offset = expr_add(location.offset, expr_mul(slot, shape_count(&value->shape)));
  return location;
}

static Location state_before(Buffer *buffer, const Node *state, Expr iteration) {
  return slot_of(buffer, state, expr_mod(iteration, expr_constant(iteration->pool, 2)));
}

static const Node *state_of(const Node *end, int number) { return end->operands[1 + 2 * number]; }

// A state's next value, or a kept one.
static const Node *value_of(const Node *end, int number) {
  int states = end->attributes.number;
  return end->operands[number < states ? 2 + 2 * number : 1 + states + number];
}

void lower_loop(Lowering *l, const Node *end) {
  const Node *loop = end->operands[0];
  const NodeList *body = map_get(&l->bodies, loop);
  Expr counter = loop->attributes.symbol, zero = expr_constant(l->terms->pool, 0);
  Expr count = expr_max(counter->symbol->extent, zero);
  int states = end->attributes.number, results = end->operand_count - 1 - states;
  Buffer **buffers = NEW_ARRAY(l->terms->arena, Buffer *, results);
  for (int i = 0; i < results; i++) {
    buffers[i] = new_slots(l, value_of(end, i), i < states ? expr_plus(zero, 2) : count);
    if (i >= states) continue;
    const Node *state = state_of(end, i);
    store_node(l, state->operands[1], state_before(buffers[i], state, zero));
    l->locations[state->id] = state_before(buffers[i], state, counter);
  }

  add_fence(l, loop, NULL, 0);
  lower_nodes(l, body);
  for (int i = 0; i < results; i++) {
    const Node *value = value_of(end, i);
    store_node(l, value,
               i < states ? state_before(buffers[i], value, expr_plus(counter, 1))
                          : slot_of(buffers[i], value, counter));
  }
  add_fence(l, end, NULL, 0);

  FOR_EACH (node, body) {
    if ((*node)->op != OP_LOOP_RESULT || (*node)->operands[0] != end) continue;
    int i = (*node)->attributes.number;
    l->locations[(*node)->id] = i < states ? state_before(buffers[i], *node, count)
                                           : dense_location(buffers[i], &(*node)->shape, NULL);
  }
}
