// Gives a stage its memory: the inputs, the outputs, the arena and the threads' scratch.
#include "base/array.h"
#include "runtime/call.h"

static tg_status refuse_room(size_t bytes, const char *purpose, tg_error *error) {
  return set_error(error, TG_ERROR_MEMORY, "out of memory: %zu bytes for %.100s", bytes, purpose);
}

static tg_status reserve(Pages *pages, size_t bytes, const char *purpose, tg_error *error) {
  return pages_reserve(pages, bytes) ? TG_OK : refuse_room(bytes, purpose, error);
}

static tg_status reserve_on_device(const Call *call, DeviceMemory *memory, size_t bytes, const char *purpose,
                                   tg_error *error) {
  const Device *device = call->plan->device;
  if (device_reserve(device, memory, bytes)) return TG_OK;
  return device->is_host ? refuse_room(bytes, purpose, error)
                         : set_error(error, TG_ERROR_MEMORY, "out of memory on %s: %zu bytes for %.100s",
                                     device->name, bytes, purpose);
}

// ---- Inputs ----

// The run is about to write over, or free, the outputs of the one before.
void find_inputs_to_copy(Call *call) {
  call->spans.count = 0;
  for (int i = 0; i < call->plan->outputs.count; i++)
    spans_add(&call->spans, call->outputs[i].own.data, call->outputs[i].own.bytes, i);
  spans_sort(&call->spans);
  for (int i = 0; i < call->plan->inputs.count; i++) {
    InputBinding *input = &call->inputs[i];
    const PlanAppend *append = call->plan->inputs.items[i].append;
    bool may_have_room =
        append && call->outputs[append->output].state && (input->is_on_device || call->plan->device->is_host);
    input->needs_copy = !(may_have_room || array_is_row_major(&input->array)) ||
                        spans_find(&call->spans, input->array.data, input->bytes, NO_SPAN) != NO_SPAN;
  }
}

static tg_array dense_at(const void *data, const tg_array *like) {
  return tg_array_wrap(data, like->dtype, like->sizes, like->rank);
}

static bool needs_mirror(const Call *call, const InputBinding *input) {
  return !call->plan->device->is_host && (!input->is_on_device || input->needs_copy);
}

tg_array placed_input(const Call *call, int index) {
  const InputBinding *input = &call->inputs[index];
  if (needs_mirror(call, input)) return dense_at(as_data(input->mirror.handle), &input->array);
  return input->needs_copy ? dense_at(input->copy.data, &input->array) : input->array;
}

tg_status call_read_input(const Call *call, int index, void *to, tg_error *error) {
  const InputBinding *input = &call->inputs[index];
  return download_array(input->is_on_device ? call->plan->device : &cpu_device, to, &input->array, error);
}

static tg_status fill_mirror(const Call *call, InputBinding *input, const void *data, const char *name,
                             tg_error *error) {
  const Device *device = call->plan->device;
  if (call->memory_limit && input->mirror.bytes / 2 > input->bytes) device_release(&input->mirror);
  if (reserve_on_device(call, &input->mirror, input->bytes, name, error)) return TG_ERROR_MEMORY;
  tg_array dense = dense_at(as_data(input->mirror.handle), &input->array);
  return input->is_on_device ? copy_common_elements(device, &dense, &input->array, error)
                             : device->write(device, input->mirror.handle, data, input->bytes, error);
}

static tg_status place_input(Call *call, int i, tg_error *error) {
  const tg_port *port = &call->plan->inputs.items[i];
  InputBinding *input = &call->inputs[i];
  const void *data = input->array.data;
  if (input->needs_copy && (call->plan->device->is_host || !input->is_on_device)) {
    if (reserve(&input->copy, input->bytes, port->name, error)) return TG_ERROR_MEMORY;
    array_copy_row_major(input->copy.data, &input->array);
    data = input->copy.data;
  }
  tg_status status = needs_mirror(call, input) ? fill_mirror(call, input, data, port->name, error) : TG_OK;
  call->values[port->address] = needs_mirror(call, input) ? input->mirror.handle : address_of(data);
  return status;
}

// ---- Outputs ----

// What no output may overlap, numbered with the outputs first. A strided input has been copied, and so may be
// written over.
static void list_callers_memory(Call *call) {
  const Plan *plan = call->plan;
  call->spans.count = 0;
  for (int i = 0; i < plan->outputs.count; i++) {
    const OutputBinding *output = &call->outputs[i];
    if (output->is_callers) spans_add(&call->spans, output->callers_data, output->callers_bytes, i);
  }
  if (!call->spans.count) return;
  for (int i = 0; i < plan->inputs.count; i++) {
    const InputBinding *input = &call->inputs[i];
    if (array_is_row_major(&input->array))
      spans_add(&call->spans, input->array.data, input->bytes, plan->outputs.count + i);
  }
  spans_sort(&call->spans);
}

// The name of what its buffer overlaps, or NULL.
static const char *find_overlap(const Call *call, int output) {
  const Plan *plan = call->plan;
  const tg_array *array = &call->outputs[output].array;
  int other = spans_find(&call->spans, array->data, array_bytes(array), output);
  if (other == NO_SPAN) return NULL;
  return other < plan->outputs.count ? plan->outputs.items[other].name
                                     : plan->inputs.items[other - plan->outputs.count].name;
}

