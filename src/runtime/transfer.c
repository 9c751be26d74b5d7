// Moves arrays to a device, from it, and within it.
#include "base/array.h"
#include "base/dtype.h"
#include "base/integer.h"
#include "base/memory.h"
#include "runtime/device.h"

tg_array array_part(const tg_array *array, int axis, int64_t first, int64_t end) {
  tg_array part = *array;
  part.sizes[axis] = end - first;
  if (part.data)
    part.data = as_data(address_of(part.data) + first * part.strides[axis] * dtype_bytes(part.dtype));
  return part;
}

// Whether the axes from `first` up to `end` step through memory as one axis would.
static bool steps_evenly(const tg_array *array, int first, int end, int64_t stride) {
  for (int axis = end - 1; axis >= first; stride *= array->sizes[axis--])
    if (array->sizes[axis] != 1 && array->strides[axis] != stride) return false;
  return true;
}

static Runs runs_along(const tg_array *array, int axis) {
  return (Runs){address_of(array->data), (size_t)(array->strides[axis] * dtype_bytes(array->dtype))};
}

// The axes before `axis` have size 1.
static tg_status copy_from_axis(const Device *device, const tg_array *to, const tg_array *from, int axis,
                                tg_error *error) {
  if (device->is_host && array_is_row_major(to)) {
    array_copy_row_major(to->data, from);
    return TG_OK;
  }
  int inner = to->rank;
  size_t run = (size_t)dtype_bytes(to->dtype), bytes = array_bytes(to);
  while (inner && steps_evenly(to, inner - 1, to->rank, 1) && steps_evenly(from, inner - 1, to->rank, 1))
    run *= (size_t)to->sizes[--inner];
  if (!inner) return device_copy(device, address_of(to->data), address_of(from->data), bytes, error);
  int outer = inner - 1;
  if (steps_evenly(to, 0, inner, to->strides[outer]) && steps_evenly(from, 0, inner, from->strides[outer]))
    return device->copy(device, runs_along(to, outer), runs_along(from, outer), run, bytes / run, error);
  tg_status status = TG_OK;
  for (int64_t i = 0; !status && i < to->sizes[axis]; i++) {
    tg_array to_part = array_part(to, axis, i, i + 1), from_part = array_part(from, axis, i, i + 1);
    status = copy_from_axis(device, &to_part, &from_part, axis + 1, error);
  }
  return status;
}

tg_status copy_common_elements(const Device *device, const tg_array *to, const tg_array *from,
                               tg_error *error) {
  tg_array target = *to, source = *from;
  for (int axis = 0; axis < to->rank; axis++)
    target.sizes[axis] = source.sizes[axis] = min_i64(to->sizes[axis], from->sizes[axis]);
  return tg_array_count(&target) ? copy_from_axis(device, &target, &source, 0, error) : TG_OK;
}

static tg_status refuse_room(size_t bytes, tg_error *error) {
  return set_error(error, TG_ERROR_MEMORY, "out of memory: %zu bytes for a row-major copy", bytes);
}

tg_status upload_array(const Device *device, DeviceAddress to, const tg_array *from, tg_error *error) {
  if (device->is_host) {
    array_copy_row_major(as_data(to), from);
    return TG_OK;
  }
  Pages copy = {0};
  size_t bytes = array_bytes(from);
  if (!array_is_row_major(from) && !pages_reserve(&copy, bytes)) return refuse_room(bytes, error);
  if (copy.data) array_copy_row_major(copy.data, from);
  tg_status status = device->write(device, to, copy.data ? copy.data : from->data, bytes, error);
  if (!status) status = device->wait(device, error);
  pages_free(&copy);
  return status;
}

tg_status download_array(const Device *device, void *to, const tg_array *from, tg_error *error) {
  if (device->is_host) {
    array_copy_row_major(to, from);
    return TG_OK;
  }
  DeviceMemory copy = {0};
  size_t bytes = array_bytes(from);
  if (!array_is_row_major(from) && !device_reserve(device, &copy, bytes)) return refuse_room(bytes, error);
  tg_array dense =
      tg_array_wrap(copy.handle ? as_data(copy.handle) : from->data, from->dtype, from->sizes, from->rank);
  tg_status status = copy.handle ? copy_common_elements(device, &dense, from, error) : TG_OK;
  if (!status) status = device->read(device, to, address_of(dense.data), bytes, error);
  if (!status) status = device->wait(device, error);
  device_release(&copy);
  return status;
}
