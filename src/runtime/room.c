// What a call needs and holds of memory: its limit, and giving memory back.
#include "base/array.h"
#include "base/integer.h"
#include "runtime/call.h"

size_t region_bytes(const Call *call, const Region *region) {
  return ((size_t)max_i64(call->values[region->bytes], 0) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

size_t stage_arena_bytes(const Call *call, int stage) {
  size_t bytes = 0;
  FOR_EACH (region, &call->plan->stages.items[stage].regions)
    bytes = add_bytes(bytes, region_bytes(call, region));
  return bytes;
}

size_t stage_scratch_bytes(const Call *call, int stage) {
  const StageState *state = &call->stages[stage];
  size_t bytes = 0;
  return __builtin_mul_overflow(state->scratch_bytes, (size_t)state->threads, &bytes) ? SIZE_MAX : bytes;
}

// ---- The limit ----

// Outputs count even in the caller's buffers, which it may be about to allocate.
size_t stage_needed_bytes(const Call *call, int stage) {
  const Plan *plan = call->plan;
  size_t bytes = add_bytes(stage_arena_bytes(call, stage), stage_scratch_bytes(call, stage));
  for (int i = 0; stage == 0 && i < plan->inputs.count; i++) {
    const InputBinding *input = &call->inputs[i];
    if (input->needs_copy) bytes = add_bytes(bytes, input->bytes);
    if (!plan->device->is_host && !input->is_on_device) bytes = add_bytes(bytes, input->bytes);
  }
  for (int i = 0; i < plan->outputs.count; i++) {
    const OutputBinding *output = &call->outputs[i];
    if (plan->outputs.items[i].stage != stage || output->state) continue;
    bytes = add_bytes(bytes, array_bytes(&output->array));
    if (has_mirror(call, output)) bytes = add_bytes(bytes, array_bytes(&output->array));
  }
  return add_bytes(bytes, stage_state_bytes(call, stage));
}

tg_status admit_bytes(Call *call, size_t *share, size_t bytes, tg_error *error) {
  if (!call->memory_limit) return TG_OK;
  size_t needed = add_bytes(call->admitted_bytes - *share, bytes);
  if (needed > call->memory_limit)
    return set_error(error, TG_ERROR_MEMORY, "the call needs %zu bytes of memory, and the limit is %zu",
                     needed, call->memory_limit);
  call->admitted_bytes = needed;
  *share = bytes;
  return TG_OK;
}

tg_status admit_stage(Call *call, int stage, tg_error *error) {
  if (!call->memory_limit) return TG_OK;
  if (stage == 0) {
    call->admitted_bytes = 0;
    for (int i = 0; i < call->room.stages; i++) call->stages[i].admitted_bytes = 0;
    for (int i = 0; i < call->room.carried; i++) call->carried[i].admitted_bytes = 0;
  }
  return admit_bytes(call, &call->stages[stage].admitted_bytes, stage_needed_bytes(call, stage), error);
}

// ---- Giving back ----

size_t call_working_bytes(const Call *call) {
  size_t bytes = call->scratch.bytes;
  for (int i = 0; i < call->room.stages; i++) bytes += call->stages[i].arena.bytes;
  for (int i = 0; i < call->room.carried; i++) bytes += call->carried[i].memory.bytes;
  for (int i = 0; i < call->plan->inputs.count; i++)
    bytes += call->inputs[i].copy.bytes + call->inputs[i].mirror.bytes;
  for (int i = 0; i < call->plan->outputs.count; i++) bytes += call->outputs[i].mirror.bytes;
  return bytes;
}

static void free_intermediates(Call *call) {
  device_release(&call->scratch);
  for (int i = 0; i < call->room.stages; i++) device_release(&call->stages[i].arena);
  for (int i = 0; i < call->room.carried; i++) device_release(&call->carried[i].memory);
  for (int i = 0; i < call->plan->outputs.count; i++) device_release(&call->outputs[i].mirror);
}

static void free_copies(InputBinding *input) {
  pages_free(&input->copy);
  device_release(&input->mirror);
}

void call_trim(Call *call) {
  free_intermediates(call);
  for (int i = 0; i < call->plan->inputs.count; i++) free_copies(&call->inputs[i]);
  for (int i = 0; i < call->plan->outputs.count; i++)
    pages_discard_from(&call->outputs[i].own, call->outputs[i].own_bytes);
}

// With the first stage placed.
static size_t bytes_to_be_held(const Call *call) {
  size_t bytes = call_working_bytes(call) + pages_growth(call->scratch.bytes, stage_scratch_bytes(call, 0)) +
                 pages_growth(call->stages[0].arena.bytes, stage_arena_bytes(call, 0));
  for (int i = 0; i < call->plan->outputs.count; i++) {
    const OutputBinding *output = &call->outputs[i];
    bytes += output->own.bytes;
    if (call->plan->outputs.items[i].stage == 0 && !output->state)
      bytes += pages_growth(output->own.bytes, array_bytes(&output->array));
    if (call->plan->outputs.items[i].stage == 0 && has_mirror(call, output))
      bytes += pages_growth(output->mirror.bytes, array_bytes(&output->array));
  }
  return bytes + stage_state_bytes(call, 0);
}

void drop_leftovers_over_limit(Call *call) {
  if (!call->memory_limit || bytes_to_be_held(call) <= call->memory_limit) return;
  free_intermediates(call);
  for (int i = 0; i < call->plan->inputs.count; i++)
    if (!call->inputs[i].needs_copy) pages_free(&call->inputs[i].copy);
  for (int i = 0; i < call->plan->outputs.count; i++) pages_free(&call->outputs[i].own);
}
