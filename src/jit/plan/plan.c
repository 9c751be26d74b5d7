// Turns fused groups into the steps, levels and stages of a plan.
#include "jit/plan/planner.h"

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
  if (argument->kind == ARGUMENT_ROUTINE)
    PUSH(p->scratch, &p->routines, (RoutineUse){slot, argument->subject});
  set_slot(p, argument->subject, slot);
  return slot;
}

static void bind_argument(Planner *p, const Argument *argument, int phase, Slot *slot) {
  switch (argument->kind) {
    case ARGUMENT_BUFFER: bind_buffer(p, argument->subject, slot); break;
    case ARGUMENT_SIZE: *slot = size_slot(p, argument->subject); break;
    case ARGUMENT_PHASE: *slot = size_slot(p, expr_constant(p->pool, phase)); break;
    case ARGUMENT_ROUTINE:
    case ARGUMENT_FAULT_SITE: *slot = fixed_slot(p, argument); break;
  }
}

// ---- Steps, levels and stages ----

static Work work_of(Planner *p, const Workload *load) {
  Work work = {.row_grain = load->row_grain, .column_grain = load->column_grain};
  work.rows = size_slot(p, load->rows);
  work.columns = size_slot(p, load->columns);
  work.batch_rows = size_slot(p, load->batch_rows);
  work.element_cost = size_slot(p, load->element_cost);
  work.row_cost = size_slot(p, load->row_cost);
  work.column_cost = size_slot(p, load->column_cost);
  return work;
}

static Expr arithmetic_of(ExprPool *pool, const Group *group) {
  Expr flops = expr_constant(pool, 0);
  FOR_EACH (member, &group->nests) {
    const Nest *nest = *member;
    int64_t each = nest->kind == NEST_PRODUCT
                       ? 2 * nest->stride
                       : nest_count_parts(nest, TERM_APPLY) + nest_count_parts(nest, TERM_REDUCE);
    if (!nest->is_patch)
      flops = expr_add(flops, expr_times(nest_count(pool, nest, 0, nest_axis_count(nest)), each));
  }
  return flops;
}

// Preludes that run do nearly all of the work.
static Slot share_of_phase(Planner *p, const Kernel *kernel, int phase, Expr total) {
  if (!kernel->preludes.count) return size_slot(p, total);
  Expr zero = expr_constant(p->pool, 0), they_run = expr_less(zero, kernel->preludes.items[0].rows);
  return size_slot(p, phase == MAIN_PHASE
                          ? expr_select(they_run, zero, total)
                          : expr_select(they_run, expr_ceil_div(total, kernel->preludes.count), zero));
}

static void describe_for_profiles(Planner *p, const Group *group, const Kernel *kernel, int phase,
                                  Step *step) {
  Expr bytes = expr_constant(p->pool, 0);
  FOR_EACH (argument, &kernel->arguments) {
    const Buffer *buffer = argument->subject;
    if (argument->kind == ARGUMENT_BUFFER)
      bytes = expr_add(bytes, expr_times(buffer->count, dtype_bytes(buffer->dtype)));
  }
  step->schedule = phase == MAIN_PHASE ? group_kind_name(group) : "prelude";
  step->flops = share_of_phase(p, kernel, phase, arithmetic_of(p->pool, group));
  step->bytes = share_of_phase(p, kernel, phase, bytes);
  LayerList layers = group_layers(p->scratch, group);
  FOR_EACH (layer, &layers)
    PUSH(p->owner, &step->layers, arena_format(p->owner, "%s", layer_name(p->scratch, *layer)));
}

static void add_step(Planner *p, const Group *group, const Kernel *kernel, int phase, bool is_alternative) {
  Slot *arguments = NEW_ARRAY(p->owner, Slot, kernel->arguments.count);
  for (int i = 0; i < kernel->arguments.count; i++)
    bind_argument(p, &kernel->arguments.items[i], phase, &arguments[i]);
  Step step = {
      .arguments = arguments, .argument_count = kernel->arguments.count, .kernel = kernel->code->number};
  step.is_alternative = is_alternative;
  step.scratch_bytes = size_slot(p, kernel->scratch_bytes);
  step.work = work_of(p, phase == MAIN_PHASE ? &kernel->work : &kernel->preludes.items[phase - 1]);
  describe_for_profiles(p, group, kernel, phase, &step);
  PUSH(p->owner, &p->plan->steps, step);
  current_stage(p)->step_count++;
}

// One phase of groups that run side by side. False if none of them has it.
static bool add_level(Planner *p, const GroupList *groups, int phase, int depth) {
  Level level = {LEVEL_STEPS, p->plan->steps.count, .depth = depth};
  for (int i = 0; i < groups->count; i++) {
    const Kernel *kernel = &p->source.kernels->items[p->groups_done + i];
    if (phase > kernel->preludes.count) continue;
    for (const Kernel *each = kernel; each; each = each->alternative, level.step_count++)
      add_step(p, groups->items[i], each, phase, kernel->alternative);
    level.commits |= phase == MAIN_PHASE && groups->items[i]->commits;
  }
  if (!level.step_count) return false;
  PUSH(p->owner, &current_stage(p)->levels, level);
  p->plan->level_count++;
  return true;
}

static void add_levels(Planner *p, const GroupList *groups, int depth) {
  for (int first = 0, end = 0; first < groups->count; first = end) {
    while (end < groups->count && groups->items[end]->level == groups->items[first]->level) end++;
    GroupList together = {&groups->items[first], .count = end - first};
    for (int phase = 1; add_level(p, &together, phase, depth);) phase++;
    add_level(p, &together, MAIN_PHASE, depth);
    p->groups_done += together.count;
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

static void add_sections(Planner *p, const SectionList *sections) {
  OpenLoops loops = {0};
  FOR_EACH (section, sections) {
    add_levels(p, &section->groups, loops.depth);
    if (!section->fence) continue;
    if (section->fence->op == OP_CALLBACK) add_callback(p, section);
    if (section->fence->op == OP_LOOP) begin_loop(p, &loops, section->fence);
    if (section->fence->op == OP_LOOP_END) end_loop(p, &loops);
    if (section->fence->op == OP_MEASURE || section->fence->op == OP_WHILE ||
        section->fence->op == OP_WHILE_END)
      begin_later_stage(p, section, sections->items + sections->count);
  }
  plan_updates(p);
  assign_regions(p);
  plan_last_vote(p);
}

Plan *make_plan(Arena *owner, Arena *scratch, const PlanSource *source, RoutineUses *routines) {
  Planner p = {owner, scratch, *source, source->fusion->terms.pool, .plan = NEW(owner, Plan)};
  p.plan->device = source->backend->device;
  p.plan->operations_per_cycle = source->backend->operations_per_cycle;
  PUSH(owner, &p.plan->stages, (Stage){0});
  size_slot(&p, expr_constant(p.pool, 0));
  for (int i = 0; source->sibling && i < source->sibling->symbols.count; i++)
    size_slot(&p, expr_symbol(p.pool, source->sibling->symbols.items[i].name));
  plan_inputs(&p);
  plan_checks(&p);
  plan_outputs(&p);
  plan_appends(&p);
  add_sections(&p, &source->fusion->sections);
  FOR_EACH (state, &source->computation->states) PUSH(owner, &p.plan->states, state->ports);
  plan_link_appends(p.plan);
  *routines = p.routines;
  return p.plan;
}

bool plan_has_assumptions(const Plan *plan) {
  FOR_EACH (check, &plan->stages.items[0].checks) {
    if (check->is_assumption) return true;
  }
  return false;
}
