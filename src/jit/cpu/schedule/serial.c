// What the serial schedules share: the choice among them, their costs, and running across columns.
#include "jit/cpu/schedule/serial.h"

#include <stddef.h>

#include "jit/ir/elementwise.h"
#include "runtime/task.h"

// In operations on single lanes: how much more scalar code costs, and the work for an element or a box kept.
enum { SCALAR_FACTOR = 16, STATE_COST = 6, SORTING_COST = 200, BOX_COST = 4000, SCATTERED_ROW_COST = 300 };

void emit_serial(Site *s) {
  switch (s->nest->kind) {
    case NEST_SCAN: emit_scan(s); break;
    case NEST_ARGSORT:
    case NEST_SORT: (nest_partitions(s->nest) ? emit_partition : emit_sort)(s); break;
    case NEST_EXTREME: emit_extreme(s); break;
    case NEST_SUPPRESS: emit_suppress(s); break;
    case NEST_SCATTER: emit_scatter(s); break;
    case NEST_FOURIER:
    case NEST_MAP:
    case NEST_PRODUCT: raise_error(TG_ERROR_INTERNAL, "this nest is not serial");
  }
}

// ---- Sharing among threads ----

Expr shares_of(Expr work, int64_t smallest) {
  enum { MOST_SHARES = 16 };
  Expr shares = expr_div(work, expr_constant(work->pool, smallest));
  return expr_min(expr_max(shares, expr_constant(work->pool, 1)), expr_constant(work->pool, MOST_SHARES));
}

Span task_shares(Emitter *e) {
  return (Span){emit_task_field(e, offsetof(Task, column_begin), scalar_of(TG_I64)),
                emit_task_field(e, offsetof(Task, column_end), scalar_of(TG_I64))};
}

// Every task that has shares of a row pays `for_all`, and they divide `divided` among them.
static void share_rows(Workload *work, Expr shares, Expr for_all, Expr divided) {
  work->columns = expr_mul(work->columns, shares);
  work->row_cost = expr_add(work->row_cost, for_all);
  work->element_cost = expr_div(divided, shares);
}

void estimate_serial(const Emitter *e, const Nest *nest, int64_t each) {
  Workload *work = &e->kernel->work;
  ExprPool *pool = e->terms->pool;
  int end = nest_axis_count(nest);
  Expr steps = nest_count(pool, nest, e->group->kind == GROUP_TILES ? nest->rank : nest->row_rank, end);
  if (nest_partitions(nest)) {
    work->element_cost = expr_times(steps, each + STATE_COST);
  } else if (nest->kind == NEST_ARGSORT || nest->kind == NEST_SORT) {
    int64_t words = nest->kind == NEST_ARGSORT ? 3 : 1;
    share_rows(work, sort_shares(nest), expr_times(steps, 2 * each),
               expr_times(nest->kept, words * SORTING_COST));
  } else if (nest->kind == NEST_SCATTER && nest_scatters_rows(nest)) {
    Expr rows = nest_count(pool, nest, nest->rank, end - 1);
    share_rows(work, scatter_shares(nest), expr_times(rows, SCATTERED_ROW_COST), expr_times(steps, 2 * each));
  } else if (nest->kind == NEST_SUPPRESS) {
    work->element_cost = expr_times(nest->kept, BOX_COST);
  } else if (nest->row_rank < nest->rank) {
    work->element_cost = expr_times(steps, each + STATE_COST);
  } else {
    work->element_cost = expr_times(steps, nest->kind == NEST_EXTREME ? 2 * each : SCALAR_FACTOR * each);
  }
}

// ---- Across columns ----

static Value state_address(Site *s, ColumnState state) {
  return ir_advance(s->f, state.origin, s->indices[s->nest->rank - 1], dtype_bytes(state.dtype));
}

Value read_column_state(Site *s, ColumnState state) {
  Type type = vector_of(dtype_in_memory(state.dtype), s->lanes);
  return decode_element(s->f, ir_load(s->f, type, state_address(s, state), NULL, CHANGES_ANY_TIME),
                        state.dtype);
}

void write_column_state(Site *s, ColumnState state, Value value) {
  value = ir_splat(s->f, encode_element(s->f, value, state.dtype), s->lanes);
  ir_store(s->f, state_address(s, state), value, NULL);
}

ColumnState new_column_state(Site *s, Span block, Value initial) {
  Function *f = s->f;
  int bytes = dtype_bytes(initial->type.dtype), lanes = s->e->lanes;
  Value start = reserve_scratch(s->e, expr_constant(s->e->terms->pool, ACROSS_COLUMNS), bytes);
  ColumnState state = {ir_advance(f, start, ir_sub(f, ir_index(f, 0), block.from), bytes),
                       initial->type.dtype};
  Site column = site_of_vector(s, s->nest->rank - 1, ir_loop(f, block.from, block.to), lanes, NULL);
  write_column_state(&column, state, initial);
  ir_end_loop(f, ir_index(f, lanes));
  return state;
}

void sweep_depth_and_columns(Site *s, Span block, Body *body, void *data) {
  int depth = s->nest->rank;
  Span steps = whole_axis(s, depth);
  Site step = site_with(s, depth, ir_loop(s->f, steps.from, steps.to));
  emit_unaligned_sweep(&step, depth - 1, block, body, data);
  ir_next(s->f);
}

static void emit_blocks_of_columns(Site *s, Span columns) {
  Function *f = s->f;
  Value first = ir_loop(f, columns.from, columns.to);
  Span block = {first, ir_min(f, ir_plus(f, first, ACROSS_COLUMNS), columns.to)};
  (s->nest->kind == NEST_SCAN ? emit_scan_across : emit_extreme_across)(s, block);
  ir_end_loop(f, ir_index(f, ACROSS_COLUMNS));
}

// The state of a single vector stays in registers, or each step would wait for the last one's store.
static void emit_across(Site *s, Span columns) {
  Function *f = s->f;
  int axis = s->nest->rank - 1, lanes = s->e->lanes;
  Value count = ir_sub(f, columns.to, columns.from);
  ir_if(f, ir_less(f, ir_index(f, lanes), count));
  emit_blocks_of_columns(s, columns);
  ir_else(f);
  Site vector = site_of_vector(s, axis, columns.from, lanes, count);
  emit_serial(&vector);
  ir_end_if(f);
}

void emit_serial_axis(Site *s, Span span) {
  int axis = s->nest->rank - 1;
  if (axis >= s->nest->row_rank) {
    emit_across(s, span);
    return;
  }
  if (s->nest->kind == NEST_EXTREME) span.from = emit_short_extremes(s, span);
  Site row = site_with(s, axis, ir_loop(s->f, span.from, span.to));
  emit_serial(&row);
  ir_next(s->f);
}
