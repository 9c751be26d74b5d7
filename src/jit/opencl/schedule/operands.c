// Fetches a product's operands, in vectors along whichever axis they lie.
#include "jit/opencl/schedule/tile.h"

static int last_axis(const Nest *product) { return nest_axis_count(product) - 1; }

// ---- The depth, in steps along its last axis ----

void fill_steps(Terms *terms, const Tuning *tuning, Nest *product) {
  while (product->depth_rank > 1 && product->extents[last_axis(product)]->bounds.high <= tuning->step / 2)
    nest_merge_axes(terms, product, last_axis(product) - 1, last_axis(product) + 1, true);
}

static Expr steps_of_run(const Tuning *tuning, const Nest *product) {
  return expr_ceil_div(product->extents[last_axis(product)], tuning->step);
}

Expr step_count(const Tuning *tuning, const Nest *product) {
  Expr steps = steps_of_run(tuning, product);
  return expr_mul(nest_count(steps->pool, product, product->rank, last_axis(product)), steps);
}

// With the last depth axis at `depth` in the step.
static Site site_of_step(Emitter *e, const Nest *nest, Value row, Value step, Value depth) {
  Function *f = e->f;
  Site s = site_of_nest(e, nest);
  s = site_at_position(&s, 0, nest->row_rank, row);
  if (nest->depth_rank > 1) {
    Value steps = emit_size(e, steps_of_run(tuning_of(e), nest));
    s = site_at_position(&s, nest->rank, last_axis(nest), ir_quotient(f, step, steps));
    step = ir_remainder(f, step, steps);
  }
  return site_with(&s, last_axis(nest), ir_add(f, ir_times(f, step, tuning_of(e)->step), depth));
}

static void mask_beyond_depth(Site *s) {
  int axis = last_axis(s->nest);
  if (!is_multiple(s->nest->extents[axis], tuning_of(s->e)->step))
    mask_further(s, ir_less(s->f, s->indices[axis], emit_extent(s, axis)));
}

static Value emit_operand(Site *s, Term term) {
  s->mask_may_be_empty = true;
  gpu_of(s->e)->only_computes = true;
  Value x = ir_splat(s->f, emit_term(s, term), s->lanes);
  gpu_of(s->e)->only_computes = false;
  return s->mask && term->kind != TERM_LOAD ? ir_select(s->f, s->mask, x, ir_like(s->f, x, 0)) : x;
}

static Value fetch_along_depth(Site *outer, Term term, int lanes) {
  int axis = last_axis(outer->nest);
  Site s = site_along(outer, axis, outer->indices[axis], lanes);
  if (!s.mask) mask_beyond_depth(&s);
  return emit_operand(&s, term);
}

Value fetch_left(const Multiplication *m, const Totals *totals, Value step, Value row, Value depth) {
  Function *f = totals->e->f;
  row = ir_min(f, ir_add(f, m->rows.from, row), ir_plus(f, m->rows.to, -1));
  Site s = site_of_step(totals->e, m->nest, row, step, depth);
  return fetch_along_depth(&s, m->nest->left, totals->type.lanes);
}

// ---- The right operand ----

// Of a quantised weight, its codes.
static Term largest_load(Arena *arena, Term term) {
  enum { TYPICAL_SIZE = 64 };
  TermList parts = {0};
  term_collect(arena, &(Map){0}, term, &parts);
  Term largest = NULL;
  int64_t most = -1;
  FOR_EACH (part, &parts) {
    int64_t count =
        (*part)->kind == TERM_LOAD ? expr_estimate((*part)->buffer->count, TYPICAL_SIZE, NULL) : -1;
    if (count > most) largest = *part;
    most = max_i64(most, count);
  }
  return largest;
}

int right_patch_rows(const Totals *totals, const Nest *product) {
  Term load = largest_load(totals->e->arena, product->right);
  int order[MAX_AXES], at = last_axis(product), column = product->rank - 1;
  if (!load || !(load->indices & bit(column)) || !(load->indices & bit(at))) return 1;
  order_by_strides(product, load, nest_axis_count(product), order);
  while (order[at] != column && order[at] != last_axis(product)) at--;
  return order[at] == column ? 1 : totals->type.lanes;
}

// Zipping the two halves of the list as often as its length has bits turns it.
static void transpose(Function *f, Value *rows, int count) {
  int *lanes = NEW_ARRAY(f->arena, int, 2 * count);
  for (int i = 0; i < 2 * count; i++) lanes[i] = i / 2 + i % 2 * count;
  for (int done = 1; done < count; done *= 2) {
    Value *before = COPY_ARRAY(f->arena, Value, rows, count);
    for (int i = 0; i < count; i++)
      rows[i] = ir_shuffle(f, before[i / 2], before[i / 2 + count / 2], &lanes[i % 2 ? count : 0], count);
  }
}

void fetch_right(const Multiplication *m, const Totals *totals, Value step, Value depth, Value column,
                 Value *patch) {
  Function *f = totals->e->f;
  const Nest *nest = m->nest;
  int axis = nest->rank - 1, lanes = totals->type.lanes;
  Site outer = site_of_step(totals->e, nest, m->rows.from, step, depth);
  Value columns = emit_extent(&outer, axis);
  column = ir_add(f, m->first_column, column);
  if (right_patch_rows(totals, nest) == 1) {
    if (is_multiple(nest->extents[axis], lanes)) column = ir_min(f, column, ir_plus(f, columns, -lanes));
    Site s = site_along(&outer, axis, column, lanes);
    mask_beyond_depth(&s);
    *patch = emit_operand(&s, nest->right);
    return;
  }
  for (int i = 0; i < lanes; i++) {
    Site s = site_with(&outer, axis, ir_min(f, ir_plus(f, column, i), ir_plus(f, columns, -1)));
    patch[i] = fetch_along_depth(&s, nest->right, lanes);
  }
  transpose(f, patch, lanes);
}
