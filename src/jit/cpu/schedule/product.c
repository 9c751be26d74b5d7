#include "jit/cpu/schedule/product.h"

#include "base/memory.h"
#include "jit/cpu/schedule/multiply.h"

// The floats, or words of bytes, that one call of the routine takes of a row: fewer when its panels have to
// be packed or widened first.
enum { CHUNK_DEPTH = 1024, PACKED_CHUNK_DEPTH = 512, KEPT_CHUNK_DEPTH = 256 };
enum { SLAB_TILES = 8, PACKED_COLUMNS = 128 };

static int right_bytes(const Product *p) { return dtype_bytes(p->tiling.element); }
static int sum_bytes(const Product *p) { return dtype_bytes(p->tiling.format->sums); }

// At least 1, so that a product without depth gives zeros.
static Expr count_parts(Expr total, Expr size) {
  return expr_plus(expr_div(expr_plus(expr_max(total, expr_constant(total->pool, 1)), -1), size), 1);
}

// The size of the fewest equal parts that are each at most `limit`.
static Expr even_part(Expr total, Expr limit) { return count_parts(total, count_parts(total, limit)); }

static Tiling widened_tiling(const Emitter *e) { return tiling_of_floats(target_of(e), TG_F32, TG_F32); }

// One spare row keeps the panels from competing for the same cache sets.
static Expr widened_pitch(const Product *p) {
  Expr depth = expr_times(expr_mul(p->chunk_taps, p->chunk_depth), p->tiling.step_depth);
  return expr_times(expr_plus(depth, 1), p->tiling.width);
}

static int64_t steps_of_chunk(const Product *p, bool packs) {
  ProductKind kind = p->tiling.format->kind;
  int64_t items = p->keeps_panels                    ? KEPT_CHUNK_DEPTH
                  : packs || kind == OF_FLOAT_BLOCKS ? PACKED_CHUNK_DEPTH
                                                     : CHUNK_DEPTH;
  return items * (kind == OF_BYTES || kind == OF_BYTE_BLOCKS ? 4 : 1) / p->tiling.step_depth;
}

Product prepare_product(Emitter *e, const Nest *nest, Expr block_rows, Expr block_columns) {
  ExprPool *pool = e->terms->pool;
  int last = nest_axis_count(nest) - 1;
  Product p = {.nest = nest, .tiling = product_tiling(target_of(e), nest)};
  p.taps = nest_count(pool, nest, nest->rank, last);
  p.depth = nest->extents[last];
  bool is_prepacked = product_is_prepacked(target_of(e), nest);

  p.keeps_panels = !is_prepacked && e->group->kind == GROUP_ROWS && !product_has_inner_batch(nest);
  Expr one = expr_constant(pool, 1), chunk = expr_constant(pool, steps_of_chunk(&p, !is_prepacked));
  p.chunk_depth = even_part(p.depth, chunk);
  Expr most_taps = expr_max(expr_div(chunk, expr_max(p.depth, one)), one);
  p.chunk_taps = even_part(p.taps, most_taps);
  p.chunks_of_tap = count_parts(p.depth, chunk);
  p.chunk_count = expr_mul(count_parts(p.taps, most_taps), p.chunks_of_tap);
  p.chunks = (Span){ir_index(e->f, 0), emit_size(e, p.chunk_count)};
  prepare_row_table(e, &p, block_rows);
  if (p.tiling.format->kind == OF_FLOAT_BLOCKS)
    p.widened = reserve_scratch(e, expr_mul(widened_pitch(&p), expr_ceil_div(block_columns, p.tiling.width)),
                                sizeof(float));
  prepare_right_operand(e, &p, block_columns);
  return p;
}

// While one panel is multiplied, fetch the next; or the next block of them, where they are widened together.
static void stream_weights(Emitter *e, const Product *p, MultiplyArguments *a) {
  Function *f = e->f;
  Value pitch = ir_times(f, a->panel_pitch, right_bytes(p));
  Value ahead =
      p->widened ? ir_mul(f, pitch, ir_ceil_div(f, a->columns, ir_index(f, p->tiling.width))) : pitch;
  Value share = ir_times(f, ir_mul(f, a->taps, a->depth), tiling_step_bytes(&p->tiling) / MULTIPLY_STREAMS);
  for (int i = 0; i < MULTIPLY_STREAMS; i++)
    a->streams[i] =
        (Stream){ir_advance(f, a->right, ir_add(f, ahead, ir_times(f, share, i)), 1), share, pitch};
}

