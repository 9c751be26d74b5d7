// Lowers a loop. Each state has two slots, which iterations read and write in turn, unless it is updated in
// place. Each kept value has a slot per iteration.
#include "control/loop.h"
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
  return slot_of(buffer, state,
                 expr_mod(iteration, expr_constant(iteration->pool, buffer->is_overwritten ? 1 : 2)));
}

static Buffer *begin_state(Lowering *l, const Node *end, int number) {
  const Node *state = end->operands[1 + 2 * number];
  bool is_overwritten = l->placements[state->id].is_overwritten;
  Buffer *buffer = new_slots(l, state, expr_constant(l->terms->pool, is_overwritten ? 1 : 2));
  buffer->is_overwritten = is_overwritten;
  store_node(l, state->operands[1], state_before(buffer, state, expr_constant(l->terms->pool, 0)));
  l->locations[state->id] = state_before(buffer, state, end->operands[0]->attributes.symbol);
  return buffer;
}

void lower_loop(Lowering *l, const Node *end) {
  const Node *loop = end->operands[0];
  const NodeList *body = map_get(&l->bodies, loop);
  Expr counter = loop->attributes.symbol,
       count = expr_max(counter->symbol->extent, expr_constant(l->terms->pool, 0));
  int states = loop_state_count(end), results = loop_value_count(end);
  Buffer **buffers = NEW_ARRAY(l->terms->arena, Buffer *, results);
  for (int i = 0; i < results; i++)
    buffers[i] = i < states ? begin_state(l, end, i) : new_slots(l, loop_value(end, i), count);

  add_fence(l, loop, NULL, 0);
  lower_nodes(l, body);
  for (int i = 0; i < results; i++) {
    const Node *value = loop_value(end, i);
    if (buffers[i]->is_overwritten) continue;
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
