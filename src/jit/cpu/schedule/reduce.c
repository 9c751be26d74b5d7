// Reductions. In vector code each lane has its own; in scalar code the lanes share the last depth axis.
//
// A long float sum is cut into chunks of a fixed length, whose totals are added in f64. So it does not
// drift, and its order depends on its length alone.
#include "jit/cpu/schedule/emitter.h"
#include "jit/ir/elementwise.h"

enum {
  ACCUMULATORS = 4,  // enough to hide the latency of an addition
  CHEAP_BODY = 12,
  CHUNK_PER_LANE = 128,
  UNROLLED_AXIS = 7,
  UNROLLED_ELEMENTS = 27,
};

typedef struct {
  Term term;
  tg_dtype dtype;
  bool shares_lanes;
  int registers;
  int64_t chunk;
  Value partial, wide_partial;  // variables: one vector or scalar, and `registers` vectors
  Value total;                  // a variable of f64, or NULL when one chunk holds everything
  int axis;
} Reduction;

static bool is_at_most(Expr size, int64_t limit) { return expr_is_constant(size) && size->value <= limit; }

static void accumulate(Site *s, void *data) {
  const Reduction *r = data;
  Function *f = s->f;
  Value variable = s->lanes == r->partial->type.lanes ? r->partial : r->wide_partial;
  Value before = ir_get(f, variable), after = emit_accumulation(s, r->term, before);
  ir_set(f, variable, r->shares_lanes && s->mask ? ir_select(f, s->mask, after, before) : after);
}

static void clear_partials(Function *f, const Reduction *r) {
  Value identity = ir_constant(f, scalar_of(r->dtype), scalar_identity(r->term->op, r->term->dtype));
  ir_set(f, r->partial, identity);
  if (r->wide_partial) ir_set(f, r->wide_partial, identity);
}

static Value fold_partials(Function *f, const Reduction *r) {
  Op combine = r->term->op;
  Value x = ir_get(f, r->partial);
  if (r->wide_partial)
    x = emit_combine(f, combine, fold_to(f, combine, ir_get(f, r->wide_partial), x->type.lanes), x);
  return r->shares_lanes ? fold_to(f, combine, x, 1) : x;
}

static void run_last_axis(Site *s, Reduction *r, Span span) {
  if (r->shares_lanes) {
    emit_sweep(s, r->axis, span, r->registers, accumulate, r);
  } else {
    emit_steps(s, r->axis, span, is_at_most(s->nest->extents[r->axis], UNROLLED_AXIS), accumulate, r);
  }
}

static void run_in_chunks(Site *s, Reduction *r, Span span) {
  Function *f = s->f;
  Value first = ir_loop(f, ir_times(f, ir_quotient(f, span.from, ir_index(f, r->chunk)), r->chunk), span.to);
  clear_partials(f, r);
  Value from = ir_is_constant(span.from, 0) ? first : ir_max(f, first, span.from);
  run_last_axis(s, r, (Span){from, ir_min(f, ir_plus(f, first, r->chunk), span.to)});
  Value part = ir_convert(f, fold_partials(f, r), TG_F64);
  ir_set(f, r->total, ir_add(f, ir_get(f, r->total), part));
  ir_end_loop(f, ir_index(f, r->chunk));
}

static void run_depth(Site *s, void *data) {
  Reduction r = *(const Reduction *)data;
  int end = nest_axis_count(s->nest);
  if (++r.axis == end) {
    accumulate(s, &r);
  } else if (r.axis < end - 1) {
    Expr elements = nest_count(s->e->terms->pool, s->nest, r.axis, end);
    emit_steps(s, r.axis, whole_axis(s, r.axis), is_at_most(elements, UNROLLED_ELEMENTS), run_depth, &r);
  } else if (r.total) {
    run_in_chunks(s, &r, whole_axis(s, r.axis));
  } else {
    run_last_axis(s, &r, whole_axis(s, r.axis));
  }
}

static bool is_cheap(Arena *arena, Term body) {
  Map seen = {0};
  TermList parts = {0};
  term_collect(arena, &seen, body, &parts);
  return terms_cost(&parts) <= CHEAP_BODY;
}

Value emit_reduction(Site *s, Term reduction) {
  Function *f = s->f;
  const Nest *nest = s->nest;
  int end = nest_axis_count(nest), lanes = s->e->lanes;
  Reduction r = {.term = reduction, .dtype = reduction->dtype, .registers = 1, .axis = nest->rank - 1};
  r.shares_lanes = s->lanes == 1 && nest->depth_rank > 0 && !is_at_most(nest->extents[end - 1], lanes / 2);
  r.partial = ir_variable(f, vector_of(r.dtype, r.shares_lanes ? lanes : s->lanes));
  if (r.shares_lanes && !is_at_most(nest->extents[end - 1], 2 * (int64_t)ACCUMULATORS * lanes - 1) &&
      is_cheap(s->e->arena, reduction->operands[0])) {
    r.registers = ACCUMULATORS;
    r.wide_partial = ir_variable(f, vector_of(r.dtype, ACCUMULATORS * lanes));
  }
  r.chunk = (int64_t)CHUNK_PER_LANE * (r.shares_lanes ? r.registers * lanes : 1);
  if (reduction->op == OP_ADD && dtype_is_float(r.dtype) &&
      !is_at_most(nest_count(s->e->terms->pool, nest, nest->rank, end), r.chunk))
    r.total = ir_variable_from(f, ir_constant(f, vector_of(TG_F64, s->lanes), (Scalar){0}));
  clear_partials(f, &r);
  run_depth(s, &r);
  return r.total ? ir_convert(f, ir_get(f, r.total), r.dtype) : fold_partials(f, &r);
}
