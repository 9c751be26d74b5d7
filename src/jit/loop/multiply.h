// The routine at the heart of every contraction: out (+)= left * right, for one block.
//
// The left operand is reached through a table of row addresses, one per row and tap, so any view of rows
// costs nothing, and a convolution needs no im2col buffer. The right one lies in panels of
// target_panel() columns, depth after depth. Each sum runs over taps and depth in order, whatever tile
// computes it, so a row's bits do not depend on the rows beside it.
#pragma once

#include "jit/loop/ir.h"

// `out` needs room for this many rows past the last, and for whole vectors in each row.
enum { MULTIPLY_SPARE_ROWS = 7 };

typedef struct {
  Value rows, columns, taps, depth;
  Value table, table_pitch;  // table[tap * table_pitch + row]
  Value skipped;             // elements to pass over at each address
  Value right, panel_pitch;
  Value upcoming;  // the panel that the next call starts with, to prefetch
  Value out, out_pitch;
  Value accumulates;  // 0 to overwrite `out`
} MultiplyArguments;

void call_multiply(Function *f, Value routine, const MultiplyArguments *arguments);
