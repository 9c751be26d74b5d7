// Fast Fourier transforms in the loop IR, at lengths that may be known only when the code runs.
#pragma once

#include "jit/cpu/fft/pairs.h"
#include "ops/primitives.h"
#include "symbolic/expr.h"

// How many signals are transformed at once. That, like every bit of a result, depends on the length alone.
Expr fft_batch_rows(FourierKind kind, Expr length, int lanes);
// In elements.
Expr fft_memory(Expr length, int lanes);

typedef struct {
  FourierKind kind;
  Type vector;
  Value length;  // positive
  Value batch_rows, memory;
  // Writes the code that fills the arrays with a signal, or with its conjugate for an inverse transform. A
  // real one has only the first. A vector may reach past their ends.
  void (*write_signal)(Pair arrays, Value row, void *data);
  // Where the result goes, in one piece, with the parts of each element side by side.
  Value (*result_address)(Value row, void *data);
  void *data;
} FftJob;

// Transforms rows from..to-1.
void emit_ffts(Function *f, const FftJob *job, Value from, Value to);
