#include "jit/devices.h"

#include <stdlib.h>
#include <string.h>

#include "jit/opencl/opencl.h"

#ifdef TGJIT_CPU_BACKEND
#include "jit/cpu/cpu.h"

enum { CPU_COUNT = 1 };

const Backend *backend_named(Arena *arena, const char *cpu) {
  return cpu_backend(arena, target_detect(arena, cpu));
}
#else
enum { CPU_COUNT = 0 };

const Backend *backend_named(Arena *arena, const char *cpu) {
  (void)arena, (void)cpu;
  raise_error(TG_ERROR_UNSUPPORTED,
              "this build of tgjit cannot compile for the CPU; use the device 'opencl'");
}
#endif

bool device_listed(int index, const char **name, const char **description) {
  *name = cpu_device.name;
  *description = "this machine's processor, through LLVM";
  if (index < CPU_COUNT) return index >= 0;
  const OpenclDevice *device = opencl_listed(index - CPU_COUNT);
  if (device) *name = device->device.name;
  if (device) *description = device->description;
  return device;
}

static const char *name_or_default(const char *name) {
  if (!name) name = getenv("TGJIT_DEVICE");
  return name && *name ? name : CPU_COUNT ? "cpu" : "opencl";
}

// Among OpenCL's, or -1 for the CPU.
static int opencl_number(const char *name) {
  enum { MOST_DIGITS = 4 };
  const char prefix[] = "opencl:";
  if (strcmp(name, "cpu") == 0) return -1;
  if (strcmp(name, "opencl") == 0) return 0;
  const char *digits = strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : "";
  if (!*digits || digits[strspn(digits, "0123456789")] || strlen(digits) > MOST_DIGITS)
    raise_error(TG_ERROR_ARGUMENT, "there is no device '%.100s'; names are like cpu, opencl and opencl:1",
                name);
  return (int)strtol(digits, NULL, 10);
}

int device_index(const char *name) {
  int number = opencl_number(name_or_default(name));
  if (number < 0 && !CPU_COUNT) backend_named(NULL, NULL);
  if (number >= 0) opencl_open(number);
  return number + CPU_COUNT;
}

const Device *device_named(const char *name) {
  int number = device_index(name) - CPU_COUNT;
  return number < 0 ? &cpu_device : &opencl_open(number)->device;
}

const Backend *backend_for(Arena *arena, const char *device, const char *cpu) {
  int number = opencl_number(name_or_default(device || !cpu ? device : "cpu"));
  if (number < 0) return backend_named(arena, cpu ? cpu : getenv("TGJIT_CPU"));
  if (cpu)
    raise_error(TG_ERROR_ARGUMENT, "the processor '%.100s' is for the device 'cpu', not '%.100s'", cpu,
                device);
  return opencl_backend(arena, opencl_open(number));
}
