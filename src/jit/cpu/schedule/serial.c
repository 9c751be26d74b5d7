// Scans, sorts and scatters: plain scalar loops along the depth axes.
#include "jit/cpu/schedule/emitter.h"
#include "jit/ir/elementwise.h"

static const Store *only_store(const Site *s) { return &s->nest->stores.items[0]; }

// ---- Scan ----

static void scan_step(Site *s, void *total) {
  const Store *store = only_store(s);
  Value x = ir_convert(s->f, emit_term(s, store->value), ((Value)total)->type.dtype);
  Value sum = emit_combine(s->f, s->nest->combine, ir_get(s->f, total), x);
  ir_set(s->f, total, sum);
  emit_store(s, store, ir_convert(s->f, sum, store->value->dtype));
}

// Floats accumulate in f64, so that a long scan does not drift.
static void emit_scan(Site *s) {
  tg_dtype dtype = only_store(s)->value->dtype;
  Type type = scalar_of(dtype_is_float(dtype) ? TG_F64 : dtype);
  Value total = ir_variable_from(s->f, ir_constant(s->f, type, scalar_identity(s->nest->combine, dtype)));
  emit_steps(s, s->nest->rank, whole_axis(s, s->nest->rank), false, scan_step, total);
}

// ---- Sort: a bottom-up merge of positions, between the two halves of one array ----

typedef struct {
  tg_dtype dtype;  // of a key in registers
  bool descending;
  Value keys, positions;
} Sorter;

static Value key_at(Function *f, const Sorter *sorter, Value position) {
  return decode_element(f, ir_read(f, scalar_of(dtype_in_memory(sorter->dtype)), sorter->keys, position),
                        sorter->dtype);
}

static Value comes_before(Function *f, const Sorter *sorter, Value a, Value b) {
  Value low = key_at(f, sorter, sorter->descending ? b : a),
        high = key_at(f, sorter, sorter->descending ? a : b);
  Value only_high_is_nan = ir_and(f, ir_equal(f, low, low), ir_not(f, ir_equal(f, high, high)));
  return ir_or(f, ir_less(f, low, high), only_high_is_nan);
}

static void merge_runs(Function *f, const Sorter *sorter, Value from, Value to, Value begin, Value middle,
                       Value end) {
  Value next_left = ir_variable_from(f, begin), out = ir_loop(f, begin, end);
  Value left = ir_get(f, next_left), right = ir_add(f, middle, ir_sub(f, out, left)),
        last = ir_plus(f, end, -1);
  Value a = ir_read(f, scalar_of(TG_I64), from, ir_min(f, left, last)),
        b = ir_read(f, scalar_of(TG_I64), from, ir_min(f, right, last));
  Value takes_right =
      ir_or(f, ir_at_most(f, middle, left), ir_and(f, ir_less(f, right, end), comes_before(f, sorter, b, a)));
  ir_write(f, to, out, ir_select(f, takes_right, b, a));
  ir_set(f, next_left, ir_select(f, takes_right, left, ir_plus(f, left, 1)));
  ir_next(f);
}

// Returns the half that holds the result.
static Value merge_sort(Function *f, const Sorter *sorter, Value count) {
  Value half = ir_variable_from(f, ir_index(f, 0)), width = ir_loop(f, ir_index(f, 1), count);
  Value from = ir_get(f, half), to = ir_sub(f, count, from);
  Value begin = ir_loop(f, ir_index(f, 0), count), middle = ir_min(f, ir_add(f, begin, width), count);
  merge_runs(f, sorter, ir_advance(f, sorter->positions, from, sizeof(int64_t)),
             ir_advance(f, sorter->positions, to, sizeof(int64_t)), begin, middle,
             ir_min(f, ir_add(f, middle, width), count));
  ir_end_loop(f, ir_times(f, width, 2));
  ir_set(f, half, to);
  ir_end_loop(f, width);
  return ir_advance(f, sorter->positions, ir_get(f, half), sizeof(int64_t));
}

static void take_key(Site *s, void *data) {
  const Sorter *sorter = data;
  Value position = s->indices[s->nest->rank];
  ir_write(s->f, sorter->keys, position,
           encode_element(s->f, emit_term(s, only_store(s)->value), sorter->dtype));
  ir_write(s->f, sorter->positions, position, position);
}

static void store_position(Site *s, void *sorted) {
  emit_store(s, only_store(s), ir_read(s->f, scalar_of(TG_I64), sorted, s->indices[s->nest->rank]));
}

static void emit_argsort(Site *s) {
  int axis = s->nest->rank;
  Expr count = s->nest->extents[axis];
  Sorter sorter = {.dtype = only_store(s)->value->dtype, .descending = s->nest->descending};
  sorter.keys = reserve_scratch(s->e, count, dtype_bytes(sorter.dtype));
  sorter.positions = reserve_scratch(s->e, expr_times(count, 2), sizeof(int64_t));
  Span span = whole_axis(s, axis);
  emit_steps(s, axis, span, false, take_key, &sorter);
  emit_steps(s, axis, span, false, store_position, merge_sort(s->f, &sorter, span.to));
}

// ---- Scatter ----

static void scatter_element(Site *s) {
  Function *f = s->f;
  const Store *store = only_store(s);
  tg_dtype dtype = store->buffer->dtype;
  Value target = emit_argument(s->e, ARGUMENT_BUFFER, store->buffer),
        position = emit_term(s, s->nest->position);
  Value value = emit_term(s, store->value);
  if (s->nest->combine != OP_SCATTER) {
    Value before = decode_element(f, ir_read(f, scalar_of(dtype_in_memory(dtype)), target, position), dtype);
    value = emit_combine(f, s->nest->combine, before, value);
  }
  ir_write(f, target, position, encode_element(f, value, dtype));
}

static void scatter_from_axis(Site *s, void *data) {
  int axis = *(const int *)data, next = axis + 1;
  if (axis == nest_axis_count(s->nest)) {
    scatter_element(s);
  } else {
    emit_steps(s, axis, whole_axis(s, axis), false, scatter_from_axis, &next);
  }
}

void emit_serial(Site *s) {
  switch (s->nest->kind) {
    case NEST_SCAN: emit_scan(s); break;
    case NEST_ARGSORT: emit_argsort(s); break;
    case NEST_SCATTER: scatter_from_axis(s, &(int){0}); break;
    case NEST_MAP:
    case NEST_PRODUCT: raise_error(TG_ERROR_INTERNAL, "this nest is not serial");
  }
}
