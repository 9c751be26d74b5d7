#include "caller.h"

#include "device.h"
#include "interrupt.h"

static void caller_free(Caller *caller) {
  tg_call_free(caller->call);
  PyMem_Free(caller->inputs);
  PyMem_Free(caller->results);
  PyMem_Free(caller);
}

static int input_count(const Program *self) { return self->inputs.count + self->optional_inputs.count; }

static Caller *caller_new(const Program *self) {
  Caller *caller = PyMem_Calloc(1, sizeof *caller);
  if (!caller) return NULL;
  caller->call = tg_call_new(self->program);
  caller->inputs = PyMem_Calloc((size_t)input_count(self), sizeof *caller->inputs);
  caller->results = PyMem_Calloc((size_t)self->outputs.count, sizeof *caller->results);
  if (caller->call && caller->inputs && caller->results) return caller;
  caller_free(caller);
  return NULL;
}

Caller *take_caller(Program *self) {
  Caller *caller = self->idle_callers;
  if (!caller) return caller_new(self);
  self->idle_callers = caller->next;
  return caller;
}

bool take_device_array(Caller *caller, PyObject *array, bool writes) {
  if (!caller->taken && !(caller->taken = PyList_New(0))) return false;
  if (!device_array_take((DeviceArray *)array, writes)) return false;
  if (PyList_Append(caller->taken, array) == 0) return true;
  device_array_return((DeviceArray *)array);
  return false;
}

static void return_device_arrays(Caller *caller) {
  for (Py_ssize_t i = 0; caller->taken && i < PyList_Size(caller->taken); i++)
    device_array_return((DeviceArray *)PyList_GetItem(caller->taken, i));
  Py_CLEAR(caller->taken);
}

void return_caller(Program *self, Caller *caller) {
  tg_call_reset(caller->call);
  return_device_arrays(caller);
  for (int i = 0; i < input_count(self); i++) Py_CLEAR(caller->inputs[i]);
  for (int i = 0; i < self->outputs.count; i++) Py_CLEAR(caller->results[i].array);
  caller->next = self->idle_callers;
  self->idle_callers = caller;
}

void free_idle_callers(Program *self) {
  while (self->idle_callers) {
    Caller *caller = take_caller(self);
    tg_call_trim(caller->call);  // which freeing alone would leave in the heap
    caller_free(caller);
  }
}

// Preparing may compile a variant, or wait for another thread that does.
bool caller_prepare(const Caller *caller) {
  if (tg_call_try_prepare(caller->call)) return true;
  tg_error error;
  PyThreadState *thread = PyEval_SaveThread();
  tg_status status = tg_call_prepare(caller->call, &error);
  PyEval_RestoreThread(thread);
  return !status || raise_tg_error(&error);
}

static bool may_start(const Caller *caller) {
  int is_stopped = caller->stop ? PyObject_IsTrue(caller->stop) : 0;
  if (is_stopped > 0) raise_status(TG_ERROR_CANCELLED, PyUnicode_FromString("the run was stopped"));
  return !is_stopped;
}

bool caller_run(const Caller *caller) {
  tg_error error;
  tg_status status;
  do {
    if (!may_start(caller)) return false;
    Run running = {.call = caller->call};
    run_begin(&running);
    status = tg_call_run(caller->call, &error);
    run_end(&running);
  } while (should_run_again(status));
  return !status || raise_tg_error(&error);
}
