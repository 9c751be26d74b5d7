// Loads and stores: where a buffer lies, and how the lanes of a vector reach it.
#include <stddef.h>

#include <stdlib.h>

#include "base/memory.h"
#include "jit/cpu/schedule/emitter.h"
#include "jit/ir/elementwise.h"
#include "runtime/task.h"

Value reserve_scratch(Emitter *e, Expr count, int element_bytes) {
  Expr offset = e->kernel->scratch_bytes;
  e->kernel->scratch_bytes = expr_add(offset, expr_round_up(expr_times(count, element_bytes), CACHE_LINE));
  return ir_advance(e->f, emit_task_field(e, offsetof(Task, scratch), address_type()), emit_size(e, offset),
                    1);
}

typedef struct {
  Value base;
  Expr offset;
  int element_bytes;
  bool has_room;  // lanes past the end of the vector axis fall into padding
} Place;

static Place locate_in_memory(Site *s, const Buffer *buffer, Expr offset) {
  Value base = emit_anchor(s->e, buffer, &offset);
  return (Place){base, offset, dtype_bytes(buffer->dtype), false};
}

static Place locate(Site *s, const Buffer *buffer, Expr offset, const Local *local) {
  if (!local) return locate_in_memory(s, buffer, offset);
  Place place = {local->origin, offset, dtype_bytes(buffer->dtype), s->vector_axis == s->nest->rank - 1};
  if (!local->width) return place;
  Expr row = nest_position(offset->pool, s->nest, 0, s->nest->row_rank);
  Expr column = s->e->group->kind == GROUP_TILES ? nest_index(s->nest, s->nest->rank - 1)
                                                 : expr_sub(offset, expr_mul(row, local->width));
  place.offset = expr_add(expr_mul(row, local->pitch), column);
  place.has_room = s->vector_axis >= 0 && column == nest_index(s->nest, s->vector_axis) &&
                   s->nest->extents[s->vector_axis] == local->width;
  return place;
}

static Place locate_load(Site *s, const Buffer *buffer, Expr offset) {
  return locate(s, buffer, offset, map_get(&cpu_of(s->e)->locals, buffer));
}

static Value address_at(Site *s, const Place *place, Value offset) {
  return ir_advance(s->f, place->base, offset, place->element_bytes);
}

Value emit_address(Site *s, const Buffer *buffer, Expr offset) {
  Place place = locate_load(s, buffer, offset);
  return address_at(s, &place, emit_index(s, place.offset));
}

static Value load_for_all_lanes(Site *s, tg_dtype dtype, Value address) {
  Function *f = s->f;
  if (!s->mask_may_be_empty) return ir_load(f, scalar_of(dtype), address, NULL, STEADY_IN_BRANCH);
  Value element = ir_variable_from(f, ir_constant(f, scalar_of(dtype), (Scalar){0}));
  ir_if(f, ir_any(f, s->mask));
  ir_set(f, element, ir_load(f, scalar_of(dtype), address, NULL, STEADY_IN_BRANCH));
  ir_end_if(f);
  return ir_get(f, element);
}

static Value lane_address(Site *s, const Place *place, Value first, Value stride, int lane) {
  return ir_advance(s->f, address_at(s, place, first), ir_times(s->f, stride, lane), place->element_bytes);
}

static bool is_short_stride(const Site *s, Value stride) {
  return s->lanes > 1 && stride->op == IR_CONSTANT && stride->immediate.i >= -1 &&
         stride->immediate.i <= SHORT_STRIDE;
}

// Where one of the vectors that cover the lanes' elements begins. None reaches past the outermost of them.
static int covering_start(const Site *s, int stride, int vector) {
  return stride < 0 ? 1 - s->lanes : (int)min_i64(vector * s->lanes, (s->lanes - 1) * (stride - 1));
}

// For each element of that vector: the lane of `x` that belongs to it, or else `gap`.
static Value spread(Site *s, Value x, Value gap, int stride, int start) {
  int *lanes = NEW_ARRAY(s->e->arena, int, s->lanes);
  for (int i = 0; i < s->lanes; i++) lanes[i] = (start + i) % stride ? s->lanes : (start + i) / stride;
  return ir_shuffle(s->f, x, gap, lanes, s->lanes);
}

static Value covering_mask(Site *s, int stride, int start) {
  Type type = vector_of(TG_BOOL, s->lanes);
  return spread(s, s->mask ? ir_splat(s->f, s->mask, s->lanes) : ir_constant(s->f, type, (Scalar){.u = 1}),
                ir_constant(s->f, type, (Scalar){0}), stride, start);
}

