// The loops of a tile:
//
//   for each round of chunks, one a slice:
//     for each step of the chunk:      stage it, begin to fetch the next, and multiply in registers
//     add the chunks to the totals     through local memory, if there are several slices
#include "jit/opencl/schedule/tile.h"

enum { MOST_LANES = 16 };

// What a work-item carries from global memory to a staged operand.
typedef struct {
  Value is_own;  // false for one that the operand has no work left for
  Value row, column;
  Value vectors[MOST_LANES];  // variables
} Parcel;

// An operand's part for one step, in local memory.
typedef struct {
  Value start;
  int pitch, patch_rows;
  LIST(Parcel) parcels;
} Staged;

typedef struct {
  const Multiplication *m;
  const Totals *totals;
  Function *f;
  Tile tile;
  int lanes, depth;           // of a vector, and of a step
  Value slice, down, across;  // where the work-item stands
  Value *partials;            // variables, by row and vector
  Staged left, right;
} Loops;

static Value part_of(Function *f, Value number, int size) {
  return ir_quotient(f, number, ir_index(f, size));
}
static Value place_in(Function *f, Value number, int size) {
  return ir_remainder(f, number, ir_index(f, size));
}

// Constants are added last, where they cost nothing.
static Value element_in(Function *f, Value array, Type type, Spot spot, int pitch) {
  return ir_advance(f, array, ir_add(f, ir_times(f, spot.row, pitch), spot.column), dtype_bytes(type.dtype));
}

// ---- Totals ----

static int vectors_in_row(Tile tile) { return tile.across * tile.vectors; }

Totals new_totals(Emitter *e, Tile tile, Type type) {
  int count = (int)ceil_div((int64_t)tile_rows(tile) * vectors_in_row(tile), tile_items(tile));
  Totals totals = {e, tile, type, ir_stack_array(e->f, count * type.lanes * dtype_bytes(type.dtype)), count};
  for (int64_t i = 0; i < count; i++)
    array_write(e->f, totals.array, ir_index(e->f, i * type.lanes), ir_constant(e->f, type, (Scalar){0}));
  return totals;
}

Value total_at(const Totals *totals, Value index) {
  Function *f = totals->e->f;
  return array_read(f, totals->type, totals->array, ir_times(f, index, totals->type.lanes));
}

// With one slice a work-item holds the totals of its own sums. With more they are dealt out in turn.
Spot spot_of_total(const Totals *totals, Value index) {
  Function *f = totals->e->f;
  Tile tile = totals->tile;
  Value item = gpu_of(totals->e)->item, number = ir_add(f, item, ir_times(f, index, tile_items(tile)));
  Spot spot = {part_of(f, number, vectors_in_row(tile)), NULL};
  spot.column = place_in(f, number, vectors_in_row(tile));
  if (tile.slices == 1) {
    spot.row =
        ir_add(f, part_of(f, item, tile.across), ir_times(f, part_of(f, index, tile.vectors), tile.down));
    spot.column =
        ir_add(f, place_in(f, item, tile.across), ir_times(f, place_in(f, index, tile.vectors), tile.across));
  }
  spot.column = ir_times(f, spot.column, totals->type.lanes);
  return spot;
}

static Value add_chunk(const Loops *l, Value total, Value partial, Value row, int slice) {
  Function *f = l->f;
  if (!l->m->factors) return ir_add(f, total, partial);
  Value factor =
      array_read(f, scalar_of(TG_F32), l->m->factors, ir_plus(f, ir_times(f, row, l->tile.slices), slice));
  return ir_fma(f, total, factor, partial);
}

static Spot own_corner(const Loops *l) { return (Spot){l->down, ir_times(l->f, l->across, l->lanes)}; }

static Value share_partials(const Loops *l) {
  Function *f = l->f;
  Type type = l->totals->type;
  int pitch = tile_columns(l->tile, l->lanes), size = tile_rows(l->tile) * pitch;
  Value pool = local_pool(l->totals->e, (int64_t)l->tile.slices * size * dtype_bytes(type.dtype));
  Value own = element_in(f, ir_advance(f, pool, ir_times(f, l->slice, size), dtype_bytes(type.dtype)), type,
                         own_corner(l), pitch);
  ir_barrier(f, false);
  for (int i = 0; i < l->tile.rows * l->tile.vectors; i++) {
    int offset = i / l->tile.vectors * l->tile.down * pitch + i % l->tile.vectors * l->tile.across * l->lanes;
    array_write(f, own, ir_index(f, offset), ir_get(f, l->partials[i]));
  }
  ir_barrier(f, false);
  return pool;
}

