// Attention with an online softmax. A work-group takes a tile of queries past the keys, a block at a time:
//
//   multiply the scores, and leave their logits in local memory
//   find each chunk's peak so far, and turn the logits into weights below that
//   multiply those by the values, and add each chunk to totals that are scaled to its peak
//
// Chunks of keys are the same whatever the tile, and so are a row's bits.
#include <math.h>

#include "jit/ir/math.h"
#include "jit/opencl/schedule/softmax.h"
#include "jit/opencl/schedule/tile.h"

// A work-item takes a part of a row's chunk.
enum { PART = 16, PARTS_OF_CHUNK = KEY_CHUNK / PART };

typedef struct {
  Emitter *e;
  Function *f;
  const Attention *attention;
  const TileRow *tiles;
  Type vector;
  int rows, block, pitch;  // a block's keys, and the length of a row of `logits`
  Multiplication result;
  // In local memory: by row and key, by row and part, by row and chunk, and by row.
  Value logits, part_peaks, part_sums, factors, peaks, sums;
} Online;

static Value new_floats(Function *f, int count) {
  return ir_local_array(f, (int64_t)count * (int64_t)sizeof(float));
}
static Value read_float(const Online *o, Value array, Value index) {
  return array_read(o->f, scalar_of(TG_F32), array, index);
}
static Value number(const Online *o, double value) {
  return ir_constant(o->f, scalar_of(TG_F32), (Scalar){.f = value});
}

static Value begin_items(const Online *o, int count) {
  return ir_loop(o->f, gpu_of(o->e)->item, ir_index(o->f, count));
}

static void end_items(const Online *o) {
  ir_end_loop(o->f, ir_index(o->f, o->f->work_items));
  ir_barrier(o->f, false);
}

// ---- Logits ----

static Value logit_address(const Online *o, Spot spot) {
  return ir_add(o->f, ir_times(o->f, spot.row, o->pitch), spot.column);
}

// What lies beyond the queries or the keys has no weight.
static void hide_all(const Online *o, const Totals *totals) {
  Function *f = o->f;
  Spot spot = spot_of_total(totals, ir_loop(f, ir_index(f, 0), ir_index(f, totals->count)));
  array_write(f, o->logits, logit_address(o, spot), ir_splat(f, number(o, -INFINITY), o->vector.lanes));
  ir_next(f);
}

static void find_logits(const Online *o, Value first_key) {
  Function *f = o->f;
  const Attention *a = o->attention;
  Multiplication m = {a->scores, o->result.rows, first_key, .chunk = tuning_of(o->e)->chunk};
  m.steps = (Span){ir_index(f, 0), emit_size(o->e, step_count(tuning_of(o->e), a->scores))};
  Totals totals = new_totals(o->e, o->tiles->scores, o->vector);
  multiply_tile(&m, &totals);
  hide_all(o, &totals);
  Spot spot;
  Value index = begin_totals(&m, &totals, &spot);
  Site s = site_at_spot(&m, &totals, a->scores, spot);
  hand_on(&s, only_store(&s), total_at(&totals, index));
  FOR_EACH (nest, &a->before) {
    Site map = site_at_spot(&m, &totals, *nest, spot);
    emit_following_map(&map);
  }
  Value logit = ir_splat(f, map_get(&gpu_of(o->e)->forwarded, a->logits), o->vector.lanes);
  array_write(f, o->logits, logit_address(o, spot),
              s.mask ? ir_select(f, s.mask, logit, number(o, -INFINITY)) : logit);
  end_totals(&totals);
  ir_barrier(f, false);
}

// ---- Weights ----

typedef struct {
  Value row, part, logits;
} Part;

// Neighbouring work-items take neighbouring rows, which lie in different banks.
static Part begin_parts(const Online *o) {
  Function *f = o->f;
  Value item = begin_items(o, o->rows * o->block / PART), rows = ir_index(f, o->rows);
  Part part = {ir_remainder(f, item, rows), .part = ir_quotient(f, item, rows)};
  part.logits = ir_advance(f, o->logits, logit_address(o, (Spot){part.row, ir_times(f, part.part, PART)}),
                           sizeof(float));
  return part;
}

