// Scans, searches for extremes, scatters and suppression.
#include "jit/emit/boxes.h"
#include "jit/ir/sort_keys.h"
#include "jit/opencl/schedule/emitter.h"

enum { STEPS_OF_MEMBER = 32, NEIGHBOURS_ACROSS = 8, OWNERS_OF_COLUMN = 32 };

static Expr unit_count(const Emitter *e) {
  const Nest *nest = e->group->nests.items[0];
  return nest_count(e->terms->pool, nest, 0, nest->rank);
}

static Team team_along_depth(Emitter *e) {
  const Nest *nest = e->group->nests.items[0];
  bool runs_across = nest_runs_across(nest);
  int most = e->f->work_items / (runs_across ? NEIGHBOURS_ACROSS : 1);
  return form_teams(e, unit_count(e), team_size(e, nest->extents[nest->rank], STEPS_OF_MEMBER, most),
                    runs_across);
}

static Site at_depth(const Site *s, Value index) { return site_with(s, s->nest->rank, index); }
static Value emit_value(Site *s) { return emit_term(s, only_store(s)->value); }

// ---- Scans. Each member takes one stretch, once for its total and again from the total of those before.
// ----

static Value scan_stretch(const Site *outer, Span stretch, Value start, bool stores) {
  Function *f = outer->f;
  Value total = ir_variable_from(f, start);
  Site s = at_depth(outer, ir_loop(f, stretch.from, stretch.to));
  Value x = ir_convert(f, emit_value(&s), start->type.dtype),
        next = emit_combine(f, s.nest->combine, ir_get(f, total), x);
  ir_set(f, total, next);
  if (stores)
    store_value(&s, only_store(&s), ir_convert(f, next, dtype_in_registers(only_store(&s)->value->dtype)));
  ir_next(f);
  return ir_get(f, total);
}

void schedule_scan(Emitter *e) {
  Function *f = e->f;
  Team team = team_along_depth(e);
  Site s = site_of_unit(e, &team);
  tg_dtype dtype = wide_dtype(f, dtype_in_registers(only_store(&s)->value->dtype));
  Value start = ir_constant(f, scalar_of(dtype), scalar_identity(s.nest->combine, dtype));
  Value length = emit_extent(&s, s.nest->rank), each = ir_ceil_div(f, length, team.members),
        first = ir_mul(f, team.member, each);
  Span stretch = {first, ir_select(f, team.is_active, ir_min(f, ir_add(f, first, each), length), first)};
  if (!expr_is(team.size, 1))
    start = team_prefix(e, &team, s.nest->combine, scan_stretch(&s, stretch, start, false));
  scan_stretch(&s, stretch, start, true);
}

// ---- Extremes. The largest key wins, and among equal ones the largest mark, which is a position or its
// negative. ----

static Value key_to_maximize(Function *f, Value x, Op extreme) {
  bool is_float = dtype_is_float(x->type.dtype);
  return key_of(f, is_float && extreme == OP_MIN ? ir_unary(f, IR_NEG, x) : x,
                !is_float && extreme == OP_MIN);
}

void schedule_extreme(Emitter *e) {
  Function *f = e->f;
  Team team = team_along_depth(e);
  Site unit = site_of_unit(e, &team);
  tg_dtype dtype = key_dtype(dtype_in_registers(only_store(&unit)->value->dtype));
  int sign = unit.nest->takes_last ? 1 : -1;
  Value none = ir_index(f, INT64_MIN), mark = ir_variable_from(f, none);
  Value best = ir_variable_from(f, ir_constant(f, scalar_of(dtype), scalar_lowest(dtype)));
  Value position = team_loop(f, &team, emit_extent(&unit, unit.nest->rank));
  Site s = at_depth(&unit, position);
  Value key = key_to_maximize(f, emit_value(&s), s.nest->combine), own = ir_times(f, position, sign);
  Value before = ir_get(f, best), marked = ir_get(f, mark), tied = ir_max(f, own, marked);
  ir_set(f, mark,
         ir_select(f, ir_less(f, before, key), own, ir_select(f, ir_equal(f, before, key), tied, marked)));
  ir_set(f, best, ir_max(f, before, key));
  team_next(f, &team);
  key = ir_get(f, best);
  Value wins = ir_equal(f, key, team_combine(e, &team, OP_MAX, key));
  position = ir_times(f, team_combine(e, &team, OP_MAX, ir_select(f, wins, ir_get(f, mark), none)), sign);
  if_leader(f, &team);
  s = at_depth(&unit, ir_index(f, 0));
  store_value(&s, only_store(&s), position);
  ir_end_if(f);
}

