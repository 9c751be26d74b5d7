#include "jit/cpu/schedule/spread.h"

#include "jit/cpu/schedule/multiply.h"

enum { KEYS_OF_SLICE = 256 };  // whole panels, on any target
// Beyond these there are enough results to share, or too many sums to keep.
enum { MOST_QUERIES = 16, MOST_ROWS = 128, MOST_COLUMNS = 256, MOST_SUMS = 1 << 24, BATCHES_OF_THREAD = 4 };
// Below these, the further barriers cost more than they save.
enum { FEWEST_CHUNKS = 8, FEWEST_CHUNKS_OF_KEYS = 3 };

struct Spread {
  Emitter *e;
  Product *scores, *summed;  // the former is NULL but in attention
  bool maps_run_again;       // in the main phase, since the last maps read what they store
  Expr applies;
  Expr batches, batch_rows, chunks, slices;  // all 0 unless it applies
  Expr pitch, chunk_pitch;                   // of the sums
  Value is_on, is_main, is_summing, is_scoring;
  Value own_scores, shared_scores, sums;
  Span run;  // the chunks, or slices of keys, that this round of the loop takes
  Value step;
};

static Local *local_of(const Spread *s, const Product *product) {
  return map_get(&cpu_of(s->e)->locals, product->nest->stores.items[0].buffer);
}

static Expr columns_of(const Product *product) { return product->nest->extents[product->nest->rank - 1]; }

// ---- Whether to spread ----

static bool sums_chunks_apart(const Product *product) {
  return !product->tiling.blocks.depth && !product_has_inner_batch(product->nest);
}

// Several threads would store the same elements.
static bool stores_before(const NestList *nests, const Nest *last) {
  for (int i = 0; nests->items[i] != last; i++) {
    FOR_EACH (store, &nests->items[i]->stores) {
      if (store->buffer->escapes) return true;
    }
  }
  return false;
}

static bool is_read_after(const NestList *nests, const Nest *last) {
  for (int i = nests->count - 1; nests->items[i] != last; i--) {
    FOR_EACH (part, &nests->items[i]->parts) {
      const Buffer *read = (*part)->buffer;
      for (int w = 0; read && w < read->writers.count; w++)
        if (read->writers.items[w]->group == last->group && read->writers.items[w]->id < last->id)
          return true;
    }
  }
  return false;
}

static Expr at_most(Expr size, int64_t limit) {
  return expr_less_equal(size, expr_constant(size->pool, limit));
}
static Expr at_least(Expr size, int64_t limit) {
  return expr_less_equal(expr_constant(size->pool, limit), size);
}

static Expr if_it_applies(const Spread *s, Expr size) {
  return expr_select(s->applies, size, expr_constant(size->pool, 0));
}

static void decide(Spread *s) {
  ExprPool *pool = s->e->terms->pool;
  const Nest *nest = s->summed->nest;
  Expr threads = cpu_of(s->e)->threads, batches = nest_count(pool, nest, 0, product_batch_rank(nest));
  Expr rows = nest_count(pool, nest, product_batch_rank(nest), nest->row_rank),
       columns = columns_of(s->summed);
  Expr is_long = at_least(s->summed->chunk_count, s->scores ? FEWEST_CHUNKS_OF_KEYS : FEWEST_CHUNKS);
  Expr is_thin =
      expr_and(at_most(rows, s->scores ? MOST_QUERIES : MOST_ROWS), at_most(columns, MOST_COLUMNS));
  Expr is_uneven = expr_and(expr_less(batches, expr_times(threads, BATCHES_OF_THREAD)),
                            at_least(expr_mod_positive(batches, threads), 1));
  s->applies =
      expr_and(expr_and(is_long, is_thin), expr_and(is_uneven, at_least(expr_min(rows, columns), 1)));
  s->pitch = expr_round_up(if_it_applies(s, columns), s->e->lanes);
  s->chunk_pitch = expr_mul(expr_plus(if_it_applies(s, rows), MULTIPLY_SPARE_ROWS), s->pitch);
  Expr all_chunks = expr_mul(if_it_applies(s, batches), s->summed->chunk_count);
  s->applies = expr_and(s->applies, at_most(expr_mul(all_chunks, s->chunk_pitch), MOST_SUMS));
  s->batches = if_it_applies(s, batches);
  s->batch_rows = if_it_applies(s, rows);
  s->chunks = if_it_applies(s, s->summed->chunk_count);
  if (s->scores) s->slices = if_it_applies(s, expr_ceil_div(columns_of(s->scores), KEYS_OF_SLICE));
}

