// Fourier transforms: a team takes a row through one of Stockham's passes for each factor of its length.
// Every element of a pass is a plain sum over the factor, so any factor will do.
#include "jit/opencl/schedule/emitter.h"

enum { ELEMENTS_OF_MEMBER = 2, PARTS = 2 };

// Each array has a real and an imaginary part an element.
typedef struct {
  Function *f;
  Team team;
  Type type;
  Value length, roots, halves;  // the passes go from one half to the other
} Row;

static Value part_at(Function *f, Value element, int part) {
  return ir_plus(f, ir_times(f, element, PARTS), part);
}

static Value turn_by(Function *f, const char *name, Value half_turns) {
  return ir_libm(f, half_turns->type.dtype == TG_F32 ? arena_format(f->arena, "%sf", name) : name, half_turns,
                 NULL);
}

// What the operand lacks is 0.
static Value given_part(const Row *r, const Site *unit, Value element, int part) {
  Function *f = r->f;
  const Nest *nest = unit->nest;
  Value zero = ir_constant(f, r->type, (Scalar){0});
  if (part >= nest->extents[nest->rank + 1]->value) return zero;
  Value last = ir_plus(f, emit_size(unit->e, nest->extents[nest->rank]), -1);
  Site s = site_with(unit, nest->rank, ir_min(f, element, last));
  s = site_with(&s, nest->rank + 1, ir_index(f, part));
  return ir_select(f, ir_at_most(f, element, last), emit_term(&s, only_store(&s)->value), zero);
}

static void fill_row(const Row *r, const Site *unit) {
  Function *f = r->f;
  tg_dtype wide = wide_dtype(f, r->type.dtype);
  Value element = team_loop(f, &r->team, r->length);
  Value top = ir_convert(f, ir_times(f, element, fourier_is_inverse(unit->nest->fourier) ? 2 : -2), wide);
  Value half_turns = ir_binary(f, IR_DIV, top, ir_convert(f, r->length, wide));
  for (int part = 0; part < PARTS; part++) {
    array_write(f, r->halves, part_at(f, element, part), given_part(r, unit, element, part));
    array_write(f, r->roots, part_at(f, element, part),
                ir_convert(f, turn_by(f, part ? "sinpi" : "cospi", half_turns), r->type.dtype));
  }
  team_next(f, &r->team);
  team_barrier(f, &r->team);
}

// 4, or else the smallest.
static Value factor_of(Function *f, Value rest) {
  Value zero = ir_index(f, 0), four = ir_index(f, 4), factor = ir_variable_from(f, rest),
        trial = ir_loop(f, ir_index(f, 2), rest);
  Value divides = ir_equal(f, ir_remainder(f, rest, trial), zero);
  ir_set(f, factor, ir_select(f, divides, trial, rest));
  ir_end_loop_unless(f, ir_or(f, divides, ir_less(f, rest, ir_mul(f, trial, trial))), ir_index(f, 1));
  return ir_select(f, ir_equal(f, ir_remainder(f, rest, four), zero), four, ir_get(f, factor));
}

static void add_product(const Row *r, const Value *sums, Value element, Value root) {
  Function *f = r->f;
  Value x[PARTS], w[PARTS];
  for (int part = 0; part < PARTS; part++) {
    x[part] =
        ir_convert(f, array_read(f, r->type, r->halves, part_at(f, element, part)), sums[0]->type.dtype);
    w[part] = ir_convert(f, array_read(f, r->type, r->roots, part_at(f, root, part)), sums[0]->type.dtype);
  }
  ir_set(f, sums[0], ir_fma(f, ir_unary(f, IR_NEG, x[1]), w[1], ir_fma(f, x[0], w[0], ir_get(f, sums[0]))));
  ir_set(f, sums[1], ir_fma(f, x[1], w[0], ir_fma(f, x[0], w[1], ir_get(f, sums[1]))));
}

// Joins transforms of length `done` into those of `done * factor`.
static void run_pass(const Row *r, Value done, Value factor, Value from) {
  Function *f = r->f;
  Value size = ir_mul(f, done, factor), spacing = ir_quotient(f, r->length, factor), zero = ir_index(f, 0);
  Value element = team_loop(f, &r->team, r->length), sums[PARTS];
  Value first = ir_add(f, ir_mul(f, ir_quotient(f, element, size), done), ir_remainder(f, element, done));
  Value advance = ir_mul(f, ir_remainder(f, element, size), ir_quotient(f, r->length, size)),
        root = ir_variable_from(f, zero);
  for (int part = 0; part < PARTS; part++)
    sums[part] = ir_variable_from(f, ir_constant(f, scalar_of(wide_dtype(f, r->type.dtype)), (Scalar){0}));
  Value source = ir_loop(f, first, r->length), angle = ir_get(f, root), next = ir_add(f, angle, advance);
  add_product(r, sums, ir_add(f, from, source), angle);
  ir_set(f, root, ir_select(f, ir_less(f, next, r->length), next, ir_sub(f, next, r->length)));
  ir_end_loop(f, spacing);
  Value target = ir_add(f, ir_sub(f, r->length, from), element);
  for (int part = 0; part < PARTS; part++)
    array_write(f, r->halves, part_at(f, target, part), ir_convert(f, ir_get(f, sums[part]), r->type.dtype));
  team_next(f, &r->team);
  team_barrier(f, &r->team);
}

// Returns where the spectrum begins.
static Value run_passes(const Row *r) {
  Function *f = r->f;
  Value half = ir_variable_from(f, ir_index(f, 0)), done = ir_loop(f, ir_index(f, 1), r->length);
  Value factor = factor_of(f, ir_quotient(f, r->length, done)), from = ir_get(f, half);
  run_pass(r, done, factor, from);
  ir_set(f, half, ir_sub(f, r->length, from));
  ir_end_loop(f, ir_mul(f, done, ir_plus(f, factor, -1)));
  return ir_get(f, half);
}

void schedule_fourier(Emitter *e) {
  Function *f = e->f;
  const Nest *nest = e->group->nests.items[0];
  Expr length = nest_fourier_length(nest), rows = nest_count(e->terms->pool, nest, 0, nest->rank);
  Row r = {f, form_teams(e, rows, team_size(e, length, ELEMENTS_OF_MEMBER, f->work_items), false),
           .type = scalar_of(nest->stores.items[0].value->dtype)};
  r.length = emit_size(e, length);
  r.roots = team_array(e, &r.team, r.type.dtype, expr_times(length, PARTS));
  r.halves = team_array(e, &r.team, r.type.dtype, expr_times(length, 2L * PARTS));
  Site unit = site_of_unit(e, &r.team);
  fill_row(&r, &unit);
  Value first = run_passes(&r), element = team_loop(f, &r.team, emit_size(e, nest->kept));
  Site s = site_with(&unit, nest->rank, element);
  int parts = nest->fourier == FOURIER_TO_REAL ? 1 : PARTS;
  for (int part = 0; part < parts; part++) {
    Store store = *only_store(&s);
    store.offset =
        expr_add(store.offset, expr_plus(expr_times(expr_index(nest->rank, nest->kept), parts), part));
    store_value(&s, &store, array_read(f, r.type, r.halves, part_at(f, ir_add(f, first, element), part)));
  }
  team_next(f, &r.team);
}
