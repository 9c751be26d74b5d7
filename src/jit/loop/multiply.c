#include "jit/loop/multiply.h"

#include "base/memory.h"
#include "jit/loop/kernel.h"

enum {
  NARROW_TILE_ROWS = MULTIPLY_SPARE_ROWS + 1,
  MAX_TILE_VECTORS = 24,
  FEW_ROWS = 3,
  BUSY_ACCUMULATORS = 8
};

void call_multiply(Function *f, Value routine, const MultiplyArguments *a) {
  Value arguments[] = {a->rows,        a->columns,   a->taps,       a->depth,       a->table,
                       a->table_pitch, a->skipped,   a->right,      a->panel_pitch, a->upcoming,
                       a->out,         a->out_pitch, a->accumulates};
  ir_call(f, routine, arguments, COUNT_OF(arguments));
}

static MultiplyArguments declare_parameters(Function *f) {
  MultiplyArguments a;
  Value *fields[] = {&a.rows,        &a.columns,   &a.taps,       &a.depth,       &a.table,
                     &a.table_pitch, &a.skipped,   &a.right,      &a.panel_pitch, &a.upcoming,
                     &a.out,         &a.out_pitch, &a.accumulates};
  for (int i = 0; i < COUNT_OF(fields); i++) {
    bool is_address =
        fields[i] == &a.table || fields[i] == &a.right || fields[i] == &a.upcoming || fields[i] == &a.out;
    *fields[i] = ir_parameter(f, is_address ? address_type() : scalar_of(TG_I64));
  }
  return a;
}

typedef struct {
  Function *f;
  const Target *target;
  MultiplyArguments a;
  Type vector;
  int bytes, panel;
} Multiplier;

typedef struct {
  int rows, vectors;
  bool may_overhang;  // rows past the last repeat it
  Value row, column;
  Value prefetch, prefetch_step;  // an address and bytes per unit of depth; NULL for none
  Value sums[NARROW_TILE_ROWS][MAX_TILE_VECTORS];
} Tile;

static Value advance(const Multiplier *m, Value address, Value elements) {
  return ir_advance(m->f, address, elements, m->bytes);
}

static Value panel_at(const Multiplier *m, Value column) {
  return advance(m, m->a.right,
                 ir_mul(m->f, ir_quotient(m->f, column, ir_index(m->f, m->panel)), m->a.panel_pitch));
}

static Value left_row(const Multiplier *m, const Tile *tile, Value tap, int row) {
  Function *f = m->f;
  Value index = ir_plus(f, tile->row, row);
  if (tile->may_overhang) index = ir_min(f, index, ir_plus(f, m->a.rows, -1));
  return advance(m,
                 ir_read(f, address_type(), m->a.table, ir_add(f, ir_mul(f, tap, m->a.table_pitch), index)),
                 m->a.skipped);
}

static Value load_right(const Multiplier *m, Value panels, Value k, int vector) {
  Function *f = m->f;
  int per_panel = m->target->tile_vectors;
  Value panel = advance(m, panels, ir_times(f, m->a.panel_pitch, vector / per_panel));
  Value offset = ir_plus(f, ir_times(f, k, m->panel), (int64_t)(vector % per_panel) * m->vector.lanes);
  return ir_load(f, m->vector, advance(m, panel, offset), NULL, STEADY_IN_BRANCH);
}

static void prefetch_share(const Multiplier *m, const Tile *tile, Value position) {
  Function *f = m->f;
  int lines = max_int(m->panel * m->bytes / CACHE_LINE, 1);
  Value address = ir_advance(f, tile->prefetch, ir_mul(f, position, tile->prefetch_step), 1);
  Value gap = ir_quotient(f, tile->prefetch_step, ir_index(f, lines));
  for (int line = 0; line < lines; line++) ir_prefetch(f, ir_advance(f, address, ir_times(f, gap, line), 1));
}

static void accumulate_tap(const Multiplier *m, const Tile *tile, Value tap) {
  Function *f = m->f;
  Value lefts[NARROW_TILE_ROWS], before = ir_mul(f, tap, m->a.depth);
  for (int row = 0; row < tile->rows; row++) lefts[row] = left_row(m, tile, tap, row);
  Value panels = advance(m, panel_at(m, tile->column), ir_times(f, before, m->panel));

  Value k = ir_loop(f, ir_index(f, 0), m->a.depth);
  if (tile->prefetch) prefetch_share(m, tile, ir_add(f, before, k));
  for (int row = 0; row < tile->rows; row++) {
    Value left = ir_read(f, scalar_of(m->vector.dtype), lefts[row], k);
    for (int v = 0; v < tile->vectors; v++)
      ir_set(f, tile->sums[row][v],
             ir_fma(f, left, load_right(m, panels, k, v), ir_get(f, tile->sums[row][v])));
  }
  ir_next(f);
}

static void store_sums(const Multiplier *m, const Tile *tile, bool accumulates) {
  Function *f = m->f;
  Value out = advance(m, m->a.out, ir_add(f, ir_mul(f, tile->row, m->a.out_pitch), tile->column));
  for (int row = 0; row < tile->rows; row++, out = advance(m, out, m->a.out_pitch)) {
    for (int v = 0; v < tile->vectors; v++) {
      Value sum = ir_get(f, tile->sums[row][v]), at = ir_index(f, v);
      ir_write(f, out, at, accumulates ? ir_add(f, ir_read(f, m->vector, out, at), sum) : sum);
    }
  }
}

