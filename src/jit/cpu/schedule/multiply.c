#include "jit/cpu/schedule/multiply.h"

#include "base/integer.h"
#include "base/memory.h"

enum {
  NARROW_TILE_ROWS = MULTIPLY_SPARE_ROWS + 1,
  MAX_TILE_VECTORS = 24,
  BUSY_ACCUMULATORS = 8,  // two units, four cycles each
  PARAMETERS = sizeof(MultiplyArguments) / sizeof(Value),
};

// ---- The calling convention ----

typedef struct {
  Value *field;
  bool is_address;
} Parameter;

static void list_parameters(MultiplyArguments *a, Parameter *list) {
  Value *numbers[] = {&a->rows,    &a->columns,     &a->taps,      &a->depth,      &a->table_pitch,
                      &a->skipped, &a->panel_pitch, &a->out_pitch, &a->accumulates};
  Value *addresses[] = {&a->table, &a->right, &a->out};
  for (int i = 0; i < COUNT_OF(numbers); i++) *list++ = (Parameter){numbers[i], false};
  for (int i = 0; i < COUNT_OF(addresses); i++) *list++ = (Parameter){addresses[i], true};
  for (Stream *stream = a->streams; stream < a->streams + MULTIPLY_STREAMS; stream++) {
    *list++ = (Parameter){&stream->address, true};
    *list++ = (Parameter){&stream->bytes, false};
    *list++ = (Parameter){&stream->pitch, false};
  }
}

void call_multiply(Function *f, Value routine, MultiplyArguments arguments) {
  Parameter parameters[PARAMETERS];
  Value values[PARAMETERS];
  list_parameters(&arguments, parameters);
  for (int i = 0; i < PARAMETERS; i++) values[i] = *parameters[i].field;
  ir_call(f, routine, values, PARAMETERS);
}

static MultiplyArguments declare_parameters(Function *f) {
  MultiplyArguments arguments;
  Parameter parameters[PARAMETERS];
  list_parameters(&arguments, parameters);
  for (int i = 0; i < PARAMETERS; i++)
    *parameters[i].field = ir_parameter(f, parameters[i].is_address ? address_type() : scalar_of(TG_I64));
  return arguments;
}

// ---- One register tile ----

typedef struct {
  Function *f;
  Tiling tiling;
  int unroll;
  MultiplyArguments a;
  Type vector;  // of sums
} Multiplier;

// Where a stream has got to, as a variable, and how far it moves in a round of the unrolled loop.
typedef struct {
  Value address, step;
} Cursor;

typedef struct {
  int rows, vectors;
  bool may_overhang;  // rows past the last repeat it
  Value row, column;
  const Cursor *cursors;  // NULL in a tile that is neither unrolled nor prefetches
  Value sums[NARROW_TILE_ROWS][MAX_TILE_VECTORS];
} Tile;

static Value along_out(const Multiplier *m, Value address, Value elements) {
  return ir_advance(m->f, address, elements, dtype_bytes(m->vector.dtype));
}

static Value panel_number(const Multiplier *m, Value column) {
  return ir_quotient(m->f, column, ir_index(m->f, m->tiling.width));
}

static Value left_row(const Multiplier *m, const Tile *tile, Value tap, int row) {
  Function *f = m->f;
  Value line =
      ir_advance(f, m->a.table, ir_add(f, ir_mul(f, tap, m->a.table_pitch), tile->row), sizeof(void *));
  Value index = ir_index(f, row);
  if (tile->may_overhang) index = ir_min(f, index, ir_sub(f, ir_plus(f, m->a.rows, -1), tile->row));
  return ir_read(f, address_type(), line, index);
}

static Value load_right(const Multiplier *m, Value panels, Value k, int vector) {
  Value address = layout_vector_address(m->f, &m->tiling, panels, m->a.panel_pitch, k, vector);
  return ir_load(m->f, vector_of(m->tiling.format->right, m->tiling.lanes), address, NULL, STEADY_IN_BRANCH);
}

