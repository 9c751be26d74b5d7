// The tg_call of a run, with the objects that it borrows from.
#pragma once

#include "program.h"

typedef struct {
  bool wanted;
  PyObject *array;
} Result;

// One run in progress. Each thread takes its own from the program's idle ones, so that runs overlap.
struct Caller {
  Caller *next;
  tg_call *call;
  Stream *stream;     // or NULL
  PyObject *stop;     // borrowed; or NULL
  PyObject **inputs;  // held, since another thread may empty the dict that they came in
  Result *results;
  PyObject *taken;  // NULL, or a list of the DeviceArrays that the run uses
};

// NULL when memory runs out.
Caller *take_caller(Program *self);
void return_caller(Program *self, Caller *caller);

// These are false after raising.
bool take_device_array(Caller *caller, PyObject *array, bool writes);
bool caller_prepare(const Caller *caller);
bool caller_run(const Caller *caller);