static void emit_tile(const Multiplier *m, Tile tile) {
  Function *f = m->f;
  for (int row = 0; row < tile.rows; row++)
    for (int v = 0; v < tile.vectors; v++)
      tile.sums[row][v] = ir_variable_from(f, ir_constant(f, m->vector, (Scalar){0}));
  accumulate_tap(m, &tile, ir_loop(f, ir_index(f, 0), m->a.taps));
  ir_next(f);
  ir_if(f, ir_convert(f, m->a.accumulates, TG_BOOL));
  store_sums(m, &tile, true);
  ir_else(f);
  store_sums(m, &tile, false);
  ir_end_if(f);
}

// With few rows one panel has too few sums to keep the units busy, so take several. Returns the columns done.
static Value emit_wide_tiles(const Multiplier *m) {
  Function *f = m->f;
  Value zero = ir_index(f, 0), done = ir_variable_from(f, zero);
  for (int rows = 1; rows <= FEW_ROWS; rows++) {
    int panels = (int)ceil_div(BUSY_ACCUMULATORS, (int64_t)rows * m->target->tile_vectors),
        width = panels * m->panel;
    if (panels == 1) break;
    ir_if(f, ir_equal(f, m->a.rows, ir_index(f, rows)));
    Value end = ir_times(f, ir_quotient(f, m->a.columns, ir_index(f, width)), width);
    emit_tile(m,
              (Tile){rows, panels * m->target->tile_vectors, .row = zero, .column = ir_loop(f, zero, end)});
    ir_end_loop(f, ir_index(f, width));
    ir_set(f, done, end);
    ir_end_if(f);
  }
  return ir_get(f, done);
}

// Rows are spread evenly, 13 as 5 + 4 + 4, and each tile prefetches its share of the next panel.
static void emit_panel(const Multiplier *m, Value column) {
  Function *f = m->f;
  Value tiles = ir_ceil_div(f, m->a.rows, ir_index(f, m->target->tile_rows));
  Value least = ir_quotient(f, m->a.rows, tiles), taller = ir_remainder(f, m->a.rows, tiles);
  Value step = ir_ceil_div(f, ir_index(f, (int64_t)m->panel * m->bytes), tiles),
        after = ir_plus(f, column, m->panel);
  Value next_panel = ir_select(f, ir_less(f, after, m->a.columns), panel_at(m, after), m->a.upcoming);

  Value number = ir_loop(f, ir_index(f, 0), tiles);
  Value height = ir_add(f, least, ir_convert(f, ir_less(f, number, taller), TG_I64));
  Tile tile = {.vectors = m->target->tile_vectors, .column = column, .prefetch_step = step};
  tile.row = ir_add(f, ir_mul(f, number, least), ir_min(f, number, taller));
  tile.prefetch =
      ir_advance(f, next_panel, ir_mul(f, number, ir_mul(f, step, ir_mul(f, m->a.taps, m->a.depth))), 1);
  for (tile.rows = m->target->tile_rows; tile.rows > 1; tile.rows--) {
    ir_if(f, ir_equal(f, height, ir_index(f, tile.rows)));
    emit_tile(m, tile);
    ir_else(f);
  }
  emit_tile(m, tile);
  for (int rows = m->target->tile_rows; rows > 1; rows--) ir_end_if(f);
  ir_next(f);
}

// The last panel, when it has fewer vectors than the others.
static void emit_narrow_panel(const Multiplier *m, Value column) {
  Function *f = m->f;
  Value vectors = ir_ceil_div(f, ir_max(f, ir_sub(f, m->a.columns, column), ir_index(f, 0)),
                              ir_index(f, m->vector.lanes));
  for (int count = 1; count < m->target->tile_vectors; count++) {
    ir_if(f, ir_equal(f, vectors, ir_index(f, count)));
    emit_tile(m, (Tile){NARROW_TILE_ROWS, count, true, .row = ir_loop(f, ir_index(f, 0), m->a.rows),
                        .column = column});
    ir_end_loop(f, ir_index(f, NARROW_TILE_ROWS));
    ir_end_if(f);
  }
}

Function *schedule_multiply(Arena *arena, const Target *target, tg_dtype dtype) {
  Function *f = ir_function(arena, target->has_fma);
  Multiplier m = {f,
                  target,
                  declare_parameters(f),
                  vector_of(dtype, target_lanes(target, dtype)),
                  dtype_bytes(dtype),
                  target_panel(target, dtype)};
  Value whole_panels = ir_quotient(f, ir_plus(f, m.a.columns, m.vector.lanes - 1), ir_index(f, m.panel));
  Value end = ir_times(f, whole_panels, m.panel);
  emit_panel(&m, ir_loop(f, emit_wide_tiles(&m), end));
  ir_end_loop(f, ir_index(f, m.panel));
  emit_narrow_panel(&m, end);
  return f;
}
