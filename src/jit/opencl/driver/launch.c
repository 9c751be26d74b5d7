// Puts a stage's steps in the device's queue. A call's scratch is the Fault that its kernels report in.
#include "jit/opencl/driver/driver.h"
#include "runtime/call.h"

// The host stays at most twice this many launches ahead, so that a call can still be cancelled.
enum { LAUNCHES_AHEAD = 1024 };

typedef struct {
  Call *call;
  OpenclDevice *device;
  int64_t counters[MAX_LOOP_DEPTH];
  int64_t launches;
  ClEvent milestone;
} Launcher;

void opencl_divide(Call *call, int stage) {
  call->stages[stage].threads = 1;
  call->stages[stage].scratch_bytes = sizeof(Fault);
}

static ClStatus set_buffer(const Launcher *l, ClKernel kernel, uint32_t position, DeviceAddress address) {
  ClBuffer buffer = buffer_of(l->device, address);
  return cl.SetKernelArg(kernel, position, sizeof(ClBuffer), (const void *)&buffer);
}

static ClStatus set_arguments(const Launcher *l, const Step *step) {
  const LoadedKernel *loaded = step->loaded;
  const Signature *signature = &loaded->signature;
  int64_t values[MOST_KERNEL_VALUES];
  int count = signature->argument_count;
  uint32_t position = 0;
  ClStatus status = 0;
  for (int i = 0; !status && i < count; i++) {
    int64_t value = l->call->values[step->arguments[i]];
    values[i] = signature->is_address[i] ? (int64_t)offset_of(value) : value;
    if (signature->is_address[i]) status = set_buffer(l, loaded->kernel, position++, value);
  }
  for (int i = 0; i < signature->counter_count; i++) values[count++] = l->counters[i];
  if (!status && signature->uses_fault)
    status = set_buffer(l, loaded->kernel, position++, l->call->scratch.handle);
  return status || !count ? status
                          : cl.SetKernelArg(loaded->kernel, position, (size_t)count * sizeof *values, values);
}

static ClStatus enqueue(const Launcher *l, const Step *step, ClQueue queue, ClEvent *event) {
  const LoadedKernel *loaded = step->loaded;
  size_t items = (size_t)loaded->signature.work_items, all = items * (size_t)l->call->values[step->work.rows];
  pthread_mutex_lock(&l->device->lock);
  ClStatus status = set_arguments(l, step);
  if (!status) status = cl.EnqueueNDRangeKernel(queue, loaded->kernel, 1, NULL, &all, &items, 0, NULL, event);
  pthread_mutex_unlock(&l->device->lock);
  return status;
}

static ClStatus profile_step(const Launcher *l, const Step *step) {
  ClEvent event = NULL;
  uint64_t start = 0, end = 0;
  ClStatus status = cl.Finish(l->device->queue);
  if (!status) status = enqueue(l, step, l->device->timed_queue, &event);
  if (status) return status;
  status = cl.WaitForEvents(1, &event);
  cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
  cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
  cl.ReleaseEvent(event);
  tg_step_profile *profile = &l->call->profile[step - l->call->plan->steps.items];
  profile->is_passed_over = false;
  profile->seconds += (double)(end - start) * 1e-9;
  profile->flops += (double)l->call->values[step->flops];
  profile->bytes += (double)l->call->values[step->bytes];
  return status;
}

static ClStatus launch_step(Launcher *l, const Step *step) {
  if (++l->launches % LAUNCHES_AHEAD) return enqueue(l, step, l->device->queue, NULL);
  ClEvent last = l->milestone;
  l->milestone = NULL;
  ClStatus status = enqueue(l, step, l->device->queue, &l->milestone);
  if (last && !status) status = cl.WaitForEvents(1, &last);
  if (last) cl.ReleaseEvent(last);
  return status;
}

static tg_status launch_level(Launcher *l, const Level *level, bool profiles, tg_error *error) {
  ClStatus status = 0;
  for (int i = 0; !status && i < level->step_count; i++) {
    const Step *step = &l->call->plan->steps.items[level->first_step + i];
    int64_t groups = l->call->values[step->work.rows];
    if (groups > INT32_MAX)
      return set_error(error, TG_ERROR_LIMIT, "a kernel needs more than %d work-groups", INT32_MAX);
    if (groups > 0) status = profiles ? profile_step(l, step) : launch_step(l, step);
  }
  return level->callback ? run_callback(l->call, level->callback, error)
                         : opencl_report(l->device, status, "run a kernel", error);
}

static tg_status launch_levels(Launcher *l, const Stage *stage, bool profiles, tg_error *error) {
  bool has_committed = false;
  if (*l->call->is_cancelled) return report_cancellation(l->call, error);
  for (int at = 0; (at = follow_counted_loop(l->call, stage, at, l->counters)) < stage->levels.count; at++) {
    tg_status status = launch_level(l, &stage->levels.items[at], profiles, error);
    if (status) return status;
    has_committed |= stage->levels.items[at].commits;
    if (!has_committed && *l->call->is_cancelled) return report_cancellation(l->call, error);
  }
  return TG_OK;
}

// Kernels that write variables look for a fault even where none can come.
static bool uses_fault(const Plan *plan) { return plan->fault_sites.count || plan_assigns(plan); }

tg_status opencl_launch(Call *call, int stage, bool profiles, tg_error *error) {
  static const Fault none = {0};
  const Plan *plan = call->plan;
  tg_status status = opencl_write(plan->device, call->scratch.handle, &none,
                                  !stage && uses_fault(plan) ? sizeof none : 0, error);
  Launcher l = {call, .device = opencl_of(plan->device)};
  if (!status) status = launch_levels(&l, &plan->stages.items[stage], profiles, error);
  if (l.milestone) cl.ReleaseEvent(l.milestone);
  return status;
}

tg_status opencl_finish(Call *call, tg_error *error) {
  const Plan *plan = call->plan;
  Fault fault = {0};
  tg_status status = opencl_read(plan->device, &fault, call->scratch.handle,
                                 plan->fault_sites.count ? sizeof fault : 0, error);
  if (!status) status = opencl_wait(plan->device, error);
  return status || !fault.site ? status : report_fault(plan, &fault, error);
}
