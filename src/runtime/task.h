// How the runtime calls a kernel.
#pragma once

#include <stdint.h>

enum { MAX_LOOP_DEPTH = 8 };

// An index from data that was out of range. The kernel carries on with index 0.
typedef struct {
  int64_t site;  // 0 for none, else 1 + the index into the plan's fault sites
  int64_t index, size;
} Fault;

// One thread's rectangle of a kernel's grid.
typedef struct {
  int64_t row_begin, row_end, column_begin, column_end;
  char *scratch;
  int64_t counters[MAX_LOOP_DEPTH];  // of the loops around the step, outermost first
  Fault fault;
} Task;

// A call keeps every size and address in one table. Argument i of the kernel is values[slots[i]].
typedef void KernelFunction(const int64_t *values, const int32_t *slots, Task *task);