static void add_chunks(const Loops *l) {
  Function *f = l->f;
  const Totals *totals = l->totals;
  int pitch = tile_columns(l->tile, l->lanes), rows = tile_rows(l->tile);
  Value shared = l->tile.slices > 1 ? share_partials(l) : NULL;
  for (int64_t i = 0; i < totals->count; i++) {
    Spot spot = spot_of_total(totals, ir_index(f, i));
    if (shared) ir_if(f, ir_less(f, spot.row, ir_index(f, rows)));
    Value total = total_at(totals, ir_index(f, i)),
          first = shared ? element_in(f, shared, totals->type, spot, pitch) : NULL;
    for (int slice = 0; slice < l->tile.slices; slice++) {
      Value partial = shared ? array_read(f, totals->type, first, ir_index(f, (int64_t)slice * rows * pitch))
                             : ir_get(f, l->partials[i]);
      total = add_chunk(l, total, partial, spot.row, slice);
    }
    array_write(f, totals->array, ir_index(f, i * l->lanes), total);
    if (shared) ir_end_if(f);
  }
}

// ---- Staging ----

// Work-items run along whichever axis the operand lies in global memory.
static void deal_parcels(const Loops *l, Staged *staged, int rows, int columns) {
  Function *f = l->f;
  int items = l->tile.down * l->tile.across, high = rows / staged->patch_rows, wide = columns / l->lanes;
  for (int first = 0; first < high * wide; first += items) {
    Value number = ir_plus(f, place_in(f, gpu_of(l->totals->e)->item, items), first);
    bool by_columns = staged->patch_rows > 1;
    Value inner = place_in(f, number, by_columns ? high : wide),
          outer = part_of(f, number, by_columns ? high : wide);
    Parcel parcel = {
        ir_less(f, first + items <= high * wide ? ir_index(f, 0) : number, ir_index(f, (int64_t)high * wide)),
        .row = ir_times(f, by_columns ? inner : outer, staged->patch_rows)};
    parcel.column = ir_times(f, by_columns ? outer : inner, l->lanes);
    for (int i = 0; i < staged->patch_rows; i++)
      parcel.vectors[i] = ir_variable_from(f, ir_constant(f, l->totals->type, (Scalar){0}));
    PUSH(f->arena, &staged->parcels, parcel);
  }
}

// A vector more in each row keeps neighbouring rows in different banks.
static void begin_staging(Loops *l) {
  Function *f = l->f;
  int rows = l->m->left ? 0 : tile_rows(l->tile), columns = tile_columns(l->tile, l->lanes),
      bytes = dtype_bytes(l->totals->type.dtype);
  l->left = (Staged){.pitch = l->depth + l->lanes, .patch_rows = 1};
  l->right = (Staged){.pitch = columns + l->lanes, .patch_rows = right_patch_rows(l->totals, l->m->nest)};
  int left_size = rows * l->left.pitch, size = left_size + l->depth * l->right.pitch;
  l->left.start = ir_advance(f, local_pool(l->totals->e, (int64_t)l->tile.slices * size * bytes),
                             ir_times(f, l->slice, size), bytes);
  l->right.start = ir_advance(f, l->left.start, ir_index(f, left_size), bytes);
  deal_parcels(l, &l->left, rows, l->depth);
  deal_parcels(l, &l->right, l->depth, columns);
}

static void fetch_parcels(const Loops *l, const Staged *staged, Value step) {
  Function *f = l->f;
  FOR_EACH (parcel, &staged->parcels) {
    Value patch[MOST_LANES] = {0};
    ir_if(f, parcel->is_own);
    if (staged == &l->left) *patch = fetch_left(l->m, l->totals, step, parcel->row, parcel->column);
    if (staged == &l->right) fetch_right(l->m, l->totals, step, parcel->row, parcel->column, patch);
    for (int i = 0; i < staged->patch_rows; i++) ir_set(f, parcel->vectors[i], patch[i]);
    ir_end_if(f);
  }
}

static void fetch_step(const Loops *l, Value step) {
  ir_if(l->f, ir_less(l->f, step, l->m->steps.to));
  fetch_parcels(l, &l->left, step);
  fetch_parcels(l, &l->right, step);
  ir_end_if(l->f);
}

static void put_parcels(const Loops *l, const Staged *staged) {
  Function *f = l->f;
  FOR_EACH (parcel, &staged->parcels) {
    Value first =
        element_in(f, staged->start, l->totals->type, (Spot){parcel->row, parcel->column}, staged->pitch);
    ir_if(f, parcel->is_own);
    for (int64_t i = 0; i < staged->patch_rows; i++)
      array_write(f, first, ir_index(f, i * staged->pitch), ir_get(f, parcel->vectors[i]));
    ir_end_if(f);
  }
}

// ---- Multiplying ----

static Value left_vector(const Loops *l, Value step, int row, int depth) {
  Function *f = l->f;
  const Multiplication *m = l->m;
  row *= l->tile.down;
  if (!m->left && !l->tile.is_staged)
    return fetch_left(m, l->totals, step, ir_plus(f, l->down, row), ir_index(f, depth));
  int pitch = m->left ? m->left_pitch : l->left.pitch;
  Spot corner = {l->down, m->left ? ir_times(f, ir_sub(f, step, m->steps.from), l->depth) : ir_index(f, 0)};
  Value first = element_in(f, m->left ? m->left : l->left.start, l->totals->type, corner, pitch);
  return array_read(f, l->totals->type, first, ir_index(f, (int64_t)row * pitch + depth));
}

