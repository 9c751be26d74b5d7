// What the files that assemble a plan share.
#pragma once

#include "jit/plan/plan.h"

// A temporary buffer, and the levels between which it is in use.
typedef struct {
  const Buffer *buffer;
  int first_level, last_level;  // counted over the whole plan
  LIST(Slot *) uses;            // which receive the slot of its address
} Lifetime;

typedef struct {
  Arena *owner, *scratch;
  PlanSource source;
  ExprPool *pool;
  Plan *plan;
  Map slots;               // from whatever has a value in the table to its Slot
  NameMap symbol_numbers;  // from a name to its int in the plan's list
  Map lifetime_of;
  LIST(Lifetime *) lifetimes;  // of the current stage, in order of first use
  RoutineUses routines;
  int groups_done;
  ExprList computed;  // the sizes that stages compute, in order
  Map whiles;         // from a WHILE to its PlanWhile
} Planner;

static inline Stage *current_stage(const Planner *p) {
  return &p->plan->stages.items[p->plan->stages.count - 1];
}

// ---- Values (sizes.c) ----

Slot new_slot(Planner *p, int64_t initial);
// The slot that holds a size, which the current stage computes unless an earlier one does.
Slot size_slot(Planner *p, Expr size);
// Where a symbol stands in the plan's list, to which it is added if it is new.
int symbol_number(Planner *p, const Symbol *symbol);
Slot larger_of(Planner *p, Slot a, Slot b);
void set_slot(Planner *p, const void *subject, Slot slot);
void set_size_slot(Planner *p, Expr size, Slot slot);
// Has later stages compute this size and those after it again, since a call may skip the stages that did.
void forget_sizes_from(Planner *p, Expr first);
bool find_slot(const Planner *p, const void *subject, Slot *slot);
// Whether the stages so far have read every symbol of `e` that comes from data.
bool is_known(Planner *p, Expr e);
PlanSymbols symbols_of(Planner *p, const Expr *expressions, int count);

// ---- Stages (stages.c) ----

// Ends the current stage at the fence of `ended`. `end` lies past the last section.
void begin_later_stage(Planner *p, const Section *ended, const Section *end);
Slot carried_address(const Planner *p, const Node *carried);

// ---- Ports and checks (ports.c) ----

// All but its address.
void describe_port(Planner *p, tg_port *port, const char *name, tg_dtype dtype, const Shape *shape);
void plan_inputs(Planner *p);
// Each adds those that have just become known.
void plan_outputs(Planner *p);
void plan_checks(Planner *p);
// After the outputs (appends.c).
void plan_appends(Planner *p);

// ---- Variables and callbacks (effects.c) ----

Slot variable_address(Planner *p, const Node *variable);
// After the last level.
void plan_updates(Planner *p);
// For the section's fence, at the current level.
const PlanCallback *plan_callback(Planner *p, const Section *section);
// If it sums over ranks, has them agree that all have succeeded before any writes a variable.
void plan_last_vote(Planner *p);

// ---- Memory (regions.c) ----

// Fills `*address`, now or when the stage ends, with the slot of a buffer that the current level uses.
void bind_buffer(Planner *p, const Buffer *buffer, Slot *address);

// Keeps, for the whole of a loop, what it reads from before it and what it gathers over its iterations.
void extend_over_loop(Planner *p, int first_level);
// Each stage has an arena of its own, in which such a buffer just stays.
void keep_for_later_stages(Planner *p, const Buffer *buffer);
// Ends the current stage.
void assign_regions(Planner *p);
