// The outline of a kernel. With products it is
//
//   for each batch in the task's rows:
//     for each block of rows:              find the keys that a mask shows
//       for each block of columns:         products into scratch, and the maps after each
//
// and maps that keep to rows take them a strip at a time, so that what they hand on stays in the
// first-level cache. Attention is nothing more than a group of this kind with two products.
#include "jit/cpu/schedule/kernel.h"

#include <stddef.h>

#include "jit/cpu/schedule/multiply.h"
#include "jit/cpu/schedule/spread.h"
#include "jit/cpu/schedule/visible.h"
#include "jit/fusion/merge.h"
#include "runtime/task.h"

enum {
  MAX_STRIP_ROWS = 32,
  BLOCK_COLUMNS = 128,
  WHOLE_ROW_COLUMNS = 1024,
  // The height of a block, in tiles. Each block passes over the whole right operand.
  SHORT_BLOCK = 4,
  USUAL_BLOCK = 16,
  PACKING_BLOCK = 128,
};

typedef struct {
  const Buffer *buffer;
  Local *local;
} Held;

typedef struct {
  Emitter e;
  NestList nests;
  LIST(Product) products;
  LIST(Held) held;
  Masking *masking;  // NULL unless keys can be skipped
  Spread *spread;    // NULL unless threads can share the depth
  int tile_rows;
  Expr block_rows, block_columns, strip_rows;
} Schedule;

static const Nest *first_product(const Group *group) {
  FOR_EACH (nest, &group->nests) {
    if ((*nest)->kind == NEST_PRODUCT) return *nest;
  }
  return NULL;
}

// ---- What stays in scratch ----

// A map that takes a product's result from scratch to its buffer.
static Nest *copy_out(Emitter *e, const Nest *product) {
  Nest *nest = NEW(e->arena, Nest);
  *nest = (Nest){NEST_MAP, .rank = product->rank, .row_rank = product->row_rank};
  for (int axis = 0; axis < nest->rank; axis++) nest->extents[axis] = product->extents[axis];
  Store store = product->stores.items[0];
  store.value = term_load(e->terms, store.buffer, store.offset);
  PUSH(e->arena, &nest->stores, store);
  nest_update(e->terms, nest);
  return nest;
}

static void list_nests(Schedule *o) {
  FOR_EACH (nest, &o->e.group->nests) {
    Nest *merged =
        o->nests.count ? nests_merged(o->e.terms, o->nests.items[o->nests.count - 1], *nest) : NULL;
    o->nests.count -= merged != NULL;
    PUSH(o->e.arena, &o->nests, merged ? merged : *nest);
    if ((*nest)->kind == NEST_PRODUCT && (*nest)->stores.items[0].buffer->escapes)
      PUSH(o->e.arena, &o->nests, copy_out(&o->e, *nest));
  }
}

static bool reads(const Nest *nest, const Buffer *buffer) {
  FOR_EACH (part, &nest->parts) {
    if ((*part)->buffer == buffer) return true;
  }
  return false;
}

// Whether a product comes between the writing of a buffer and its last reading, or does either.
static bool outlives_strip(const Schedule *o, int writer, const Buffer *buffer) {
  bool met_product = false;
  for (int i = writer; i < o->nests.count; i++) {
    met_product |= o->nests.items[i]->kind == NEST_PRODUCT;
    if (met_product && (i == writer || reads(o->nests.items[i], buffer))) return true;
  }
  return false;
}

static Expr row_width(const Schedule *o, const Nest *writer, const Buffer *buffer) {
  if (writer->kind == NEST_PRODUCT)
    return nest_count(o->e.terms->pool, writer, writer->row_rank, writer->rank);
  Expr width = expr_exact_quotient(buffer->count, o->e.group->rows);
  return width ? width : buffer->count;  // where there are never any rows
}

