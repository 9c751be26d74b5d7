// Finds devices and their back ends by name, as tgjit/device.h has the names. All but the first raise.
#pragma once

#include "jit/backend.h"

// Those of this build and this machine. False past the last.
bool device_listed(int index, const char **name, const char **description);
int device_index(const char *name);
const Device *device_named(const char *name);

// `cpu` is a processor's name, and asks for the CPU unless `device` says otherwise. Either may be NULL.
const Backend *backend_for(Arena *arena, const char *device, const char *cpu);
// The CPU's. NULL is this machine's processor.
const Backend *backend_named(Arena *arena, const char *cpu);
