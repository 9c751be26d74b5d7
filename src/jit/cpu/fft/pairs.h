// Complex numbers in the loop IR, and the arrays that hold them.
#pragma once

#include "jit/ir/ir.h"

// Complex numbers, or the addresses of two arrays that hold their parts.
typedef struct {
  Value real, imaginary;
} Pair;

static inline Pair pair_add(Function *f, Pair a, Pair b) {
  return (Pair){ir_add(f, a.real, b.real), ir_add(f, a.imaginary, b.imaginary)};
}
static inline Pair pair_sub(Function *f, Pair a, Pair b) {
  return (Pair){ir_sub(f, a.real, b.real), ir_sub(f, a.imaginary, b.imaginary)};
}
static inline Pair pair_scaled(Function *f, Pair a, Value by) {
  return (Pair){ir_mul(f, a.real, by), ir_mul(f, a.imaginary, by)};
}
static inline Pair pair_conjugate(Function *f, Pair a) {
  return (Pair){a.real, ir_unary(f, IR_NEG, a.imaginary)};
}
static inline Pair pair_over_i(Function *f, Pair a) {
  return (Pair){a.imaginary, ir_unary(f, IR_NEG, a.real)};
}
static inline Pair pair_select(Function *f, Value condition, Pair a, Pair b) {
  return (Pair){ir_select(f, condition, a.real, b.real), ir_select(f, condition, a.imaginary, b.imaginary)};
}
Pair pair_mul(Function *f, Pair a, Pair b);

Pair pair_variable_from(Function *f, Pair initial);
Pair pair_get(Function *f, Pair variables);
void pair_set(Function *f, Pair variables, Pair value);

// ---- Arrays ----

// The memory of a task's transforms, which is given out from its start.
typedef struct {
  Function *f;
  Type vector;
  int lanes, bytes;
  Value unused;
} Workspace;

// The room for so many elements: an odd number of vectors, lest rows meet in the cache, of which one is
// spare.
Value room_for(const Workspace *w, Value count);
Value take_array(Workspace *w, Value count);
Pair take_arrays(Workspace *w, Value count);

Value element_at(const Workspace *w, Value array, Value index);
Pair pair_at(const Workspace *w, Pair arrays, Value index);
Value load_vector(const Workspace *w, Value array, Value index);
Pair load_pairs(const Workspace *w, Pair arrays, Value index);
Pair load_one_pair(const Workspace *w, Pair arrays, Value index);
// Of vectors or of scalars.
void store_pairs(const Workspace *w, Pair arrays, Value index, Pair value);

// A loop over whole vectors, the last of which may pass the end.
Value begin_vectors(const Workspace *w, Value end);
void end_vectors(const Workspace *w);

// ---- Roots of unity ----

// first, first + 1... as a vector of f64.
Value wide_indices(const Workspace *w, Value first);
// exp(-2 pi i * power / order), for whole numbers in f64.
Pair root_of_unity(Function *f, Value power, Value order, tg_dtype dtype);
// Entry k is the root of power k * step.
void fill_roots(const Workspace *w, Pair table, Value count, Value step, Value order);