static void find_locals(Schedule *o) {
  Emitter *e = &o->e;
  bool is_tiled = e->group->kind == GROUP_TILES;
  for (int i = 0; i < o->nests.count; i++) {
    const Nest *nest = o->nests.items[i];
    const Buffer *buffer = nest->stores.items[0].buffer;
    if ((buffer->escapes && nest->kind != NEST_PRODUCT) || map_get(&cpu_of(e)->locals, buffer)) continue;
    Local *local = NEW(e->arena, Local);
    local->width = is_tiled ? e->group->columns : row_width(o, nest, buffer);
    local->pitch = expr_round_up(is_tiled ? o->block_columns : local->width, e->lanes);
    if (expr_is(local->width, 1) && nest->kind != NEST_PRODUCT) local->pitch = local->width;
    // The last vector of an inner batch may reach into the next one, and that of the last needs room too.
    if (nest->kind == NEST_PRODUCT && product_has_inner_batch(nest))
      local->pitch = expr_plus(local->pitch, e->lanes);
    local->spans_block = is_tiled || outlives_strip(o, i, buffer);
    map_put(e->arena, &cpu_of(e)->locals, buffer, local);
    PUSH(e->arena, &o->held, (Held){buffer, local});
  }
}

// How many of the locals' rows fit in a cache of this size.
static Expr rows_within(const Schedule *o, int64_t cache_bytes, bool blocks_only, int64_t most) {
  ExprPool *pool = o->e.terms->pool;
  Expr bytes = expr_constant(pool, 1);
  FOR_EACH (held, &o->held) {
    if (held->local->spans_block || !blocks_only)
      bytes = expr_add(bytes, expr_times(held->local->pitch, dtype_bytes(held->buffer->dtype)));
  }
  return expr_min(expr_max(expr_div(expr_constant(pool, cache_bytes), bytes), expr_constant(pool, 1)),
                  expr_constant(pool, most));
}

static bool all_prepacked(const Schedule *o) {
  FOR_EACH (nest, &o->nests) {
    if ((*nest)->kind == NEST_PRODUCT && !product_is_prepacked(target_of(&o->e), *nest)) return false;
  }
  return true;
}

static void choose_tiles(Schedule *o) {
  const Target *target = target_of(&o->e);
  const Nest *product = first_product(o->e.group);
  // With small weights, a few whole rows at a time keep the results in the first-level cache.
  bool is_small = product && product_has_small_weights(target, product);
  int64_t tiles = !all_prepacked(o) ? PACKING_BLOCK : is_small ? SHORT_BLOCK : USUAL_BLOCK;
  // Rows of bytes are done so soon that starting a block would count.
  int64_t height = tiles == SHORT_BLOCK && !dtype_is_float(product->left->dtype) ? 2 * tiles : tiles;
  o->block_rows = expr_constant(o->e.terms->pool, height * o->tile_rows);
  o->block_columns =
      expr_min(o->e.group->columns,
               expr_constant(o->e.terms->pool, tiles == SHORT_BLOCK ? WHOLE_ROW_COLUMNS : BLOCK_COLUMNS));
}

static void choose_sizes(Schedule *o) {
  const Target *target = target_of(&o->e);
  const Nest *product = first_product(o->e.group);
  o->tile_rows = (product ? product_tiling(target, product) : tiling_of_floats(target, TG_F32, TG_F32)).rows;
  if (o->e.group->kind == GROUP_TILES) choose_tiles(o);
  find_locals(o);
  o->strip_rows = rows_within(o, target->l1_bytes / 2, false, MAX_STRIP_ROWS);
  if (o->e.group->kind == GROUP_TILES) return;
  bool has_inner_batch = product && product_has_inner_batch(product);
  int64_t most_tiles = product && !has_inner_batch && all_prepacked(o) ? SHORT_BLOCK : USUAL_BLOCK;
  int64_t fewest_tiles = has_inner_batch ? SHORT_BLOCK : 2;
  Expr fitting = rows_within(o, target->l2_bytes / 4, true, most_tiles * o->tile_rows);
  o->block_rows = expr_round_up(expr_max(fitting, expr_constant(fitting->pool, fewest_tiles * o->tile_rows)),
                                o->tile_rows);
}

