// Schedules: from a group of nests to a function of the loop IR, with the signature of KernelFunction.
#pragma once

#include "jit/fusion/fusion.h"
#include "jit/loop/ir.h"
#include "jit/target.h"

typedef enum { ARGUMENT_SIZE, ARGUMENT_BUFFER, ARGUMENT_MULTIPLY, ARGUMENT_FAULT_SITE } ArgumentKind;

// Nothing that tells one layer from another is in a kernel's code, so that equal layers can share it.
typedef struct {
  ArgumentKind kind;
  const void *subject;  // an Expr, a Buffer, a Routine, or a Layer
} Argument;

typedef struct {
  Function *function;
  LIST(Argument) arguments;
  Expr scratch_bytes;
} Kernel;

// The function lives in `arena`.
Kernel schedule_group(Arena *arena, Terms *terms, const Target *target, const Group *group);

// Tasks begin at multiples of these.
int group_row_grain(const Target *target, const Group *group);
int group_column_grain(const Target *target, const Group *group);
