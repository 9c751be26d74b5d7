#include "runtime/state.h"

#include "base/array.h"

Corner corner_of(const tg_array *whole, const tg_array *like) {
  Corner corner = {*whole, *whole};
  for (int axis = 0; axis < whole->rank; axis++) corner.value.sizes[axis] = like->sizes[axis];
  return corner;
}

bool state_reserve_next(const Device *device, StreamState *state, const tg_array *whole,
                        const tg_array *like) {
  if (!device_reserve(device, &state->spare, array_bytes(whole))) return false;
  tg_array block = tg_array_wrap(as_data(state->spare.handle), whole->dtype, whole->sizes, whole->rank);
  state->next = corner_of(&block, like);
  return true;
}

void state_advance(StreamState *state) {
  if (address_of(state->next.whole.data) == state->spare.handle) {
    DeviceMemory old = state->memory;
    state->memory = state->spare;
    state->spare = old;
  }
  state->now = state->next;
  state->has_value = true;
}

void state_free(StreamState *state) {
  device_release(&state->memory);
  device_release(&state->spare);
  tg_array_release(&state->shown);
  *state = (StreamState){.length_axis = NO_AXIS};
}