static void reserve_everything(Schedule *o) {
  Emitter *e = &o->e;
  FOR_EACH (held, &o->held) {
    Expr rows = held->local->spans_block ? expr_plus(o->block_rows, MULTIPLY_SPARE_ROWS) : o->strip_rows;
    held->local->start =
        reserve_scratch(e, expr_mul(rows, held->local->pitch), dtype_bytes(held->buffer->dtype));
  }
  FOR_EACH (nest, &o->nests) {
    if ((*nest)->kind != NEST_PRODUCT) continue;
    Expr columns = e->group->kind == GROUP_TILES ? o->block_columns : (*nest)->extents[(*nest)->rank - 1];
    PUSH(e->arena, &o->products, prepare_product(e, *nest, o->block_rows, columns));
  }
}

// Has the locals of blocks, or those of strips, hold the elements from this corner on.
static void move_locals(Schedule *o, bool of_blocks, Value row, Value column) {
  Function *f = o->e.f;
  FOR_EACH (held, &o->held) {
    Local *local = held->local;
    if (local->spans_block != of_blocks) continue;
    Value corner = ir_add(f, ir_mul(f, row, emit_size(&o->e, local->pitch)), column);
    local->origin =
        ir_advance(f, local->start, ir_sub(f, ir_index(f, 0), corner), dtype_bytes(held->buffer->dtype));
  }
}

// ---- Loops ----

static Span begin_parts(Function *f, Span whole, Value size) {
  Value from = ir_loop(f, whole.from, whole.to);
  return (Span){from, ir_min(f, ir_add(f, from, size), whole.to)};
}

// Nests first..end-1, none of them a product.
static void emit_maps(Schedule *o, int first, int end, Span rows, const Span *columns) {
  Function *f = o->e.f;
  bool in_strips = !columns && end - first > 1;
  Value strip = in_strips ? emit_size(&o->e, o->strip_rows) : NULL;
  if (in_strips) {
    rows = begin_parts(f, rows, strip);
    move_locals(o, false, rows.from, ir_index(f, 0));
  }
  for (int i = first; i < end; i++) emit_nest(&o->e, o->nests.items[i], rows, columns, false);
  if (in_strips) ir_end_loop(f, strip);
}

static void multiply_whole_rows(Schedule *o, const Product *product, Value batch, Span rows) {
  Emitter *e = &o->e;
  const Nest *nest = product->nest;
  Value zero = ir_index(e->f, 0);
  product_begin_rows(e, product, rows);
  if (product_has_inner_batch(nest)) batch = ir_loop(e->f, zero, emit_size(e, nest->extents[nest->row_rank]));

  Span columns = {zero, emit_size(e, nest->extents[nest->rank - 1])};
  if (o->masking && nest == o->masking->scores) columns = cpu_of(e)->narrow;
  product_multiply(e, product, batch, rows, spread_columns(o->spread, product, columns),
                   o->masking && nest == o->masking->result ? &cpu_of(e)->narrow : NULL);
  if (product_has_inner_batch(nest)) ir_next(e->f);
}

static void emit_block(Schedule *o, Value batch, Span rows, const Span *columns) {
  Emitter *e = &o->e;
  move_locals(o, true, rows.from, columns ? columns->from : ir_index(e->f, 0));
  if (o->masking) {
    cpu_of(e)->narrow = visible_keys(e, o->masking, spread_rows_to_mask(o->spread, rows));
    cpu_of(e)->narrowed = &o->masking->along_keys;
  }
  int first_map = 0;
  const Product *product = o->products.items;
  for (int i = 0; i < o->nests.count; i++) {
    const Nest *nest = o->nests.items[i];
    if (nest->kind != NEST_PRODUCT) continue;
    emit_maps(o, first_map, i, spread_rows_of_maps(o->spread, rows, false), columns);
    first_map = i + 1;
    if (columns) {
      product_multiply(e, product++, batch, rows, *columns, NULL);
    } else {
      multiply_whole_rows(o, product++, batch, rows);
    }
  }
  if (o->spread) spread_add_up(o->spread, rows, columns);
  emit_maps(o, first_map, o->nests.count, spread_rows_of_maps(o->spread, rows, true), columns);
}

