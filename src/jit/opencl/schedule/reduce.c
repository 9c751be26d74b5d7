// Reductions. Each member of a team takes every so many vectors of the depth, and the team then combines its
// results in a fixed tree. A long float sum is cut into chunks, whose totals are added in f64 where the
// device has that.
#include "jit/opencl/schedule/emitter.h"

enum { CHUNK = 128, UNROLLED_ITEMS = 27 };

typedef struct {
  Site *s;
  Term term;
  int lanes;      // along the depth
  Value partial;  // a variable
} Reduction;

static void clear_partial(const Reduction *r) {
  Function *f = r->s->f;
  ir_set(f, r->partial, ir_constant(f, r->partial->type, scalar_identity(r->term->op, r->term->dtype)));
}

static void accumulate(const Reduction *r, Value item) {
  Function *f = r->s->f;
  const Nest *nest = r->s->nest;
  Site s = site_of_item(r->s, nest->rank, nest_axis_count(nest), item, r->lanes);
  Value before = ir_get(f, r->partial), after = emit_accumulation(&s, r->term, before);
  ir_set(f, r->partial, r->lanes > 1 && s.mask ? ir_select(f, s.mask, after, before) : after);
}

static Value reduce_span(const Reduction *r, Span items, Value step) {
  Function *f = r->s->f;
  clear_partial(r);
  if (ir_is_constant(step, 1) && ir_is_constant(items.from, 0) && items.to->op == IR_CONSTANT &&
      items.to->immediate.i <= UNROLLED_ITEMS) {
    for (int64_t item = 0; item < items.to->immediate.i; item++) accumulate(r, ir_index(f, item));
  } else {
    accumulate(r, ir_loop(f, items.from, items.to));
    ir_end_loop(f, step);
  }
  Value partial = ir_get(f, r->partial);
  return r->lanes > 1 ? fold_to(f, r->term->op, partial, 1) : partial;
}

static Value sum_in_chunks(const Reduction *r, Span items, Value step) {
  Function *f = r->s->f;
  Type wide = vector_of(wide_dtype(f, r->partial->type.dtype), r->s->lanes);
  Value total = ir_variable_from(f, ir_constant(f, wide, (Scalar){0})), chunk = ir_times(f, step, CHUNK);
  Value first = ir_loop(f, items.from, items.to);
  Value part = reduce_span(r, (Span){first, ir_min(f, ir_add(f, first, chunk), items.to)}, step);
  ir_set(f, total, ir_add(f, ir_get(f, total), ir_convert(f, part, wide.dtype)));
  ir_end_loop(f, chunk);
  return ir_convert(f, ir_get(f, total), r->partial->type.dtype);
}

static Value reduce(Site *s, Term term, const Team *team) {
  Function *f = s->f;
  const Nest *nest = s->nest;
  int end = nest_axis_count(nest),
      lanes = s->lanes == 1 && nest->depth_rank ? lanes_along(s->e, nest->extents[end - 1]) : 1;
  Reduction r = {s, term, lanes,
                 ir_variable(f, vector_of(dtype_in_registers(term->dtype), lanes * s->lanes))};
  Expr count = vector_count(s, nest->rank, end, lanes);
  Span items = {team ? team->member : ir_index(f, 0), emit_size(s->e, count)};
  if (team) items.to = ir_select(f, team->is_active, items.to, ir_index(f, 0));
  bool is_long = term->op == OP_ADD && dtype_is_float(term->dtype) &&
                 count->bounds.high > CHUNK * (team ? team->size->bounds.low : 1);
  Value part = (is_long ? sum_in_chunks : reduce_span)(&r, items, team ? team->members : ir_index(f, 1));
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
