// Compiles functions into object files, side by side. Nothing raises while threads run.
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/integer.h"
#include "jit/cpu/llvm/module.h"
#include "runtime/forks.h"

typedef struct {
  Code *code;
  LLVMValueRef *values;
  LLVMMemoryBufferRef output;
} Job;

typedef struct {
  const Target *target;
  CodeFormat format;
  Job *jobs;
  int count;
  atomic_int next;
} Queue;

typedef struct {
  Queue *queue;
  pthread_t thread;
  bool started;
  tg_error error;
} Worker;

static void *work(void *argument) {
  Worker *worker = argument;
  Queue *queue = worker->queue;
  LLVMTargetMachineRef machine = machine_new(queue->target, &worker->error);
  if (!machine) return NULL;
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiscardValueNames(context, true);
  for (int i = 0; !worker->error.code && (i = atomic_fetch_add(&queue->next, 1)) < queue->count;) {
    Job *job = &queue->jobs[i];
    LLVMModuleRef module = module_new(context, machine, queue->target);
    module_add_function(module, queue->target, job->code, job->values);
    module_emit(module, machine, queue->format, &job->output, &worker->error);
    LLVMDisposeModule(module);
  }
  LLVMContextDispose(context);
  LLVMDisposeTargetMachine(machine);
  return NULL;
}

static void dispose_outputs(void *argument) {
  const Queue *queue = argument;
  for (int i = 0; i < queue->count; i++)
    if (queue->jobs[i].output) LLVMDisposeMemoryBuffer(queue->jobs[i].output);
}

const char *llvm_identity(Arena *arena, const Target *target) {
  unsigned major = 0, minor = 0, patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return arena_format(arena, "tgjit %s (%s), LLVM %u.%u.%u, %s %s %s %d", tg_version(), TGJIT_BACKEND_DIGEST,
                      major, minor, patch, target->triple, target->cpu, target->features,
                      target->vector_bytes);
}

// So that no thread starts on a long job when the others have run out of work.
static int largest_first(const void *a, const void *b) {
  return ((const Job *)b)->code->function->value_count - ((const Job *)a)->code->function->value_count;
}

void llvm_compile(Arena *arena, const Target *target, const CodeList *codes, CodeFormat format, int threads) {
  int count = codes->count;
  Queue *queue = NEW(arena, Queue);
  *queue = (Queue){target, format, NEW_ARRAY(arena, Job, count), count, 0};
  for (int i = 0; i < count; i++)
    queue->jobs[i] =
        (Job){codes->items[i], NEW_ARRAY(arena, LLVMValueRef, codes->items[i]->function->value_count), NULL};
  qsort(queue->jobs, (size_t)count, sizeof(Job), largest_first);
  arena_defer(arena, dispose_outputs, queue);

  threads = (int)clamp_i64(count, 1, threads);
  Worker *workers = NEW_ARRAY(arena, Worker, threads);
  forks_hold_off();
  for (int i = 0; i < threads; i++) {
    workers[i].queue = queue;
    // A thread that cannot start only leaves more for the others.
    workers[i].started = i > 0 && pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0;
  }
  work(&workers[0]);
  for (int i = 0; i < threads; i++)
    if (workers[i].started) pthread_join(workers[i].thread, NULL);
  forks_allow();
  for (int i = 0; i < threads; i++)
    if (workers[i].error.code) raise_again(&workers[i].error);

  for (const Job *job = queue->jobs; job < queue->jobs + count; job++) {
    job->code->object = LLVMGetBufferStart(job->output);
    job->code->object_bytes = LLVMGetBufferSize(job->output);
  }
}