static tg_status place_output(Call *call, int i, tg_error *error) {
  const tg_port *port = &call->plan->outputs.items[i];
  OutputBinding *output = &call->outputs[i];
  size_t bytes = array_bytes(&output->array);
  if (!output->is_callers && reserve(&output->own, bytes, port->name, error)) return TG_ERROR_MEMORY;
  output->own_bytes = output->is_callers ? 0 : bytes;
  output->array.data = output->is_callers ? output->callers_data : output->own.data;
  if (output->is_callers && output->callers_bytes < bytes)
    return set_error(error, TG_ERROR_ARGUMENT, "output '%.100s': needs %zu bytes, got a buffer of %zu",
                     port->name, bytes, output->callers_bytes);
  const char *other = output->is_callers ? find_overlap(call, i) : NULL;
  if (other)
    return set_error(error, TG_ERROR_ARGUMENT, "output '%.100s': its buffer overlaps '%.100s'", port->name,
                     other);
  bool is_host = call->plan->device->is_host;
  if (!is_host && reserve_on_device(call, &output->mirror, bytes, port->name, error)) return TG_ERROR_MEMORY;
  call->values[port->address] = is_host ? address_of(output->array.data) : output->mirror.handle;
  return TG_OK;
}

// The name of another port that has the same device array, or NULL.
static const char *find_other_use(const Call *call, int output) {
  const Plan *plan = call->plan;
  const tg_device_array *resident = call->outputs[output].resident;
  for (int i = 0; i < plan->inputs.count; i++)
    if (call->inputs[i].resident == resident) return plan->inputs.items[i].name;
  for (int i = 0; i < plan->outputs.count; i++)
    if (i != output && call->outputs[i].resident == resident) return plan->outputs.items[i].name;
  return NULL;
}

// It is empty until the run has succeeded.
static tg_status place_resident(Call *call, int i, tg_error *error) {
  const tg_port *port = &call->plan->outputs.items[i];
  OutputBinding *output = &call->outputs[i];
  const char *other = find_other_use(call, i);
  if (other)
    return set_error(error, TG_ERROR_ARGUMENT, "output '%.100s': its device array is also that of '%.100s'",
                     port->name, other);
  output->resident->array = tg_array_wrap(NULL, output->array.dtype, TG_SIZES(0));
  if (reserve_on_device(call, &output->resident->memory, array_bytes(&output->array), port->name, error))
    return TG_ERROR_MEMORY;
  output->array.data = as_data(call->values[port->address] = output->resident->memory.handle);
  return TG_OK;
}

static tg_status place_in_stream(Call *call, int i, tg_error *error) {
  const tg_port *port = &call->plan->outputs.items[i];
  const StreamState *state = call->outputs[i].state;
  if (state->row_axis != NO_AXIS && call->outputs[i].array.sizes[state->row_axis] != state->rows)
    return set_error(error, TG_ERROR_ARGUMENT,
                     "output '%.100s': axis %d is not the batch, so the stream needs a first value for it",
                     port->name, state->row_axis);
  if (!place_state(call, i)) return refuse_room(array_bytes(&call->outputs[i].array), port->name, error);
  call->values[port->address] = address_of(state->next.whole.data);
  return TG_OK;
}

static tg_status place_outputs(Call *call, int stage, tg_error *error) {
  for (int i = 0; i < call->plan->outputs.count; i++) {
    const OutputBinding *output = &call->outputs[i];
    if (call->plan->outputs.items[i].stage != stage) continue;
    tg_status status = (output->state      ? place_in_stream
                        : output->resident ? place_resident
                                           : place_output)(call, i, error);
    if (!status) status = begin_with_input(call, i, error);
    if (status) return status;
  }
  return save_overwritten(call, stage, error);
}

// ---- A stage ----

static tg_status place_regions(const Call *call, int stage, tg_error *error) {
  DeviceMemory *arena = &call->stages[stage].arena;
  if (reserve_on_device(call, arena, stage_arena_bytes(call, stage), "intermediate results", error))
    return TG_ERROR_MEMORY;
  size_t offset = 0;
  FOR_EACH (region, &call->plan->stages.items[stage].regions) {
    call->values[region->address] = arena->handle + (int64_t)offset;
    offset += region_bytes(call, region);
  }
  return TG_OK;
}

// The inputs' strides may have changed since the sizes were bound, and with them what has to be copied.
static tg_status place_inputs(Call *call, tg_error *error) {
  find_inputs_to_copy(call);
  list_callers_memory(call);
  tg_status status = admit_stage(call, 0, error);
  for (int i = 0; !status && i < call->plan->inputs.count; i++) status = place_input(call, i, error);
  FOR_EACH (variable, &call->plan->variables) {
    if (!status)
      status = variable_place(variable->storage, call->plan->device, &call->values[variable->address], error);
  }
  if (!status) drop_leftovers_over_limit(call);
  return status;
}

tg_status place_stage(Call *call, int stage, tg_error *error) {
  tg_status status = stage == 0 ? place_inputs(call, error) : TG_OK;
  if (!status) status = place_outputs(call, stage, error);
  if (!status) status = place_regions(call, stage, error);
  return status ? status
                : reserve_on_device(call, &call->scratch, stage_scratch_bytes(call, stage), "scratch", error);
}