// Short tiles mean few tiles, each with a larger share to fetch.
static void prefetch_streams(const Multiplier *m, const Tile *tile) {
  Function *f = m->f;
  int lines = max_int(m->tiling.width * dtype_bytes(m->tiling.format->right) / CACHE_LINE, 1) *
              (tile->rows < m->tiling.rows ? 2 : 1);
  for (const Cursor *cursor = tile->cursors; cursor < tile->cursors + MULTIPLY_STREAMS; cursor++) {
    Value address = ir_get(f, cursor->address), gap = ir_quotient(f, cursor->step, ir_index(f, lines));
    for (int line = 0; line < lines; line++)
      ir_prefetch(f, ir_advance(f, address, ir_times(f, gap, line), 1));
    ir_set(f, cursor->address, ir_advance(f, address, cursor->step, 1));
  }
}

// The shorter side of the tile stays in registers while the other passes, so that nothing spills.
static void accumulate_step(const Multiplier *m, const Tile *tile, const Value *lefts, Value panels,
                            Value k) {
  Function *f = m->f;
  Value left[NARROW_TILE_ROWS] = {0};
  bool holds_rows = tile->rows < tile->vectors;
  for (int i = 0; i < tile->rows * tile->vectors; i++) {
    int row = holds_rows ? i % tile->rows : i / tile->vectors,
        v = holds_rows ? i / tile->rows : i % tile->vectors;
    if (!left[row]) left[row] = ir_read(f, scalar_of(m->tiling.format->left), lefts[row], k);
    ir_set(f, tile->sums[row][v],
           m->tiling.format->accumulate(f, left[row], load_right(m, panels, k, v),
                                        ir_get(f, tile->sums[row][v])));
  }
}

// The index runs along the left rows, so it starts past what is skipped, and the panels are moved back to
// suit.
static void accumulate_tap(const Multiplier *m, const Tile *tile, Value tap) {
  Function *f = m->f;
  Value lefts[NARROW_TILE_ROWS], from = m->a.skipped, to = ir_add(f, from, m->a.depth);
  for (int row = 0; row < tile->rows; row++) lefts[row] = left_row(m, tile, tap, row);
  Value depth = ir_sub(f, ir_mul(f, tap, m->a.depth), from);
  Value panels = layout_panel_address(f, &m->tiling, m->a.right, m->a.panel_pitch, depth, tile->column);
  if (tile->cursors) {
    Value unroll = ir_index(f, m->unroll), end = ir_sub(f, to, ir_remainder(f, m->a.depth, unroll));
    Value k = ir_loop(f, from, end);
    prefetch_streams(m, tile);
    for (int i = 0; i < m->unroll; i++) accumulate_step(m, tile, lefts, panels, ir_plus(f, k, i));
    ir_end_loop(f, unroll);
    from = end;
  }
  accumulate_step(m, tile, lefts, panels, ir_loop(f, from, to));
  ir_next(f);
}

