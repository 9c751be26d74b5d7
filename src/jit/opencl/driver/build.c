// Has the driver compile kernels, each as a program of its own, so that each has its own entry in the cache.
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "base/integer.h"
#include "jit/opencl/driver/driver.h"
#include "runtime/forks.h"

typedef struct {
  char text[160];
} Options;

// Some drivers would print their warnings. PoCL makes a binary of whatever lies in a folder that it names
// after the source and the options, so a build that another process had half done would damage it.
static Options options_for(const OpenclDevice *device, const Build *build) {
  Options options;
  int length = snprintf(options.text, sizeof options.text, "-cl-std=CL1.2 -w%s",
                        device->rounds_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  uint64_t own = 0;
  if (build->source && strstr(device->driver, "PoCL") && getrandom(&own, sizeof own, 0) > 0)
    snprintf(options.text + length, sizeof options.text - (size_t)length, " -DBUILD=%" PRIu64, own);
  return options;
}

static void release_kernel(void *kernel) {
  if (!opencl_is_inherited()) cl.ReleaseKernel(kernel);
}

// ---- Programs, on several threads ----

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

// Some drivers do most of their work only when the binary is asked for, and others when they are given it.
static void run_job(const OpenclDevice *device, Job *job) {
  Build build = *job->build;
  job->program = build.source
                     ? cl.CreateProgramWithSource(device->context, 1, &build.source, NULL, &job->status)
                     : cl.CreateProgramWithBinary(device->context, 1, &device->id, &build.binary_bytes,
                                                  &build.binary, NULL, &job->status);
  if (!job->status)
    job->status = cl.BuildProgram(job->program, 1, &device->id, options_for(device, &build).text, NULL, NULL);
  if (!job->status && build.source)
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
    if (queue->jobs[i].program) cl.ReleaseProgram(queue->jobs[i].program);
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

// The programs last as long as `arena`.
static Job *build_programs(Arena *arena, const OpenclDevice *device, const Build *builds, int count,
                           int threads) {
  Queue *queue = NEW(arena, Queue);
  *queue = (Queue){device, NEW_ARRAY(arena, Job, count), count, 0};
  for (int i = 0; i < count; i++) queue->jobs[i].build = &builds[i];
  arena_defer(arena, release_programs, queue);
  run_jobs(arena, queue, (int)clamp_i64(count, 1, threads));
  return queue->jobs;
}

// ---- What they give ----

void opencl_build(Arena *arena, const OpenclDevice *device, Build *builds, int count, int threads) {
  Arena *scratch = arena_child(arena);
  Job *jobs = build_programs(scratch, device, builds, count, threads);
  for (int i = 0; i < count; i++) {
    Job *job = &jobs[i];
    char *binary = NEW_ARRAY(arena, char, job->binary_bytes);
    if (!job->status)
      job->status =
          cl.GetProgramInfo(job->program, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary, NULL);
    if (job->status) raise_failure(scratch, device, job);
    builds[i].binary = binary;
    builds[i].binary_bytes = job->binary_bytes;
  }
  arena_free(scratch);
}

// A kernel holds its program.
void opencl_load(Arena *owner, const OpenclDevice *device, Build *builds, int count, int threads) {
  Arena *scratch = arena_child(owner);
  Job *jobs = build_programs(scratch, device, builds, count, threads);
  for (int i = 0; i < count; i++) {
    if (!jobs[i].status) builds[i].kernel = cl.CreateKernel(jobs[i].program, builds[i].name, &jobs[i].status);
    if (jobs[i].status) raise_failure(scratch, device, &jobs[i]);
    arena_defer(owner, release_kernel, builds[i].kernel);
  }
  arena_free(scratch);
}
