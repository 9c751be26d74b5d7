// Vectors, and how their lanes reach a buffer.
#include "base/memory.h"
#include "jit/opencl/schedule/emitter.h"

// ---- Vectors ----

int lanes_along(const Emitter *e, Expr extent) {
  int lanes = e->lanes;
  while (lanes > 1 && extent->bounds.high <= lanes / 2) lanes /= 2;
  return lanes;
}

Site site_along(const Site *outer, int axis, Value first, int lanes) {
  if (lanes == 1) return site_with(outer, axis, first);
  bool is_whole = is_multiple(outer->nest->extents[axis], lanes);
  Site s = site_of_vector(outer, axis, first, lanes,
                          is_whole ? NULL : ir_sub(outer->f, emit_extent(outer, axis), first));
  s.is_aligned = true;
  if (!is_whole && outer->mask) mask_further(&s, outer->mask);
  return s;
}

Expr vector_count(const Site *s, int first, int end, int lanes) {
  if (first == end) return number_in(s->e, 1);
  return expr_mul(nest_count(s->e->terms->pool, s->nest, first, end - 1),
                  expr_ceil_div(s->nest->extents[end - 1], lanes));
}

Site site_of_item(const Site *outer, int first, int end, Value item, int lanes) {
  Function *f = outer->f;
  if (first == end) return *outer;
  if (first == end - 1) return site_along(outer, first, ir_times(f, item, lanes), lanes);
  Value vectors = emit_size(outer->e, expr_ceil_div(outer->nest->extents[end - 1], lanes));
  Value row = ir_quotient(f, item, vectors);
  Site s = site_at_position(outer, first, end - 1, row);
  return site_along(&s, end - 1, ir_times(f, ir_sub(f, item, ir_mul(f, row, vectors)), lanes), lanes);
}

void mask_further(Site *s, Value condition) {
  s->mask = s->mask ? ir_and(s->f, s->mask, condition) : condition;
  s->mask_may_be_empty = true;
  s->memo = (Map){0};
}

void for_items(const Site *outer, const Items *items, ItemBody *body, void *data) {
  enum { CHEAP_COST = 48 };
  Function *f = outer->f;
  bool has_inner_loops = items->end_axis < nest_axis_count(outer->nest);
  int64_t together = terms_cost(&outer->nest->parts) > CHEAP_COST || has_inner_loops
                         ? 1
                         : clamp_i64(items->most, 1, tuning_of(outer->e)->share);
  Value first = ir_loop(f, items->span.from, items->span.to);
  for (int i = 0; i < together; i++) {
    Value item = ir_add(f, first, ir_times(f, items->step, i)),
          is_own = i ? ir_less(f, item, items->span.to) : NULL;
    Site s = site_of_item(outer, items->first_axis, items->end_axis, item, items->lanes);
    if (is_own) mask_further(&s, is_own);
    body(&s, is_own, data);
  }
  if (items->most > together) ir_end_loop(f, ir_times(f, items->step, together));
  if (items->most <= together)
    ir_end_loop_unless(f, ir_equal(f, ir_index(f, 0), ir_index(f, 0)), items->step);
}

// ---- Places ----

// A kernel may take what it only reads for memory that nothing writes, so a variable is one argument.
static const Buffer *argument_for(Emitter *e, const Buffer *buffer) {
  if (buffer->kind != BUFFER_VARIABLE) return buffer;
  Map *variables = &gpu_of(e)->variables;
  if (!map_get(variables, buffer->source)) map_put(e->arena, variables, buffer->source, buffer);
  return map_get(variables, buffer->source);
}

Value buffer_address(Emitter *e, const Buffer *buffer, Value offset) {
  return ir_advance(e->f, emit_argument(e, ARGUMENT_BUFFER, argument_for(e, buffer)), offset,
                    dtype_bytes(buffer->dtype));
}

// Every buffer begins on a cache line, and every held row on a vector.
static bool is_aligned(const Site *s, Expr offset, tg_dtype dtype) {
  if (s->lanes * dtype_bytes(dtype) > CACHE_LINE) return false;
  Expr vector = expr_index(VECTOR_SLOT, expr_ceil_div(s->nest->extents[s->vector_axis], s->lanes));
  return is_multiple(expr_substitute_index(offset, s->vector_axis, expr_times(vector, s->lanes)), s->lanes);
}

typedef struct {
  Value address;  // a vector of them, unless the lanes lie side by side or all in one place
  bool is_shared, is_aligned;
} Place;

