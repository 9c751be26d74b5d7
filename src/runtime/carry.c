// Takes a call round its WHILE loops, and holds what they carry from one iteration to the next.
#include "runtime/call.h"

static bool goes_on(const Call *call, const PlanWhile *loop) {
  uint8_t condition = 0;
  call->plan->device->read(&condition, call->values[loop->values.items[0].address], 1);
  return condition;
}

static void enter(const Call *call, const PlanWhile *loop) {
  call->values[loop->iteration] = 0;
  FOR_EACH (value, &loop->values) {
    call->carried[value->store].used = 0;
    if (!value->is_kept) call->values[value->address] = call->values[value->initial];
  }
}

// Doubles, so that a value which grows with each iteration seldom moves.
static bool make_room(const Device *device, CarriedStore *store, size_t bytes) {
  size_t held = store->memory.bytes;
  if (bytes <= held) return true;
  DeviceMemory larger = {0};
  if (!device->reserve(&larger, bytes / 2 < held ? 2 * held : bytes)) return false;
  device->copy(larger.handle, store->memory.handle, store->used);
  device->release(&store->memory);
  store->memory = larger;
  return true;
}

static tg_status carry(Call *call, const PlanWhile *loop, tg_error *error) {
  FOR_EACH (value, &loop->values) {
    CarriedStore *store = &call->carried[value->store];
    size_t bytes = (size_t)call->values[value->next_bytes];
    if (admit_bytes(call, &store->admitted_bytes, store->used + bytes, error)) return TG_ERROR_MEMORY;
    if (!make_room(call->plan->device, store, store->used + bytes))
      return set_error(error, TG_ERROR_MEMORY, "out of memory: %zu bytes for what a loop carries",
                       store->used + bytes);
    call->plan->device->copy(store->memory.handle + (int64_t)store->used, call->values[value->next], bytes);
    if (value->is_kept) store->used += bytes;
    call->values[value->address] = store->memory.handle;
  }
  call->values[loop->iteration]++;
  return TG_OK;
}

tg_status follow_loop(Call *call, int *stage, tg_error *error) {
  const PlanWhile *loop = call->plan->stages.items[*stage].loop;
  if (*stage == loop->first_stage) {
    enter(call, loop);
  } else if (carry(call, loop, error)) {
    return TG_ERROR_MEMORY;
  }
  *stage = goes_on(call, loop) ? loop->first_stage : loop->stage_after;
  return TG_OK;
}
