// The loops of a nest: over rows, along an axis by steps, and along an axis by vectors.
#include "jit/cpu/schedule/emitter.h"

Span whole_axis(Site *s, int axis) {
  const Emitter *e = s->e;
  if (cpu_of(e)->narrowed && axis == nest_axis_count(s->nest) - 1 && map_get(cpu_of(e)->narrowed, s->nest))
    return cpu_of(e)->narrow;
  return (Span){ir_index(s->f, 0), emit_size(s->e, s->nest->extents[axis])};
}

void emit_steps(const Site *outer, int axis, Span span, bool unrolled, Body *body, void *data) {
  Function *f = outer->f;
  if (unrolled && span.from->op == IR_CONSTANT && span.to->op == IR_CONSTANT) {
    for (int64_t i = span.from->immediate.i; i < span.to->immediate.i; i++) {
      Site s = site_with(outer, axis, ir_index(f, i));
      body(&s, data);
    }
    return;
  }
  Site s = site_with(outer, axis, ir_loop(f, span.from, span.to));
  body(&s, data);
  ir_next(f);
}

// Dividing a row into indices once per stretch, not once per row, matters when rows are short.
void emit_stretches(const Site *outer, Span rows, Span *stretch, Body *body, void *data) {
  Function *f = outer->f;
  int last = outer->nest->row_rank - 1;
  if (last <= 0) {
    Site s = *outer;
    *stretch = rows;
    body(&s, data);
    return;
  }
  Value row = ir_loop(f, rows.from, rows.to);
  Site s = site_at_position(outer, 0, last + 1, row);
  Value length = ir_min(f, ir_sub(f, whole_axis(&s, last).to, s.indices[last]), ir_sub(f, rows.to, row));
  *stretch = (Span){s.indices[last], ir_add(f, s.indices[last], length)};
  body(&s, data);
  ir_end_loop(f, length);
}

// ---- Vectors ----

typedef struct {
  Site outer;
  int axis;
  Body *body;
  void *data;
} Sweep;

// The part of the axis in which no padding is read, so that the tests for it can go.
typedef struct {
  Span span;
  Map conditions;
  bool is_partial;  // else it is all of the axis or none
} Interior;

static uint64_t unbound_slots(const Sweep *sweep) {
  return slot_range(sweep->axis + 1, nest_axis_count(sweep->outer.nest));
}

// Narrows the span to where slope * index + rest >= 0 for every index of the loops further in.
static bool narrow_to(Sweep *sweep, Expr condition, Span *span) {
  Function *f = sweep->outer.f;
  if (condition->kind != EXPR_NONNEGATIVE || condition->indices >> FIRST_LOOKUP_SLOT) return false;
  Expr least = expr_lower_bound(condition->operands[0], unbound_slots(sweep)), slope = NULL, rest = NULL;
  if (!least || !expr_split_linear(least, sweep->axis, &slope, &rest) || !expr_is_constant(slope))
    return false;
  if (slope->value == 0) {
    span->to =
        ir_select(f, ir_less(f, emit_index(&sweep->outer, rest), ir_index(f, 0)), ir_index(f, 0), span->to);
  } else if (slope->value > 0) {
    span->from = ir_max(f, span->from, emit_index(&sweep->outer, expr_times(expr_div(rest, slope), -1)));
  } else {
    span->to =
        ir_min(f, span->to, emit_index(&sweep->outer, expr_plus(expr_div(rest, expr_times(slope, -1)), 1)));
  }
  return true;
}

static Interior find_interior(Sweep *sweep, Span span) {
  Interior interior = {.span = span};
  FOR_EACH (part, &sweep->outer.nest->parts) {
    Expr condition = (*part)->expr;
    if (!(*part)->is_padding || map_get(&interior.conditions, condition)) continue;
    bool is_conjunction = condition->kind == EXPR_AND, is_understood = true;
    Span narrowed = interior.span;
    for (int i = 0; is_understood && i < (is_conjunction ? condition->operand_count : 1); i++)
      is_understood = narrow_to(sweep, is_conjunction ? condition->operands[i] : condition, &narrowed);
    if (!is_understood) continue;
    interior.span = narrowed;
    interior.is_partial |= (condition->indices & bit(sweep->axis)) != 0;
    map_put(sweep->outer.e->arena, &interior.conditions, condition, condition);
  }
  return interior;
}

static void run_vector(const Sweep *sweep, Value first, int lanes, Value count, const Map *assumed) {
  Site s = site_of_vector(&sweep->outer, sweep->axis, first, lanes, count);
  s.assumed = assumed;
  sweep->body(&s, sweep->data);
}

// Runs the whole vectors that fit in the span, and returns the index after them.
static Value run_whole_vectors(const Sweep *sweep, Span span, int lanes, const Map *assumed) {
  Function *f = sweep->outer.f;
  Value length = ir_max(f, ir_sub(f, span.to, span.from), ir_index(f, 0));
  Value end = ir_add(f, span.from, ir_times(f, ir_quotient(f, length, ir_index(f, lanes)), lanes));
  if (ir_is_constant(ir_less(f, span.from, end), 0)) return span.from;
  run_vector(sweep, ir_loop(f, span.from, end), lanes, NULL, assumed);
  ir_end_loop(f, ir_index(f, lanes));
  return end;
}

