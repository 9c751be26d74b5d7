// Threads take turns in a context. A handle may die at any moment, so its tensor waits until the context is
// idle.
#include "context.h"

#include "interrupt.h"

static Context *context_allocate(PyTypeObject *type) {
  Context *self = (Context *)PyType_GenericAlloc(type, 0);
  if (!self || (self->lock = PyThread_allocate_lock())) return self;
  Py_DECREF(self);
  return (Context *)PyErr_NoMemory();
}

static PyObject *context_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
  tg_context_options options = {.size = sizeof options, .remember = true};
  Py_ssize_t limit;
  if (!PyArg_ParseTuple(arguments, "niz:Context", &limit, &options.threads, &options.device_name))
    return NULL;
  if (limit < 0 || options.threads < 0)
    return PyErr_Format(PyExc_ValueError, "memory_limit or threads is negative");
  options.memory_limit = (size_t)limit;
  Context *self = context_allocate(type);
  if (!self || (self->context = tg_context_new(&options))) return (PyObject *)self;
  Py_DECREF(self);
  return raise_tg_error(&(tg_error){TG_ERROR_MEMORY, "out of memory for a context"});
}

Context *context_lend(tg_context *context) {
  Context *self = context_allocate(context_type);
  if (!self) return NULL;
  self->context = context;
  self->is_lent = true;
  return self;
}

static void context_dealloc(Context *self) {
  if (!self->is_lent && !self->is_lost) tg_context_free(self->context);
  if (self->lock) PyThread_free_lock(self->lock);
  object_free((PyObject *)self);
}

// ---- Taking turns ----

static bool try_enter(Context *self) {
  if (!PyThread_acquire_lock(self->lock, NOWAIT_LOCK)) return false;
  self->visitor = PyThread_get_thread_ident();
  return true;
}

static bool enter(Context *self) {
  if (self->is_lost)
    return raise_tg_error(&(tg_error){
        TG_ERROR_ARGUMENT,
        "another thread was still using this context when the process forked; make a new tgjit.Context"});
  if (!self->context || self->visitor == PyThread_get_thread_ident())
    return raise_tg_error(&(tg_error){
        TG_ERROR_ARGUMENT,
        "a custom operation may use only the tensors that it is given or makes, and only until it returns"});
  for (PyLockStatus status = try_enter(self) ? PY_LOCK_ACQUIRED : PY_LOCK_FAILURE;
       status != PY_LOCK_ACQUIRED;) {
    WITHOUT_GIL(status = PyThread_acquire_lock_timed(self->lock, -1, true));
    if (status == PY_LOCK_INTR && PyErr_CheckSignals()) return false;
  }
  self->visitor = PyThread_get_thread_ident();
  return true;
}

static void leave(Context *self) {
  while (self->abandoned) {
    Owned *owned = self->abandoned;
    self->abandoned = owned->next;
    if (!self->is_lent) tg_release(owned->tensor);
    tg_optimizer_free(owned->optimizer);
    PyMem_Free(owned);
  }
  self->visitor = 0;
  PyThread_release_lock(self->lock);
}

static PyObject *visit_once(const Visitor *visitor, Visit *visit) {
  if (!enter(visit->owner)) return NULL;
  if (!visit->owner->is_lent) tg_scope_begin(visit->context);
  PyObject *result = visitor->function(visit);
  if (!visit->owner->is_lent) tg_scope_end(visit->context);
  leave(visit->owner);
  if (PyErr_Occurred()) Py_CLEAR(result);  // in a callback
  return result;
}

PyObject *visit_context(PyObject *visitor, PyObject *arguments) {
  Context *owner = (Context *)PyTuple_GetItem(arguments, 0);
  if (!owner || !PyObject_TypeCheck(owner, context_type))
    return PyErr_Format(PyExc_TypeError, "expected a context");
  Visit visit = {owner, owner->context, PyTuple_GetSlice(arguments, 1, PY_SSIZE_T_MAX),
                 .held = PyList_New(0)};
  PyObject *result = NULL;
  while (visit.arguments && visit.held) {
    result = visit_once(PyCapsule_GetPointer(visitor, NULL), &visit);
    if (result || !should_run_again(visit.error.code)) break;
  }
  Py_XDECREF(visit.arguments);
  Py_XDECREF(visit.held);
  return result ? result : raise_tg_error(&visit.error);
}

