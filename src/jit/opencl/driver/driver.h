// OpenCL's devices, as the runtime and the back end see them:
//
//   api.c      the loader
//   devices.c  finding and opening them
//   memory.c   buffers and transfers
//   build.c    from OpenCL C to kernels that can be launched
//   launch.c   a stage's steps
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "jit/opencl/driver/api.h"
#include "runtime/device.h"

// A handle is the number of a buffer, above the bits of an offset.
enum { OFFSET_BITS = 40 };

typedef union {
  ClBuffer buffer;
  int next_free;
} BufferEntry;

// It lasts as long as the process. All calls share its one queue, which keeps their work in order.
typedef struct {
  Device device;
  char name[24], description[400];
  char driver[400];  // all that decides what a source becomes
  bool is_cpu, has_doubles, rounds_division;
  int units, most_items;
  int64_t local_bytes;

  ClDevice id;
  ClContext context;
  ClQueue queue, timed_queue;
  pthread_mutex_t lock;  // for the arguments of kernels, and what follows
  BufferEntry *buffers;
  int buffer_count, first_free;
} OpenclDevice;

static inline OpenclDevice *opencl_of(const Device *device) { return (OpenclDevice *)device; }

// NULL past the last. It need not be open.
const OpenclDevice *opencl_listed(int number);
// Raises.
OpenclDevice *opencl_open(int number);
// A driver does not survive a fork, and would hang in the child.
bool opencl_is_inherited(void);
tg_status opencl_check_process(tg_error *error);
// TG_OK for a status of 0.
tg_status opencl_report(const OpenclDevice *device, ClStatus status, const char *doing, tg_error *error);

// ---- Memory ----

bool opencl_reserve(DeviceMemory *memory, size_t bytes);
void opencl_release(DeviceMemory *memory);
tg_status opencl_write(const Device *device, DeviceAddress to, const void *from, size_t bytes,
                       tg_error *error);
tg_status opencl_read(const Device *device, void *to, DeviceAddress from, size_t bytes, tg_error *error);
tg_status opencl_copy(const Device *device, Runs to, Runs from, size_t bytes, size_t count, tg_error *error);
tg_status opencl_wait(const Device *device, tg_error *error);

static inline size_t offset_of(DeviceAddress address) {
  return (size_t)address & (((size_t)1 << OFFSET_BITS) - 1);
}
// With the lock held. NULL for an address of 0.
ClBuffer buffer_of(const OpenclDevice *device, DeviceAddress address);

// ---- Kernels ----

// A kernel takes a buffer for each argument that is an address; then the call's Fault, if it uses that; and
// then a struct of longs: each argument's value or offset, and the counters of loops.
enum { MOST_KERNEL_VALUES = 4000 };

typedef struct {
  int argument_count, counter_count, work_items;
  const bool *is_address;
  bool uses_fault;
} Signature;

typedef struct {
  ClKernel kernel;
  Signature signature;
} LoadedKernel;

typedef struct {
  const char *name, *source;
  const void *binary;
  size_t binary_bytes;
  ClKernel kernel;
} Build;

// Both raise, and use up to `threads` threads. The first gives each source its binary, in `arena`. The second
// gives each binary, which has no source, its kernel.
void opencl_build(Arena *arena, const OpenclDevice *device, Build *builds, int count, int threads);
void opencl_load(Arena *owner, const OpenclDevice *device, Build *builds, int count, int threads);

void opencl_divide(Call *call, int stage);
tg_status opencl_launch(Call *call, int stage, bool profiles, tg_error *error);
tg_status opencl_finish(Call *call, tg_error *error);
