// Where a plan's buffers lie and its kernels run. Nothing here raises.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tgjit/core.h"

typedef struct Call Call;

// A place in a device's memory: a handle plus an offset in bytes. A device keeps its handles further apart
// than its allocations are long. The CPU's are addresses.
typedef int64_t DeviceAddress;

typedef struct {
  DeviceAddress handle;
  size_t bytes;
} DeviceMemory;

typedef struct {
  // Makes it at least this large, and aligned to a cache line; growing loses the contents. On failure it is
  // left empty.
  bool (*reserve)(DeviceMemory *memory, size_t bytes);
  void (*release)(DeviceMemory *memory);
  // Where kernels find this memory of the host's until the run ends. False when there is no room for it.
  bool (*map)(Call *call, const void *host, size_t bytes, DeviceAddress *address);
  void (*copy)(DeviceAddress to, DeviceAddress from, size_t bytes);
  // Waits for what has been launched. Reading mapped memory into itself brings it up to date.
  void (*read)(void *to, DeviceAddress from, size_t bytes);
  // Decides how a stage runs at the sizes that are bound, and how much scratch that takes.
  void (*divide)(Call *call, int stage);
  tg_status (*launch)(Call *call, int stage, bool profiles, tg_error *error);
} Device;

extern const Device cpu_device;
