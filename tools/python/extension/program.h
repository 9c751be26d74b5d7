// tgjit._core.Program, the base of tgjit.Session and tgjit.Function. The GIL guards all of its fields.
#pragma once

#include "module.h"
#include "tgjit/program.h"

// What each call needs to know about an input or output, ready made.
typedef struct {
  PyObject *name;
  PyArray_Descr *descr;
  tg_dtype dtype;
  bool is_carried;   // by streams
  PyObject *labels;  // see labels.h; or NULL
} Port;

typedef struct {
  Port *items;
  int count;
} Ports;

typedef struct Caller Caller;
typedef struct Stream Stream;

typedef struct {
  PyObject base;
  tg_program *program;
  Ports inputs, optional_inputs, outputs;
  PyObject *output_indices;  // a dict, by name
  PyObject *data_files;      // a list of the paths that a model was read from beside its own; or NULL
  PyObject *recycler;
  Caller *idle_callers, *stoppable_callers;
  bool ready;
} Program;

extern PyType_Spec program_spec;
extern PyTypeObject *program_type;

// Takes `program` over. False after raising.
bool program_adopt(Program *self, tg_program *program);
// Raises unless __init__ has succeeded.
bool program_is_ready(const Program *self);

// Whether it is an array that a call can take as it is.
bool port_takes(const Port *port, PyObject *object);
PyObject *program_run(Program *self, PyObject *arguments, PyObject *keywords);
// (names, feeds, stop): a run that fails as cancelled if `stop` is true as it begins, or after program_stop.
PyObject *program_run_until(Program *self, PyObject *arguments);
PyObject *program_stop(Program *self, PyObject *stop);
// (symbols, inputs, outputs): lists in the program's order, of values, and of addresses each with its bytes.
PyObject *program_run_at(Program *self, PyObject *arguments);
void free_idle_callers(Program *self);
