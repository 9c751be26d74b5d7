// The life of a call.
#include "runtime/call.h"

#include <string.h>

static void *allocate_array(int count, size_t size) { return memory_allocate((size_t)count * size); }

static void free_plan_state(const Call *call) {
  for (int i = 0; call->stages && i < call->plan->stages.count; i++) pages_free(&call->stages[i].arena);
  memory_free(call->values);
  memory_free(call->shares);
  memory_free(call->stages);
  memory_free(call->profile);
}

bool call_use_plan(Call *call, const Plan *plan) {
  if (call->plan == plan) return true;
  Call next = {.plan = plan,
               .values = allocate_array(plan->values.count, sizeof(int64_t)),
               .shares = allocate_array(plan->steps.count, sizeof(Share)),
               .stages = allocate_array(plan->stages.count, sizeof(StageState)),
               .profile = allocate_array(plan->steps.count, sizeof(tg_step_profile))};
  if (!next.values || !next.shares || !next.stages || !next.profile) {
    free_plan_state(&next);
    return false;
  }
  memcpy(next.values, plan->values.items, sizeof(int64_t) * (size_t)plan->values.count);
  free_plan_state(call);
  call->plan = plan;
  call->values = next.values;
  call->shares = next.shares;
  call->stages = next.stages;
  call->profile = next.profile;
  call->is_bound = false;
  return true;
}

bool call_init(Call *call, const Plan *plan, ThreadBudget *budget) {
  *call = (Call){.budget = budget,
                 .inputs = allocate_array(plan->inputs.count, sizeof(InputBinding)),
                 .outputs = allocate_array(plan->outputs.count, sizeof(OutputBinding)),
                 .symbols = allocate_array(plan->symbols.count, sizeof(SymbolBinding)),
                 .symbol_count = plan->symbols.count};
  return call->inputs && call->outputs && call->symbols && call_use_plan(call, plan);
}

void call_destroy(Call *call) {
  for (int i = 0; call->plan && i < call->plan->inputs.count; i++) pages_free(&call->inputs[i].copy);
  for (int i = 0; call->plan && i < call->plan->outputs.count; i++) pages_free(&call->outputs[i].own);
  free_plan_state(call);
  pages_free(&call->scratch);
  memory_free(call->inputs);
  memory_free(call->outputs);
  memory_free(call->symbols);
}
