// Short signals are turned into lanes, transformed, and turned back. A long one is a matrix, whose columns go
// through the lanes twice: as it lies, and again when it has been turned and multiplied by twiddles.
#include "jit/cpu/fft/batch.h"

#include "base/integer.h"

enum { MOST_LANES = 16 };

// ---- Tables ----

// Each prime factor, from the largest, goes to the side that is shorter so far.
static Value first_side(Function *f, Value size) {
  static const int primes[] = {2, 3, 5, LARGEST_PRIME};
  Value one = ir_index(f, 1), side = ir_variable_from(f, one), done = ir_loop(f, one, size);
  Value rest = ir_quotient(f, size, done), factor = rest, so_far = ir_get(f, side);
  for (int i = 0; i < COUNT_OF(primes); i++) {
    Value prime = ir_index(f, primes[i]);
    factor = ir_select(f, ir_equal(f, ir_remainder(f, rest, prime), ir_index(f, 0)), prime, factor);
  }
  ir_set(f, side,
         ir_select(f, ir_at_most(f, ir_mul(f, so_far, so_far), done), ir_mul(f, so_far, factor), so_far));
  ir_end_loop(f, ir_mul(f, done, ir_plus(f, factor, -1)));
  return ir_get(f, side);
}

static Value begin_stages(const Batch *batch) {
  Function *f = batch->w->f;
  return ir_loop(f, ir_index(f, 0), ir_plus(f, ir_convert(f, batch->is_long, TG_I64), 1));
}

static Value side_of(const Batch *batch, Value is_second) {
  return ir_select(batch->w->f, is_second, batch->sides[1], batch->sides[0]);
}

static Passes passes_of(const Batch *batch, Value stage) {
  const Workspace *w = batch->w;
  Value offset = ir_mul(w->f, stage, batch->tables_pitch);
  Passes passes = batch->tables;
  passes.size = side_of(batch, ir_convert(w->f, stage, TG_BOOL));
  passes.radices = ir_advance(w->f, passes.radices, offset, sizeof(int64_t));
  passes.slots = ir_advance(w->f, passes.slots, offset, sizeof(int64_t));
  passes.roots = pair_at(w, passes.roots, offset);
  return passes;
}

static void take_tables(Batch *batch, Value longer_side) {
  Workspace *w = batch->w;
  Function *f = w->f;
  batch->tables_pitch = room_for(w, ir_max(f, longer_side, ir_index(f, MOST_PASSES)));
  Value both = ir_times(f, batch->tables_pitch, 2),
        of_integers = ir_times(f, both, (int)sizeof(int64_t) / w->bytes);
  batch->tables.radices = take_array(w, of_integers);
  batch->tables.slots = take_array(w, of_integers);
  batch->tables.roots = take_arrays(w, both);
  batch->tables.known_multiple = batch->size->op == IR_CONSTANT ? batch->size->immediate.i : 0;
}

Batch batch_prepare(Workspace *w, Value size, Value is_long) {
  Function *f = w->f;
  Value zero = ir_index(f, 0);
  Batch batch = {w, size, is_long, .sides = {ir_select(f, is_long, first_side(f, size), size)}};
  batch.sides[1] = ir_select(f, is_long, ir_quotient(f, size, batch.sides[0]), ir_index(f, w->lanes));
  batch.pitch = room_for(w, batch.sides[0]);
  Value longer_side = ir_max(f, batch.sides[0], batch.sides[1]);
  take_tables(&batch, longer_side);
  batch.lanes = take_array(w, ir_times(f, room_for(w, longer_side), 2L * w->lanes));
  Value rows = ir_and(f, ir_plus(f, batch.sides[1], w->lanes - 1), ir_index(f, -w->lanes));
  batch.middle = take_arrays(w, ir_mul(f, rows, batch.pitch));
  batch.signals = pair_select(f, is_long, take_arrays(w, ir_select(f, is_long, size, zero)), batch.middle);
  rows = ir_select(f, is_long, batch.sides[1], zero);
  batch.twiddles = take_arrays(w, ir_mul(f, rows, batch.pitch));

  Passes passes = passes_of(&batch, begin_stages(&batch));
  fill_tables(w, &passes);
  ir_next(f);
  Value row = ir_loop(f, zero, rows);
  fill_roots(w, pair_at(w, batch.twiddles, ir_mul(f, row, batch.pitch)), batch.sides[0], row, size);
  ir_next(f);
  return batch;
}

