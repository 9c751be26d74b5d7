// A module is a program's code: each distinct kernel once, and the routines that kernels call.
#pragma once

#include "jit/ir/ir.h"

typedef struct {
  const Function *function;
  const char *name;  // unique in its module, and part of the object
  int number;        // among the kernels
  // Once it has been emitted:
  const void *object;
  size_t object_bytes;
  // Once it has been loaded:
  uintptr_t address;
} Code;

typedef LIST(Code *) CodeList;
typedef enum { EMIT_OBJECT, EMIT_ASSEMBLY, EMIT_IR } CodeFormat;

// A zeroed one with an arena is empty.
typedef struct {
  Arena *arena;
  CodeList kernels, routines;
  Table fingerprints;
  Map notes;  // the back end's, from one kernel to the next
} Module;

// If an equal one exists, that is the result, and the function's own arena is freed.
Code *module_add_kernel(Module *module, const Function *function);
Code *module_add_routine(Module *module, const char *name, const Function *function);
// NULL if it has not been added.
Code *module_find_routine(const Module *module, const char *name);
// The kernels, and then the routines.
CodeList module_codes(const Module *module);