static void emit_tiles(Schedule *o, Value batch, Span rows, Span columns) {
  FOR_EACH (product, &o->products) product_begin_rows(&o->e, product, rows);
  Value width = emit_size(&o->e, o->block_columns);
  Span block = begin_parts(o->e.f, columns, width);
  emit_block(o, batch, rows, &block);
  ir_end_loop(o->e.f, width);
}

static void emit_batch(Schedule *o, Value batch, Span rows, const Span *columns) {
  Function *f = o->e.f;
  // Blocks of about equal height: a short last one would pass over all the weights for little.
  Value count = ir_sub(f, rows.to, rows.from), tile = ir_index(f, o->tile_rows);
  Value even = ir_ceil_div(f, count, ir_ceil_div(f, count, emit_size(&o->e, o->block_rows)));
  Value height = ir_mul(f, ir_ceil_div(f, even, tile), tile);
  for (int i = 0; i < o->products.count; i++)
    product_begin_batch(&o->e, &o->products.items[i], ir_less(f, height, count));
  if (o->masking) masking_begin_batch(&o->e, o->masking);
  Span block = begin_parts(f, rows, height);
  if (o->spread) spread_begin_block(o->spread, batch, block);
  if (columns) {
    emit_tiles(o, batch, block, *columns);
  } else {
    emit_block(o, batch, block, NULL);
  }
  ir_end_loop(f, height);
}

static void emit_batches(Schedule *o, Span rows, const Span *columns) {
  Function *f = o->e.f;
  const Nest *product = o->products.items[0].nest;
  if (!product_batch_rank(product)) {
    emit_batch(o, ir_index(f, 0), rows, columns);
    return;
  }
  Value per_batch =
      emit_size(&o->e, nest_count(o->e.terms->pool, product, product_batch_rank(product), product->row_rank));
  Value row = ir_loop(f, rows.from, rows.to), batch = ir_quotient(f, row, per_batch);
  Value end = ir_min(f, ir_mul(f, ir_plus(f, batch, 1), per_batch), rows.to);
  emit_batch(o, batch, (Span){row, end}, columns);
  ir_end_loop(f, ir_sub(f, end, row));
}

static Span task_span(Emitter *e, size_t begin, size_t end) {
  return (Span){emit_task_field(e, begin, scalar_of(TG_I64)), emit_task_field(e, end, scalar_of(TG_I64))};
}

Kernel schedule_group(const Target *target, Module *module, Fusion *fusion, const Group *group) {
  Terms *terms = &fusion->terms;
  Function *f = ir_function(arena_child(module->arena), target->extensions);
  Kernel kernel = {.scratch_bytes = expr_constant(terms->pool, 0)};
  CpuKernel cpu = {target, .threads = fusion->threads};
  cpu.values = ir_parameter(f, address_type());
  cpu.slots = ir_parameter(f, address_type());
  cpu.task = ir_parameter(f, address_type());
  Schedule o = {.e = {&cpu_dialect, &cpu, f->arena, module, terms, group, f, &kernel,
                      .lanes = target_lanes(target, TG_F32)}};
  Emitter *e = &o.e;
  Span rows = task_span(e, offsetof(Task, row_begin), offsetof(Task, row_end));
  Span columns = task_span(e, offsetof(Task, column_begin), offsetof(Task, column_end));

  list_nests(&o);
  o.masking = find_masking(e, &o.nests);
  choose_sizes(&o);
  reserve_everything(&o);
  o.spread = find_spread(e, &o.nests, o.products.items, o.products.count);
  if (o.spread) spread_begin(o.spread, &rows, &columns);
  const Span *tiled = group->kind == GROUP_TILES ? &columns : NULL;
  if (o.products.count) {
    emit_batches(&o, rows, tiled);
  } else {
    emit_maps(&o, 0, o.nests.count, rows, tiled);
  }
  estimate_work(e);
  if (o.spread) spread_end(o.spread);
  kernel.code = module_add_kernel(module, f);
  return kernel;
}