// One short tile is bound by memory, and a whole panel ahead it would leave the first unfetched, and fetch
// one too many. The streams take every other line.
static void stream_own_panel(Emitter *e, const Product *p, MultiplyArguments *a) {
  Function *f = e->f;
  Value is_short = ir_less(f, a->rows, ir_index(f, p->tiling.rows));
  for (int i = 0; i < MULTIPLY_STREAMS; i++) {
    Stream *stream = &a->streams[i];
    Value near = ir_advance(f, a->right, ir_index(f, MULTIPLY_NEAR_BYTES + i * CACHE_LINE), 1);
    stream->address = ir_select(f, is_short, near, stream->address);
    stream->bytes = ir_select(f, is_short, ir_times(f, stream->bytes, MULTIPLY_STREAMS), stream->bytes);
  }
}

static Stream stream_rows(Emitter *e, const Product *p, const MultiplyArguments *a, Value address,
                          Value row_bytes) {
  Function *f = e->f;
  Value share =
      ir_ceil_div(f, ir_mul(f, a->rows, row_bytes), ir_quotient(f, a->columns, ir_index(f, p->tiling.width)));
  return (Stream){address, share, share};
}

// The rows that the next slab reads, if they follow this one's and the cache can hold them.
static void stream_left_rows(Emitter *e, const Product *p, MultiplyArguments *a) {
  Function *f = e->f;
  if (p->padding || !expr_is(p->taps, 1)) return;
  Value row_bytes = emit_size(e, expr_times(p->depth, tiling_left_step_bytes(&p->tiling)));
  Value longest = ir_index(f, target_of(e)->l2_bytes / SLAB_TILES / p->tiling.rows);
  row_bytes = ir_select(f, ir_at_most(f, row_bytes, longest), row_bytes, ir_index(f, 0));
  Value last = ir_read(f, address_type(), a->table, ir_plus(f, a->rows, -1));
  a->streams[0] = stream_rows(e, p, a, ir_advance(f, last, row_bytes, 1), row_bytes);
}

// The rows that this slab's results will be written to.
static void stream_result_rows(Emitter *e, const Product *p, MultiplyArguments *a, Value first_row) {
  Function *f = e->f;
  const Nest *last = e->group->nests.items[e->group->nests.count - 1];
  const Store *store = &last->stores.items[0];
  if (store->buffer->escapes && store->offset == nest_position(e->terms->pool, last, 0, last->rank)) {
    Value row_bytes = emit_size(e, expr_times(e->group->columns, dtype_bytes(store->buffer->dtype)));
    Value target =
        ir_advance(f, emit_argument(e, ARGUMENT_BUFFER, store->buffer), ir_mul(f, first_row, row_bytes), 1);
    a->streams[1] = stream_rows(e, p, a, target, row_bytes);
  }
}

// Weights that are small, or were just packed, are in the cache, and it is the rows that keep the product
// waiting.
static void prefer_streams_of_rows(Emitter *e, const Product *p, MultiplyArguments *a, Value first_row) {
  if (e->group->kind != GROUP_TILES) return;
  bool is_small = product_has_small_weights(target_of(e), p->nest);
  if (is_small || p->packer) stream_left_rows(e, p, a);
  if (is_small) stream_result_rows(e, p, a, first_row);
}

static Value routine(Emitter *e, const Tiling *tiling, MultiplyPart part) {
  return emit_argument(e, ARGUMENT_ROUTINE, multiply_routine(e->module, target_of(e), tiling, part));
}

