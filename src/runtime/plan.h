// A plan is a compiled graph as plain data. All its numbers and addresses are slots in one table of
// values, of which each call has its own copy. exported.c stores plans, so a new field belongs there too.
#pragma once

#include "base/arena.h"
#include "runtime/callback.h"
#include "runtime/device.h"
#include "runtime/state.h"
#include "runtime/task.h"
#include "runtime/variable.h"
#include "tgjit/program.h"

typedef int32_t Slot;

// ---- Sizes ----

typedef enum {
  SIZE_ADD,
  SIZE_MUL,
  SIZE_DIV,
  SIZE_MOD,
  SIZE_MINIMUM,
  SIZE_MAXIMUM,
  SIZE_AT_LEAST,
  SIZE_EQUAL,
  SIZE_SELECT,
} SizeOpKind;

typedef struct {
  SizeOpKind kind;
  Slot result, a, b, c;
} SizeOp;

typedef struct {
  const char *name;
  Slot slot;
} PlanSymbol;

typedef LIST(PlanSymbol) PlanSymbols;

// symbol = (the input's size along the axis - rest) / coefficient, once `op_count` ops have run.
typedef struct {
  int symbol, input, axis, op_count;
  int64_t coefficient;
  Slot rest;
} Solution;

typedef struct {
  Slot holds;
  bool is_assumption;  // failing it calls for the general variant, and is no error
  const char *text;
  PlanSymbols symbols;
} Check;

// An output that is an input with a part added or replaced. Its buffer has a capacity along the axis, and
// must begin with that input, which kernels read only there.
typedef struct {
  int input, output, axis;
  bool grows;       // the part is its end
  int stage;        // the first that knows the part, and may write it
  Slot first, end;  // of the part
  Slot room;        // the capacity that a stream has, which the call gives; else 0
  Slot capacity;
} PlanAppend;

struct tg_port {
  const char *name;
  tg_dtype dtype;
  int rank;
  int64_t sizes[TG_MAX_RANK];  // -1 where symbolic
  const char *size_texts[TG_MAX_RANK];
  Slot size_slots[TG_MAX_RANK], address;
  int stage;                 // the first that knows its shape
  PlanSymbols symbols;       // of its shape
  const PlanAppend *append;  // that it is the input or output of; or NULL
};

// ---- Work ----

// A kernel's grid, and what its parts cost in operations on single lanes. In OpenCL a row is a work-group.
typedef struct {
  Slot rows, columns;
  Slot batch_rows;  // rows that share what a column costs to fetch
  Slot element_cost, row_cost, column_cost;
  int row_grain, column_grain;
} Work;

typedef struct {
  union {
    KernelFunction *run;  // on the CPU
    void *loaded;         // what another device has made of the code
  };
  const Slot *arguments;
  int argument_count;
  Work work;
  Slot scratch_bytes;
  // For profiles
  bool is_alternative;  // one of several for the same work, which only OpenCL has
  int kernel;
  const char *schedule;
  LIST(const char *) layers;
  Slot flops, bytes;
} Step;

typedef struct {
  const Callback *function;
  const char *description;
  tg_port *arrays;  // the operands, and then the results
  int operand_count, array_count;
} PlanCallback;

typedef enum { LEVEL_STEPS, LEVEL_CALLBACK, LEVEL_LOOP, LEVEL_LOOP_END } LevelKind;

// Steps that need no barrier between them, a callback, or one end of a loop.
typedef struct {
  LevelKind kind;
  int first_step, step_count;
  int other_end, depth;
  Slot iterations;
  const PlanCallback *callback;
  bool commits;  // it writes a variable, so from here on the call cannot stop
} Level;

typedef struct {
  Variable *storage;
  Slot address;
  bool is_assigned;
  Slot *staged;  // where its next value waits for the call to succeed; NULL if that is written in place
} PlanVariable;

// The elements of a constant, as kernels read them.
typedef struct {
  Blob *blob;  // NULL for a small one
  char *data;
  size_t bytes;
} Weight;

typedef struct {
  Slot address;
  Weight weight;
  Blob *uploaded;  // holds the DeviceMemory of its copy, on a device that is not the host
} PlanConstant;

// Memory that buffers with separate lifetimes take turns in.
typedef struct {
  Slot bytes, address;
} Region;

// A state of a WHILE, or a value that it keeps from every iteration.
typedef struct {
  Slot address;        // where kernels find it
  Slot initial, next;  // the addresses of its first value, and of the one that an iteration has made
  Slot next_bytes;
  int store;  // which of the call's
  bool is_kept;
} PlanCarried;

// A loop over stages, which bind their sizes and check their guards in each iteration.
typedef struct {
  LIST(PlanCarried) values;  // the first is its condition
  Slot iteration;
  int first_stage, stage_after;
} PlanWhile;

// What can run before the next size has to be read from data.
typedef struct {
  const PlanWhile *loop;            // of which it is the first stage, or the one after
  Slot measured, measured_address;  // the symbol that any other stage but the first begins by reading
  LIST(SizeOp) ops;
  LIST(Check) checks;
  LIST(Region) regions;
  LIST(Level) levels;
  int first_step, step_count;
} Stage;

typedef struct {
  const Device *device;
  LIST(int64_t) values;  // as a call begins: constants, and the addresses of weights and routines
  PlanSymbols symbols;   // those that a call binds
  Slot threads;          // for the size of a call's budget; 0 if no size depends on that
  LIST(Solution) solutions;
  LIST(tg_port) inputs, outputs;
  LIST(StatePorts) states;
  LIST(PlanAppend) appends;
  LIST(PlanVariable) variables;  // in the order of locking
  LIST(PlanConstant) constants;  // for compiling; an exported plan has relocations instead
  Ranks *ranks;                  // which all run it together; or NULL
  LIST(Stage) stages;
  LIST(Step) steps;
  LIST(const char *) fault_sites;
  int operations_per_cycle;
  int kernel_count, level_count, buffer_count, carried_count;
  int compiled_count;  // of the kernels and routines that were not in the cache
} Plan;

typedef LIST(const Plan *) PlanList;

// Sets the `append` of its ports.
void plan_link_appends(Plan *plan);