static void store_sums(const Multiplier *m, const Tile *tile, bool accumulates) {
  Function *f = m->f;
  Value out = along_out(m, m->a.out, ir_add(f, ir_mul(f, tile->row, m->a.out_pitch), tile->column));
  for (int row = 0; row < tile->rows; row++, out = along_out(m, out, m->a.out_pitch)) {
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

// ---- Covering a block with tiles ----

// With few rows one panel has too few sums to keep the units busy, so take several. Returns the columns done.
static Value emit_wide_tiles(const Multiplier *m) {
  Function *f = m->f;
  Value zero = ir_index(f, 0), done = ir_variable_from(f, zero);
  for (int rows = 1; rows <= FEW_ROWS; rows++) {
    int panels = (int)ceil_div(BUSY_ACCUMULATORS, (int64_t)rows * m->tiling.vectors);
    if (panels == 1) break;
    ir_if(f, ir_equal(f, m->a.rows, ir_index(f, rows)));
    Value width = ir_index(f, (int64_t)panels * m->tiling.width),
          end = ir_mul(f, ir_quotient(f, m->a.columns, width), width);
    emit_tile(m, (Tile){rows, panels * m->tiling.vectors, .row = zero, .column = ir_loop(f, zero, end)});
    ir_end_loop(f, width);
    ir_set(f, done, end);
    ir_end_if(f);
  }
  return ir_get(f, done);
}

static void emit_few_rows(const Multiplier *m, Value column) {
  for (int rows = 1; rows <= FEW_ROWS; rows++) {
    ir_if(m->f, ir_equal(m->f, m->a.rows, ir_index(m->f, rows)));
    emit_tile(m, (Tile){rows, m->tiling.vectors, .row = ir_index(m->f, 0), .column = column});
    ir_end_if(m->f);
  }
}

static void start_streams(const Multiplier *m, Value column, Value tiles, Cursor *cursors) {
  Function *f = m->f;
  Value rounds = ir_mul(f, tiles, ir_mul(f, m->a.taps, ir_quotient(f, m->a.depth, ir_index(f, m->unroll))));
  for (int i = 0; i < MULTIPLY_STREAMS; i++) {
    const Stream *stream = &m->a.streams[i];
    Value start = ir_advance(f, stream->address, ir_mul(f, panel_number(m, column), stream->pitch), 1);
    cursors[i] = (Cursor){ir_variable_from(f, start), ir_ceil_div(f, stream->bytes, rounds)};
  }
}

// Rows are spread evenly over tiles: 13 as 5 + 4 + 4.
static void emit_many_rows(const Multiplier *m, Value column) {
  Function *f = m->f;
  Value zero = ir_index(f, 0), tiles = ir_ceil_div(f, m->a.rows, ir_index(f, m->tiling.rows));
  Value least = ir_quotient(f, m->a.rows, tiles);
  Value taller_end = ir_mul(f, ir_remainder(f, m->a.rows, tiles), ir_plus(f, least, 1));
  Cursor cursors[MULTIPLY_STREAMS];
  start_streams(m, column, tiles, cursors);
  for (int rows = m->tiling.rows; rows >= FEW_ROWS; rows--) {
    Value is_least = ir_equal(f, least, ir_index(f, rows)),
          is_taller = ir_equal(f, least, ir_index(f, rows - 1));
    Value end = ir_select(f, is_least, m->a.rows, ir_select(f, is_taller, taller_end, zero));
    Tile tile = {rows, m->tiling.vectors, .column = column, .cursors = rows > FEW_ROWS ? cursors : NULL};
    tile.row = ir_loop(f, ir_select(f, is_least, taller_end, zero), end);
    emit_tile(m, tile);
    ir_end_loop(f, ir_index(f, rows));
  }
}

// The last panel, when it has fewer vectors than the others.
static void emit_narrow_panel(const Multiplier *m, Value column) {
  Function *f = m->f;
  Value zero = ir_index(f, 0), left_over = ir_max(f, ir_sub(f, m->a.columns, column), zero);
  Value vectors = ir_ceil_div(f, left_over, ir_index(f, m->vector.lanes));
  for (int count = 1; count < m->tiling.vectors; count++) {
    ir_if(f, ir_equal(f, vectors, ir_index(f, count)));
    emit_tile(m, (Tile){NARROW_TILE_ROWS, count, true, .row = ir_loop(f, zero, m->a.rows), .column = column});
    ir_end_loop(f, ir_index(f, NARROW_TILE_ROWS));
    ir_end_if(f);
  }
}

static void emit_part(const Multiplier *m, MultiplyPart part) {
  Function *f = m->f;
  Value end = ir_times(f, panel_number(m, ir_plus(f, m->a.columns, m->vector.lanes - 1)), m->tiling.width);
  switch (part) {
    case MULTIPLY_NARROW_PANEL: emit_narrow_panel(m, end); return;
    case MULTIPLY_FEW_ROWS: emit_few_rows(m, ir_loop(f, emit_wide_tiles(m), end)); break;
    case MULTIPLY_MANY_ROWS: emit_many_rows(m, ir_loop(f, ir_index(f, 0), end)); break;
  }
  ir_end_loop(f, ir_index(f, m->tiling.width));
}

const Code *multiply_routine(Module *module, const Target *target, const Tiling *tiling, MultiplyPart part) {
  static const char *const parts[] = {"few_rows", "many_rows", "narrow_panel"};
  const char *name = arena_format(module->arena, "multiply_%s_%s", tiling->format->name, parts[part]);
  if (module_find_routine(module, name)) return module_find_routine(module, name);
  Function *f = ir_function(module->arena, target->extensions & EXTENSION_FMA);
  Type sums = vector_of(tiling->format->sums, tiling->lanes);
  emit_part(&(Multiplier){f, *tiling, target->unroll, declare_parameters(f), sums}, part);
  return module_add_routine(module, name, f);
}
