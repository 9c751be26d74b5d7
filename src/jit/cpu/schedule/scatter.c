// Scatters. Updates are applied in order. Where they come in rows, each is applied in vectors, and threads
// divide the target among them: each looks at all the indices, and applies what falls in its part.
#include "base/memory.h"
#include "jit/cpu/schedule/serial.h"
#include "jit/ir/elementwise.h"

enum { SHORTEST_SHARED_ROW = 32, SMALLEST_SHARE = 4096, LISTED_ROWS = 256 };

// Looking at a short row's index costs about what applying it does.
Expr scatter_shares(const Nest *nest) {
  Expr count = nest->stores.items[0].buffer->count, one = expr_constant(count->pool, 1);
  if (nest->rank) return one;
  Expr is_short =
      expr_less(nest->extents[nest->depth_rank - 1], expr_constant(count->pool, SHORTEST_SHARED_ROW));
  return expr_select(is_short, one, shares_of(count, SMALLEST_SHARE));
}

static Value target_at(Site *s, Value position) {
  const Buffer *target = only_store(s)->buffer;
  return ir_advance(s->f, emit_argument(s->e, ARGUMENT_BUFFER, target), position, dtype_bytes(target->dtype));
}

static void update(Site *s, Value position) {
  Function *f = s->f;
  tg_dtype dtype = only_store(s)->buffer->dtype;
  Value address = target_at(s, position), value = emit_value(s);
  if (s->nest->combine != OP_SCATTER) {
    Value before =
        ir_load(f, vector_of(dtype_in_memory(dtype), s->lanes), address, s->mask, CHANGES_ANY_TIME);
    value = emit_combine(f, s->nest->combine, decode_element(f, before, dtype), value);
  }
  ir_store(f, address, encode_element(f, value, dtype), s->mask);
}

// ---- Rows ----

static void update_in_row(Site *s, void *start) {
  update(s, ir_add(s->f, start, s->indices[s->vector_axis]));
}

// The positions that the task may write.
static Span own_part(Site *s) {
  Function *f = s->f;
  Expr count = only_store(s)->buffer->count;
  Value size =
      emit_size(s->e, expr_round_up(expr_plus(expr_div(count, scatter_shares(s->nest)), 1), CACHE_LINE));
  Span shares = task_shares(s->e);
  return (Span){ir_mul(f, shares.from, size), ir_mul(f, shares.to, size)};
}

static Value row_start(const Site *s) {
  Site first = site_with(s, nest_axis_count(s->nest) - 1, ir_index(s->f, 0));
  return emit_term(&first, s->nest->position);
}

static Site site_of_row(const Site *s, Value number) {
  return site_at_position(s, s->nest->rank, nest_axis_count(s->nest) - 1, number);
}

// The part of a row that the task may write.
static Span own_columns(Site *s, Value start) {
  Function *f = s->f;
  Span row = whole_axis(s, nest_axis_count(s->nest) - 1);
  if (expr_is(scatter_shares(s->nest), 1)) return row;
  Span own = own_part(s);
  return (Span){ir_max(f, row.from, ir_sub(f, own.from, start)), ir_min(f, row.to, ir_sub(f, own.to, start))};
}

typedef struct {
  Value numbers, starts, count;
} RowList;

// Without a branch, which would be guessed wrong half of the time, and keep the rows from being fetched
// together.
static RowList list_own_rows(Site *s, Span rows) {
  Function *f = s->f;
  RowList list = {ir_stack_array(f, LISTED_ROWS * sizeof(int64_t)),
                  ir_stack_array(f, LISTED_ROWS * sizeof(int64_t)), ir_variable_from(f, ir_index(f, 0))};
  Value number = ir_loop(f, rows.from, rows.to), count = ir_get(f, list.count);
  Site row = site_of_row(s, number);
  Value start = row_start(&row);
  Span columns = own_columns(s, start);
  ir_write(f, list.numbers, count, number);
  ir_write(f, list.starts, count, start);
  ir_set(f, list.count, ir_add(f, count, ir_convert(f, ir_less(f, columns.from, columns.to), TG_I64)));
  ir_next(f);
  list.count = ir_get(f, list.count);
  return list;
}

// Rows without elements have no index to check.
static void scatter_rows(Site *s) {
  Function *f = s->f;
  int axis = nest_axis_count(s->nest) - 1;
  Value zero = ir_index(f, 0), listed = ir_index(f, LISTED_ROWS);
  Value rows = emit_size(s->e, nest_count(s->e->terms->pool, s->nest, s->nest->rank, axis));
  rows = ir_select(f, ir_less(f, zero, whole_axis(s, axis).to), rows, zero);
  Value first = ir_loop(f, zero, rows);
  RowList list = list_own_rows(s, (Span){first, ir_min(f, ir_add(f, first, listed), rows)});
  Value entry = ir_loop(f, zero, list.count), start = ir_read(f, scalar_of(TG_I64), list.starts, entry);
  Site row = site_of_row(s, ir_read(f, scalar_of(TG_I64), list.numbers, entry));
  emit_unaligned_sweep(&row, axis, own_columns(s, start), update_in_row, start);
  ir_next(f);
  ir_end_loop(f, listed);
}

static void scatter_from_axis(Site *s, void *data) {
  int axis = *(const int *)data, next = axis + 1;
  if (axis == nest_axis_count(s->nest)) {
    update(s, emit_term(s, s->nest->position));
  } else {
    emit_steps(s, axis, whole_axis(s, axis), false, scatter_from_axis, &next);
  }
}

void emit_scatter(Site *s) {
  if (nest_scatters_rows(s->nest)) {
    scatter_rows(s);
  } else {
    scatter_from_axis(s, &(int){s->nest->rank});
  }
}
