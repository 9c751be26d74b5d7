// Chooses a group's schedule, and begins and ends its kernels.
#include "jit/opencl/schedule/emitter.h"

Emitter *begin_kernel(const Request *request, int items) {
  Terms *terms = request->terms;
  Function *f = ir_function(arena_child(request->module->arena), request->extensions);
  GroupKernel *own = NEW(f->arena, GroupKernel);
  *own = (GroupKernel){request->tuning, ir_position(f, POSITION_GROUP),
                       .row_bytes = expr_constant(terms->pool, 0)};
  own->item = ir_work_item(f, items);
  Emitter *e = NEW(terms->arena, Emitter);
  *e = (Emitter){&opencl_dialect,
                 own,
                 f->arena,
                 request->module,
                 terms,
                 request->group,
                 f,
                 NEW(terms->arena, Kernel),
                 .lanes = request->tuning->lanes};
  // The host has not waited to learn whether the call has failed.
  if (e->group->commits) ir_if(f, ir_not(f, ir_has_fault(f)));
  return e;
}

// Rows that are empty may be too many to launch.
static Expr stores_anything(const Emitter *e) {
  Expr any = number_in(e, 0);
  FOR_EACH (nest, &e->group->nests) {
    const Buffer *buffer = (*nest)->stores.items[0].buffer;
    if (buffer->escapes) any = expr_or(any, expr_less(number_in(e, 0), buffer->count));
  }
  return any;
}

Kernel *end_kernel(Emitter *e, Expr applies, const Kernel *alternatives) {
  applies = expr_and(applies, stores_anything(e));
  if (e->group->commits) ir_end_if(e->f);
  Expr zero = number_in(e, 0);
  Kernel *kernel = e->kernel;
  kernel->scratch_bytes = zero;
  kernel->work = (Workload){expr_select(applies, gpu_of(e)->groups, zero),
                            number_in(e, e->f->work_items),
                            zero,
                            zero,
                            zero,
                            zero,
                            1,
                            1};
  kernel->alternative = alternatives;
  kernel->code = module_add_kernel(e->module, e->f);
  return kernel;
}

Value local_pool(Emitter *e, int64_t bytes) {
  GroupKernel *own = gpu_of(e);
  if (!own->pool) own->pool = ir_local_array(e->f, 0);
  own->pool->immediate.i = max_i64(own->pool->immediate.i, bytes);
  return own->pool;
}

typedef void Schedule(Emitter *e);

// What teams hold lies in local memory if it fits, and another kernel keeps it in the call's if not.
static Kernel *schedule_teams(const Request *request, Schedule *schedule) {
  Emitter *e = begin_kernel(request, request->tuning->items);
  schedule(e);
  const GroupKernel *own = gpu_of(e);
  Expr fits = expr_less_equal(own->row_bytes, number_in(e, request->tuning->row_bytes));
  if (own->rows) own->rows->immediate.i = min_i64(own->row_bytes->bounds.high, request->tuning->row_bytes);
  if (expr_is(fits, 0)) arena_free(e->arena);
  Kernel *kernel = expr_is(fits, 0) ? NULL : end_kernel(e, fits, NULL);
  if (expr_is(fits, 1)) return kernel;
  e = begin_kernel(request, request->tuning->items);
  gpu_of(e)->spills = expr_not(fits);
  schedule(e);
  return end_kernel(e, expr_not(fits), kernel);
}

// With these limits of fusion, a group that has products begins with one.
Kernel *schedule_for_opencl(const Request *request) {
  const NestList *nests = &request->group->nests;
  switch (nests->items[0]->kind) {
    case NEST_SCAN: return schedule_teams(request, schedule_scan);
    case NEST_ARGSORT:
    case NEST_SORT: return schedule_teams(request, schedule_sort);
    case NEST_EXTREME: return schedule_teams(request, schedule_extreme);
    case NEST_SUPPRESS: return schedule_teams(request, schedule_suppress);
    case NEST_SCATTER: return schedule_teams(request, schedule_scatter);
    case NEST_FOURIER: return schedule_teams(request, schedule_fourier);
    case NEST_PRODUCT: return (nests->items[0]->in_chain ? schedule_attention : schedule_products)(request);
    case NEST_MAP: break;
  }
  return schedule_teams(request, nests->count == 1 ? schedule_lone_map : schedule_rows);
}
