// Places the outputs that continue an input, and those that a stream keeps. Until a call has succeeded, a
// stream's values either stay as they are, or have their overwritten part saved.
#include "base/array.h"
#include "base/integer.h"
#include "runtime/call.h"

static const PlanAppend *append_of(const Call *call, int output) {
  return call->plan->outputs.items[output].append;
}

// ---- Sizes ----

static int64_t room_of(const Call *call, const PlanAppend *append) {
  const StreamState *state = call->outputs[append->output].state;
  return state && state->has_value ? state->now.whole.sizes[append->axis] : 0;
}

void take_rooms(const Call *call) {
  FOR_EACH (append, &call->plan->appends) call->values[append->room] = room_of(call, append);
}

bool has_same_rooms(const Call *call) {
  FOR_EACH (append, &call->plan->appends) {
    if (call->values[append->room] != room_of(call, append)) return false;
  }
  return true;
}

// The output with the room that it has to grow, without data.
static tg_array whole_output(const Call *call, int output) {
  tg_array whole = call->outputs[output].array;
  const PlanAppend *append = append_of(call, output);
  if (append) whole.sizes[append->axis] = call->values[append->capacity];
  return tg_array_wrap(NULL, whole.dtype, whole.sizes, whole.rank);
}

static bool stays_in_place(const Call *call, int output) {
  const StreamState *state = call->outputs[output].state;
  if (!state || !state->has_value || !append_of(call, output)) return false;
  tg_array whole = whole_output(call, output);
  return array_same_shape(&whole, &state->now.whole);
}

// What an append in place changes of the present value. False if that is nothing.
static bool find_overwritten(const Call *call, const PlanAppend *append, tg_array *part) {
  const StreamState *state = call->outputs[append->output].state;
  if (!state || !state->has_value) return false;
  int64_t first = max_i64(call->values[append->first], 0),
          end = min_i64(call->values[append->end], state->now.value.sizes[append->axis]);
  if (first >= end || !stays_in_place(call, append->output)) return false;
  *part = array_part(&state->now.value, append->axis, first, end);
  return true;
}

size_t stage_state_bytes(const Call *call, int stage) {
  size_t bytes = 0;
  for (int i = 0; i < call->plan->outputs.count; i++) {
    const StreamState *state = call->outputs[i].state;
    const PlanAppend *append = append_of(call, i);
    if (!state) continue;
    if (stage == 0) bytes = add_bytes(bytes, state->memory.bytes);
    tg_array part;
    if (call->plan->outputs.items[i].stage == stage && !stays_in_place(call, i)) {
      part = whole_output(call, i);
      bytes = add_bytes(bytes, array_bytes(&part));
    }
    if (append && append->stage == stage && find_overwritten(call, append, &part))
      bytes = add_bytes(bytes, array_bytes(&part));
  }
  return bytes;
}

// ---- Placing ----

tg_status begin_with_input(const Call *call, int output, tg_error *error) {
  const PlanAppend *append = append_of(call, output);
  if (!append || stays_in_place(call, output)) return TG_OK;
  tg_array to = call->outputs[output].array, from = placed_input(call, append->input);
  to.data = as_data(call->values[call->plan->outputs.items[output].address]);
  return copy_common_elements(call->plan->device, &to, &from, error);
}

bool place_state(const Call *call, int output) {
  OutputBinding *binding = &call->outputs[output];
  StreamState *state = binding->state;
  tg_array whole = whole_output(call, output);
  if (stays_in_place(call, output)) {
    state->next = corner_of(&state->now.whole, &binding->array);
  } else if (!state_reserve_next(call->plan->device, state, &whole, &binding->array)) {
    return false;
  }
  binding->array = state->next.value;
  return true;
}

static tg_array saved_part(const StreamState *state, const tg_array *part) {
  return tg_array_wrap(as_data(state->spare.handle), part->dtype, part->sizes, part->rank);
}

tg_status save_overwritten(const Call *call, int stage, tg_error *error) {
  const Device *device = call->plan->device;
  FOR_EACH (append, &call->plan->appends) {
    tg_array part;
    if (append->stage != stage || !find_overwritten(call, append, &part)) continue;
    StreamState *state = call->outputs[append->output].state;
    if (!device_reserve(device, &state->spare, array_bytes(&part)))
      return set_error(error, TG_ERROR_MEMORY, "out of memory");
    tg_array saved = saved_part(state, &part);
    tg_status status = copy_common_elements(device, &saved, &part, error);
    if (status) return status;
    state->overwritten = part;
  }
  return TG_OK;
}

// ---- The end of a call ----

static void commit(StreamState *state, const PlanAppend *append) {
  state_advance(state);
  state->is_rewritten |= !append || !append->grows;
  state->length_axis = state->is_rewritten ? NO_AXIS : append->axis;
}

void settle_states(const Call *call, bool has_succeeded) {
  for (int i = 0; i < call->plan->outputs.count; i++) {
    StreamState *state = call->outputs[i].state;
    if (!state) continue;
    bool has_saved = state->overwritten.data;
    if (has_succeeded) {
      commit(state, append_of(call, i));
    } else if (has_saved) {
      tg_array saved = saved_part(state, &state->overwritten);
      copy_common_elements(call->plan->device, &state->overwritten, &saved, NULL);
    }
    state->overwritten.data = NULL;
    // A block that has been outgrown will not be of use again.
    if (append_of(call, i) && !has_saved) device_release(&state->spare);
  }
}

void plan_link_appends(Plan *plan) {
  FOR_EACH (append, &plan->appends) {
    plan->inputs.items[append->input].append = append;
    plan->outputs.items[append->output].append = append;
  }
}
