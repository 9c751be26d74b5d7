// Kernels of tiles: a work-group multiplies one tile of each product, and applies the maps to its totals.
#include "jit/opencl/schedule/tile.h"

// Work-groups go down a band of this many tiles before they move across, so that they share what they fetch.
enum { BAND = 16 };

static Expr batch_rows(const Nest *product) {
  return nest_count(product->extents[0]->pool, product, product_batch_rank(product), product->row_rank);
}

static Expr batch_count(const Nest *product) {
  return nest_count(product->extents[0]->pool, product, 0, product_batch_rank(product));
}

static Expr columns_of(const Nest *product) { return product->extents[product->rank - 1]; }

int product_lanes(const Tuning *tuning, const NestList *nests) {
  FOR_EACH (nest, nests) {
    if ((*nest)->kind == NEST_PRODUCT && dtype_bytes((*nest)->left->dtype) == 8) return tuning->lanes / 2;
  }
  return tuning->lanes;
}

// ---- Choosing tiles ----

static Expr tile_count(const Nest *product, Tile tile, int lanes) {
  Expr down = expr_ceil_div(batch_rows(product), tile_rows(tile));
  return expr_mul(expr_mul(batch_count(product), down),
                  expr_ceil_div(columns_of(product), tile_columns(tile, lanes)));
}

static Expr mostly_fills(Expr size, int tile) {
  return expr_less_equal(expr_times(expr_round_up(size, tile), 3), expr_times(size, 4));
}

static Expr suits(const Request *request, const TileRow *row, const Nest *product) {
  ExprPool *pool = request->terms->pool;
  int lanes = product_lanes(request->tuning, &request->group->nests);
  Expr rows = batch_rows(product), holds = expr_constant(pool, 1);
  if (row->most_rows) holds = expr_less_equal(rows, expr_constant(pool, row->most_rows));
  if (!row->least_load) return holds;
  Expr least = expr_constant(pool, ceil_div((int64_t)row->least_load * request->tuning->units, 100));
  holds = expr_and(holds, expr_less_equal(least, tile_count(product, row->tile, lanes)));
  return expr_and(holds, expr_and(mostly_fills(rows, tile_rows(row->tile)),
                                  mostly_fills(columns_of(product), tile_columns(row->tile, lanes))));
}

Kernel *schedule_tiles(const Request *request, const TileRow *rows, int count, const Nest *product,
                       TileSchedule *schedule, const void *data) {
  Kernel *kernel = NULL;
  Expr is_open = expr_constant(request->terms->pool, 1);
  for (const TileRow *row = rows; row < rows + count; row++) {
    Expr own = suits(request, row, product), applies = expr_and(is_open, own);
    is_open = expr_and(is_open, expr_not(own));
    if (expr_is(applies, 0)) continue;
    Emitter *e = begin_kernel(request, tile_items(row->tile));
    schedule(e, row, data);
    kernel = end_kernel(e, applies, kernel);
  }
  return kernel;
}

void place_tile(Emitter *e, Tile tile, int lanes, Multiplication *m) {
  Function *f = e->f;
  const Nest *product = m->nest;
  gpu_of(e)->groups = tile_count(product, tile, lanes);
  Value rows = emit_size(e, batch_rows(product)), band = ir_index(f, BAND);
  Value high = emit_size(e, expr_ceil_div(batch_rows(product), tile_rows(tile)));
  Value wide = emit_size(e, expr_ceil_div(columns_of(product), tile_columns(tile, lanes)));
  Value number = gpu_of(e)->group, each = ir_mul(f, high, wide);
  Value batch = product_batch_rank(product) ? ir_quotient(f, number, each) : ir_index(f, 0);
  number = ir_sub(f, number, ir_mul(f, batch, each));
  Value top = ir_mul(f, ir_quotient(f, number, ir_mul(f, wide, band)), band);
  Value in_band = ir_sub(f, number, ir_mul(f, top, wide)), height = ir_min(f, ir_sub(f, high, top), band);
  Value across = ir_quotient(f, in_band, height), start = ir_mul(f, batch, rows);
  Value down = ir_add(f, top, ir_sub(f, in_band, ir_mul(f, across, height)));
  m->rows.from = ir_add(f, start, ir_times(f, down, tile_rows(tile)));
  m->rows.to = ir_min(f, ir_plus(f, m->rows.from, tile_rows(tile)), ir_add(f, start, rows));
  m->first_column = ir_times(f, across, tile_columns(tile, lanes));
}

