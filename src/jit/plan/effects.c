// What a plan does beside computing its outputs: it uses variables, and calls the user's functions.
#include <stdlib.h>

#include "jit/plan/planner.h"
#include "runtime/ranks.h"

static PlanVariable *plan_variable(Planner *p, const Node *node) {
  Variable *variable = node->attributes.variable;
  Slot index = 0;
  if (!find_slot(p, variable, &index)) {
    index = p->plan->variables.count;
    set_slot(p, variable, index);
    variable_share(p->owner, variable);
    PUSH(p->owner, &p->plan->variables, (PlanVariable){variable, .address = new_slot(p, 0)});
  }
  return &p->plan->variables.items[index];
}

Slot variable_address(Planner *p, const Node *variable) { return plan_variable(p, variable)->address; }

static int by_address(const void *a, const void *b) {
  uintptr_t x = (uintptr_t)((const PlanVariable *)a)->storage,
            y = (uintptr_t)((const PlanVariable *)b)->storage;
  return (x > y) - (x < y);
}

void plan_updates(Planner *p) {
  FOR_EACH (update, &p->source.fusion->updates) {
    PlanVariable *variable = plan_variable(p, update->old->source);
    variable->is_assigned = true;
    if (update->next->kind != BUFFER_TEMPORARY) continue;
    variable->staged = NEW(p->owner, Slot);
    bind_buffer(p, update->next, variable->staged);
  }
  if (p->plan->variables.count)
    qsort(p->plan->variables.items, (size_t)p->plan->variables.count, sizeof(PlanVariable), by_address);
}

static void join_ranks(Plan *plan, Ranks *ranks) {
  if (plan->ranks && plan->ranks != ranks)
    raise_error(TG_ERROR_UNSUPPORTED, "a program can sum over only one set of ranks");
  plan->ranks = ranks;
}

// Whatever can fail comes before the first level that commits, and nothing stops a call after the vote.
void plan_last_vote(Planner *p) {
  if (!p->plan->ranks) return;
  PlanCallback *vote = NEW(p->owner, PlanCallback);
  *vote = (PlanCallback){.function = &p->plan->ranks->last_vote, .description = "the ranks' vote"};
  Stage *stage = current_stage(p);
  int at = 0;
  while (at < stage->levels.count && !stage->levels.items[at].commits) at++;
  PUSH(p->owner, &stage->levels, (Level){0});
  for (int i = stage->levels.count - 1; i > at; i--) stage->levels.items[i] = stage->levels.items[i - 1];
  stage->levels.items[at] = (Level){LEVEL_CALLBACK, .callback = vote, .commits = true};
}

const PlanCallback *plan_callback(Planner *p, const Section *section) {
  const Node *node = section->fence;
  char description[DESCRIPTION_BYTES];
  layer_describe(node->layer, description, sizeof description);
  blob_share(p->owner, node->attributes.callback->self);
  if (node->attributes.callback->ranks) join_ranks(p->plan, node->attributes.callback->ranks);
  PlanCallback *callback = NEW(p->owner, PlanCallback);
  *callback = (PlanCallback){node->attributes.callback, arena_format(p->owner, "%s", description),
                             NEW_ARRAY(p->owner, tg_port, node->operand_count), node->attributes.number,
                             node->operand_count};
  for (int i = 0; i < node->operand_count; i++) {
    tg_port *array = &callback->arrays[i];
    describe_port(p, array, description, node->operands[i]->dtype, &node->operands[i]->shape);
    bind_buffer(p, section->buffers[i], &array->address);
  }
  return callback;
}
