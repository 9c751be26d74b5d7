// All that the compiler asks of a kind of device. Every function raises.
#pragma once

#include "jit/fusion/fusion.h"
#include "jit/ir/module.h"
#include "jit/rewrite/weights.h"

typedef enum {
  ARGUMENT_SIZE,
  ARGUMENT_BUFFER,
  ARGUMENT_ROUTINE,
  ARGUMENT_FAULT_SITE,
  ARGUMENT_PHASE
} ArgumentKind;

// Nothing that tells one layer from another is in a kernel's code, so that equal layers can share it.
typedef struct {
  ArgumentKind kind;
  const void *subject;  // an Expr, a Buffer, a Code, a Layer, or the Group
} Argument;

// One launch of a kernel, as the runtime's Work has it.
typedef struct {
  Expr rows, columns, batch_rows, element_cost, row_cost, column_cost;
  int row_grain, column_grain;
} Workload;

enum { MAIN_PHASE };  // the preludes count from 1

// A group's code, and how to call it.
typedef struct Kernel {
  const Code *code;
  LIST(Argument) arguments;
  Expr scratch_bytes;
  Workload work;
  LIST(Workload) preludes;  // launches of the same code that come first, each in a level of its own
  // Other code for the same group, or NULL. At any sizes, all but one of them have no rows.
  const struct Kernel *alternative;
} Kernel;

typedef struct Backend Backend;

struct Backend {
  const char *name;                   // of the processor or the device
  const char *identity;               // all that decides which object a function becomes
  const Device *device;               // NULL if its code cannot run on this machine
  const char *comments[EMIT_IR + 1];  // what begins one, in each format that is text
  bool shows_source;                  // its kernels are text that people can read
  FusionLimits limits;
  int operations_per_cycle;

  // Leaves no convolution, and puts constants among the weights in the forms that its kernels read.
  Computation (*prepare)(const Backend *backend, Weights *weights, const Computation *source);
  // Adds the group's code to the module. Groups come in the order in which they run.
  Kernel (*schedule)(const Backend *backend, Module *module, Fusion *fusion, const Group *group);
  // Gives each code its object, in `arena`, on up to `threads` threads.
  void (*emit)(const Backend *backend, Arena *arena, const CodeList *codes, CodeFormat format, int threads);
  // Gives each its address, which lasts until `owner` is freed.
  void (*load)(const Backend *backend, Arena *owner, const CodeList *codes, int threads);
};
