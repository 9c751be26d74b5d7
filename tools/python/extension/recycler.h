// A NumPy allocator for outputs. malloc hands large freed blocks back to the kernel, and faulting them in
// again can cost more than the run that fills them, so a session keeps up to one run's worth for the next.
// Its blocks also begin on a cache line. All of this needs the GIL.
#pragma once

#include "module.h"

// A NumPy memory handler, which lives as long as any array that it allocated.
PyObject *recycler_new(void);
// Frees the spare blocks, keeps none from now on, and drops the reference.
void recycler_close(PyObject *handler);
// Frees what it keeps, and keeps nothing until the next run.
void recycler_trim(PyObject *handler);

// Arrays made between these two come from the recycler. The first returns the handler that it replaced,
// or NULL, and the second takes that over, and frees the spare blocks that did not fit.
PyObject *recycler_enter(PyObject *handler);
bool recycler_leave(PyObject *handler, PyObject *usual);
