// Where a plan's buffers lie and its kernels run. Nothing here raises.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tgjit/core.h"

typedef struct Call Call;
typedef struct Device Device;

// A place in a device's memory: a handle plus an offset in bytes. A device keeps its handles further apart
// than its allocations are long. The CPU's are addresses, and no other's can be taken for one.
typedef int64_t DeviceAddress;

// So a tg_array can describe elements on a device, though only the CPU's can be read through it.
static inline void *as_data(DeviceAddress address) { return (void *)(uintptr_t)address; }
static inline DeviceAddress address_of(const void *data) { return (DeviceAddress)(uintptr_t)data; }

// A zeroed one is empty.
typedef struct {
  const Device *device;
  DeviceAddress handle;
  size_t bytes;
} DeviceMemory;

// Runs of bytes whose starts are `pitch` apart.
typedef struct {
  DeviceAddress start;
  size_t pitch;
} Runs;

// Transfers and launches happen in order, and may only have ended once the device has been waited for. Until
// then they borrow the host's memory.
struct Device {
  const char *name;
  bool is_host;  // its kernels reach the host's memory in place
  // Makes it at least this large, and aligned to a cache line; growing loses the contents. On failure it is
  // left empty.
  bool (*reserve)(DeviceMemory *memory, size_t bytes);
  void (*release)(DeviceMemory *memory);
  tg_status (*write)(const Device *device, DeviceAddress to, const void *from, size_t bytes, tg_error *error);
  tg_status (*read)(const Device *device, void *to, DeviceAddress from, size_t bytes, tg_error *error);
  tg_status (*copy)(const Device *device, Runs to, Runs from, size_t bytes, size_t count, tg_error *error);
  tg_status (*wait)(const Device *device, tg_error *error);
  // Decides how a stage runs at the sizes that are bound, and how much scratch that takes.
  void (*divide)(Call *call, int stage);
  tg_status (*launch)(Call *call, int stage, bool profiles, tg_error *error);
  // Waits, and reports what the call's kernels have met and its launches could not yet know.
  tg_status (*finish)(Call *call, tg_error *error);
};

extern const Device cpu_device;

static inline bool device_reserve(const Device *device, DeviceMemory *memory, size_t bytes) {
  memory->device = device;
  return device->reserve(memory, bytes);
}

static inline void device_release(DeviceMemory *memory) {
  if (memory->handle) memory->device->release(memory);
}

static inline tg_status device_copy(const Device *device, DeviceAddress to, DeviceAddress from, size_t bytes,
                                    tg_error *error) {
  return device->copy(device, (Runs){to, bytes}, (Runs){from, bytes}, bytes, 1, error);
}

// ---- Arrays (transfer.c) ----

// Copies the elements that both have. They have one dtype and rank, and are parts of row-major blocks on the
// device. On the CPU `from` may have any strides.
tg_status copy_common_elements(const Device *device, const tg_array *to, const tg_array *from,
                               tg_error *error);
// These two wait. The first writes any array of the host's in row-major order, and the second reads a part of
// a row-major block into that order.
tg_status upload_array(const Device *device, DeviceAddress to, const tg_array *from, tg_error *error);
tg_status download_array(const Device *device, void *to, const tg_array *from, tg_error *error);
// The part of an array from `first` up to `end` along an axis.
tg_array array_part(const tg_array *array, int axis, int64_t first, int64_t end);
