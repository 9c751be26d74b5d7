// The part of OpenCL 1.2 that tgjit calls. The loader is opened on first need, so neither building nor
// running on the CPU needs it, or its headers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "tgjit/core.h"

typedef struct ClPlatform *ClPlatform;
typedef struct ClDevice *ClDevice;
typedef struct ClContext *ClContext;
typedef struct ClQueue *ClQueue;
typedef struct ClBuffer *ClBuffer;
typedef struct ClProgram *ClProgram;
typedef struct ClKernel *ClKernel;
typedef struct ClEvent *ClEvent;
typedef int32_t ClStatus;

enum {
  CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
  CL_OUT_OF_RESOURCES = -5,
  CL_OUT_OF_HOST_MEMORY = -6,

  CL_DEVICE_TYPE_CPU = 1 << 1,
  CL_DEVICE_TYPE_GPU = 1 << 2,
  CL_DEVICE_TYPE_ACCELERATOR = 1 << 3,
  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7,
  CL_QUEUE_PROFILING_ENABLE = 1 << 1,
  CL_MEM_READ_WRITE = 1 << 0,

  CL_PLATFORM_VERSION = 0x0901,
  CL_PLATFORM_NAME = 0x0902,
  CL_DEVICE_TYPE = 0x1000,
  CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
  CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
  CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
  CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
  CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
  CL_DEVICE_NAME = 0x102B,
  CL_DRIVER_VERSION = 0x102D,
  CL_DEVICE_DOUBLE_FP_CONFIG = 0x1032,
  CL_PROGRAM_BINARY_SIZES = 0x1165,
  CL_PROGRAM_BINARIES = 0x1166,
  CL_PROGRAM_BUILD_LOG = 0x1183,
  CL_PROFILING_COMMAND_START = 0x1282,
  CL_PROFILING_COMMAND_END = 0x1283,
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CL_ANSWER uint32_t, size_t, void *, size_t *    // what is asked; room, answer, its bytes
#define CL_EVENTS uint32_t, const ClEvent *, ClEvent *  // those to wait for; its own

// X(result, name without "cl", parameters)
// clang-format off
#define CL_FUNCTIONS(X)                                                                                      \
  X(ClStatus,  GetPlatformIDs,          uint32_t, ClPlatform *, uint32_t *)                                  \
  X(ClStatus,  GetPlatformInfo,         ClPlatform, CL_ANSWER)                                               \
  X(ClStatus,  GetDeviceIDs,            ClPlatform, uint64_t, uint32_t, ClDevice *, uint32_t *)              \
  X(ClStatus,  GetDeviceInfo,           ClDevice, CL_ANSWER)                                                 \
  X(ClContext, CreateContext,           const intptr_t *, uint32_t, const ClDevice *, void *, void *,        \
                                        ClStatus *)                                                          \
  X(ClQueue,   CreateCommandQueue,      ClContext, ClDevice, uint64_t, ClStatus *)                           \
  X(ClBuffer,  CreateBuffer,            ClContext, uint64_t, size_t, void *, ClStatus *)                     \
  X(ClStatus,  ReleaseMemObject,        ClBuffer)                                                            \
  X(ClProgram, CreateProgramWithSource, ClContext, uint32_t, const char **, const size_t *, ClStatus *)      \
  X(ClProgram, CreateProgramWithBinary, ClContext, uint32_t, const ClDevice *, const size_t *,               \
                                        const void **, ClStatus *, ClStatus *)                               \
  X(ClStatus,  BuildProgram,            ClProgram, uint32_t, const ClDevice *, const char *, void *, void *) \
  X(ClStatus,  GetProgramInfo,          ClProgram, CL_ANSWER)                                                \
  X(ClStatus,  GetProgramBuildInfo,     ClProgram, ClDevice, CL_ANSWER)                                      \
  X(ClStatus,  ReleaseProgram,          ClProgram)                                                           \
  X(ClKernel,  CreateKernel,            ClProgram, const char *, ClStatus *)                                 \
  X(ClStatus,  SetKernelArg,            ClKernel, uint32_t, size_t, const void *)                            \
  X(ClStatus,  ReleaseKernel,           ClKernel)                                                            \
  X(ClStatus,  EnqueueNDRangeKernel,    ClQueue, ClKernel, uint32_t, const size_t *, const size_t *,         \
                                        const size_t *, CL_EVENTS)                                           \
  X(ClStatus,  EnqueueReadBuffer,       ClQueue, ClBuffer, uint32_t, size_t, size_t, void *, CL_EVENTS)      \
  X(ClStatus,  EnqueueWriteBuffer,      ClQueue, ClBuffer, uint32_t, size_t, size_t, const void *, CL_EVENTS)\
  X(ClStatus,  EnqueueCopyBuffer,       ClQueue, ClBuffer, ClBuffer, size_t, size_t, size_t, CL_EVENTS)      \
  X(ClStatus,  EnqueueCopyBufferRect,   ClQueue, ClBuffer, ClBuffer, const size_t *, const size_t *,         \
                                        const size_t *, size_t, size_t, size_t, size_t, CL_EVENTS)           \
  X(ClStatus,  WaitForEvents,           uint32_t, const ClEvent *)                                           \
  X(ClStatus,  GetEventProfilingInfo,   ClEvent, CL_ANSWER)                                                  \
  X(ClStatus,  ReleaseEvent,            ClEvent)                                                             \
  X(ClStatus,  Finish,                  ClQueue)
// clang-format on

typedef struct {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
  CL_FUNCTIONS(X)
#undef X
} ClApi;
// NOLINTEND(bugprone-macro-parentheses)

// Filled by cl_load.
extern ClApi cl;

// Once a process. Returns why it failed, or NULL.
const char *cl_load(void);
