// Turns fused groups into the steps, levels and stages of a plan.

#include "jit/compile.h"
#include "jit/plan/planner.h"

enum { DESCRIPTION_BYTES = 200 };

// ---- Arguments ----

static int64_t fault_site(Planner *p, const Layer *layer) {
  char description[DESCRIPTION_BYTES];
  layer_describe(layer, description, sizeof description);
  PUSH(p->owner, &p->plan->fault_sites, arena_format(p->owner, "%s", description));
  return p->plan->fault_sites.count;
}

// For a fault site, or a routine, whose address comes later.
static Slot fixed_slot(Planner *p, const Argument *argument) {
  Slot slot = 0;
  if (find_slot(p, argument->subject, &slot)) return slot;
  slot = new_slot(p, argument->kind == ARGUMENT_FAULT_SITE ? fault_site(p, argument->subject) : 0);
  set_slot(p, argument->subject, slot);
  return slot;
}

static void bind_argument(Planner *p, const Argument *argument, Slot *slot) {
  if (argument->kind == ARGUMENT_BUFFER) {
    bind_buffer(p, argument->subject, slot);
  } else {
    *slot = argument->kind == ARGUMENT_SIZE ? size_slot(p, argument->subject) : fixed_slot(p, argument);
  }
}

// ---- Steps, levels and stages ----

static void add_step(Planner *p, const Group *group) {
  Kernel kernel = schedule_group(arena_child(p->scratch), &p->terms, p->target, group);
  Slot *arguments = NEW_ARRAY(p->owner, Slot, kernel.arguments.count);
  for (int i = 0; i < kernel.arguments.count; i++)
    bind_argument(p, &kernel.arguments.items[i], &arguments[i]);
  Step step = {.arguments = arguments,
               .argument_count = kernel.arguments.count,
               .scratch_bytes = size_slot(p, kernel.scratch_bytes)};
  describe_step(p, group, &kernel, &step);
  step.kernel = share_code(p, kernel.function);
  PUSH(p->owner, &p->plan->steps, step);
  current_stage(p)->step_count++;
}

static void add_levels(Planner *p, const GroupList *groups, int depth) {
  for (int i = 0; i < groups->count; p->plan->level_count++) {
    Level level = {LEVEL_STEPS, p->plan->steps.count, .depth = depth};
    for (int number = groups->items[i]->level; i < groups->count && groups->items[i]->level == number;
         i++, level.step_count++) {
      add_step(p, groups->items[i]);
      level.commits |= groups->items[i]->commits;
    }
    PUSH(p->owner, &current_stage(p)->levels, level);
  }
}

static void add_callback(Planner *p, const Section *section) {
  PUSH(p->owner, &current_stage(p)->levels, (Level){LEVEL_CALLBACK, .callback = plan_callback(p, section)});
  p->plan->level_count++;
}

typedef struct {
  int depth;
  int begins[MAX_LOOP_DEPTH], first_levels[MAX_LOOP_DEPTH];
} OpenLoops;

static void begin_loop(Planner *p, OpenLoops *loops, const Node *loop) {
  if (loops->depth == MAX_LOOP_DEPTH)
    raise_error(TG_ERROR_LIMIT, "loops nest more than %d deep", MAX_LOOP_DEPTH);
  Level level = {LEVEL_LOOP, .depth = loops->depth,
                 .iterations = size_slot(p, loop->attributes.symbol->symbol->extent)};
  loops->begins[loops->depth] = current_stage(p)->levels.count;
  loops->first_levels[loops->depth++] = p->plan->level_count;
  PUSH(p->owner, &current_stage(p)->levels, level);
}

static void end_loop(Planner *p, OpenLoops *loops) {
  Stage *stage = current_stage(p);
  int begin = loops->begins[--loops->depth];
  Level *first = &stage->levels.items[begin];
  first->other_end = stage->levels.count;
  PUSH(p->owner, &stage->levels,
       (Level){LEVEL_LOOP_END, .other_end = begin, .depth = first->depth, .iterations = first->iterations});
  extend_over_loop(p, loops->first_levels[loops->depth]);
}

static void add_sections(Planner *p, const Recipe *recipe, const SectionList *sections) {
  OpenLoops loops = {0};
  FOR_EACH (section, sections) {
    add_levels(p, &section->groups, loops.depth);
    if (!section->fence) continue;
    if (section->fence->op == OP_CALLBACK) add_callback(p, section);
    if (section->fence->op == OP_LOOP) begin_loop(p, &loops, section->fence);
    if (section->fence->op == OP_LOOP_END) end_loop(p, &loops);
    if (section->fence->op == OP_MEASURE || section->fence->op == OP_WHILE ||
        section->fence->op == OP_WHILE_END)
      begin_later_stage(p, recipe, section, sections->items + sections->count);
  }
  plan_updates(p);
  assign_regions(p);
}

SectionList fuse_recipe(Terms *terms, const Recipe *recipe, UpdateList *updates) {
  Arena *arena = terms->arena;
  GraphEnds ends = {.assignments = recipe->assignments, .measures = recipe_measures(arena, recipe)};
  FOR_EACH (port, &recipe->inputs) PUSH(arena, &ends.inputs, port->node);
  FOR_EACH (port, &recipe->outputs) PUSH(arena, &ends.outputs, port->node);
  SectionList sections = lower_graph(terms, &ends, updates);
  group_nests(terms, &sections);
  if (updates->count) order_updates(arena, &sections.items[sections.count - 1], updates);
  return sections;
}

Plan *draft_plan(Arena *owner, Arena *scratch, const Recipe *variant, const Target *target,
                 const Plan *sibling, Linkage *linkage) {
  Planner p = {
      owner, scratch, target, {.arena = scratch, .pool = variant->graph->pool}, .plan = NEW(owner, Plan)};
  p.plan->operations_per_cycle = 2 * target_lanes(target, TG_F32);
  PUSH(owner, &p.plan->stages, (Stage){0});
  size_slot(&p, graph_integer(variant->graph, 0));
  for (int i = 0; sibling && i < sibling->symbols.count; i++)
    size_slot(&p, expr_symbol(p.terms.pool, sibling->symbols.items[i].name));
  plan_inputs(&p, variant);
  plan_checks(&p, variant);
  plan_outputs(&p, variant);
  SectionList sections = fuse_recipe(&p.terms, variant, &p.updates);
  add_sections(&p, variant, &sections);
  add_routines(&p);
  *linkage = p.linkage;
  return p.plan;
}
