// Maps that read along one axis and write along another. Square tiles are computed along the first, turned
// in registers, and stored along the second.
#include "jit/cpu/schedule/emitter.h"
#include "jit/ir/elementwise.h"

enum { MAX_LANES = 16, CHEAP_ELEMENT = 6, PREFETCHED_LINES = 32 };

typedef struct {
  Site *site;
  int read_axis, write_axis, lanes;
  Value read_first, write_first;
  Value read_count, write_count;  // NULL in a whole tile
  bool prefetches;
} Tile;

// One vector of the tile, along the read axis or across it. Only the last axis starts at a multiple of the
// lanes.
static Site line_of(const Tile *tile, bool reads, Value line) {
  Function *f = tile->site->f;
  int axis = reads ? tile->read_axis : tile->write_axis;
  Site outer = site_with(tile->site, reads ? tile->write_axis : tile->read_axis,
                         ir_add(f, reads ? tile->write_first : tile->read_first, line));
  Site s = site_of_vector(&outer, axis, reads ? tile->read_first : tile->write_first, tile->lanes,
                          reads ? tile->read_count : tile->write_count);
  s.is_aligned = axis == s.nest->rank - 1;
  return s;
}

static Value compute_line(const Tile *tile, Value line) {
  Site s = line_of(tile, true, line);
  if (tile->prefetches) prefetch_along(&s, tile->write_axis, PREFETCHED_LINES);
  return ir_splat(s.f, emit_term(&s, s.nest->stores.items[0].value), tile->lanes);
}

static void store_line(const Tile *tile, Value line, Value value) {
  Site s = line_of(tile, false, line);
  emit_store(&s, &s.nest->stores.items[0], value);
}

static void emit_tile_in_registers(const Tile *tile) {
  Function *f = tile->site->f;
  Value vectors[MAX_LANES] = {0};
  for (int i = 0; i < tile->lanes; i++) vectors[i] = compute_line(tile, ir_index(f, i));
  ir_turn(f, vectors, tile->lanes);
  for (int i = 0; i < tile->lanes; i++) store_line(tile, ir_index(f, i), vectors[i]);
}

static void emit_tile_through_stack(const Tile *tile) {
  Function *f = tile->site->f;
  tg_dtype dtype = dtype_in_registers(tile->site->nest->stores.items[0].value->dtype);
  Type type = vector_of(dtype_in_memory(dtype), tile->lanes);
  Value lines = ir_stack_array(f, tile->lanes * tile->lanes * dtype_bytes(dtype));
  Value vectors[MAX_LANES] = {0};
  Value zero = ir_index(f, 0), lanes = ir_index(f, tile->lanes);
  for (int i = 0; tile->write_count && i < tile->lanes; i++)
    ir_write(f, lines, ir_index(f, i), ir_constant(f, type, (Scalar){0}));

  Value line = ir_loop(f, zero, tile->write_count ? ir_min(f, tile->write_count, lanes) : lanes);
  ir_write(f, lines, line, encode_element(f, compute_line(tile, line), dtype));
  ir_next(f);
  for (int i = 0; i < tile->lanes; i++) vectors[i] = ir_read(f, type, lines, ir_index(f, i));
  ir_turn(f, vectors, tile->lanes);
  for (int i = 0; i < tile->lanes; i++) ir_write(f, lines, ir_index(f, i), vectors[i]);
  line = ir_loop(f, zero, tile->read_count ? ir_min(f, tile->read_count, lanes) : lanes);
  store_line(tile, line, decode_element(f, ir_read(f, type, lines, line), dtype));
  ir_next(f);
}

void emit_transposed(Site *s, int read_axis, const Span *spans, bool prefetches) {
  Function *f = s->f;
  Tile tile = {.site = s,
               .read_axis = read_axis,
               .write_axis = 2 * s->nest->rank - 3 - read_axis,
               .lanes = s->e->lanes,
               .prefetches = prefetches};
  Value lanes = ir_index(f, tile.lanes);
  tile.write_first = ir_loop(f, spans[tile.write_axis].from, spans[tile.write_axis].to);
  tile.read_first = ir_loop(f, spans[read_axis].from, spans[read_axis].to);
  Value read_count = ir_sub(f, spans[read_axis].to, tile.read_first);
  Value write_count = ir_sub(f, spans[tile.write_axis].to, tile.write_first);
  ir_if(f, ir_at_most(f, lanes, ir_min(f, read_count, write_count)));
  if (terms_cost(&s->nest->parts) <= CHEAP_ELEMENT) {
    emit_tile_in_registers(&tile);
  } else {
    emit_tile_through_stack(&tile);
  }
  ir_else(f);
  tile.read_count = read_count;
  tile.write_count = write_count;
  emit_tile_through_stack(&tile);
  ir_end_if(f);
  ir_end_loop(f, lanes);
  ir_end_loop(f, lanes);
}
