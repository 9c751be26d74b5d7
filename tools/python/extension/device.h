// tgjit._core.DeviceArray, the base of tgjit.DeviceArray. The GIL guards all of its fields.
#pragma once

#include "module.h"
#include "tgjit/device.h"

typedef struct {
  PyObject base;
  tg_device_array *array;
  int readers;  // runs in progress, and copies to the host
  bool is_written;
} DeviceArray;

extern PyType_Spec device_array_spec;
extern PyTypeObject *device_array_type;

static inline bool is_device_array(PyObject *object) { return PyObject_TypeCheck(object, device_array_type); }
// For a use during which other threads run. False after raising, if one of them has it already.
bool device_array_take(DeviceArray *self, bool writes);
void device_array_return(DeviceArray *self);

// The name and the description of each.
PyObject *list_devices(PyObject *module, PyObject *nothing);
// The full name of one, or of the default for None.
PyObject *find_device(PyObject *module, PyObject *arguments);