static bool divides_axis(const Sweep *sweep, int lanes) {
  Expr extent = sweep->outer.nest->extents[sweep->axis];
  return expr_is(expr_mod(extent, expr_constant(extent->pool, lanes)), 0);
}

// One vector that tests everything, if the span has any left.
static void run_careful_vector(const Sweep *sweep, Span rest, int lanes) {
  Function *f = sweep->outer.f;
  ir_if(f, ir_less(f, rest.from, rest.to));
  run_vector(sweep, rest.from, lanes, divides_axis(sweep, lanes) ? NULL : ir_sub(f, rest.to, rest.from),
             NULL);
  ir_end_if(f);
}

// Each round runs the interior if it has been reached, then one careful vector.
static void run_around_interior(const Sweep *sweep, Span span, const Interior *interior, int lanes) {
  Function *f = sweep->outer.f;
  Value first = ir_loop(f, span.from, span.to);
  Span plain = {first, ir_select(f, ir_less(f, first, interior->span.from), first, interior->span.to)};
  Value next = run_whole_vectors(sweep, plain, lanes, &interior->conditions);
  run_careful_vector(sweep, (Span){next, span.to}, lanes);
  ir_end_loop(f, ir_plus(f, ir_sub(f, next, first), lanes));
}

// Padding along other axes is one test for the whole of this one.
static void run_inside_or_carefully(const Sweep *sweep, Span span, const Interior *interior, int lanes) {
  Function *f = sweep->outer.f;
  ir_if(f, ir_equal(f, interior->span.to, span.to));
  run_whole_vectors(sweep, span, lanes, &interior->conditions);
  ir_else(f);
  run_whole_vectors(sweep, span, lanes, NULL);
  ir_end_if(f);
}

// Several vectors at once need not start at a multiple of their width, which only divisions would mind.
static bool is_linear_along(const Nest *nest, int axis) {
  Expr slope = NULL, rest = NULL;
  FOR_EACH (part, &nest->parts) {
    if ((*part)->kind == TERM_CHOOSE && ((*part)->expr->indices & bit(axis))) return false;
  }
  FOR_EACH (store, &nest->stores) {
    if (!expr_split_linear(store->offset, axis, &slope, &rest)) return false;
  }
  return nest_loads_linearly(nest, axis);
}

// Whether the span is sure to be a whole number of vectors this wide.
static bool is_covered_by(Sweep *sweep, Span span, int registers) {
  bool is_whole = ir_is_constant(span.from, 0) && span.to == whole_axis(&sweep->outer, sweep->axis).to;
  return (registers <= UNCUT_VECTORS || is_whole) && divides_axis(sweep, registers * sweep->outer.e->lanes);
}

void emit_sweep(const Site *outer, int axis, Span span, int registers, Body *body, void *data) {
  Sweep sweep = {*outer, axis, body, data};
  int lanes = outer->e->lanes;
  if (!is_linear_along(outer->nest, axis)) registers = 1;
  Interior interior = find_interior(&sweep, span);
  if (interior.conditions.table.count) {
    // A reduction has no sums of the widths between.
    while (registers > 1 && !is_covered_by(&sweep, span, registers))
      registers = axis < outer->nest->rank ? registers / 2 : 1;
    bool is_plain = !interior.is_partial && divides_axis(&sweep, registers * lanes);
    (is_plain ? run_inside_or_carefully : run_around_interior)(&sweep, span, &interior, registers * lanes);
    return;
  }
  if (registers > 1) {
    bool is_covered = is_covered_by(&sweep, span, registers);
    span.from = run_whole_vectors(&sweep, span, registers * lanes, NULL);
    if (is_covered) return;
  }
  span.from = run_whole_vectors(&sweep, span, lanes, NULL);
  if (!divides_axis(&sweep, lanes)) run_careful_vector(&sweep, span, lanes);
}

void emit_unaligned_sweep(const Site *outer, int axis, Span span, Body *body, void *data) {
  Function *f = outer->f;
  int lanes = outer->e->lanes;
  Value length = ir_max(f, ir_sub(f, span.to, span.from), ir_index(f, 0));
  Value end = ir_add(f, span.from, ir_and(f, length, ir_index(f, -lanes)));
  Site s = site_of_vector(outer, axis, ir_loop(f, span.from, end), lanes, NULL);
  s.is_aligned = false;
  body(&s, data);
  ir_end_loop(f, ir_index(f, lanes));
  ir_if(f, ir_less(f, end, span.to));
  s = site_of_vector(outer, axis, end, lanes, ir_sub(f, span.to, end));
  s.is_aligned = false;
  body(&s, data);
  ir_end_if(f);
}
