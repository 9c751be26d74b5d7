// The public side of devices, and of the arrays that stay on them.
#include "base/array.h"
#include "engine/program/call.h"
#include "jit/devices.h"
#include "tgjit/device.h"

const char *tg_device_name(int index) {
  const char *name = NULL, *description = NULL;
  return device_listed(index, &name, &description) ? name : NULL;
}

const char *tg_device_description(int index) {
  const char *name = NULL, *description = NULL;
  return device_listed(index, &name, &description) ? description : NULL;
}

int tg_device_find(const char *name, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return -1;
  int index = device_index(name);
  trap_leave(&trap);
  return index;
}

const char *tg_program_device(const tg_program *program) {
  return program ? program->plan->device->name : NULL;
}

// ---- Arrays ----

static const Device *try_finding(const char *name, tg_error *error) {
  Trap trap;
  if (TRAPPED(&trap, error)) return NULL;
  const Device *device = device_named(name);
  trap_leave(&trap);
  return device;
}

static tg_status fill(tg_device_array *array, const tg_array *values, tg_error *error) {
  const Device *device = array->memory.device;
  tg_status status = array_validate(values, error);
  if (status) return status;
  if (!device_reserve(device, &array->memory, array_bytes(values)))
    return set_error(error, TG_ERROR_MEMORY, "out of memory on %s: %zu bytes for an array", device->name,
                     array_bytes(values));
  array->array = tg_array_wrap(as_data(array->memory.handle), values->dtype, values->sizes, values->rank);
  return upload_array(device, array->memory.handle, values, error);
}

tg_device_array *tg_device_array_new(const char *device, const tg_array *values, tg_error *error) {
  const Device *found = try_finding(device, error);
  tg_device_array *array = found ? memory_allocate(sizeof *array) : NULL;
  if (found && !array) set_error(error, TG_ERROR_MEMORY, "out of memory");
  if (!array) return NULL;
  *array = (tg_device_array){{.device = found}, tg_array_wrap(NULL, TG_F32, TG_SIZES(0))};
  if (!values || !fill(array, values, error)) return array;
  tg_device_array_free(array);
  return NULL;
}

void tg_device_array_free(tg_device_array *array) {
  if (array) device_release(&array->memory);
  memory_free(array);
}

tg_array tg_device_array_shape(const tg_device_array *array) {
  tg_array shape = array ? array->array : (tg_array){0};
  shape.data = NULL;
  return shape;
}

tg_status tg_device_array_read(const tg_device_array *array, void *data, size_t bytes, tg_error *error) {
  if (!array) return set_error(error, TG_ERROR_ARGUMENT, "the device array is NULL");
  size_t needed = array_bytes(&array->array);
  if (needed && (!data || bytes < needed))
    return set_error(error, TG_ERROR_ARGUMENT, "the array needs %zu bytes, got a buffer of %zu", needed,
                     data ? bytes : 0);
  return download_array(array->memory.device, data, &array->array, error);
}

// ---- Calls ----

static tg_status check_device(tg_call *call, const char *role, const char *name,
                              const tg_device_array *array) {
  const Device *own = call->program->plan->device;
  if (!array)
    return set_error(call_error_to_fill(call), TG_ERROR_ARGUMENT, "%s '%.200s': the device array is NULL",
                     role, name);
  if (array->memory.device == own) return TG_OK;
  return set_error(call_error_to_fill(call), TG_ERROR_ARGUMENT,
                   "%s '%.200s': the array is on %s, and the program on %s", role, name,
                   array->memory.device->name, own->name);
}

tg_status tg_call_set_device_input(tg_call *call, const char *name, const tg_device_array *array) {
  if (!call) return TG_ERROR_ARGUMENT;
  int index = tg_program_find_input(call->program, name);
  if (index < 0) return refuse_name(call, "input", name);
  tg_status status = check_device(call, "input", name, array);
  if (status || (status = tg_call_set_input_at(call, index, array->array))) return status;
  call->call.inputs[index].is_on_device = true;
  call->call.inputs[index].resident = array;
  return TG_OK;
}

tg_status tg_call_set_device_output(tg_call *call, const char *name, tg_device_array *array) {
  if (!call) return TG_ERROR_ARGUMENT;
  int index = tg_program_find_output(call->program, name);
  if (index < 0) return refuse_name(call, "output", name);
  if (call->call.outputs[index].state)
    return refuse_carried(call, "output", tg_program_output(call->program, index));
  tg_status status = check_device(call, "output", name, array);
  if (status || (status = tg_call_set_output_at(call, index, NULL, 0))) return status;
  call->call.outputs[index].resident = array;
  return TG_OK;
}
