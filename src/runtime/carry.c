// Takes a call round its WHILE loops, and holds what they carry from one iteration to the next.
#include "runtime/call.h"

static void enter(const Call *call, const PlanWhile *loop) {
  call->values[loop->iteration] = 0;
  FOR_EACH (value, &loop->values) {
    call->carried[value->store].used = 0;
    if (!value->is_kept) call->values[value->address] = call->values[value->initial];
  }
}

// Doubles, so that a value which grows with each iteration seldom moves.
static tg_status make_room(const Device *device, CarriedStore *store, size_t bytes, tg_error *error) {
  size_t held = store->memory.bytes;
  if (bytes <= held) return TG_OK;
  DeviceMemory larger = {0};
  if (!device_reserve(device, &larger, bytes / 2 < held ? 2 * held : bytes))
    return set_error(error, TG_ERROR_MEMORY, "out of memory: %zu bytes for what a loop carries", bytes);
  tg_status status = device_copy(device, larger.handle, store->memory.handle, store->used, error);
  device_release(&store->memory);
  store->memory = larger;
  return status;
}

static tg_status carry(Call *call, const PlanWhile *loop, tg_error *error) {
  const Device *device = call->plan->device;
  FOR_EACH (value, &loop->values) {
    CarriedStore *store = &call->carried[value->store];
    size_t bytes = (size_t)call->values[value->next_bytes];
    if (!value->is_kept && value->next == value->address) continue;  // it has been updated in place
    tg_status status = admit_bytes(call, &store->admitted_bytes, store->used + bytes, error);
    if (!status) status = make_room(device, store, store->used + bytes, error);
    if (!status)
      status = device_copy(device, store->memory.handle + (int64_t)store->used, call->values[value->next],
                           bytes, error);
    if (status) return status;
    if (value->is_kept) store->used += bytes;
    call->values[value->address] = store->memory.handle;
  }
  call->values[loop->iteration]++;
  return TG_OK;
}

tg_status follow_loop(Call *call, int *stage, tg_error *error) {
  const PlanWhile *loop = call->plan->stages.items[*stage].loop;
  if (*stage == loop->first_stage) enter(call, loop);
  tg_status status = *stage == loop->first_stage ? TG_OK : carry(call, loop, error);
  uint8_t goes_on = 0;
  if (!status) status = fetch_value(call, &goes_on, call->values[loop->values.items[0].address], 1, error);
  *stage = goes_on ? loop->first_stage : loop->stage_after;
  return status;
}
