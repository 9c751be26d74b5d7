// Fourier transforms: each row is computed into scratch, transformed there, and stored.
#include "jit/cpu/schedule/emitter.h"
#include "jit/ir/fft.h"

// A site at the real or the imaginary part of its element.
static Site at_part(const Site *s, int part) { return site_with(s, s->nest->rank + 1, ir_index(s->f, part)); }

static void write_elements(Site *s, void *data) {
  const Pair *arrays = data;
  Term value = s->nest->stores.items[0].value;
  for (int part = 0; part < 2; part++) {
    Site at = at_part(s, part);
    Value address = ir_advance(s->f, part ? arrays->imaginary : arrays->real, s->indices[s->nest->rank],
                               dtype_bytes(value->dtype));
    ir_store(s->f, address, ir_splat(s->f, emit_term(&at, value), s->lanes), NULL);
  }
}

static void write_signal(Pair arrays, Value row, void *outer) {
  int axis = ((Site *)outer)->nest->rank;
  Site s = site_at_position(outer, 0, axis, row);
  emit_sweep(&s, axis, whole_axis(&s, axis), 1, write_elements, &arrays);
}

static Value zip(Function *f, Value a, Value b) {
  int count = 2 * a->type.lanes, *lanes = NEW_ARRAY(f->arena, int, count);
  for (int i = 0; i < count; i++) lanes[i] = i / 2 + i % 2 * a->type.lanes;
  return ir_shuffle(f, a, b, lanes, count);
}

// A row of the result lies in one piece, with the parts of each element side by side.
static void store_elements(const Site *row, Pair arrays, Value first, Value count) {
  Function *f = row->f;
  const Store *store = &row->nest->stores.items[0];
  Type type = vector_of(store->value->dtype, target_lanes(target_of(row->e), store->value->dtype));
  Value parts[] = {arrays.real, arrays.imaginary};
  for (int i = 0; i < 2; i++)
    parts[i] =
        ir_load(f, type, ir_advance(f, parts[i], first, dtype_bytes(type.dtype)), NULL, CHANGES_ANY_TIME);
  Site element = site_with(row, row->nest->rank, first), real = at_part(&element, 0);
  Value mask =
      count ? site_of_vector(row, row->nest->rank, first, 2 * type.lanes, ir_times(f, count, 2)).mask : NULL;
  ir_store(f, emit_address(&real, store->buffer, store->offset), zip(f, parts[0], parts[1]), mask);
}

static void read_spectrum(Pair arrays, Value row, void *outer) {
  int axis = ((Site *)outer)->nest->rank;
  Site s = site_at_position(outer, 0, axis, row);
  int lanes = target_lanes(target_of(s.e), s.nest->stores.items[0].value->dtype);
  Value length = whole_axis(&s, axis).to, whole = ir_and(s.f, length, ir_index(s.f, -lanes));
  store_elements(&s, arrays, ir_loop(s.f, ir_index(s.f, 0), whole), NULL);
  ir_end_loop(s.f, ir_index(s.f, lanes));
  ir_if(s.f, ir_less(s.f, whole, length));
  store_elements(&s, arrays, whole, ir_sub(s.f, length, whole));
  ir_end_if(s.f);
}

void emit_fourier(Site *s, Span rows) {
  tg_dtype dtype = s->nest->stores.items[0].value->dtype;
  int lanes = target_lanes(target_of(s->e), dtype);
  Expr length = s->nest->extents[s->nest->rank];
  Expr room = expr_plus(expr_times(length, 5), (int64_t)2 * FFT_SPARE_VECTORS * lanes);
  FftJob job = {vector_of(dtype, lanes),
                emit_size(s->e, length),
                reserve_scratch(s->e, expr_times(room, FFT_ARRAYS / 2), dtype_bytes(dtype)),
                write_signal,
                read_spectrum,
                s};
  emit_ffts(s->f, &job, rows.from, rows.to);
}