static Value part_slot(const Online *o, Value row, Value part) {
  return ir_add(o->f, ir_times(o->f, part, o->rows), row);
}

static void find_peaks(const Online *o) {
  Function *f = o->f;
  Part part = begin_parts(o);
  Value peak = array_read(f, o->vector, part.logits, ir_index(f, 0));
  for (int key = o->vector.lanes; key < PART; key += o->vector.lanes)
    peak = emit_combine(f, OP_MAX, peak, array_read(f, o->vector, part.logits, ir_index(f, key)));
  array_write(f, o->part_peaks, part_slot(o, part.row, part.part), fold_to(f, OP_MAX, peak, 1));
  end_items(o);
}

static Value raise_peak(const Online *o, Value peak, Value row, Span parts) {
  Function *f = o->f;
  Value highest = ir_variable_from(f, peak), part = ir_loop(f, parts.from, parts.to);
  Value x = read_float(o, o->part_peaks, part_slot(o, row, part));
  ir_set(f, highest, emit_combine(f, OP_MAX, ir_get(f, highest), x));
  ir_next(f);
  return ir_get(f, highest);
}

static void find_weights(const Online *o) {
  Function *f = o->f;
  Part part = begin_parts(o);
  Value chunk = ir_quotient(f, part.part, ir_index(f, PARTS_OF_CHUNK)),
        first = ir_times(f, chunk, PARTS_OF_CHUNK);
  Value before = raise_peak(o, read_float(o, o->peaks, part.row), part.row, (Span){ir_index(f, 0), first});
  Value peak = raise_peak(o, before, part.row, (Span){first, ir_plus(f, first, PARTS_OF_CHUNK)}), sum = NULL;
  // While a row has seen no key, its weights are 0 and not NaN.
  peak = ir_select(f, ir_equal(f, peak, number(o, -INFINITY)), number(o, 0), peak);
  for (int key = 0; key < PART; key += o->vector.lanes) {
    Value weights = math_exp(f, ir_sub(f, array_read(f, o->vector, part.logits, ir_index(f, key)), peak));
    array_write(f, part.logits, ir_index(f, key), weights);
    sum = sum ? ir_add(f, sum, weights) : weights;
  }
  array_write(f, o->part_sums, part_slot(o, part.row, part.part), fold_to(f, OP_ADD, sum, 1));
  ir_if(f, ir_equal(f, part.part, first));
  array_write(f, o->factors, ir_add(f, ir_times(f, part.row, o->block / KEY_CHUNK), chunk),
              math_exp(f, ir_sub(f, before, peak)));
  ir_end_if(f);
  end_items(o);
}

static void renew_rows(const Online *o) {
  Function *f = o->f;
  int chunks = o->block / KEY_CHUNK;
  Value row = begin_items(o, o->rows), sum = read_float(o, o->sums, row);
  for (int part = 0; part < chunks * PARTS_OF_CHUNK; part++) {
    if (part % PARTS_OF_CHUNK == 0)
      sum = ir_mul(f, sum,
                   read_float(o, o->factors, ir_plus(f, ir_times(f, row, chunks), part / PARTS_OF_CHUNK)));
    sum = ir_add(f, sum, read_float(o, o->part_sums, part_slot(o, row, ir_index(f, part))));
  }
  array_write(f, o->sums, row, sum);
  Span all = {ir_index(f, 0), ir_index(f, o->block / PART)};
  array_write(f, o->peaks, row, raise_peak(o, read_float(o, o->peaks, row), row, all));
  end_items(o);
}

// ---- The whole ----

