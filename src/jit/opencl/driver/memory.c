// An OpenCL device's buffers, and transfers to, from and among them.
#include "base/memory.h"
#include "base/integer.h"
#include "jit/opencl/driver/driver.h"

// Every handle has this bit, which no address of the host's has.
enum { NUMBER_BITS = 22, FIRST_ENTRIES = 256 };

static int number_of(DeviceAddress address) {
  return (int)((uint64_t)address >> OFFSET_BITS & (bit(NUMBER_BITS) - 1));
}

ClBuffer buffer_of(const OpenclDevice *device, DeviceAddress address) {
  return address ? device->buffers[number_of(address)].buffer : NULL;
}

static ClBuffer find_buffer(OpenclDevice *device, DeviceAddress address) {
  pthread_mutex_lock(&device->lock);
  ClBuffer buffer = buffer_of(device, address);
  pthread_mutex_unlock(&device->lock);
  return buffer;
}

// The list of free entries ends at the table's size.
static bool grow_table(OpenclDevice *device) {
  int count = max_int(2 * device->buffer_count, FIRST_ENTRIES);
  BufferEntry *entries =
      (uint64_t)count <= bit(NUMBER_BITS) ? memory_allocate((size_t)count * sizeof *entries) : NULL;
  if (!entries) return false;
  for (int i = 0; i < count; i++)
    entries[i] = i < device->buffer_count ? device->buffers[i] : (BufferEntry){.next_free = i + 1};
  memory_free(device->buffers);
  device->buffers = entries;
  device->buffer_count = count;
  return true;
}

// 0 when memory runs out.
static DeviceAddress handle_for(OpenclDevice *device, ClBuffer buffer) {
  DeviceAddress handle = 0;
  pthread_mutex_lock(&device->lock);
  if (device->first_free < device->buffer_count || grow_table(device)) {
    int number = device->first_free;
    device->first_free = device->buffers[number].next_free;
    device->buffers[number].buffer = buffer;
    handle = (DeviceAddress)((bit(NUMBER_BITS) | (uint64_t)number) << OFFSET_BITS);
  }
  pthread_mutex_unlock(&device->lock);
  return handle;
}

// Drivers allocate at first use. That is made to be now, while a failure still costs nothing.
static ClBuffer allocate(const OpenclDevice *device, size_t bytes) {
  static const char zero = 0;
  ClStatus status = 0;
  if (bytes >= bit(OFFSET_BITS) || opencl_is_inherited()) return NULL;
  ClBuffer buffer = cl.CreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &status);
  if (!buffer || !cl.EnqueueWriteBuffer(device->queue, buffer, false, 0, 1, &zero, 0, NULL, NULL))
    return buffer;
  cl.ReleaseMemObject(buffer);
  return NULL;
}

bool opencl_reserve(DeviceMemory *memory, size_t bytes) {
  if (memory->handle && memory->bytes >= bytes) return true;
  OpenclDevice *device = opencl_of(memory->device);
  bytes = bytes ? memory->bytes + pages_growth(memory->bytes, bytes) : 1;
  device_release(memory);
  ClBuffer buffer = allocate(device, bytes);
  memory->handle = buffer ? handle_for(device, buffer) : 0;
  memory->bytes = memory->handle ? bytes : 0;
  if (buffer && !memory->handle) cl.ReleaseMemObject(buffer);
  return memory->handle;
}

// The driver keeps the buffer until the work that is queued on it has ended.
void opencl_release(DeviceMemory *memory) {
  OpenclDevice *device = opencl_of(memory->device);
  int number = number_of(memory->handle);
  *memory = (DeviceMemory){.device = memory->device};
  if (opencl_is_inherited()) return;
  pthread_mutex_lock(&device->lock);
  ClBuffer buffer = device->buffers[number].buffer;
  device->buffers[number].next_free = device->first_free;
  device->first_free = number;
  pthread_mutex_unlock(&device->lock);
  cl.ReleaseMemObject(buffer);
}

// ---- Transfers ----

tg_status opencl_write(const Device *device, DeviceAddress to, const void *from, size_t bytes,
                       tg_error *error) {
  OpenclDevice *own = opencl_of(device);
  if (!bytes || opencl_is_inherited()) return opencl_check_process(error);
  ClStatus status = cl.EnqueueWriteBuffer(own->queue, find_buffer(own, to), false, offset_of(to), bytes, from,
                                          0, NULL, NULL);
  return opencl_report(own, status, "take data", error);
}

tg_status opencl_read(const Device *device, void *to, DeviceAddress from, size_t bytes, tg_error *error) {
  OpenclDevice *own = opencl_of(device);
  if (!bytes || opencl_is_inherited()) return opencl_check_process(error);
  ClStatus status = cl.EnqueueReadBuffer(own->queue, find_buffer(own, from), false, offset_of(from), bytes,
                                         to, 0, NULL, NULL);
  return opencl_report(own, status, "return data", error);
}

static ClStatus copy_runs(OpenclDevice *device, Runs to, Runs from, size_t bytes, size_t count) {
  ClBuffer source = find_buffer(device, from.start), target = find_buffer(device, to.start);
  size_t read = offset_of(from.start), written = offset_of(to.start);
  if (count == 1)
    return cl.EnqueueCopyBuffer(device->queue, source, target, read, written, bytes, 0, NULL, NULL);
  return cl.EnqueueCopyBufferRect(device->queue, source, target, (size_t[]){read, 0, 0},
                                  (size_t[]){written, 0, 0}, (size_t[]){bytes, count, 1}, from.pitch, 0,
                                  to.pitch, 0, 0, NULL, NULL);
}

tg_status opencl_copy(const Device *device, Runs to, Runs from, size_t bytes, size_t count, tg_error *error) {
  if (!bytes || !count || to.start == from.start || opencl_is_inherited()) return opencl_check_process(error);
  return opencl_report(opencl_of(device), copy_runs(opencl_of(device), to, from, bytes, count), "copy data",
                       error);
}

tg_status opencl_wait(const Device *device, tg_error *error) {
  if (opencl_is_inherited()) return opencl_check_process(error);
  return opencl_report(opencl_of(device), cl.Finish(opencl_of(device)->queue), "finish its work", error);
}
