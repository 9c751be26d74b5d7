// Runs a plan's stages on its device, and brings back what they have made.
#include "base/array.h"
#include "base/float_mode.h"
#include "runtime/call.h"
#include "runtime/forks.h"
#include "runtime/ranks.h"

bool plan_assigns(const Plan *plan) {
  FOR_EACH (variable, &plan->variables) {
    if (variable->is_assigned) return true;
  }
  return false;
}

tg_status fetch_value(Call *call, void *to, DeviceAddress from, size_t bytes, tg_error *error) {
  const Device *device = call->plan->device;
  tg_status status = device->read(device, to, from, bytes, error);
  return status ? status : device->finish(call, error);
}

static tg_status begin_later_stage(Call *call, int *index, tg_error *error) {
  const Stage *stage = &call->plan->stages.items[*index];
  tg_status status = stage->loop ? follow_loop(call, index, error)
                                 : fetch_value(call, &call->values[stage->measured],
                                               call->values[stage->measured_address], sizeof(int64_t), error);
  return status ? status : bind_stage(call, *index, 0, error);
}

static tg_status run_stages(Call *call, bool profiles, tg_error *error) {
  tg_status status = TG_OK;
  for (int stage = 0; !status && stage < call->plan->stages.count; stage++) {
    if (stage > 0) status = begin_later_stage(call, &stage, error);
    if (!status) status = place_stage(call, stage, error);
    if (!status) status = call->plan->device->launch(call, stage, profiles, error);
  }
  return status;
}

static tg_status read_outputs(Call *call, tg_error *error) {
  const Device *device = call->plan->device;
  tg_status status = TG_OK;
  for (int i = 0; !status && i < call->plan->outputs.count; i++) {
    const OutputBinding *output = &call->outputs[i];
    if (has_mirror(call, output))
      status =
          device->read(device, output->array.data, output->mirror.handle, array_bytes(&output->array), error);
  }
  return status ? status : device->finish(call, error);
}

static tg_status commit_variables(const Call *call, tg_error *error) {
  const Device *device = call->plan->device;
  tg_status status = TG_OK;
  FOR_EACH (variable, &call->plan->variables) {
    if (variable->staged && !status)
      status = device_copy(device, call->values[variable->address], call->values[*variable->staged],
                           variable_bytes(variable->storage), error);
    if (variable->is_assigned) variable_written(variable->storage, device);
  }
  return status;
}

static void settle_residents(const Call *call, bool has_succeeded) {
  for (int i = 0; i < call->plan->outputs.count; i++) {
    const OutputBinding *output = &call->outputs[i];
    if (has_succeeded && output->resident) output->resident->array = output->array;
  }
}

static void list_profiled_steps(Call *call) {
  call->profile_count = 0;
  for (int i = 0; i < call->plan->steps.count; i++)
    if (!call->profile[i].is_passed_over) call->profile[call->profile_count++] = call->profile[i];
}

static tg_status execute(Call *call, bool profiles, tg_error *error) {
  const Plan *plan = call->plan;
  for (int i = 0; profiles && i < plan->steps.count; i++)
    call->profile[i] =
        (tg_step_profile){&plan->steps.items[i], .is_passed_over = plan->steps.items[i].is_alternative};
  int depth = float_mode_enter();
  FOR_EACH (variable, &plan->variables) variable_lock(variable->storage, variable->is_assigned);
  if (plan_assigns(plan)) forks_hold_off();
  tg_status status = run_stages(call, profiles, error);
  if (!status) status = read_outputs(call, error);
  if (!status) status = commit_variables(call, error);
  if (status) plan->device->wait(plan->device, NULL);  // it may still be reading the caller's memory
  if (profiles) list_profiled_steps(call);
  settle_residents(call, status == TG_OK);
  settle_states(call, status == TG_OK);
  FOR_EACH (variable, &plan->variables) variable_unlock(variable->storage);
  if (plan_assigns(plan)) forks_allow();
  float_mode_leave(depth);
  return status;
}

tg_status call_execute(Call *call, bool profiles, tg_error *error) {
  tg_error own;
  if (!execute(call, profiles, &own)) return TG_OK;
  ranks_share(call->plan->ranks, &own);
  return copy_error(error, &own);
}