// ---- What follows a product ----

Value begin_totals(const Multiplication *m, const Totals *totals, Spot *spot) {
  Function *f = totals->e->f;
  Value index = ir_loop(f, ir_index(f, 0), ir_index(f, totals->count));
  *spot = spot_of_total(totals, index);
  Value has_row = ir_less(f, ir_add(f, m->rows.from, spot->row), m->rows.to);
  ir_if(f, ir_and(f, has_row,
                  ir_less(f, ir_add(f, m->first_column, spot->column),
                          emit_size(totals->e, columns_of(m->nest)))));
  return index;
}

void end_totals(const Totals *totals) {
  ir_end_if(totals->e->f);
  ir_next(totals->e->f);
  gpu_of(totals->e)->forwarded = (Map){0};
}

Site site_at_spot(const Multiplication *m, const Totals *totals, const Nest *nest, Spot spot) {
  Site s = site_of_nest(totals->e, nest);
  s = site_at_position(&s, 0, nest->row_rank, ir_add(s.f, m->rows.from, spot.row));
  return site_along(&s, nest->rank - 1, ir_add(s.f, m->first_column, spot.column), totals->type.lanes);
}

void hand_on(Site *s, const Store *store, Value value) {
  if (store->buffer->escapes) store_value(s, store, value);
  map_put(s->e->arena, &gpu_of(s->e)->forwarded, store->buffer, value);
}

void emit_following_map(Site *s) {
  if (s->nest->condition) mask_further(s, emit_term(s, s->nest->condition));
  FOR_EACH (store, &s->nest->stores) hand_on(s, store, emit_term(s, store->value));
}

// ---- Plain products ----

static void emit_products(Emitter *e, const TileRow *row, const void *data) {
  (void)data;
  const NestList *nests = &e->group->nests;
  const Tuning *tuning = tuning_of(e);
  int lanes = product_lanes(tuning, nests);
  Multiplication m = {nests->items[0], .chunk = tuning->chunk};
  place_tile(e, row->tile, lanes, &m);
  Totals *totals = NEW_ARRAY(e->arena, Totals, nests->count);
  for (int i = 0; i < nests->count; i++) {
    if (nests->items[i]->kind != NEST_PRODUCT) continue;
    m.nest = nests->items[i];
    m.steps = (Span){ir_index(e->f, 0), emit_size(e, step_count(tuning, m.nest))};
    totals[i] = new_totals(e, row->tile, vector_of(m.nest->left->dtype, lanes));
    multiply_tile(&m, &totals[i]);
  }
  Spot spot;
  Value index = begin_totals(&m, totals, &spot);
  for (int i = 0; i < nests->count; i++) {
    Site s = site_at_spot(&m, totals, nests->items[i], spot);
    if (totals[i].count) hand_on(&s, only_store(&s), total_at(&totals[i], index));
    if (!totals[i].count) emit_following_map(&s);
  }
  end_totals(totals);
}

// Without the slices that the depth has no chunks for, and the vectors that the columns do not reach.
static Tile trimmed(Tile tile, int64_t chunks, int64_t columns, int lanes) {
  for (; tile.slices > 1 && tile.slices / 2 >= chunks; tile.slices /= 2)
    if (!tile.is_staged) tile.across *= 2;
  while (tile.vectors > 1 && tile_columns(tile, lanes) - tile.across * lanes >= columns && !tile.is_staged)
    tile.vectors--;
  return tile;
}

Kernel *schedule_products(const Request *request) {
  const Tuning *tuning = request->tuning;
  const Nest *first = request->group->nests.items[0];
  int64_t chunks = 0;
  FOR_EACH (nest, &request->group->nests) {
    if ((*nest)->kind != NEST_PRODUCT) continue;
    fill_steps(request->terms, tuning, *nest);
    chunks = max_i64(
        chunks, ceil_div(max_i64(step_count(tuning, *nest)->bounds.high, 0), tuning->chunk / tuning->step));
  }
  TileRow *rows = COPY_ARRAY(request->terms->arena, TileRow, tuning->products.rows, tuning->products.count);
  for (int i = 0; i < tuning->products.count; i++)
    rows[i].tile = trimmed(rows[i].tile, chunks, columns_of(first)->bounds.high,
                           product_lanes(tuning, &request->group->nests));
  return schedule_tiles(request, rows, tuning->products.count, first, emit_products, NULL);
}
