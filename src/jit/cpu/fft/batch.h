// Transforms of signals that lie in rows, whose size suits passes.h. A batch is as many short signals as a
// vector has lanes, or one long one.
#pragma once

#include "jit/cpu/fft/passes.h"

typedef struct {
  Workspace *w;
  Value size, is_long;
  Value sides[2];  // the lengths of the transforms of the two stages; short signals have only the first
  Value pitch;     // of the rows that the first stage leaves
  Pair signals, middle, twiddles;
  Value lanes;
  Passes tables;  // of the first stage, which those of the second follow
  Value tables_pitch;
} Batch;

// Takes the memory, and fills the tables.
Batch batch_prepare(Workspace *w, Value size, Value is_long);
// A vector may reach past either end.
Pair batch_signal(const Batch *batch, Value row);
// In place.
void batch_transform(const Batch *batch);