static Value load_and_shuffle(Site *s, const Place *place, Type type, Value first, int stride) {
  Function *f = s->f;
  Value result = ir_constant(f, type, (Scalar){0});
  for (int vector = 0; vector < abs(stride); vector++) {
    int start = covering_start(s, stride, vector), *lanes = NEW_ARRAY(s->e->arena, int, s->lanes);
    for (int lane = 0; lane < s->lanes; lane++) {
      int at = lane * stride - start;
      lanes[lane] = at >= 0 && at < s->lanes ? s->lanes + at : lane;
    }
    Value address = lane_address(s, place, first, ir_index(f, 1), start);
    Value part =
        ir_load(f, type, address, s->mask ? covering_mask(s, stride, start) : NULL, STEADY_IN_BRANCH);
    result = ir_shuffle(f, result, part, lanes, s->lanes);
  }
  return result;
}

static void shuffle_and_store(Site *s, const Place *place, Value value, Value first, int stride) {
  for (int vector = 0; vector < abs(stride); vector++) {
    int start = covering_start(s, stride, vector);
    ir_store(s->f, lane_address(s, place, first, ir_index(s->f, 1), start),
             spread(s, value, value, stride, start), covering_mask(s, stride, start));
  }
}

// Elsewhere a masked store is slower than single ones, and only AVX2 has masked loads, of four bytes or more.
static bool masks_cheaply(const Site *s) { return target_of(s->e)->isa == ISA_AVX512; }

// The padding of a long reduction may reach pages that are not mapped, where even a load of no lanes takes a
// hundred times as long.
static Value unless_all_padding(Site *s, Value offset) {
  if (!s->mask_may_be_empty || s->vector_axis < s->nest->rank) return offset;
  return ir_select(s->f, ir_any(s->f, s->mask), offset, ir_index(s->f, 0));
}

static Value load_elements(Site *s, const Place *place, tg_dtype dtype) {
  Function *f = s->f;
  Type type = vector_of(dtype, s->lanes);
  Value first = NULL, stride = NULL;
  bool is_regular = emit_progression(s, place->offset, &first, &stride);
  if (is_regular && ir_is_constant(stride, 0))
    return load_for_all_lanes(s, dtype, address_at(s, place, first));
  if (is_regular && ir_is_constant(stride, 1))
    return ir_load(f, type, address_at(s, place, unless_all_padding(s, first)), s->mask, STEADY_IN_BRANCH);
  bool has_masked_loads = masks_cheaply(s) || (target_of(s->e)->isa == ISA_AVX2 && place->element_bytes >= 4);
  if (is_regular && is_short_stride(s, stride) && (!s->mask || has_masked_loads))
    return load_and_shuffle(s, place, type, first, (int)stride->immediate.i);
  if (!is_regular || s->mask) {
    Value offsets = ir_splat(f, emit_index(s, place->offset), s->lanes);
    return ir_load(f, type, address_at(s, place, offsets), s->mask, STEADY_IN_BRANCH);
  }
  Value vector = ir_constant(f, type, (Scalar){0});
  for (int lane = 0; lane < s->lanes; lane++) {
    Value element =
        ir_load(f, scalar_of(dtype), lane_address(s, place, first, stride, lane), NULL, STEADY_IN_BRANCH);
    vector = ir_insert(f, vector, ir_index(f, lane), element);
  }
  return vector;
}

Value emit_load(Site *s, const Buffer *buffer, Expr offset) {
  Place place = locate_load(s, buffer, offset);
  return decode_element(s->f, load_elements(s, &place, dtype_in_memory(buffer->dtype)), buffer->dtype);
}

void emit_store(Site *s, const Store *store, Value value) {
  Function *f = s->f;
  // A product's result is always in scratch; a store to it is the copy that others will read.
  Place place = locate(s, store->buffer, store->offset,
                       store->buffer->escapes ? NULL : map_get(&cpu_of(s->e)->locals, store->buffer));
  tg_dtype dtype = s->nest->kind == NEST_MAP ? store->value->dtype : store->buffer->dtype;
  value = ir_splat(f, encode_element(f, value, dtype), s->lanes);
  Value first = NULL, stride = NULL;
  bool is_regular = emit_progression(s, place.offset, &first, &stride);
  if (is_regular && (s->lanes == 1 || ir_is_constant(stride, dtype_bytes(dtype) / place.element_bytes))) {
    ir_store(f, address_at(s, &place, first), value, place.has_room ? NULL : s->mask);
  } else if (is_regular && is_short_stride(s, stride) && !ir_is_constant(stride, 0) && masks_cheaply(s) &&
             dtype_bytes(dtype) == place.element_bytes) {
    shuffle_and_store(s, &place, value, first, (int)stride->immediate.i);
  } else if (!is_regular || s->mask) {
    ir_store(f, address_at(s, &place, ir_splat(f, emit_index(s, place.offset), s->lanes)), value, s->mask);
  } else {
    for (int lane = 0; lane < s->lanes; lane++)
      ir_store(f, lane_address(s, &place, first, stride, lane), ir_extract(f, value, ir_index(f, lane)),
               NULL);
  }
}
