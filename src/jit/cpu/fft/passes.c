// Each pass joins short transforms that lie one after another into longer ones: Cooley and Tukey's decimation
// in time. No value ever moves to another lane.
#include "jit/cpu/fft/passes.h"

#include <math.h>

#include "base/integer.h"

static const int radices[] = {LARGEST_RADIX, 4, 2, 3, 5, LARGEST_PRIME};  // in the order of use

// ---- Butterflies: transforms whose length is the radix ----

static Pair plus_scaled(Function *f, Pair sum, Pair a, double by) {
  Value factor = ir_like(f, a.real, by);
  if (!sum.real) return pair_scaled(f, a, factor);
  return (Pair){ir_fma(f, a.real, factor, sum.real), ir_fma(f, a.imaginary, factor, sum.imaginary)};
}

// Inputs p and radix - p meet roots that are each other's conjugates, and so do outputs.
static void odd_butterfly(Function *f, int radix, const Pair *x, Pair *y) {
  y[0] = x[0];
  for (int q = 1; 2 * q < radix; q++) {
    Pair even = x[0], odd = {0};
    for (int p = 1; 2 * p < radix; p++) {
      double angle = 2 * M_PI * remainder(p * q, radix) / radix;
      even = plus_scaled(f, even, pair_add(f, x[p], x[radix - p]), cos(angle));
      odd = plus_scaled(f, odd, pair_sub(f, x[p], x[radix - p]), sin(angle));
    }
    y[0] = pair_add(f, y[0], pair_add(f, x[q], x[radix - q]));
    y[q] = pair_add(f, even, pair_over_i(f, odd));
    y[radix - q] = pair_sub(f, even, pair_over_i(f, odd));
  }
}

static void butterfly(Function *f, int radix, const Pair *x, Pair *y) {
  if (radix % 2) {
    odd_butterfly(f, radix, x, y);
    return;
  }
  int half = radix / 2;
  Pair inputs[2][LARGEST_RADIX / 2] = {0}, even[LARGEST_RADIX / 2], odd[LARGEST_RADIX / 2];
  for (int p = 0; p < radix; p++) inputs[p % 2][p / 2] = x[p];
  butterfly(f, half, inputs[0], even);
  butterfly(f, half, inputs[1], odd);
  for (int q = 0; q < half; q++) {
    int eighths = 8 * q / radix;  // of a turn, by which the odd one is turned
    Pair turned = eighths / 2 ? pair_over_i(f, odd[q]) : odd[q];
    if (eighths % 2) turned = pair_add(f, turned, pair_over_i(f, turned));
    y[q] = eighths % 2 ? plus_scaled(f, even[q], turned, M_SQRT1_2) : pair_add(f, even[q], turned);
    y[q + half] = eighths % 2 ? plus_scaled(f, even[q], turned, -M_SQRT1_2) : pair_sub(f, even[q], turned);
  }
}

// ---- Passes ----

Value next_radix(Function *f, Value rest) {
  Value radix = rest;
  for (int i = COUNT_OF(radices) - 1; i >= 0; i--) {
    Value candidate = ir_index(f, radices[i]);
    radix = ir_select(f, ir_equal(f, ir_remainder(f, rest, candidate), ir_index(f, 0)), candidate, radix);
  }
  return radix;
}

// The elements of input p of a pass are those at p, p + radix... of the signal that it transforms.
static void spread_slots(Function *f, Value slots, Value done, Value radix) {
  Value zero = ir_index(f, 0), j = ir_sub(f, ir_plus(f, done, -1), ir_loop(f, zero, done));
  Value slot = ir_read(f, scalar_of(TG_I64), slots, j), p = ir_loop(f, zero, radix);
  ir_write(f, slots, ir_add(f, ir_mul(f, j, radix), p), ir_add(f, ir_mul(f, p, done), slot));
  ir_next(f);
  ir_next(f);
}

void fill_tables(const Workspace *w, const Passes *passes) {
  Function *f = w->f;
  Value zero = ir_index(f, 0), one = ir_index(f, 1), number = ir_variable_from(f, zero);
  fill_roots(w, passes->roots, passes->size, one, passes->size);
  ir_write(f, passes->slots, zero, zero);
  Value done = ir_loop(f, one, passes->size), radix = next_radix(f, ir_quotient(f, passes->size, done));
  ir_write(f, passes->radices, ir_get(f, number), radix);
  ir_set(f, number, ir_plus(f, ir_get(f, number), 1));
  spread_slots(f, passes->slots, done, radix);
  ir_end_loop(f, ir_mul(f, done, ir_plus(f, radix, -1)));
  Value spare = ir_loop(f, passes->size, ir_plus(f, passes->size, w->lanes));
  ir_write(f, passes->slots, spare, passes->size);
  ir_next(f);
}

Pair slot_in(const Workspace *w, Value lanes, Value slot) {
  Value real = ir_advance(w->f, lanes, slot, 2 * w->lanes * w->bytes);
  return (Pair){real, element_at(w, real, ir_index(w->f, w->lanes))};
}

// Joins transforms of length `done`. Their first elements, and so all in the first pass, need no turning.
static void run_pass(const Workspace *w, const Passes *passes, Value lanes, int radix, Value done) {
  Function *f = w->f;
  Value zero = ir_index(f, 0), joined = ir_times(f, done, radix), step = ir_quotient(f, passes->size, joined);
  Value k = ir_loop(f, zero, done), first = slot_in(w, lanes, ir_loop(f, k, passes->size)).real;
  Pair places[LARGEST_RADIX], x[LARGEST_RADIX] = {0}, y[LARGEST_RADIX];
  for (int p = 0; p < radix; p++) {
    places[p] = slot_in(w, first, ir_times(f, done, p));
    x[p] = pair_variable_from(f, load_pairs(w, places[p], zero));
  }
  ir_if(f, ir_less(f, zero, k));
  for (int p = 1; p < radix; p++) {
    Pair root = load_one_pair(w, passes->roots, ir_times(f, ir_mul(f, k, step), p));
    pair_set(f, x[p], pair_mul(f, pair_get(f, x[p]), root));
  }
  ir_end_if(f);
  for (int p = 0; p < radix; p++) x[p] = pair_get(f, x[p]);
  butterfly(f, radix, x, y);
  for (int q = 0; q < radix; q++) store_pairs(w, places[q], zero, y[q]);
  ir_end_loop(f, joined);
  ir_next(f);
}

void run_passes(const Workspace *w, const Passes *passes, Value lanes) {
  Function *f = w->f;
  Value number = ir_variable_from(f, ir_index(f, 0)), done = ir_loop(f, ir_index(f, 1), passes->size);
  Value radix = ir_read(f, scalar_of(TG_I64), passes->radices, ir_get(f, number));
  ir_set(f, number, ir_plus(f, ir_get(f, number), 1));
  for (int i = 0; i < COUNT_OF(radices); i++) {
    if (passes->known_multiple % radices[i]) continue;
    ir_if(f, ir_equal(f, radix, ir_index(f, radices[i])));
    run_pass(w, passes, lanes, radices[i], done);
    ir_end_if(f);
  }
  ir_end_loop(f, ir_mul(f, done, ir_plus(f, radix, -1)));
}
