// The map-and-reduce schedule: loops over the rows and inner axes of a nest, the last one in vectors.

#include "base/memory.h"
#include "jit/cpu/schedule/emitter.h"

enum {
  SCALAR_AXIS = 4,  // this short an axis is better unrolled than masked
  COSTLY_ELEMENT = 16,
  HUGE_ELEMENT = 80,  // this much has enough independent work, and code, in one vector

  PREFETCHED_ROWS = 16,
  ROWS_CLAIMED_AHEAD = 4,
};

typedef struct {
  Span *spans;
  int read_axis;  // of a transposition, else -1
  int axis;
  Body *vector_body;
  Term untested;  // the nest's condition, until a loop further out has tested it
} Loops;

static void emit_element(Site *s, void *data) {
  (void)data;
  const Nest *nest = s->nest;
  if (nest->kind != NEST_MAP) {
    emit_serial(s);
    return;
  }
  FOR_EACH (store, &nest->stores) emit_store(s, store, emit_term(s, store->value));
}

void prefetch_along(Site *s, int axis, int distance) {
  Term load = nest_widest_load(s->nest, s->nest->rank);
  if (!load || load->indices >> FIRST_LOOKUP_SLOT) return;
  Site ahead = site_with(s, axis, ir_plus(s->f, s->indices[axis], distance));
  ahead.vector_axis = -1;
  Value address = emit_address(&ahead, load->buffer, load->expr);
  for (int at = 0; at < s->lanes * dtype_bytes(load->dtype); at += CACHE_LINE)
    ir_prefetch(s->f, ir_advance(s->f, address, ir_index(s->f, at), 1));
}

// A block of a large matrix is short pieces of rows that lie far apart, which the processor does not foresee.
static void emit_prefetching_element(Site *s, void *data) {
  if (s->nest->row_rank) prefetch_along(s, s->nest->row_rank - 1, PREFETCHED_ROWS);
  emit_element(s, data);
}

static bool updates_variables(const Nest *nest) {
  FOR_EACH (store, &nest->stores) {
    if (store->buffer->kind != BUFFER_VARIABLE) return false;
  }
  return true;
}

// Other cores have read a variable since its last update, and a plain store would wait for each line in turn.
static void emit_updating_element(Site *s, void *data) {
  int row = s->nest->row_rank - 1;
  Site ahead = site_with(s, row, ir_plus(s->f, s->indices[row], ROWS_CLAIMED_AHEAD));
  ahead.vector_axis = -1;
  FOR_EACH (store, &s->nest->stores)
    ir_prefetch_to_write(s->f, emit_address(&ahead, store->buffer, store->offset));
  emit_element(s, data);
}

// Several vectors at once hide each other's latency, and share the cost of the loop.
static int registers_per_value(const Site *s) {
  const Nest *nest = s->nest;
  int64_t cost = terms_cost(&nest->parts);
  bool is_wide_already = s->e->lanes > target_lanes(target_of(s->e), TG_F32);
  if (is_wide_already || nest->stores.count > 1 || (cost >= HUGE_ELEMENT && !nest->depth_rank)) return 1;
  return nest->depth_rank || cost >= COSTLY_ELEMENT ? 4 : 2;
}

static bool is_short(const Nest *nest, int axis) {
  return expr_is_constant(nest->extents[axis]) && nest->extents[axis]->value <= SCALAR_AXIS;
}

static void emit_element_if_wanted(Site *s, void *data) {
  ir_if(s->f, emit_term(s, s->nest->condition));
  emit_element(s, data);
  ir_end_if(s->f);
}

static void emit_last_axis(Site *s, Loops *loops, int axis) {
  const Nest *nest = s->nest;
  if (loops->untested) {
    emit_steps(s, axis, loops->spans[axis], false, emit_element_if_wanted, NULL);
  } else if (nest->kind != NEST_MAP) {
    emit_serial_axis(s, loops->spans[axis]);
  } else if (axis < nest->row_rank || (nest_reduces_along_memory(nest) && !nest_reduces_few(nest))) {
    emit_steps(s, axis, loops->spans[axis], false, emit_element, NULL);
  } else if (is_short(nest, axis) && terms_cost(&nest->parts) < COSTLY_ELEMENT) {
    emit_steps(s, axis, loops->spans[axis], true, emit_element, NULL);
  } else {
    emit_sweep(s, axis, loops->spans[axis], registers_per_value(s), loops->vector_body, NULL);
  }
}

static void emit_loops(Site *s, void *data) {
  Loops loops = *(const Loops *)data;
  int axis = loops.axis++, rank = s->nest->rank;
  bool tests = loops.untested && !(loops.untested->indices & slot_range(axis, rank));
  if (tests) {
    ir_if(s->f, emit_term(s, loops.untested));
    loops.untested = NULL;
  }
  if (rank == 0) {
    emit_element(s, NULL);
  } else if (axis == rank - 1) {
    emit_last_axis(s, &loops, axis);
  } else if (axis == rank - 2 && loops.read_axis >= 0) {
    emit_transposed(s, loops.read_axis, loops.spans, loops.vector_body == emit_prefetching_element);
  } else {
    emit_steps(s, axis, loops.spans[axis], false, emit_loops, &loops);
  }
  if (tests) ir_end_if(s->f);
}

void emit_nest(Emitter *e, const Nest *nest, Span rows, const Span *columns, bool prefetches) {
  // A branch keeps this nest's loads from moving above the stores of the one before.
  ir_if(e->f, ir_less(e->f, rows.from, rows.to));
  Site s = site_of_nest(e, nest);
  Span spans[MAX_AXES], no_rows;
  for (int axis = nest->row_rank; axis < nest->rank; axis++) spans[axis] = whole_axis(&s, axis);
  if (columns) spans[nest->rank - 1] = *columns;
  Loops loops = {spans, -1, max_int(nest->row_rank - 1, 0),
                 prefetches ? emit_prefetching_element : emit_element, nest->condition};
  if (columns && nest->row_rank && updates_variables(nest)) loops.vector_body = emit_updating_element;
  if (nest->row_rank < nest->rank && !is_short(nest, nest->rank - 1))
    loops.read_axis = nest_transposed_read_axis(nest);
  if (nest->kind == NEST_FOURIER) {
    emit_fourier(&s, rows);
  } else {
    emit_stretches(&s, rows, nest->row_rank ? &spans[nest->row_rank - 1] : &no_rows, emit_loops, &loops);
  }
  ir_end_if(e->f);
}
