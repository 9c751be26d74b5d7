// What every device does alike on its way through a stage's levels.
#include <inttypes.h>

#include "base/array.h"
#include "runtime/call.h"
#include "runtime/forks.h"

int follow_counted_loop(const Call *call, const Stage *stage, int at, int64_t *counters) {
  for (; at < stage->levels.count; at++) {
    const Level *level = &stage->levels.items[at];
    if (level->kind == LEVEL_LOOP) {
      counters[level->depth] = 0;
      if (call->values[level->iterations] <= 0) at = level->other_end;
    } else if (level->kind != LEVEL_LOOP_END) {
      break;
    } else if (++counters[level->depth] < call->values[level->iterations]) {
      at = level->other_end;
    }
  }
  return at;
}

tg_status report_fault(const Plan *plan, const Fault *fault, tg_error *error) {
  return set_error(error, TG_ERROR_INDEX,
                   "%s: index %" PRId64 " is out of range for an axis of size %" PRId64,
                   plan->fault_sites.items[fault->site - 1], fault->index, fault->size);
}

tg_status report_cancellation(Call *call, tg_error *error) {
  *call->is_cancelled = false;
  return set_error(error, TG_ERROR_CANCELLED, "the call was cancelled");
}

// ---- Callbacks ----

// A callback can fail, so no variable has changed yet, and a fork finds them whole.
static tg_status call_back(const Call *call, const PlanCallback *callback, const tg_array *arrays,
                           tg_error *error) {
  tg_error own;
  if (plan_assigns(call->plan)) forks_allow();
  if (callback_run(callback->function, arrays, callback->operand_count, &own) && !callback->function->ranks)
    prefix_error(&own, "%s", callback->description);
  if (plan_assigns(call->plan)) forks_hold_off();
  return own.code ? copy_error(error, &own) : TG_OK;
}

static tg_status call_back_with_copies(Call *call, const PlanCallback *callback, const tg_array *arrays,
                                       tg_error *error) {
  const Device *device = call->plan->device;
  tg_array copies[MAX_CALLBACK_ARRAYS];
  tg_status status = device->finish(call, error);
  int made = 0;
  for (; !status && made < callback->array_count; made++) {
    const tg_array *array = &arrays[made];
    status = tg_array_new(&copies[made], array->dtype, array->sizes, array->rank, error);
    if (!status && made < callback->operand_count)
      status = download_array(device, copies[made].data, array, error);
  }
  if (!status) status = call_back(call, callback, copies, error);
  for (int i = callback->operand_count; !status && i < callback->array_count; i++)
    status = upload_array(device, address_of(arrays[i].data), &copies[i], error);
  while (made) tg_array_release(&copies[--made]);
  return status;
}

tg_status run_callback(Call *call, const PlanCallback *callback, tg_error *error) {
  tg_array arrays[MAX_CALLBACK_ARRAYS];
  for (int i = 0; i < callback->array_count; i++) {
    arrays[i] = port_array(call, &callback->arrays[i]);
    arrays[i].data = as_data(call->values[callback->arrays[i].address]);
  }
  return call->plan->device->is_host ? call_back(call, callback, arrays, error)
                                     : call_back_with_copies(call, callback, arrays, error);
}
