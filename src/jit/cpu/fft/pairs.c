#include "jit/cpu/fft/pairs.h"

#include "jit/ir/math.h"

Pair pair_mul(Function *f, Pair a, Pair b) {
  Pair cross = pair_scaled(f, a, b.imaginary);
  return (Pair){ir_fma(f, a.real, b.real, ir_unary(f, IR_NEG, cross.imaginary)),
                ir_fma(f, a.imaginary, b.real, cross.real)};
}

Pair pair_variable_from(Function *f, Pair initial) {
  return (Pair){ir_variable_from(f, initial.real), ir_variable_from(f, initial.imaginary)};
}

Pair pair_get(Function *f, Pair variables) {
  return (Pair){ir_get(f, variables.real), ir_get(f, variables.imaginary)};
}

void pair_set(Function *f, Pair variables, Pair value) {
  ir_set(f, variables.real, value.real);
  ir_set(f, variables.imaginary, value.imaginary);
}

// ---- Arrays ----

Value room_for(const Workspace *w, Value count) {
  Function *f = w->f;
  Value vectors = ir_plus(f, ir_ceil_div(f, count, ir_index(f, w->lanes)), 1);
  return ir_times(f, ir_or(f, vectors, ir_index(f, 1)), w->lanes);
}

Value take_array(Workspace *w, Value count) {
  Value array = w->unused;
  w->unused = element_at(w, array, room_for(w, count));
  return array;
}

Pair take_arrays(Workspace *w, Value count) {
  Value real = take_array(w, count);
  return (Pair){real, take_array(w, count)};
}

Value element_at(const Workspace *w, Value array, Value index) {
  return ir_advance(w->f, array, index, w->bytes);
}

Pair pair_at(const Workspace *w, Pair arrays, Value index) {
  return (Pair){element_at(w, arrays.real, index), element_at(w, arrays.imaginary, index)};
}

Value load_vector(const Workspace *w, Value array, Value index) {
  return ir_load(w->f, w->vector, element_at(w, array, index), NULL, CHANGES_ANY_TIME);
}

Pair load_pairs(const Workspace *w, Pair arrays, Value index) {
  Value real = load_vector(w, arrays.real, index);
  return (Pair){real, load_vector(w, arrays.imaginary, index)};
}

Pair load_one_pair(const Workspace *w, Pair arrays, Value index) {
  Type scalar = scalar_of(w->vector.dtype);
  Value real = ir_read(w->f, scalar, arrays.real, index);
  return (Pair){real, ir_read(w->f, scalar, arrays.imaginary, index)};
}

void store_pairs(const Workspace *w, Pair arrays, Value index, Pair value) {
  Pair at = pair_at(w, arrays, index);
  ir_store(w->f, at.real, value.real, NULL);
  ir_store(w->f, at.imaginary, value.imaginary, NULL);
}

Value begin_vectors(const Workspace *w, Value end) { return ir_loop(w->f, ir_index(w->f, 0), end); }
void end_vectors(const Workspace *w) { ir_end_loop(w->f, ir_index(w->f, w->lanes)); }

// ---- Roots of unity ----

Value wide_indices(const Workspace *w, Value first) {
  Value lanes = ir_lane_numbers(w->f, vector_of(TG_I32, w->lanes));
  return ir_add(w->f, ir_convert(w->f, first, TG_F64), ir_convert(w->f, lanes, TG_F64));
}

Pair root_of_unity(Function *f, Value power, Value order, tg_dtype dtype) {
  Pair point = {0};
  math_turn(f, ir_unary(f, IR_NEG, power), order, dtype, &point.real, &point.imaginary);
  return point;
}

// In f32, a run of vectors is made by turning the first in f64, whose errors stay far below the rounding.
void fill_roots(const Workspace *w, Pair table, Value count, Value step, Value order) {
  enum { VECTORS_IN_RUN = 256 };
  Function *f = w->f;
  tg_dtype dtype = w->vector.dtype;
  Value run = ir_index(f, (int64_t)(dtype == TG_F32 ? VECTORS_IN_RUN : 1) * w->lanes);
  step = ir_convert(f, step, TG_F64);
  order = ir_convert(f, order, TG_F64);
  Pair turn = root_of_unity(f, ir_mul(f, step, ir_like(f, step, w->lanes)), order, TG_F64);
  Value first = ir_loop(f, ir_index(f, 0), count);
  Pair next = pair_variable_from(f, root_of_unity(f, ir_mul(f, wide_indices(w, first), step), order, TG_F64));
  Value k = ir_loop(f, first, ir_min(f, ir_add(f, first, run), count));
  Pair roots = pair_get(f, next);
  store_pairs(w, table, k, (Pair){ir_convert(f, roots.real, dtype), ir_convert(f, roots.imaginary, dtype)});
  pair_set(f, next, pair_mul(f, roots, turn));
  end_vectors(w);
  ir_end_loop(f, run);
}
