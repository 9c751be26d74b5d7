// The life of a call.
#include "runtime/call.h"

#include <string.h>

#include "base/integer.h"

static void *allocate_array(int count, size_t size) { return memory_allocate((size_t)count * size); }

static void free_plan_state(const Call *call) {
  memory_free(call->values);
  memory_free(call->shares);
  memory_free(call->stages);
  memory_free(call->carried);
  memory_free(call->profile);
}

static bool make_room(Call *call, int values, int steps, int stages, int carried) {
  if (call->values && values == call->room.values && steps == call->room.steps &&
      stages == call->room.stages && carried == call->room.carried)
    return true;
  Call next = {.room = {values, steps, stages, carried},
               .carried = allocate_array(carried, sizeof(CarriedStore)),
               .values = allocate_array(values, sizeof(int64_t)),
               .shares = allocate_array(steps, sizeof(Share)),
               .stages = allocate_array(stages, sizeof(StageState)),
               .profile = allocate_array(steps, sizeof(tg_step_profile))};
  if (!next.values || !next.shares || !next.stages || !next.carried || !next.profile) {
    free_plan_state(&next);
    return false;
  }
  for (int i = 0; i < call->room.stages; i++) next.stages[i] = call->stages[i];
  for (int i = 0; i < call->room.carried; i++) next.carried[i] = call->carried[i];
  free_plan_state(call);
  call->room = next.room;
  call->values = next.values;
  call->shares = next.shares;
  call->stages = next.stages;
  call->carried = next.carried;
  call->profile = next.profile;
  return true;
}

bool call_use_plan(Call *call, const Plan *plan) {
  if (call->plan == plan) return true;
  if (!make_room(call, max_int(call->room.values, plan->values.count),
                 max_int(call->room.steps, plan->steps.count), max_int(call->room.stages, plan->stages.count),
                 max_int(call->room.carried, plan->carried_count)))
    return false;
  memcpy(call->values, plan->values.items, sizeof(int64_t) * (size_t)plan->values.count);
  call->plan = plan;
  call->is_bound = false;
  return true;
}

bool call_init(Call *call, const Plan *plan, ThreadBudget *budget) {
  *call = (Call){.budget = budget,
                 .is_cancelled = &call->own_flag,
                 .inputs = allocate_array(plan->inputs.count, sizeof(InputBinding)),
                 .outputs = allocate_array(plan->outputs.count, sizeof(OutputBinding)),
                 .symbols = allocate_array(plan->symbols.count, sizeof(SymbolBinding)),
                 .symbol_values = allocate_array(plan->symbols.count, sizeof(int64_t)),
                 .symbol_count = plan->symbols.count,
                 .spans = {.items = allocate_array(plan->inputs.count + plan->outputs.count, sizeof(Span))}};
  return call->spans.items && call->inputs && call->outputs && call->symbols && call->symbol_values &&
         call_use_plan(call, plan);
}

void call_destroy(Call *call) {
  for (int i = 0; call->plan && i < call->plan->outputs.count; i++) pages_free(&call->outputs[i].own);
  if (call->plan) call_trim(call);
  free_plan_state(call);

  memory_free(call->inputs);
  memory_free(call->outputs);
  memory_free(call->spans.items);
  memory_free(call->symbols);
  memory_free(call->symbol_values);
}
