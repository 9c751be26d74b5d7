// The work-items that share a row, and the memory in which they meet.
#include "base/memory.h"
#include "jit/opencl/schedule/emitter.h"

enum { GATHERERS = 16 };

Expr team_size(const Emitter *e, Expr work, int64_t each, int most) {
  Expr size = number_in(e, 1);
  for (int64_t half = 1; half < most; half *= 2)
    size = expr_select(expr_less(number_in(e, half * each), work), number_in(e, 2 * half), size);
  return size;
}

static Expr teams_of_group(const Emitter *e, Expr size) {
  return expr_div(number_in(e, e->f->work_items), size);
}

Team form_teams(Emitter *e, Expr units, Expr size, bool is_interleaved) {
  Function *f = e->f;
  GroupKernel *own = gpu_of(e);
  Expr count = teams_of_group(e, size);
  own->groups = expr_div(expr_plus(expr_add(units, count), -1), count);
  Value teams = emit_size(e, count), members = emit_size(e, size), one = ir_index(f, 1);
  Value inner = is_interleaved ? teams : members;
  Value low = ir_and(f, own->item, ir_sub(f, inner, one)), high = ir_quotient(f, own->item, inner);
  Team team = {size, units, members, .member = is_interleaved ? high : low,
               .in_group = is_interleaved ? low : high};
  if (expr_is(size, 1)) team.member = ir_index(f, 0);
  team.unit = ir_add(f, ir_mul(f, own->group, teams), team.in_group);
  team.is_active = expr_is(count, 1) ? ir_equal(f, one, one) : ir_less(f, team.unit, emit_size(e, units));
  team.first = is_interleaved ? team.in_group : ir_mul(f, team.in_group, members);
  team.step = is_interleaved ? teams : one;
  return team;
}

Items items_of_member(const Site *s, const Team *team, int first_axis, int end_axis, int lanes) {
  Function *f = s->f;
  Expr count = vector_count(s, first_axis, end_axis, lanes);
  Items items = {first_axis,     end_axis,
                 lanes,          {ir_index(f, 0), emit_size(s->e, count)},
                 ir_index(f, 1), max_i64(count->bounds.high, 0)};
  if (!team) return items;
  items.span = (Span){team->member, ir_select(f, team->is_active, items.span.to, items.span.from)};
  items.step = team->members;
  items.most = ceil_div(items.most, max_i64(team->size->bounds.low, 1));
  return items;
}

Value team_loop(Function *f, const Team *team, Value count) {
  return ir_loop(f, team->member, ir_select(f, team->is_active, count, ir_index(f, 0)));
}

void if_leader(Function *f, const Team *team) {
  ir_if(f, ir_and(f, team->is_active, ir_equal(f, team->member, ir_index(f, 0))));
}

void team_barrier(Function *f, const Team *team) {
  if (!expr_is(team->size, 1)) ir_barrier(f, true);
}

// ---- Combining ----

// A value for each work-item.
static Value new_slots(Function *f, Type type) {
  return ir_local_array(f, (int64_t)f->work_items * type.lanes * dtype_bytes(type.dtype));
}

static Value slot_of(Function *f, const Team *team, Value member, Type type) {
  return ir_times(f, ir_add(f, team->first, ir_mul(f, member, team->step)), type.lanes);
}

// `start`, and then the slots of members from..to-1, `step` apart.
static Value fold_slots(Function *f, const Team *team, Op combine, Value slots, Value start, Span members,
                        int step) {
  Value total = ir_variable_from(f, start), member = ir_loop(f, members.from, members.to);
  Value x = array_read(f, start->type, slots, slot_of(f, team, member, start->type));
  ir_set(f, total, emit_combine(f, combine, ir_get(f, total), x));
  ir_end_loop(f, ir_index(f, step));
  return ir_get(f, total);
}

// In two rounds with slots of their own, so that a loop can come back to it without a third barrier.
Value team_combine(Emitter *e, const Team *team, Op combine, Value x) {
  Function *f = e->f;
  if (expr_is(team->size, 1)) return x;
  Value all = new_slots(f, x->type), gathered = new_slots(f, x->type),
        own = slot_of(f, team, team->member, x->type);
  Value zero = ir_index(f, 0), gatherers = ir_min(f, team->members, ir_index(f, GATHERERS));
  array_write(f, all, own, x);
  ir_barrier(f, false);
  ir_if(f, ir_less(f, team->member, gatherers));
  Span others = {ir_plus(f, team->member, GATHERERS), team->members};
  array_write(f, gathered, own, fold_slots(f, team, combine, all, x, others, GATHERERS));
  ir_end_if(f);
  ir_barrier(f, false);
  Value first = array_read(f, x->type, gathered, slot_of(f, team, zero, x->type));
  return fold_slots(f, team, combine, gathered, first, (Span){ir_index(f, 1), gatherers}, 1);
}

Value team_prefix(Emitter *e, const Team *team, Op combine, Value x) {
  Function *f = e->f;
  Value slots = new_slots(f, x->type),
        none = ir_constant(f, x->type, scalar_identity(combine, x->type.dtype));
  array_write(f, slots, slot_of(f, team, team->member, x->type), x);
  ir_barrier(f, false);
  return fold_slots(f, team, combine, slots, none, (Span){ir_index(f, 0), team->member}, 1);
}

// ---- Rows ----

static Value array_in_the_call(Emitter *e, const Team *team, tg_dtype dtype, Expr pitch) {
  Buffer *buffer = NEW(e->terms->arena, Buffer);
  Expr count = expr_select(gpu_of(e)->spills, expr_mul(team->units, pitch), number_in(e, 0));
  *buffer = (Buffer){BUFFER_TEMPORARY, dtype, .count = count};
  return buffer_address(e, buffer, ir_mul(e->f, team->unit, emit_size(e, pitch)));
}

Value team_array(Emitter *e, const Team *team, tg_dtype dtype, Expr count) {
  GroupKernel *own = gpu_of(e);
  Function *f = e->f;
  Expr pitch = expr_round_up(count, lanes_along(e, count));
  if (own->spills) return array_in_the_call(e, team, dtype, pitch);
  if (!own->rows) own->rows = ir_local_array(f, 0);
  Value start = ir_advance(f, own->rows, emit_size(e, own->row_bytes), 1);
  Expr bytes = expr_times(expr_mul(pitch, teams_of_group(e, team->size)), dtype_bytes(dtype));
  own->row_bytes = expr_add(own->row_bytes, expr_round_up(bytes, CACHE_LINE));
  return ir_advance(f, start, ir_mul(f, team->in_group, emit_size(e, pitch)), dtype_bytes(dtype));
}
