// Fourier transforms: a batch of rows is computed into scratch, transformed there, and stored.
#include "jit/cpu/fft/transform.h"
#include "jit/cpu/schedule/emitter.h"

static void write_elements(Site *s, void *data) {
  const Pair *arrays = data;
  const Nest *nest = s->nest;
  Term term = only_store(s)->value;
  for (int part = 0; part < nest->extents[nest->rank + 1]->value; part++) {
    Site at = site_with(s, nest->rank + 1, ir_index(s->f, part));
    Value value = emit_term(&at, term);
    if (part && fourier_is_inverse(nest->fourier)) value = ir_unary(s->f, IR_NEG, value);
    Value address = ir_advance(s->f, part ? arrays->imaginary : arrays->real, s->indices[nest->rank],
                               dtype_bytes(term->dtype));
    ir_store(s->f, address, ir_splat(s->f, value, s->lanes), NULL);
  }
}

static void write_signal(Pair arrays, Value row, void *outer) {
  int axis = ((Site *)outer)->nest->rank;
  Site s = site_at_position(outer, 0, axis, row);
  emit_sweep(&s, axis, whole_axis(&s, axis), 1, write_elements, &arrays);
}

static Value result_address(Value row, void *outer) {
  Site s = site_at_position(outer, 0, ((Site *)outer)->nest->rank, row);
  return emit_address(&s, only_store(&s)->buffer, only_store(&s)->offset);
}

static int lanes_of(const Emitter *e, const Nest *nest) {
  return target_lanes(target_of(e), nest->stores.items[0].value->dtype);
}

// The kernel's rows are whole batches.
void estimate_fourier(const Emitter *e, const Nest *nest) {
  enum { ELEMENT_COST = 40, TABLE_COST = 60 };
  Workload *work = &e->kernel->work;
  Expr length = nest_fourier_length(nest), rows = fft_batch_rows(nest->fourier, length, lanes_of(e, nest));
  Expr elements = expr_times(length, fourier_is_real(nest->fourier) ? 1 : 2);
  work->rows = work->batch_rows = expr_div_positive(expr_plus(expr_add(work->rows, rows), -1), rows);
  work->element_cost = expr_times(expr_mul(elements, rows), terms_cost(&nest->parts) + ELEMENT_COST);
  work->column_cost = expr_times(elements, TABLE_COST);
}

void emit_fourier(Site *s, Span batches) {
  Function *f = s->f;
  tg_dtype dtype = only_store(s)->value->dtype;
  int lanes = lanes_of(s->e, s->nest);
  Expr length = nest_fourier_length(s->nest);
  FftJob job = {s->nest->fourier,
                vector_of(dtype, lanes),
                emit_size(s->e, length),
                emit_size(s->e, fft_batch_rows(s->nest->fourier, length, lanes)),
                reserve_scratch(s->e, fft_memory(length, lanes), dtype_bytes(dtype)),
                write_signal,
                result_address,
                s};
  Value end = ir_min(f, ir_mul(f, batches.to, job.batch_rows), emit_size(s->e, s->e->group->rows));
  emit_ffts(f, &job, ir_mul(f, batches.from, job.batch_rows), end);
}
