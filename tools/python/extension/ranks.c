// Ranks that reach each other through a communicator of mpi4py's, so that this module links no MPI. Its
// methods are called from here: in Python code, a signal could raise between two messages of one exchange.
#include "ranks.h"

#include "arrays.h"

static const char CAPSULE_NAME[] = "tgjit.ranks";

// ---- The transport ----

// A rank also sends while its own exception is on its way.
typedef struct {
  PyGILState_STATE state;
  PyObject *type, *value, *traceback;
} Pause;

static Pause begin_sending(void) {
  Pause pause = {.state = PyGILState_Ensure()};
  PyErr_Fetch(&pause.type, &pause.value, &pause.traceback);
  return pause;
}

// Leaves it raised.
static void describe_exception(char *text, size_t size) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  PyObject *description = value ? PyObject_Repr(value) : NULL;
  const char *bytes = description ? PyUnicode_AsUTF8AndSize(description, NULL) : NULL;
  snprintf(text, size, "%s", bytes ? bytes : "Python raised an exception");
  Py_XDECREF(description);
  PyErr_Restore(type, value, traceback);
}

static tg_status end_sending(Pause pause, PyObject *answer, tg_error *error) {
  tg_status status = answer ? TG_OK : TG_ERROR_IO;
  if (status) describe_exception(error->message, sizeof error->message);
  Py_XDECREF(answer);
  PyErr_Restore(pause.type, pause.value, pause.traceback);
  PyGILState_Release(pause.state);
  return status;
}

static PyObject *view_of(const void *elements, npy_intp count, int type) {
  return PyArray_SimpleNewFromData(1, &count, type, (void *)elements);
}

static tg_status sum(void *communicator, const void *own, void *total, int count, tg_dtype dtype,
                     tg_error *error) {
  int type = dtype == TG_F32 ? NPY_FLOAT32 : dtype == TG_F64 ? NPY_FLOAT64 : NPY_INT64;
  Pause pause = begin_sending();
  PyObject *answer = PyObject_CallMethod(communicator, "Allreduce", "NN", view_of(own, count, type),
                                         view_of(total, count, type));
  return end_sending(pause, answer, error);
}

static tg_status broadcast(void *communicator, void *bytes, int count, int root, tg_error *error) {
  Pause pause = begin_sending();
  PyObject *answer = PyObject_CallMethod(communicator, "Bcast", "Ni", view_of(bytes, count, NPY_UINT8), root);
  return end_sending(pause, answer, error);
}

void withdraw_after_exception(tg_call *call) {
  tg_error error;
  char reason[sizeof error.message];
  describe_exception(reason, sizeof reason);
  if (tg_call_withdraw(call, reason, &error)) raise_tg_error(&error);
}

// ---- The module's functions ----

bool open_ranks(PyObject *capsule, tg_ranks **ranks) {
  *ranks = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, CAPSULE_NAME);
  return *ranks || capsule == Py_None;
}

static void release_context(PyObject *capsule) { Py_XDECREF(PyCapsule_GetContext(capsule)); }

static PyObject *new_ranks(Visit *visit) {
  tg_transport transport = {
      .size = sizeof transport, .release = release_object, .sum = sum, .broadcast = broadcast};
  PyObject *communicator;
  if (!ARGUMENTS(visit, "Oii", &communicator, &transport.rank, &transport.rank_count)) return NULL;
  if (visit->owner->is_lent) return PyErr_Format(PyExc_TypeError, "a rule cannot make ranks");
  transport.data = Py_NewRef(communicator);
  tg_ranks *ranks = tg_ranks_new(visit->context, &transport, &visit->error);
  PyObject *capsule = ranks ? PyCapsule_New(ranks, CAPSULE_NAME, release_context) : NULL;
  if (capsule) PyCapsule_SetContext(capsule, Py_NewRef((PyObject *)visit->owner));
  return capsule;
}

static PyObject *sum_over_ranks(Visit *visit) {
  PyObject *capsule;
  tg_ranks *ranks;
  tg_tensor *x;
  Position position;
  if (!ARGUMENTS(visit, "Otp", &capsule, &x, &position) || !open_ranks(capsule, &ranks)) return NULL;
  return from_results(visit, tg_sum_over_ranks(ranks, x), position);
}

static PyObject *agree(Visit *visit) {
  PyObject *capsule;
  tg_ranks *ranks;
  const char *failure;
  tg_status status;
  if (!ARGUMENTS(visit, "Os", &capsule, &failure) || !open_ranks(capsule, &ranks)) return NULL;
  WITHOUT_GIL(status = tg_ranks_agree(ranks, failure, &visit->error));
  return from_status(status);
}

static PyObject *broadcast_variables(Visit *visit) {
  PyObject *capsule;
  tg_ranks *ranks;
  Tensors variables;
  int root;
  tg_status status;
  if (!ARGUMENTS(visit, "OTi", &capsule, &variables, &root) || !open_ranks(capsule, &ranks)) return NULL;
  WITHOUT_GIL(status = tg_ranks_broadcast(ranks, variables.items, variables.count, root, &visit->error));
  return from_status(status);
}

static PyObject *checkpoint_of_ranks(Visit *visit) {
  PyObject *capsule;
  tg_ranks *ranks;
  const char *path;
  Tensors variables;
  bool saves;
  tg_status status;
  if (!ARGUMENTS(visit, "OsTb", &capsule, &path, &variables, &saves) || !open_ranks(capsule, &ranks))
    return NULL;
  WITHOUT_GIL(status = (saves ? tg_ranks_save_checkpoint : tg_ranks_load_checkpoint)(
                  ranks, path, variables.items, variables.count, &visit->error));
  return from_status(status);
}

Visitor ranks_visitors[] = {VISITOR(new_ranks),           VISITOR(sum_over_ranks),      VISITOR(agree),
                            VISITOR(broadcast_variables), VISITOR(checkpoint_of_ranks), {.function = NULL}};