static void call_routines(Emitter *e, const Product *p, const Tiling *tiling, MultiplyArguments a) {
  Function *f = e->f;
  Expr columns = p->nest->extents[p->nest->rank - 1];
  Expr left_over = expr_mod(columns, expr_constant(columns->pool, tiling->width));
  int widest_narrow = tiling->width - tiling->lanes;
  if (columns->bounds.high > widest_narrow) {
    Value whole = routine(e, tiling, MULTIPLY_FEW_ROWS);
    if (e->group->rows->bounds.high > FEW_ROWS && tiling->format->kind != OF_FLOAT_BLOCKS)
      whole = ir_select(f, ir_at_most(f, a.rows, ir_index(f, FEW_ROWS)), whole,
                        routine(e, tiling, MULTIPLY_MANY_ROWS));
    call_multiply(f, whole, a);
  }
  if (left_over->bounds.high > 0 && left_over->bounds.low <= widest_narrow)
    call_multiply(f, routine(e, tiling, MULTIPLY_NARROW_PANEL), a);
}

// A slab's rows stay in the second-level cache while all the panels pass.
static void multiply_slabs(Emitter *e, const Product *p, const Tiling *tiling, MultiplyArguments a,
                           Span rows) {
  Function *f = e->f;
  Value usual = ir_index(f, (int64_t)SLAB_TILES * p->tiling.rows);
  Value first = ir_loop(f, rows.from, rows.to), row = ir_sub(f, first, rows.from),
        left = ir_sub(f, rows.to, first);
  // A few rows left over are not worth a pass of their own.
  a.rows = ir_select(f, ir_less(f, ir_times(f, left, 2), ir_times(f, usual, 3)), left, usual);

  a.table = ir_advance(f, a.table, row, sizeof(void *));
  a.out = ir_advance(f, a.out, ir_mul(f, row, a.out_pitch), sum_bytes(p));
  if (!p->packer && !p->widened) stream_own_panel(e, p, &a);
  prefer_streams_of_rows(e, p, &a, first);
  call_routines(e, p, tiling, a);
  ir_end_loop(f, a.rows);
}

static void multiply_widened(Emitter *e, const Product *p, MultiplyArguments a, Span rows) {
  Function *f = e->f;
  MultiplyArguments widening = a;
  widening.rows = ir_index(f, 0);
  widening.out = a.right = p->widened;
  widening.out_pitch = a.panel_pitch = emit_size(e, widened_pitch(p));
  call_multiply(f, routine(e, &p->tiling, MULTIPLY_WIDEN), widening);
  a.step_bytes = ir_index(f, (int64_t)sizeof(float) * p->tiling.width);
  a.depth = ir_times(f, a.depth, p->tiling.step_depth);
  a.skipped = ir_times(f, a.skipped, p->tiling.step_depth);
  Tiling floats = widened_tiling(e);
  multiply_slabs(e, p, &floats, a, rows);
}

static void multiply_chunk(Emitter *e, const Product *p, MultiplyArguments a, Span rows) {
  Function *f = e->f;
  stream_weights(e, p, &a);
  bool may_widen = p->widened && e->group->rows->bounds.high > FEW_ROWS;
  if (may_widen) {
    ir_if(f, ir_less(f, ir_plus(f, rows.from, FEW_ROWS), rows.to));
    multiply_widened(e, p, a, rows);
    ir_else(f);
  }
  multiply_slabs(e, p, &p->tiling, a, rows);
  if (may_widen) ir_end_if(f);
}

static Span overlap(Function *f, Span a, Span b) {
  return (Span){ir_max(f, a.from, b.from), ir_min(f, a.to, b.to)};
}

// The part of a product that a block of rows wants, and what its kernel has to do for it.
typedef struct {
  Value batch;
  Span rows, columns;
  const Span *depths;      // NULL for all
  Value packs, packs_all;  // what is wanted of the right operand, and the rest too
} Request;