// As many rows as a vector has lanes.
static void right_vectors(const Loops *l, Value step, int depth, int vector, Value *rows) {
  Function *f = l->f;
  Value column = ir_times(f, l->across, l->lanes);
  int64_t offset = (int64_t)vector * l->tile.across * l->lanes;
  if (l->tile.is_staged) {
    Value first = ir_advance(f, l->right.start, column, dtype_bytes(l->totals->type.dtype));
    for (int64_t i = 0; i < l->lanes; i++)
      rows[i] = array_read(f, l->totals->type, first, ir_index(f, (depth + i) * l->right.pitch + offset));
    return;
  }
  for (int i = 0, count = right_patch_rows(l->totals, l->m->nest); i < l->lanes; i += count)
    fetch_right(l->m, l->totals, step, ir_index(f, depth + i), ir_plus(f, column, offset), &rows[i]);
}

static void multiply_vectors(const Loops *l, Value step, int depth, Value *sums) {
  Function *f = l->f;
  Tile tile = l->tile;
  Value *left = NEW_ARRAY(f->arena, Value, tile.rows),
        (*right)[MOST_LANES] = arena_allocate(f->arena, (size_t)tile.vectors, sizeof *right);
  for (int row = 0; row < tile.rows; row++) left[row] = left_vector(l, step, row, depth);
  for (int vector = 0; vector < tile.vectors; vector++) right_vectors(l, step, depth, vector, right[vector]);
  for (int lane = 0; lane < l->lanes; lane++)
    for (int i = 0; i < tile.rows * tile.vectors; i++)
      sums[i] = ir_fma(f, ir_extract(f, left[i / tile.vectors], ir_index(f, lane)),
                       right[i % tile.vectors][lane], sums[i]);
}

static void multiply_step(const Loops *l, Value step) {
  Function *f = l->f;
  int count = l->tile.rows * l->tile.vectors;
  Value *sums = NEW_ARRAY(f->arena, Value, count);
  if (l->tile.slices > 1) ir_if(f, ir_less(f, step, l->m->steps.to));
  for (int i = 0; i < count; i++) sums[i] = ir_get(f, l->partials[i]);
  for (int depth = 0; depth < l->depth; depth += l->lanes) multiply_vectors(l, step, depth, sums);
  for (int i = 0; i < count; i++) ir_set(f, l->partials[i], sums[i]);
  if (l->tile.slices > 1) ir_end_if(f);
}

// `steps` of a chunk, from `own`. The slice's next chunk begins `round` further on.
static void multiply_chunk(const Loops *l, Value own, Value count, int steps, int round) {
  Function *f = l->f;
  for (int i = 0; i < l->tile.rows * l->tile.vectors; i++)
    ir_set(f, l->partials[i], ir_constant(f, l->totals->type, (Scalar){0}));
  Value done = ir_loop(f, ir_index(f, 0), count), step = ir_add(f, own, done);
  if (l->tile.is_staged) {
    ir_barrier(f, false);
    put_parcels(l, &l->left);
    put_parcels(l, &l->right);
    ir_barrier(f, false);
    Value is_last = ir_equal(f, done, ir_index(f, steps - 1));
    fetch_step(l, round == steps ? ir_plus(f, step, 1)
                                 : ir_select(f, is_last, ir_plus(f, own, round), ir_plus(f, step, 1)));
  }
  multiply_step(l, step);
  ir_next(f);
}

void multiply_tile(const Multiplication *m, const Totals *totals) {
  Function *f = totals->e->f;
  Tile tile = totals->tile;
  Value item = gpu_of(totals->e)->item;
  Loops l = {m,
             totals,
             f,
             tile,
             totals->type.lanes,
             tuning_of(totals->e)->step,
             .partials = NEW_ARRAY(f->arena, Value, tile.rows * tile.vectors)};
  l.slice = tile.slices > 1 ? part_of(f, item, tile.down * tile.across) : ir_index(f, 0);
  l.down = place_in(f, part_of(f, item, tile.across), tile.down);
  l.across = place_in(f, item, tile.across);
  for (int i = 0; i < tile.rows * tile.vectors; i++) l.partials[i] = ir_variable(f, totals->type);
  int steps = m->chunk / l.depth, round = steps * tile.slices;
  Value offset = ir_times(f, l.slice, steps);
  if (tile.is_staged) begin_staging(&l);
  if (tile.is_staged) fetch_step(&l, ir_add(f, m->steps.from, offset));
  Value first = ir_loop(f, m->steps.from, m->steps.to);
  multiply_chunk(&l, ir_add(f, first, offset), ir_min(f, ir_sub(f, m->steps.to, first), ir_index(f, steps)),
                 steps, round);
  add_chunks(&l);
  ir_end_loop(f, ir_index(f, round));
}
