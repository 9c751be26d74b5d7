// The back end for OpenCL's devices:
//
//   tuning.c    the sizes of work-groups and tiles
//   prepare.c   convolutions as products, long sorts in two, and weights in rows (turn.c)
//   schedule/   from groups to the loop IR
//   print.c     from there to OpenCL C
//   driver/     finding devices, and running that on them
#pragma once

#include "jit/backend.h"
#include "jit/opencl/driver/driver.h"
#include "jit/opencl/tuning.h"

const Backend *opencl_backend(Arena *arena, const OpenclDevice *device);
// For tests: one that keeps to these limits, whatever the device could do.
const Backend *opencl_backend_with(Arena *arena, const OpenclDevice *device, Tuning tuning, bool has_doubles);
