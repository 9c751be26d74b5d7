// Finds this machine's OpenCL devices, and opens each when it is first used.
#include <inttypes.h>
#include <stdio.h>

#include "base/integer.h"
#include "jit/opencl/driver/driver.h"
#include "runtime/forks.h"

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64, TEXT_BYTES = 1024 };

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static struct {
  _Atomic(bool) is_made;
  unsigned generation;
  const char *why_none;
  int count;
  OpenclDevice devices[MOST_DEVICES];
} list;

// Answers of 32 bits fill the low half, since every machine that tgjit runs on is little-endian.
static uint64_t number_of(ClDevice id, uint32_t question) {
  uint64_t answer = 0;
  cl.GetDeviceInfo(id, question, sizeof answer, &answer, NULL);
  return answer;
}

static void describe(OpenclDevice *device, ClPlatform platform) {
  char model[TEXT_BYTES] = "", driver[TEXT_BYTES] = "", maker[TEXT_BYTES] = "", version[TEXT_BYTES] = "";
  cl.GetDeviceInfo(device->id, CL_DEVICE_NAME, sizeof model, model, NULL);
  cl.GetDeviceInfo(device->id, CL_DRIVER_VERSION, sizeof driver, driver, NULL);
  cl.GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof maker, maker, NULL);
  cl.GetPlatformInfo(platform, CL_PLATFORM_VERSION, sizeof version, version, NULL);
  snprintf(device->name, sizeof device->name, "opencl:%d", list.count);
  snprintf(device->driver, sizeof device->driver, "%.120s, %.60s, %.200s", model, driver, version);
  snprintf(device->description, sizeof device->description,
           "%.120s (%.80s %.60s), %d units, %" PRIu64 " MB%s", model, maker, driver, device->units,
           number_of(device->id, CL_DEVICE_GLOBAL_MEM_SIZE) >> 20, device->has_doubles ? "" : ", no f64");
}

static void add_device(ClPlatform platform, ClDevice id) {
  OpenclDevice *device = &list.devices[list.count];
  uint64_t type = number_of(id, CL_DEVICE_TYPE);
  *device = (OpenclDevice){
      {device->name, false, opencl_reserve, opencl_release, opencl_write, opencl_read, opencl_copy,
       opencl_wait, opencl_divide, opencl_launch, opencl_finish},
      .is_cpu = (type & CL_DEVICE_TYPE_CPU) && !(type & CL_DEVICE_TYPE_GPU),
      .has_doubles = number_of(id, CL_DEVICE_DOUBLE_FP_CONFIG),
      .rounds_division = number_of(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
      .units = (int)number_of(id, CL_DEVICE_MAX_COMPUTE_UNITS),
      .most_items = (int)number_of(id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
      .local_bytes = (int64_t)number_of(id, CL_DEVICE_LOCAL_MEM_SIZE),
      .id = id,
      .lock = PTHREAD_MUTEX_INITIALIZER};
  describe(device, platform);
  list.count++;
}

static bool is_listed(ClDevice id) {
  for (int i = 0; i < list.count; i++)
    if (list.devices[i].id == id) return true;
  return false;
}

static void add_devices(ClPlatform platform, uint64_t type) {
  ClDevice ids[MOST_DEVICES];
  uint32_t count = 0;
  if (cl.GetDeviceIDs(platform, type, MOST_DEVICES, ids, &count)) return;
  for (int i = 0; i < min_i64(count, MOST_DEVICES) && list.count < MOST_DEVICES; i++)
    if (!is_listed(ids[i])) add_device(platform, ids[i]);
}

static void find_devices(void) {
  static const uint64_t types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU};
  list.generation = forks_generation();
  if ((list.why_none = cl_load())) return;
  list.why_none = "the OpenCL loader finds no driver with a device";
  ClPlatform platforms[MOST_PLATFORMS];
  uint32_t count = 0;
  if (cl.GetPlatformIDs(MOST_PLATFORMS, platforms, &count)) return;
  for (int type = 0; type < COUNT_OF(types); type++)
    for (int i = 0; i < min_i64(count, MOST_PLATFORMS); i++) add_devices(platforms[i], types[type]);
}

const OpenclDevice *opencl_listed(int number) {
  lock_without_forks(&opening);
  if (!list.is_made) find_devices();
  list.is_made = true;
  unlock_and_allow_forks(&opening);
  return number >= 0 && number < list.count ? &list.devices[number] : NULL;
}

// What has succeeded stays, for the next attempt.
static ClStatus open_once(OpenclDevice *device) {
  ClStatus status = 0;
  if (!device->context) device->context = cl.CreateContext(NULL, 1, &device->id, NULL, NULL, &status);
  if (!status && !device->queue)
    device->queue = cl.CreateCommandQueue(device->context, device->id, 0, &status);
  if (!status && !device->timed_queue)
    device->timed_queue =
        cl.CreateCommandQueue(device->context, device->id, CL_QUEUE_PROFILING_ENABLE, &status);
  return status;
}

OpenclDevice *opencl_open(int number) {
  OpenclDevice *device = (OpenclDevice *)opencl_listed(number);
  if (!device && !list.count)
    raise_error(TG_ERROR_UNSUPPORTED, "there is no OpenCL device: %s", list.why_none);
  if (!device)
    raise_error(TG_ERROR_UNSUPPORTED, "there is no device opencl:%d; the last is %s", number,
                list.devices[list.count - 1].name);
  tg_error error;
  if (opencl_check_process(&error)) raise_again(&error);
  lock_without_forks(&opening);
  ClStatus status = open_once(device);
  unlock_and_allow_forks(&opening);
  if (opencl_report(device, status, "open", &error)) raise_again(&error);
  return device;
}

bool opencl_is_inherited(void) { return list.generation != forks_generation(); }

tg_status opencl_check_process(tg_error *error) {
  if (!opencl_is_inherited()) return TG_OK;
  return set_error(
      error, TG_ERROR_UNSUPPORTED,
      "OpenCL was in use before this process was forked, and cannot run in it; fork first, or spawn");
}

tg_status opencl_report(const OpenclDevice *device, ClStatus status, const char *doing, tg_error *error) {
  if (!status) return TG_OK;
  bool lacks_room = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
                    status == CL_OUT_OF_HOST_MEMORY;
  return set_error(error, lacks_room ? TG_ERROR_MEMORY : TG_ERROR_INTERNAL, "%s %s to %s (OpenCL error %d)",
                   device->name, lacks_room ? "lacks the memory" : "failed", doing, status);
}
