// The map-and-reduce schedule: loops over the rows and inner axes of a nest, the last one in vectors.
#include "jit/loop/emitter.h"

enum {
  SCALAR_AXIS = 4,      // this short an axis is better unrolled than masked
  COSTLY_ELEMENT = 16,  // from here on, one vector's chain of dependent steps leaves the processor idle
  HUGE_ELEMENT = 120,
  SHORT_DEPTH = 64,
};

typedef struct {
  Span *spans;
  int read_axis;  // of a transposition, else -1
  int axis;
} Loops;

static void emit_element(Scope *s, void *data) {
  (void)data;
  const Nest *nest = s->nest;
  if (nest->kind != NEST_MAP) {
    emit_serial(s);
    return;
  }
  FOR_EACH (store, &nest->stores) emit_store(s, store, emit_term(s, store->value));
}

static int registers_per_value(const Scope *s) {
  const Nest *nest = s->nest;
  if (nest->depth_rank) {
    Expr depth = nest_count(s->e->terms->pool, nest, nest->rank, nest_axis_count(nest));
    return expr_is_constant(depth) && depth->value <= SHORT_DEPTH ? 1 : 4;
  }
  int64_t cost = terms_cost(&nest->parts);
  return cost >= COSTLY_ELEMENT && cost < HUGE_ELEMENT && nest->stores.count == 1 ? 2 : 1;
}

static bool is_short(const Nest *nest, int axis) {
  return expr_is_constant(nest->extents[axis]) && nest->extents[axis]->value <= SCALAR_AXIS;
}

static void emit_loops(Scope *s, void *data) {
  Loops loops = *(const Loops *)data;
  const Nest *nest = s->nest;
  int axis = loops.axis++;
  bool is_innermost = axis == nest->rank - 1 && axis >= nest->row_rank && nest->kind == NEST_MAP;
  if (axis == nest->rank) {
    emit_element(s, NULL);
  } else if (axis == nest->rank - 2 && loops.read_axis >= 0) {
    emit_transposed(s, loops.read_axis, loops.spans);
  } else if (!is_innermost || nest_reduces_along_memory(nest)) {
    emit_steps(s, axis, loops.spans[axis], false, emit_loops, &loops);
  } else if (is_short(nest, axis) && terms_cost(&nest->parts) < COSTLY_ELEMENT) {
    emit_steps(s, axis, loops.spans[axis], true, emit_loops, &loops);
  } else {
    emit_sweep(s, axis, loops.spans[axis], registers_per_value(s), emit_element, NULL);
  }
}

void emit_nest(Emitter *e, const Nest *nest, Span rows, const Span *columns) {
  // A branch keeps this nest's loads from moving above the stores of the one before.
  ir_if(e->f, ir_less(e->f, rows.from, rows.to));
  Scope s = scope_of_nest(e, nest);
  Span spans[MAX_AXES], no_rows;
  for (int axis = nest->row_rank; axis < nest->rank; axis++) spans[axis] = whole_axis(&s, axis);
  if (columns) spans[nest->rank - 1] = *columns;
  Loops loops = {spans, -1, max_int(nest->row_rank - 1, 0)};
  if (nest->row_rank < nest->rank && !is_short(nest, nest->rank - 1))
    loops.read_axis = nest_transposed_read_axis(nest);
  emit_stretches(&s, rows, nest->row_rank ? &spans[nest->row_rank - 1] : &no_rows, emit_loops, &loops);
  ir_end_if(e->f);
}
