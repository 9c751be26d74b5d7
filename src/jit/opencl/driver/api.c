#include "jit/opencl/driver/api.h"

#include <dlfcn.h>

ClApi cl;

const char *cl_load(void) {
  // A tool that stands between programs and the loader, as Oclgrind does, has its functions loaded already.
  void *library = RTLD_DEFAULT;
  if (!dlsym(library, "clGetPlatformIDs") && !(library = dlopen("libOpenCL.so.1", RTLD_NOW)))
    return "the OpenCL loader, libOpenCL.so.1, is not installed (on Debian: ocl-icd-libopencl1)";
#define X(result, name, ...)                                        \
  if (!(cl.name = (__typeof__(cl.name))dlsym(library, "cl" #name))) \
    return "the OpenCL loader lacks "                               \
           "cl" #name;
  CL_FUNCTIONS(X)
#undef X
  return NULL;
}
