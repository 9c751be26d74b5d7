// Sums many tensors over the ranks in a few large messages, since each message makes all ranks wait.
#include "engine/training/optimizer.h"

enum { MESSAGE_BYTES = 32 << 20 };

typedef struct {
  LIST(tg_tensor **) places;
  size_t bytes;
} Message;

static void send(Arena *scratch, tg_ranks *ranks, const Message *message) {
  int count = message->places.count;
  tg_tensor **const *places = message->places.items;
  if (count == 1) *places[0] = checked(tg_sum_over_ranks(ranks, *places[0]));
  if (count <= 1) return;
  tg_tensor **parts = NEW_ARRAY(scratch, tg_tensor *, count);
  Text lengths = {.arena = scratch};
  for (int i = 0; i < count; i++) {
    parts[i] = checked(tg_reshape(*places[i], "-1"));
    text_append(&lengths, "%s%s", i ? ", " : "", expr_text(scratch, node_size(parts[i]->node, 0)));
  }
  tg_tensor *sums = tg_split(tg_sum_over_ranks(ranks, tg_concat(parts, count, 0)), text_string(&lengths), 0);
  for (int i = 0; i < count; i++)
    *places[i] = checked(tg_reshape(tg_result(sums, i), shape_text(scratch, &(*places[i])->node->shape)));
}

static void sum_those_of(Arena *scratch, tg_ranks *ranks, TensorList *tensors, tg_dtype dtype) {
  Message message = {0};
  FOR_EACH (place, tensors) {
    if (checked(*place)->node->dtype != dtype || !node_bytes((*place)->node)) continue;
    if (message.bytes + node_bytes((*place)->node) > MESSAGE_BYTES) {
      send(scratch, ranks, &message);
      message = (Message){0};
    }
    PUSH(scratch, &message.places, place);
    message.bytes += node_bytes((*place)->node);
  }
  send(scratch, ranks, &message);
}

void sum_in_messages(Arena *scratch, tg_ranks *ranks, TensorList *tensors) {
  sum_those_of(scratch, ranks, tensors, TG_F32);
  sum_those_of(scratch, ranks, tensors, TG_F64);
}