bool add_visitors(PyObject *module, Visitor *visitors) {
  bool is_added = true;
  for (Visitor *visitor = visitors; is_added && visitor->function; visitor++) {
    PyObject *capsule = PyCapsule_New(visitor, NULL, NULL);
    PyObject *function = capsule ? PyCFunction_New(&visitor->method, capsule) : NULL;
    is_added = PyModule_AddObjectRef(module, visitor->method.ml_name, function) == 0;
    Py_XDECREF(function);
    Py_XDECREF(capsule);
  }
  return is_added;
}

// ---- Forks ---- The thread that forks takes its turn in each context, so that the child finds them whole.

int running_rules;

// Whether it has the turn. A rule may itself be waiting for the fork, so those are not waited for long.
static PyObject *context_pause(Context *self, PyObject *Py_UNUSED(nothing)) {
  enum { WAIT_MICROSECONDS = 10000, MOST_WAITS_FOR_RULES = 200 };
  if (self->is_lost || self->visitor == PyThread_get_thread_ident()) Py_RETURN_FALSE;
  PyLockStatus status = try_enter(self) ? PY_LOCK_ACQUIRED : PY_LOCK_FAILURE;
  for (int waits = 0; status != PY_LOCK_ACQUIRED; waits += running_rules > 0) {
    if (waits == MOST_WAITS_FOR_RULES) Py_RETURN_FALSE;
    WITHOUT_GIL(status = PyThread_acquire_lock_timed(self->lock, WAIT_MICROSECONDS, false));
  }
  self->visitor = PyThread_get_thread_ident();
  Py_RETURN_TRUE;
}

static PyObject *context_resume(Context *self, PyObject *Py_UNUSED(nothing)) {
  if (self->visitor == PyThread_get_thread_ident()) leave(self);
  Py_RETURN_NONE;
}

static PyObject *context_inherit(Context *self, PyObject *Py_UNUSED(nothing)) {
  if (try_enter(self))
    leave(self);
  else
    self->is_lost = self->visitor != PyThread_get_thread_ident();
  Py_RETURN_NONE;
}

static PyMethodDef context_methods[] = {{"_pause", (PyCFunction)context_pause, METH_NOARGS, NULL},
                                        {"_resume", (PyCFunction)context_resume, METH_NOARGS, NULL},
                                        {"_inherit", (PyCFunction)context_inherit, METH_NOARGS, NULL},
                                        {0}};

static PyType_Slot context_slots[] = {{Py_tp_new, (void *)context_new},
                                      {Py_tp_dealloc, (void *)context_dealloc},
                                      {Py_tp_methods, context_methods},
                                      {0}};
PyType_Spec context_spec = {"tgjit._core.Context", sizeof(Context), 0, TYPE_FLAGS | Py_TPFLAGS_BASETYPE,
                            context_slots};

// ---- Handles ----

PyObject *handle_new(Context *owner, Owned owned) {
  Owned *copy = PyMem_Malloc(sizeof *copy);
  Handle *self = copy ? PyObject_New(Handle, handle_type) : NULL;
  if (!self) {
    PyMem_Free(copy);
    tg_optimizer_free(owned.optimizer);
    return PyErr_NoMemory();
  }
  if (owned.tensor && !owner->is_lent) tg_keep(owned.tensor);
  *copy = owned;
  self->owned = copy;
  self->owner = (Context *)Py_NewRef(owner);
  return (PyObject *)self;
}

const Owned *handle_open(const Context *owner, PyObject *object) {
  if (!Py_IS_TYPE(object, handle_type))
    PyErr_Format(PyExc_TypeError, "expected a tensor, got %R", Py_TYPE(object));
  else if (((Handle *)object)->owner != owner)
    raise_tg_error(
        &(tg_error){TG_ERROR_ARGUMENT,
                    "the tensors belong to different contexts, or a custom operation uses one from outside"});
  else
    return ((Handle *)object)->owned;
  return NULL;
}

static void handle_dealloc(Handle *self) {
  Context *owner = self->owner;
  self->owned->next = owner->abandoned;
  owner->abandoned = self->owned;
  if (try_enter(owner)) leave(owner);
  Py_DECREF(owner);
  object_free((PyObject *)self);
}

static PyObject *handle_context(Handle *self, void *Py_UNUSED(closure)) { return Py_NewRef(self->owner); }

static PyGetSetDef handle_fields[] = {{"context", (getter)handle_context, NULL, NULL, NULL}, {0}};

static PyType_Slot handle_slots[] = {
    {Py_tp_dealloc, (void *)handle_dealloc}, {Py_tp_getset, handle_fields}, {0}};
PyType_Spec handle_spec = {"tgjit._core.Handle", sizeof(Handle), 0,
                           TYPE_FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION, handle_slots};
