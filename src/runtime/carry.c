// Takes a call round its WHILE loops, and holds what they carry from one iteration to the next.
#include <string.h>

#include "runtime/call.h"

static const char *address_of(const Call *call, Slot slot) {
  return (const char *)(uintptr_t)call->values[slot];
}

static bool goes_on(const Call *call, const PlanWhile *loop) {
  return *address_of(call, loop->values.items[0].address);
}

static void enter(const Call *call, const PlanWhile *loop) {
  call->values[loop->iteration] = 0;
  FOR_EACH (value, &loop->values) {
    call->carried[value->store].used = 0;
    if (!value->is_kept) call->values[value->address] = call->values[value->initial];
  }
}

// Doubles, so that a value which grows with each iteration seldom moves.
static bool make_room(CarriedStore *store, size_t bytes) {
  if (bytes <= store->pages.bytes) return true;
  Pages larger = {0};
  if (!pages_reserve(&larger, bytes / 2 < store->pages.bytes ? 2 * store->pages.bytes : bytes)) return false;
  if (store->used) memcpy(larger.data, store->pages.data, store->used);
  pages_free(&store->pages);
  store->pages = larger;
  return true;
}

static tg_status carry(Call *call, const PlanWhile *loop, tg_error *error) {
  FOR_EACH (value, &loop->values) {
    CarriedStore *store = &call->carried[value->store];
    size_t bytes = (size_t)call->values[value->next_bytes];
    if (admit_bytes(call, &store->admitted_bytes, store->used + bytes, error)) return TG_ERROR_MEMORY;
    if (!make_room(store, store->used + bytes))
      return set_error(error, TG_ERROR_MEMORY, "out of memory: %zu bytes for what a loop carries",
                       store->used + bytes);
    if (bytes) memcpy(store->pages.data + store->used, address_of(call, value->next), bytes);
    if (value->is_kept) store->used += bytes;
    call->values[value->address] = (int64_t)(uintptr_t)store->pages.data;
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