static MultiplyArguments arguments_for(Emitter *e, const Product *p, const Request *r, Value tap, Span depths,
                                       Span columns) {
  Function *f = e->f;
  const Local *out = map_get(&cpu_of(e)->locals, p->nest->stores.items[0].buffer);
  MultiplyArguments a = {.columns = ir_sub(f, columns.to, columns.from),
                         .depth = ir_sub(f, depths.to, depths.from),
                         .skipped = depths.from,
                         .table_pitch = emit_size(e, p->table_pitch),
                         .panel_pitch = emit_size(e, p->panel_pitch),
                         .step_bytes = ir_index(f, tiling_step_bytes(&p->tiling)),
                         .out_pitch = emit_size(e, out->pitch)};
  Expr inner_stride = product_inner_batch_stride(p->nest);
  Value first_column = e->group->kind == GROUP_TILES ? ir_index(f, 0) : columns.from;
  if (inner_stride) {
    first_column = ir_mul(f, r->batch, a.columns);
    a.skipped = ir_add(f, ir_mul(f, r->batch, emit_size(e, inner_stride)), a.skipped);
  }
  a.out = ir_advance(f, out->start, first_column, sum_bytes(p));
  a.taps = ir_min(f, emit_size(e, p->chunk_taps), ir_sub(f, emit_size(e, p->taps), tap));
  a.table = ir_advance(f, p->table, ir_mul(f, tap, a.table_pitch), sizeof(void *));
  return a;
}

static Value truth(Function *f, bool value) {
  return ir_constant(f, scalar_of(TG_BOOL), (Scalar){.u = value});
}

// A few rows would use a packed copy only once, and a matrix as wide as a panel is one. They need whole
// panels, since nothing may be read beyond them.
static Value reads_in_place(Emitter *e, const Product *p, const Request *r, Value columns) {
  Function *f = e->f;
  if (!p->row_stride) return truth(f, false);
  Value is_whole = ir_equal(f, ir_remainder(f, columns, ir_index(f, p->tiling.width)), ir_index(f, 0));
  Value is_few = ir_at_most(f, r->rows.to, ir_plus(f, r->rows.from, FEW_ROWS));
  Expr width = expr_constant(p->row_stride->pool, p->tiling.width),
       count = p->nest->extents[p->nest->rank - 1];
  Value is_panel = emit_size(e, expr_and(expr_equal(p->row_stride, width), expr_equal(count, width)));
  return ir_and(f, is_whole,
                ir_or(f, ir_convert(f, is_panel, TG_BOOL), ir_and(f, is_few, ir_not(f, r->packs_all))));
}

// A chunk without depth still has to give zeros.
static Value is_wanted(Function *f, const Request *r, Span depths, Span own_depths, Span own_columns) {
  Value wanted = ir_less(f, own_columns.from, own_columns.to);
  if (!r->depths) return wanted;
  return ir_and(f, wanted,
                ir_or(f, ir_less(f, own_depths.from, own_depths.to), ir_equal(f, depths.from, depths.to)));
}

static void keep_apart(Function *f, const Product *p, MultiplyArguments *a, Value chunk, Value column) {
  const Apart *apart = &p->apart;
  Value out =
      ir_advance(f, apart->start, ir_add(f, ir_mul(f, chunk, apart->chunk_pitch), column), sum_bytes(p));
  a->out = ir_select(f, apart->is_on, out, a->out);
  a->out_pitch = ir_select(f, apart->is_on, apart->pitch, a->out_pitch);
  a->accumulates = ir_select(f, apart->is_on, ir_index(f, 0), a->accumulates);
}

static Value first_tap(Emitter *e, const Product *p, Value chunk) {
  if (p->chunk_count == p->chunks_of_tap) return ir_index(e->f, 0);
  return ir_mul(e->f, ir_quotient(e->f, chunk, emit_size(e, p->chunks_of_tap)), emit_size(e, p->chunk_taps));
}

Span product_taps(Emitter *e, const Product *p) {
  Function *f = e->f;
  Span all = {ir_index(f, 0), emit_size(e, p->taps)};
  if (!p->apart.is_on) return all;
  Value last = first_tap(e, p, ir_max(f, ir_plus(f, p->chunks.to, -1), p->chunks.from));
  return (Span){first_tap(e, p, p->chunks.from),
                ir_min(f, ir_add(f, last, emit_size(e, p->chunk_taps)), all.to)};
}