// ---- Scatters. Of so many owners, each applies what falls on every so-manyth element of the target, in
// order. ----

static void update(Site *s, Value position) {
  Function *f = s->f;
  const Buffer *target = only_store(s)->buffer;
  Value address = buffer_address(s->e, target, position), value = emit_value(s);
  if (s->nest->combine != OP_SCATTER) {
    Value before = ir_load(f, scalar_of(dtype_in_memory(target->dtype)), address, NULL, CHANGES_ANY_TIME);
    value = emit_combine(f, s->nest->combine, decode_element(f, before, target->dtype), value);
  }
  ir_store(f, address, encode_element(f, value, target->dtype), NULL);
}

void schedule_scatter(Emitter *e) {
  Function *f = e->f;
  const Nest *nest = e->group->nests.items[0];
  int end = nest_axis_count(nest), rows_end = end - nest_scatters_rows(nest);
  Expr rows = nest_count(e->terms->pool, nest, nest->rank, rows_end),
       width = nest_count(e->terms->pool, nest, rows_end, end);
  Expr count =
      team_size(e, expr_mul(width, expr_min(rows, number_in(e, OWNERS_OF_COLUMN))), 1, tuning_of(e)->owners);
  Team team = form_teams(e, expr_mul(unit_count(e), count), number_in(e, 1), false);
  Value owners = emit_size(e, count), zero = ir_index(f, 0), columns = emit_size(e, width);
  Site s = site_of_nest(e, nest);
  s = site_at_position(&s, 0, nest->rank, ir_quotient(f, team.unit, owners));
  // Rows without elements have no index to check.
  s = site_at_position(
      &s, nest->rank, rows_end,
      team_loop(f, &team, ir_select(f, ir_less(f, zero, columns), emit_size(e, rows), zero)));
  if (rows_end < end) s = site_with(&s, rows_end, zero);
  Value start = emit_term(&s, nest->position);
  Value column = ir_loop(f, ir_and(f, ir_sub(f, team.unit, start), ir_plus(f, owners, -1)), columns);
  if (rows_end < end) s = site_with(&s, rows_end, column);
  update(&s, ir_add(f, start, column));
  ir_end_loop(f, owners);
  team_next(f, &team);
}

// ---- Suppression. One work-item takes a row, and finds the boxes that it has taken by their positions. ----

static Value meets_taken(Site *s, Value taken, Value count) {
  Function *f = s->f;
  Box box = emit_box(s);
  Value limit = emit_term(s, s->nest->box[BOX_LIMIT]), zero = ir_index(f, 0),
        answer = ir_variable_from(f, ir_less(f, zero, zero));
  Site earlier = at_depth(s, array_read(f, scalar_of(TG_I64), taken, ir_loop(f, zero, count)));
  Box other = emit_box(&earlier);
  Value overlaps = overlaps_too_much(f, &box, &other, limit);
  ir_set(f, answer, overlaps);
  ir_end_loop_unless(f, overlaps, ir_index(f, 1));
  return ir_get(f, answer);
}

static void store_position(const Site *unit, Value place, Value position) {
  Site s = at_depth(unit, place);
  store_value(&s, only_store(&s), position);
}

void schedule_suppress(Emitter *e) {
  Function *f = e->f;
  Team team = form_teams(e, unit_count(e), number_in(e, 1), false);
  Site unit = site_of_unit(e, &team);
  Value taken = team_array(e, &team, TG_I64, unit.nest->kept), most = emit_size(e, unit.nest->kept);
  Value zero = ir_index(f, 0), count = ir_variable_from(f, zero), boxes = emit_extent(&unit, unit.nest->rank);
  ir_if(f, ir_and(f, team.is_active, ir_less(f, zero, most)));
  Value position = ir_loop(f, zero, boxes), so_far = ir_get(f, count);
  Site s = at_depth(&unit, position);
  ir_if(f, emit_value(&s));
  ir_if(f, ir_not(f, meets_taken(&s, taken, so_far)));
  array_write(f, taken, so_far, position);
  store_position(&unit, so_far, position);
  ir_set(f, count, ir_plus(f, so_far, 1));
  ir_end_if(f);
  ir_end_if(f);
  ir_end_loop_unless(f, ir_equal(f, ir_get(f, count), most), ir_index(f, 1));
  store_position(&unit, ir_loop(f, ir_get(f, count), most), boxes);
  ir_next(f);
  ir_end_if(f);
}
