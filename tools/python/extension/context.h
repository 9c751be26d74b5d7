// Contexts, handles on what they own, and visits: the one way in which Python reaches a context.
#pragma once

#include "module.h"

#define TG_NO_SOURCE_POSITIONS
#include "tgjit/tgjit.h"

// A kept tensor, or an optimiser.
typedef struct Owned {
  tg_tensor *tensor;
  tg_optimizer *optimizer;
  struct Owned *next;
} Owned;

// The GIL guards the fields, and `lock` the library's context.
typedef struct {
  PyObject base;
  tg_context *context;  // NULL once a loan has ended
  bool is_lent;         // to a custom operation, for one callback whose scope owns the tensors
  bool is_lost;         // in a forked child, to a thread that only the parent has
  PyThread_type_lock lock;
  unsigned long visitor;  // the thread that holds the lock, or 0
  Owned *abandoned;       // by handles that died during a visit
} Context;

typedef struct {
  PyObject base;
  Context *owner;
  Owned *owned;
} Handle;

extern PyType_Spec context_spec, handle_spec;
extern PyTypeObject *context_type, *handle_type;

// How many rules of custom operations are running, on all threads. The GIL guards it.
extern int running_rules;

Context *context_lend(tg_context *context);
// Takes an optimiser over, and keeps a tensor.
PyObject *handle_new(Context *owner, Owned owned);
// Raises and returns NULL unless `object` is a handle in this context.
const Owned *handle_open(const Context *owner, PyObject *object);

// A function of the module runs with its context locked, in a scope of its own.
typedef struct {
  Context *owner;
  tg_context *context;
  PyObject *arguments;  // those after the context
  PyObject *held;       // a list of what must last as long as the visit
  tg_error error;       // raised if the function returns NULL and has raised nothing itself
} Visit;

typedef struct {
  PyMethodDef method;
  PyObject *(*function)(Visit *visit);
} Visitor;

PyObject *visit_context(PyObject *visitor, PyObject *arguments);
#define VISITOR(function) {{#function, visit_context, METH_VARARGS, NULL}, function}

// Each list ends with an empty entry.
extern Visitor tensor_visitors[], training_visitors[], file_visitors[], custom_visitors[], tracing_visitors[];
bool add_visitors(PyObject *module, Visitor *visitors);

// For work that may take long, or wait for a variable.
#define WITHOUT_GIL(statement)                  \
  do {                                          \
    PyThreadState *saved = PyEval_SaveThread(); \
    statement;                                  \
    PyEval_RestoreThread(saved);                \
  } while (0)