static Value shared_memory(const Spread *s, const Product *product, Expr count_of_batch) {
  Buffer *buffer = NEW(s->e->terms->arena, Buffer);
  *buffer =
      (Buffer){BUFFER_TEMPORARY, product->tiling.format->sums, .count = expr_mul(s->batches, count_of_batch)};
  return emit_argument(s->e, ARGUMENT_BUFFER, buffer);
}

static void take_arguments(Spread *s) {
  Emitter *e = s->e;
  Function *f = e->f;
  Value phase = emit_argument(e, ARGUMENT_PHASE, e->group);
  s->is_on = ir_less(f, ir_index(f, 0), emit_size(e, s->chunks));
  s->is_main = ir_equal(f, phase, ir_index(f, MAIN_PHASE));
  s->is_summing = ir_equal(f, phase, ir_index(f, s->scores ? 2 : 1));
  s->is_scoring = ir_not(f, ir_or(f, s->is_main, s->is_summing));
  s->sums = shared_memory(s, s->summed, expr_mul(s->chunks, s->chunk_pitch));
  if (!s->scores) return;
  const Local *local = local_of(s, s->scores);
  s->own_scores = local->start;
  s->shared_scores =
      shared_memory(s, s->scores, expr_mul(expr_plus(s->batch_rows, MULTIPLY_SPARE_ROWS), local->pitch));
}

Spread *find_spread(Emitter *e, const NestList *nests, Product *products, int product_count) {
  bool is_attention = product_count == 2 && products[0].keeps_panels && products[1].keeps_panels;
  if (product_count != 1 && !is_attention) return NULL;
  Spread s = {e, is_attention ? products : NULL, .summed = &products[product_count - 1]};
  if (nests->items[0] != products[0].nest || !sums_chunks_apart(s.summed) ||
      stores_before(nests, s.summed->nest))
    return NULL;
  decide(&s);
  if (expr_is(s.applies, 0)) return NULL;
  s.maps_run_again = is_read_after(nests, s.summed->nest);
  take_arguments(&s);
  return COPY_ARRAY(e->arena, Spread, &s, 1);
}

// ---- The phases ----

static Span choose_span(Function *f, Value condition, Span then, Span otherwise) {
  return (Span){ir_select(f, condition, then.from, otherwise.from),
                ir_select(f, condition, then.to, otherwise.to)};
}

static Span empty_unless(Function *f, Value condition, Span span) {
  return (Span){span.from, ir_select(f, condition, span.to, span.from)};
}

// A prelude's rows are the chunks, or slices, of one batch after another. Tiles take one chunk at a time, so
// that all their blocks find it in the cache.
void spread_begin(Spread *s, Span *rows, Span *columns) {
  Emitter *e = s->e;
  Function *f = e->f;
  Value zero = ir_index(f, 0), one = ir_index(f, 1), count = emit_size(e, s->chunks);
  if (s->scores) count = ir_select(f, s->is_scoring, emit_size(e, s->slices), count);
  Span items = choose_span(f, s->is_main, (Span){zero, one}, *rows);
  Value item = ir_loop(f, items.from, items.to), first = ir_remainder(f, item, count);
  s->step = e->group->kind == GROUP_TILES
                ? one
                : ir_max(f, ir_min(f, ir_sub(f, count, first), ir_sub(f, items.to, item)), one);
  s->run = (Span){first, ir_add(f, first, s->step)};

  Value height = emit_size(e, s->batch_rows), top = ir_mul(f, ir_quotient(f, item, count), height);
  *rows = choose_span(f, s->is_main, *rows, (Span){top, ir_add(f, top, height)});
  *columns = choose_span(f, s->is_main, *columns, (Span){zero, emit_size(e, e->group->columns)});
  s->summed->chunks = choose_span(f, s->is_on, empty_unless(f, s->is_summing, s->run), s->summed->chunks);
  if (s->scores)
    s->scores->chunks = empty_unless(f, ir_or(f, s->is_scoring, ir_not(f, s->is_on)), s->scores->chunks);
}

void spread_begin_block(const Spread *s, Value batch, Span rows) {
  Emitter *e = s->e;
  Function *f = e->f;
  Value pitch = emit_size(e, s->pitch), chunk_pitch = emit_size(e, s->chunk_pitch);
  Value row = ir_sub(f, rows.from, ir_mul(f, batch, emit_size(e, s->batch_rows)));
  Value offset =
      ir_add(f, ir_mul(f, ir_mul(f, batch, emit_size(e, s->chunks)), chunk_pitch), ir_mul(f, row, pitch));
  s->summed->apart =
      (Apart){s->is_on, ir_advance(f, s->sums, offset, dtype_bytes(s->summed->tiling.format->sums)), pitch,
              chunk_pitch};
  if (!s->scores) return;
  Local *local = local_of(s, s->scores);
  offset =
      ir_mul(f, ir_add(f, rows.from, ir_times(f, batch, MULTIPLY_SPARE_ROWS)), emit_size(e, local->pitch));
  local->start = ir_select(
      f, s->is_on, ir_advance(f, s->shared_scores, offset, dtype_bytes(s->scores->tiling.format->sums)),
      s->own_scores);
}

