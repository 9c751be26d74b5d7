// Transforms in place of as many signals as a vector has lanes, one in each. Their size has no prime factor
// above LARGEST_PRIME.
#pragma once

#include "jit/cpu/fft/pairs.h"

enum { LARGEST_PRIME = 7, LARGEST_RADIX = 8, MOST_PASSES = 64 };

// The tables for one size.
typedef struct {
  Value size;
  Value radices;  // i64, by pass
  Value slots;    // i64: where each element of the signals must lie at first, up to a whole number of vectors
  Pair roots;
  int64_t known_multiple;  // a constant that the size divides, or 0
} Passes;

// The first radix that divides `rest`, or else all of that.
Value next_radix(Function *f, Value rest);
void fill_tables(const Workspace *w, const Passes *passes);

// `lanes` holds a vector of real parts, and then one of imaginary parts, for each slot.
Pair slot_in(const Workspace *w, Value lanes, Value slot);
// Leaves frequency k in slot k.
void run_passes(const Workspace *w, const Passes *passes, Value lanes);
