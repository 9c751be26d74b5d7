// Has the driver compile kernels, each as a program of its own, so that each has its own entry in the cache.
#include <stdatomic.h>

#include "base/integer.h"
#include "jit/opencl/driver/driver.h"
#include "runtime/forks.h"

// Some drivers would print their warnings.
static const char *options_for(const OpenclDevice *device) {
  return device->rounds_division ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                                 : "-cl-std=CL1.2 -w";
}

static void release_program(void *program) {
  if (!opencl_is_inherited()) cl.ReleaseProgram(program);
}

static void release_kernel(void *kernel) {
  if (!opencl_is_inherited()) cl.ReleaseKernel(kernel);
}

// ---- From source ----

typedef struct {
  const Build *build;
  ClProgram program;
  ClStatus status;
  size_t binary_bytes;
} Job;

typedef struct {
  const OpenclDevice *device;
  Job *jobs;
  int count;
  atomic_int next;
} Queue;

// Some drivers do most of their work only when the binary is asked for.
static void run_job(const OpenclDevice *device, Job *job) {
  const char *source = job->build->source;
  job->program = cl.CreateProgramWithSource(device->context, 1, &source, NULL, &job->status);
  if (!job->status)
    job->status = cl.BuildProgram(job->program, 1, &device->id, options_for(device), NULL, NULL);
  if (!job->status)
    job->status =
        cl.GetProgramInfo(job->program, CL_PROGRAM_BINARY_SIZES, sizeof(size_t), &job->binary_bytes, NULL);
}

static void *work(void *argument) {
  Queue *queue = argument;
  for (int i = 0; (i = atomic_fetch_add(&queue->next, 1)) < queue->count;)
    run_job(queue->device, &queue->jobs[i]);
  return NULL;
}

static void run_jobs(Arena *arena, Queue *queue, int threads) {
  pthread_t *helpers = NEW_ARRAY(arena, pthread_t, threads);
  int started = 0;
  forks_hold_off();
  while (started < threads - 1 && pthread_create(&helpers[started], NULL, work, queue) == 0) started++;
  work(queue);
  while (started) pthread_join(helpers[--started], NULL);
  forks_allow();
}

static void release_programs(void *argument) {
  const Queue *queue = argument;
  for (int i = 0; i < queue->count; i++)
    if (queue->jobs[i].program) release_program(queue->jobs[i].program);
}

static _Noreturn void raise_failure(Arena *arena, const OpenclDevice *device, const Job *job) {
  size_t bytes = 0;
  if (job->program) cl.GetProgramBuildInfo(job->program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
  char *log = NEW_ARRAY(arena, char, bytes + 1);
  if (bytes) cl.GetProgramBuildInfo(job->program, device->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
  tg_error error;
  opencl_report(device, job->status, "compile a kernel", &error);
  raise_error(error.code, "%.200s: %.700s", error.message, log);
}

void opencl_build(Arena *arena, const OpenclDevice *device, Build *builds, int count, int threads) {
  Queue *queue = NEW(arena, Queue);
  *queue = (Queue){device, NEW_ARRAY(arena, Job, count), count, 0};
  for (int i = 0; i < count; i++) queue->jobs[i].build = &builds[i];
  arena_defer(arena, release_programs, queue);
  run_jobs(arena, queue, (int)clamp_i64(count, 1, threads));
  for (int i = 0; i < count; i++) {
    Job *job = &queue->jobs[i];
    char *binary = NEW_ARRAY(arena, char, job->binary_bytes);
    if (!job->status)
      job->status =
          cl.GetProgramInfo(job->program, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary, NULL);
    if (job->status) raise_failure(arena, device, job);
    builds[i].binary = binary;
    builds[i].binary_bytes = job->binary_bytes;
  }
}

// ---- From a binary ----

ClKernel opencl_load(Arena *owner, const OpenclDevice *device, const Build *build) {
  ClStatus status = 0;
  const void *binary = build->binary;
  ClProgram program = cl.CreateProgramWithBinary(device->context, 1, &device->id, &build->binary_bytes,
                                                 &binary, NULL, &status);
  if (program) arena_defer(owner, release_program, program);
  if (!status) status = cl.BuildProgram(program, 1, &device->id, options_for(device), NULL, NULL);
  ClKernel kernel = status ? NULL : cl.CreateKernel(program, build->name, &status);
  tg_error error;
  if (opencl_report(device, status, "load a kernel", &error)) raise_again(&error);
  arena_defer(owner, release_kernel, kernel);
  return kernel;
}