// Every chunk must have its sums, so no key is skipped.
Span spread_rows_to_mask(const Spread *s, Span rows) {
  return s ? empty_unless(s->e->f, ir_not(s->e->f, s->is_on), rows) : rows;
}

Span spread_rows_of_maps(const Spread *s, Span rows, bool follow_all_products) {
  if (!s) return rows;
  Function *f = s->e->f;
  if (follow_all_products) return empty_unless(f, s->is_main, rows);
  return empty_unless(
      f, s->maps_run_again ? ir_not(f, s->is_scoring) : ir_or(f, s->is_summing, ir_not(f, s->is_on)), rows);
}

Span spread_columns(const Spread *s, const Product *product, Span columns) {
  if (!s || product != s->scores) return columns;
  Function *f = s->e->f;
  Span keys = {ir_times(f, s->run.from, KEYS_OF_SLICE),
               ir_min(f, ir_times(f, s->run.to, KEYS_OF_SLICE), columns.to)};
  return choose_span(f, s->is_on, empty_unless(f, s->is_scoring, keys), columns);
}

void spread_add_up(const Spread *s, Span rows, const Span *tile) {
  Emitter *e = s->e;
  Function *f = e->f;
  const Apart *apart = &s->summed->apart;
  const Local *local = local_of(s, s->summed);
  Type type = vector_of(s->summed->tiling.format->sums, s->summed->tiling.lanes);
  int bytes = dtype_bytes(type.dtype);
  Value zero = ir_index(f, 0);
  Span columns = tile ? *tile : (Span){zero, emit_size(e, columns_of(s->summed))};
  ir_if(f, s->is_main);
  Value chunk = ir_loop(f, zero, emit_size(e, s->chunks)),
        row = ir_loop(f, zero, ir_sub(f, rows.to, rows.from));
  Value before = ir_add(f, ir_mul(f, chunk, apart->chunk_pitch), ir_mul(f, row, apart->pitch));
  Value from = ir_advance(f, apart->start, ir_add(f, before, columns.from), bytes);
  Value to = ir_advance(f, local->start, ir_mul(f, row, emit_size(e, local->pitch)), bytes);
  Value at = ir_loop(f, zero, ir_ceil_div(f, ir_sub(f, columns.to, columns.from), ir_index(f, type.lanes)));
  Value sum = ir_read(f, type, from, at);
  ir_write(f, to, at, ir_select(f, ir_equal(f, chunk, zero), sum, ir_add(f, ir_read(f, type, to, at), sum)));
  for (int loop = 0; loop < 3; loop++) ir_next(f);
  ir_end_if(f);
}

// ---- Costs ----

// `cost` is that of one batch, whose items each fetch operands of their own.
static void add_prelude(const Spread *s, Expr items, Expr cost, Expr cost_of_task) {
  ExprPool *pool = s->e->terms->pool;
  Expr one = expr_constant(pool, 1);
  Workload work = {expr_mul(s->batches, items),
                   one,
                   items,
                   expr_div_positive(cost, expr_max(items, one)),
                   expr_constant(pool, 0),
                   cost_of_task,
                   .row_grain = 1,
                   .column_grain = 1};
  PUSH(s->e->terms->arena, &s->e->kernel->preludes, work);
}

static void divide_work(const Spread *s) {
  ExprPool *pool = s->e->terms->pool;
  Workload *main = &s->e->kernel->work;
  Expr zero = expr_constant(pool, 0), softmax = zero;
  if (s->scores) {
    add_prelude(s, s->slices, product_cost(s->e, s->scores->nest, s->batch_rows), zero);
    softmax = expr_times(expr_mul(s->batch_rows, columns_of(s->scores)), SOFTMAX_COST);
  }
  add_prelude(s, s->chunks, product_cost(s->e, s->summed->nest, s->batch_rows), softmax);
  Expr sums = s->e->group->kind == GROUP_TILES ? s->chunks : expr_mul(s->chunks, s->pitch);
  main->element_cost = expr_select(s->applies, expr_times(sums, FETCH_COST), main->element_cost);
  main->row_cost = expr_select(s->applies, zero, main->row_cost);
  main->column_cost = expr_select(s->applies, zero, main->column_cost);
}

void spread_end(const Spread *s) {
  ir_end_loop(s->e->f, s->step);
  divide_work(s);
}
