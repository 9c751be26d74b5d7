// Shares a kernel's grid among threads.
#pragma once

#include "runtime/task.h"

// Costs are in processor cycles.
typedef struct {
  int64_t rows, columns, batch_rows;
  double element_cost, row_cost, column_cost;
  int row_grain, column_grain;
} Grid;

typedef struct {
  int row_parts, column_parts;  // both 0 for an empty grid
  double cycles;                // of the costliest part
} Partition;

// The cut, into at most `threads` rectangles, that finishes first. Small grids stay whole.
Partition partition_grid(const Grid *grid, int threads);
static inline int partition_count(Partition partition) {
  return partition.row_parts * partition.column_parts;
}
// Sets the task's rectangle. No part is empty, and each begins at a multiple of the grains.
void partition_part(const Grid *grid, Partition partition, int part, Task *task);
