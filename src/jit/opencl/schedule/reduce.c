// Reductions. Each member of a team takes every so many vectors of the depth, and the team then combines its
// results in a fixed tree. A long float sum is cut into chunks, whose totals are added in f64 where the
// device has that.
#include "jit/opencl/schedule/emitter.h"

enum { CHUNK = 128, UNROLLED_ITEMS = 27 };

typedef struct {
  Site *s;
  Term term;
  Value partial;  // a variable
} Reduction;

// Lanes that run across results are masked as those are stored.
static void accumulate(Site *s, Value is_own, void *data) {
  const Reduction *r = data;
  Value counts = s->lanes > r->s->lanes ? s->mask : is_own;
  Value before = ir_get(s->f, r->partial), after = emit_accumulation(s, r->term, before);
  ir_set(s->f, r->partial, counts ? ir_select(s->f, counts, after, before) : after);
}

// The taps of a window then need no division.
static bool can_unroll(const Items *items) {
  return items->span.to->op == IR_CONSTANT && ir_is_constant(items->span.from, 0) &&
         ir_is_constant(items->step, 1) && items->span.to->immediate.i <= UNROLLED_ITEMS;
}

static Value reduce_items(Reduction *r, Items items) {
  Function *f = r->s->f;
  ir_set(f, r->partial, ir_constant(f, r->partial->type, scalar_identity(r->term->op, r->term->dtype)));
  for (int64_t item = 0; can_unroll(&items) && item < items.span.to->immediate.i; item++) {
    Site s = site_of_item(r->s, items.first_axis, items.end_axis, ir_index(f, item), items.lanes);
    accumulate(&s, NULL, r);
  }
  if (!can_unroll(&items)) for_items(r->s, &items, accumulate, r);
  return fold_to(f, r->term->op, ir_get(f, r->partial), r->s->lanes);
}

static Value sum_in_chunks(Reduction *r, Items items) {
  Function *f = r->s->f;
  Type wide = vector_of(wide_dtype(f, r->partial->type.dtype), r->s->lanes);
  Value total = ir_variable_from(f, ir_constant(f, wide, (Scalar){0})),
        chunk = ir_times(f, items.step, CHUNK);
  items.span.from = ir_loop(f, items.span.from, items.span.to);
  items.span.to = ir_min(f, ir_add(f, items.span.from, chunk), items.span.to);
  Value part = ir_convert(f, reduce_items(r, items), wide.dtype);
  ir_set(f, total, ir_add(f, ir_get(f, total), part));
  ir_end_loop(f, chunk);
  return ir_convert(f, ir_get(f, total), r->partial->type.dtype);
}

static Value reduce(Site *s, Term term, const Team *team) {
  const Nest *nest = s->nest;
  int end = nest_axis_count(nest),
      lanes = s->lanes == 1 && nest->depth_rank ? lanes_along(s->e, nest->extents[end - 1]) : 1;
  Reduction r = {s, term, ir_variable(s->f, vector_of(dtype_in_registers(term->dtype), lanes * s->lanes))};
  Items items = items_of_member(s, team, nest->rank, end, lanes);
  bool is_long = term->op == OP_ADD && dtype_is_float(term->dtype) && items.most > CHUNK;
  Value part = (is_long ? sum_in_chunks : reduce_items)(&r, items);
  return team ? team_combine(s->e, team, term->op, part) : part;
}

Value reduce_alone(Site *s, Term reduction) {
  Value known = map_get(&gpu_of(s->e)->forwarded, reduction);
  return known ? known : reduce(s, reduction, NULL);
}

void reduce_ahead(Site *s, const Team *team) {
  FOR_EACH (part, &s->nest->parts) {
    if ((*part)->kind == TERM_REDUCE)
      map_put(s->e->arena, &gpu_of(s->e)->forwarded, *part, reduce(s, *part, team));
  }
}