static void begin_rows(Online *o) {
  Function *f = o->f;
  o->logits = new_floats(f, o->rows * o->pitch);
  o->part_peaks = new_floats(f, o->rows * o->block / PART);
  o->part_sums = new_floats(f, o->rows * o->block / PART);
  o->factors = new_floats(f, o->rows * o->block / KEY_CHUNK);
  o->peaks = new_floats(f, o->rows);
  o->sums = new_floats(f, o->rows);
  Value row = begin_items(o, o->rows);
  array_write(f, o->peaks, row, number(o, -INFINITY));
  array_write(f, o->sums, row, number(o, 0));
  end_items(o);
}

// A row that has keys and sees none has shares of NaN, as has one with a NaN or an infinity among its logits.
static Value normalized(const Online *o, Value total, Value sum, Value keys) {
  Function *f = o->f;
  Value zero = number(o, 0), result = ir_mul(f, total, ir_binary(f, IR_DIV, number(o, 1), sum));
  if (!o->attention->clears_nan) return ir_select(f, ir_equal(f, keys, ir_index(f, 0)), zero, result);
  return ir_select(f, ir_less(f, zero, sum), result, ir_select(f, ir_equal(f, sum, zero), total, zero));
}

static void finish_rows(const Online *o, const Totals *totals, Value keys) {
  Spot spot;
  Value index = begin_totals(&o->result, totals, &spot), total = total_at(totals, index);
  Site s = site_at_spot(&o->result, totals, o->attention->result, spot);
  hand_on(&s, only_store(&s), normalized(o, total, read_float(o, o->sums, spot.row), keys));
  FOR_EACH (nest, &o->attention->after) {
    Site map = site_at_spot(&o->result, totals, *nest, spot);
    emit_following_map(&map);
  }
  end_totals(totals);
}

static void emit_attention(Emitter *e, const TileRow *tiles, const void *attention) {
  Function *f = e->f;
  const Tuning *tuning = tuning_of(e);
  Online o = {e,
              f,
              attention,
              tiles,
              vector_of(TG_F32, e->lanes),
              tile_rows(tiles->tile),
              .block = tile_columns(tiles->scores, e->lanes)};
  o.pitch = o.block + e->lanes;
  begin_rows(&o);
  const Nest *result = o.attention->result;
  o.result = (Multiplication){result, .chunk = KEY_CHUNK, .left = o.logits, .factors = o.factors,
                              .left_pitch = o.pitch};
  place_tile(e, tiles->tile, e->lanes, &o.result);
  Totals totals = new_totals(e, tiles->tile, o.vector);
  Value keys = emit_size(e, result->extents[result->rank]), first_key = ir_loop(f, ir_index(f, 0), keys);
  find_logits(&o, first_key);
  find_peaks(&o);
  find_weights(&o);
  renew_rows(&o);
  Value first_step = ir_quotient(f, first_key, ir_index(f, tuning->step));
  o.result.steps = (Span){first_step, ir_min(f, ir_plus(f, first_step, o.block / tuning->step),
                                             emit_size(e, step_count(tuning, result)))};
  multiply_tile(&o.result, &totals);
  ir_barrier(f, false);
  ir_end_loop(f, ir_index(f, o.block));
  finish_rows(&o, &totals, keys);
}

static void keep_one_axis(Terms *terms, const NestList *maps) {
  FOR_EACH (nest, maps) nest_merge_axes(terms, *nest, (*nest)->row_rank, (*nest)->rank, true);
}

Kernel *schedule_attention(const Request *request) {
  Attention attention;
  if (!find_attention(request->terms, &request->group->nests, &attention))
    raise_error(TG_ERROR_INTERNAL, "a chain that was admitted is no attention");
  fill_steps(request->terms, request->tuning, attention.scores);
  keep_one_axis(request->terms, &attention.before);
  keep_one_axis(request->terms, &attention.after);
  const TileTable *table = &request->tuning->attention;
  return schedule_tiles(request, table->rows, table->count, attention.result, emit_attention, &attention);
}