Pair batch_signal(const Batch *batch, Value row) {
  return pair_at(batch->w, batch->signals, ir_mul(batch->w->f, row, batch->pitch));
}

// ---- Into the lanes and out of them ----

static Pair first_place(const Batch *batch, const Passes *passes, Value element) {
  return slot_in(batch->w, batch->lanes, ir_read(batch->w->f, scalar_of(TG_I64), passes->slots, element));
}

// Square tiles of the real parts, and then of the imaginary ones, between rows and lanes.
static void turn_tiles(const Batch *batch, const Passes *passes, Pair rows, bool into_lanes) {
  const Workspace *w = batch->w;
  Function *f = w->f;
  Value first = begin_vectors(w, passes->size), part = ir_loop(f, ir_index(f, 0), ir_index(f, 2));
  Value corner = element_at(w, ir_select(f, ir_convert(f, part, TG_BOOL), rows.imaginary, rows.real), first);
  Value in_slot = ir_times(f, part, w->lanes), vectors[MOST_LANES];
  Value slots = element_at(w, slot_in(w, batch->lanes, first).real, in_slot);
  for (int i = 0; i < w->lanes; i++)
    vectors[i] = into_lanes ? load_vector(w, corner, ir_times(f, batch->pitch, i))
                            : load_vector(w, slots, ir_index(f, 2L * w->lanes * i));
  ir_turn(f, vectors, w->lanes);
  for (int i = 0; i < w->lanes; i++) {
    Value address = into_lanes ? element_at(w, first_place(batch, passes, ir_plus(f, first, i)).real, in_slot)
                               : element_at(w, corner, ir_times(f, batch->pitch, i));
    ir_store(f, address, vectors[i], NULL);
  }
  ir_next(f);
  end_vectors(w);
}

static void fetch_columns(const Batch *batch, const Passes *passes, Value column, bool is_second) {
  const Workspace *w = batch->w;
  Function *f = w->f;
  Value zero = ir_index(f, 0), row = ir_loop(f, zero, passes->size);
  Value at = ir_add(f, ir_mul(f, row, is_second ? batch->pitch : batch->sides[1]), column);
  Pair x = load_pairs(w, is_second ? batch->middle : batch->signals, at);
  if (is_second) x = pair_mul(f, x, load_pairs(w, batch->twiddles, at));
  store_pairs(w, first_place(batch, passes, row), zero, x);
  ir_next(f);
}

static void store_columns(const Batch *batch, Value column) {
  const Workspace *w = batch->w;
  Function *f = w->f;
  Value zero = ir_index(f, 0), row = ir_loop(f, zero, batch->sides[1]);
  store_pairs(w, batch->signals, ir_add(f, ir_mul(f, row, batch->sides[0]), column),
              load_pairs(w, slot_in(w, batch->lanes, row), zero));
  ir_next(f);
}

static void fill_lanes(const Batch *batch, const Passes *passes, Value column, Value is_second) {
  Function *f = batch->w->f;
  ir_if(f, batch->is_long);
  ir_if(f, is_second);
  fetch_columns(batch, passes, column, true);
  ir_else(f);
  fetch_columns(batch, passes, column, false);
  ir_end_if(f);
  ir_else(f);
  turn_tiles(batch, passes, batch->signals, true);
  ir_end_if(f);
}

// The last columns go first: what their vectors spill on the next row is then written over.
void batch_transform(const Batch *batch) {
  const Workspace *w = batch->w;
  Function *f = w->f;
  Value stage = begin_stages(batch), is_second = ir_and(f, batch->is_long, ir_convert(f, stage, TG_BOOL));
  Passes passes = passes_of(batch, stage);
  Value columns = side_of(batch, ir_not(f, is_second));
  Value last = ir_and(f, ir_plus(f, columns, -1), ir_index(f, -w->lanes));
  Value column = ir_sub(f, last, begin_vectors(w, columns));
  fill_lanes(batch, &passes, column, is_second);
  run_passes(w, &passes, batch->lanes);
  ir_if(f, is_second);
  store_columns(batch, column);
  ir_else(f);
  turn_tiles(batch, &passes, pair_at(w, batch->middle, ir_mul(f, column, batch->pitch)), false);
  ir_end_if(f);
  end_vectors(w);
  ir_next(f);
}