static Span depths_of_chunk(Emitter *e, const Product *p, Value chunk) {
  Function *f = e->f;
  if (p->chunk_count != p->chunks_of_tap) chunk = ir_remainder(f, chunk, emit_size(e, p->chunks_of_tap));
  Value size = emit_size(e, p->chunk_depth), from = ir_mul(f, chunk, size);
  return (Span){from, ir_min(f, ir_add(f, from, size), emit_size(e, p->depth))};
}

// One chunk of the depth, by some of the columns. Chunks end in the same places whatever is wanted of them.
static void multiply_patch(Emitter *e, const Product *p, const Request *r, Value chunk, Span columns) {
  Function *f = e->f;
  Value tap = first_tap(e, p, chunk);
  Span depths = depths_of_chunk(e, p, chunk);
  Span own_depths = r->depths ? overlap(f, depths, *r->depths) : depths;
  Span own_columns = p->keeps_panels ? overlap(f, columns, r->columns) : columns;
  MultiplyArguments a = arguments_for(e, p, r, tap, own_depths, own_columns);
  Value before = ir_mul(f, tap, emit_size(e, p->depth)), first = ir_add(f, before, depths.from);
  Patch patch = {{first, ir_add(f, first, ir_mul(f, a.taps, ir_sub(f, depths.to, depths.from)))}, columns};
  Value wanted = is_wanted(f, r, depths, own_depths, own_columns),
        in_place = reads_in_place(e, p, r, a.columns);
  if (p->packer) {
    ir_if(f, ir_and(f, ir_not(f, in_place), ir_or(f, r->packs_all, ir_and(f, r->packs, wanted))));
    pack_patch(e, p, r->batch, patch);
    ir_end_if(f);
  }
  ir_if(f, wanted);
  Value step = ir_add(f, before, own_depths.from);
  a.accumulates = r->depths ? ir_sub(f, step, r->depths->from) : step;
  if (p->apart.is_on) keep_apart(f, p, &a, chunk, own_columns.from);
  a.right = right_address(e, p, r->batch, patch, step, own_columns.from);
  if (p->row_stride) {
    a.right = ir_select(f, in_place, matrix_address(e, p, r->batch, step, own_columns.from), a.right);
    a.panel_pitch = ir_select(f, in_place, ir_index(f, p->tiling.width), a.panel_pitch);
    a.step_bytes =
        ir_select(f, in_place, emit_size(e, expr_times(p->row_stride, right_bytes(p))), a.step_bytes);
  }
  multiply_chunk(e, p, a, r->rows);
  ir_end_if(f);
}

static void multiply_columns(Emitter *e, const Product *p, const Request *r, Span columns) {
  multiply_patch(e, p, r, ir_loop(e->f, p->chunks.from, p->chunks.to), columns);
  ir_next(e->f);
}

void product_begin_batch(Emitter *e, Product *p, Value has_several_blocks) {
  if (!p->keeps_panels) return;
  p->is_reused = has_several_blocks;
  p->is_unpacked = ir_variable_from(e->f, truth(e->f, true));
}

// A batch's first block packs a few columns at a time, just before it uses them: all of them, if others
// follow.
void product_multiply(Emitter *e, const Product *p, Value batch, Span rows, Span columns,
                      const Span *depths) {
  Function *f = e->f;
  Request r = {batch, rows, columns, depths, truth(f, true), truth(f, false)};
  if (!p->keeps_panels) {
    multiply_columns(e, p, &r, columns);
    return;
  }
  r.packs = ir_get(f, p->is_unpacked);
  r.packs_all = ir_and(f, r.packs, p->is_reused);
  Value count = emit_size(e, p->nest->extents[p->nest->rank - 1]),
        end = ir_select(f, r.packs_all, count, columns.to);
  Value width = ir_select(f, r.packs, ir_index(f, PACKED_COLUMNS), count);
  Value first = ir_loop(f, ir_select(f, r.packs_all, ir_index(f, 0), columns.from), end);
  multiply_columns(e, p, &r, (Span){first, ir_min(f, ir_add(f, first, width), end)});
  ir_end_loop(f, width);
  ir_set(f, p->is_unpacked, truth(f, false));
}
