// Compiles functions into object files, side by side. Nothing raises while threads run.
#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "jit/llvm/backend.h"
#include "jit/llvm/machine.h"
#include "jit/llvm/translate.h"

// The loop IR arrives hoisted and without repeats, so more passes would only cost time.
#define PASSES "function(mem2reg,instsimplify,simplifycfg)"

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

static void set_attribute(LLVMValueRef function, const char *key, const char *value) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
  LLVMAttributeRef attribute =
      value ? LLVMCreateStringAttribute(context, key, (unsigned)strlen(key), value, (unsigned)strlen(value))
            : LLVMCreateEnumAttribute(context, LLVMGetEnumAttributeKindForName(key, strlen(key)), 0);
  LLVMAddAttributeAtIndex(function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex, attribute);
}

static void build_module(LLVMModuleRef module, LLVMTargetMachineRef machine, const Target *target,
                         const Job *job) {
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  LLVMSetTarget(module, target->triple);
  LLVMSetModuleDataLayout(module, layout);
  LLVMDisposeTargetData(layout);
  LLVMValueRef function = translate_function(module, job->code->function, job->code->name, job->values);
  char bits[16];
  snprintf(bits, sizeof bits, "%d", 8 * target->vector_bytes);
  set_attribute(function, "prefer-vector-width", bits);
  set_attribute(function, "nounwind", NULL);
}

static tg_status take_failure(bool failed, char *message, tg_error *error) {
  if (failed) set_error(error, TG_ERROR_INTERNAL, "LLVM: %s", message);
  LLVMDisposeMessage(message);
  return failed ? TG_ERROR_INTERNAL : TG_OK;
}

static tg_status print_module(LLVMModuleRef module, Job *job) {
  char *text = LLVMPrintModuleToString(module);
  job->output = LLVMCreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), "");
  LLVMDisposeMessage(text);
  return TG_OK;
}

static tg_status emit(LLVMModuleRef module, LLVMTargetMachineRef machine, CodeFormat format, Job *job,
                      tg_error *error) {
  char *message = NULL;
  bool failed = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
  if (take_failure(failed, message, error)) return error->code;
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  tg_status status = machine_status(LLVMRunPasses(module, PASSES, machine, options), error);
  LLVMDisposePassBuilderOptions(options);
  if (status) return status;
  if (format == EMIT_IR) return print_module(module, job);
  message = NULL;
  LLVMCodeGenFileType type = format == EMIT_OBJECT ? LLVMObjectFile : LLVMAssemblyFile;
  failed = LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &job->output);
  return take_failure(failed, message, error);
}

static void *work(void *argument) {
  Worker *worker = argument;
  Queue *queue = worker->queue;
  LLVMTargetMachineRef machine = machine_new(queue->target, &worker->error);
  if (!machine) return NULL;
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiscardValueNames(context, true);
  for (int i = 0; !worker->error.code && (i = atomic_fetch_add(&queue->next, 1)) < queue->count;) {
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("tgjit", context);
    build_module(module, machine, queue->target, &queue->jobs[i]);
    emit(module, machine, queue->format, &queue->jobs[i], &worker->error);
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

const char *backend_identity(Arena *arena) {
  unsigned major = 0, minor = 0, patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return arena_format(arena, "tgjit %s (%s), LLVM %u.%u.%u", tg_version(), TGJIT_BACKEND_DIGEST, major, minor,
                      patch);
}

// So that no thread starts on a long job when the others have run out of work.
static int largest_first(const void *a, const void *b) {
  return ((const Job *)b)->code->function->value_count - ((const Job *)a)->code->function->value_count;
}

void backend_compile(Arena *arena, const Target *target, Code *codes, int count, CodeFormat format,
                     int threads) {
  Queue *queue = NEW(arena, Queue);
  *queue = (Queue){target, format, NEW_ARRAY(arena, Job, count), count, 0};
  for (int i = 0; i < count; i++)
    queue->jobs[i] = (Job){&codes[i], NEW_ARRAY(arena, LLVMValueRef, codes[i].function->value_count), NULL};
  qsort(queue->jobs, (size_t)count, sizeof(Job), largest_first);
  arena_defer(arena, dispose_outputs, queue);

  threads = (int)clamp_i64(count, 1, threads);
  Worker *workers = NEW_ARRAY(arena, Worker, threads);
  for (int i = 0; i < threads; i++) {
    workers[i].queue = queue;
    // A thread that cannot start only leaves more for the others.
    workers[i].started = i > 0 && pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0;
  }
  work(&workers[0]);
  for (int i = 0; i < threads; i++)
    if (workers[i].started) pthread_join(workers[i].thread, NULL);
  for (int i = 0; i < threads; i++)
    if (workers[i].error.code) raise_again(&workers[i].error);

  for (const Job *job = queue->jobs; job < queue->jobs + count; job++) {
    job->code->object = LLVMGetBufferStart(job->output);
    job->code->object_bytes = LLVMGetBufferSize(job->output);
  }
}