static Place locate(Site *s, const Buffer *buffer, Expr offset) {
  const HeldRow *held = map_get(&gpu_of(s->e)->held, buffer);
  if (held)
    offset =
        expr_sub(offset, expr_mul(nest_position(offset->pool, s->nest, 0, s->nest->row_rank), held->width));
  Expr from_start = offset;
  Value start = held ? held->start : emit_anchor(s->e, argument_for(s->e, buffer), &offset), first = NULL,
        stride = NULL;
  bool is_regular = emit_progression(s, offset, &first, &stride);
  Place place = {.is_shared = is_regular && ir_is_constant(stride, 0)};
  bool is_dense = is_regular && ir_is_constant(stride, 1);
  if (!place.is_shared && !is_dense) first = ir_splat(s->f, emit_index(s, offset), s->lanes);
  place.address = ir_advance(s->f, start, first, dtype_bytes(buffer->dtype));
  place.is_aligned = is_dense && is_aligned(s, from_start, buffer->dtype) &&
                     (!held || s->lanes <= lanes_along(s->e, held->width));
  return place;
}

// ---- Loads and stores ----

static bool changes_here(const Emitter *e, const Buffer *buffer) {
  FOR_EACH (writer, &buffer->writers) {
    if ((*writer)->group == e->group) return true;
  }
  return false;
}

static Value emit_load(Site *s, const Buffer *buffer, Expr offset) {
  Function *f = s->f;
  const GroupKernel *own = gpu_of(s->e);
  Value forwarded = map_get(&own->forwarded, buffer), mask = s->mask;
  if (forwarded) return forwarded;
  Place place = locate(s, buffer, offset);
  if (place.is_shared) mask = mask && s->mask_may_be_empty ? ir_any(f, mask) : NULL;
  if (mask && place.address->type.lanes > 1) mask = ir_splat(f, mask, s->lanes);
  Type type = vector_of(dtype_in_memory(buffer->dtype), place.is_shared ? 1 : s->lanes);
  Value stored = (place.is_aligned ? ir_load_aligned : ir_load)(
      f, type, place.address, mask, changes_here(s->e, buffer) ? CHANGES_ANY_TIME : STEADY_IN_BRANCH);
  return (own->only_computes ? decode_number : decode_element)(f, stored, buffer->dtype);
}

static void store_elements(Site *s, const Buffer *buffer, Expr offset, Value stored) {
  Place place = locate(s, buffer, offset);
  if (place.is_shared && s->lanes > 1)
    place.address =
        ir_advance(s->f, place.address, ir_constant(s->f, vector_of(TG_I64, s->lanes), (Scalar){0}), 1);
  (place.is_aligned ? ir_store_aligned : ir_store)(s->f, place.address, ir_splat(s->f, stored, s->lanes),
                                                   s->mask);
}

void store_value(Site *s, const Store *store, Value value) {
  Function *f = s->f;
  tg_dtype dtype = store->buffer->dtype;
  if (s->nest->kind != NEST_MAP || store->value->dtype == dtype) {
    store_elements(s, store->buffer, store->offset, encode_element(f, value, dtype));
    return;
  }
  // Four bytes in a word, which need not be aligned.
  for (int byte = 0; byte < 4; byte++) {
    Value shifted = ir_binary(f, IR_SHIFT_RIGHT, value, ir_bits_like(f, value, 8L * byte));
    store_elements(s, store->buffer, expr_plus(store->offset, byte), ir_convert(f, shifted, dtype));
  }
}

void store_all(Site *s) {
  if (s->nest->condition) mask_further(s, emit_term(s, s->nest->condition));
  FOR_EACH (store, &s->nest->stores) store_value(s, store, emit_term(s, store->value));
}

Value array_read(Function *f, Type type, Value array, Value offset) {
  Type stored = vector_of(dtype_in_memory(type.dtype), type.lanes);
  Value address = ir_advance(f, array, offset, dtype_bytes(type.dtype));
  return ir_convert(f, ir_load_aligned(f, stored, address, NULL, CHANGES_ANY_TIME), type.dtype);
}

void array_write(Function *f, Value array, Value offset, Value value) {
  tg_dtype dtype = value->type.dtype;
  ir_store_aligned(f, ir_advance(f, array, offset, dtype_bytes(dtype)), encode_element(f, value, dtype),
                   NULL);
}

// ---- The dialect ----

static Value next_argument(Emitter *e, Type type) { return ir_parameter(e->f, type); }
static Value counter(Emitter *e, int depth) { return ir_position(e->f, POSITION_COUNTERS + depth); }
static void report(Emitter *e, Value site, Value index, Value size) { ir_fault(e->f, site, index, size); }

const Dialect opencl_dialect = {next_argument, counter, emit_load, reduce_alone, report};
