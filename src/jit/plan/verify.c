// What the runtime takes for granted in a plan.
#include "jit/plan/plan.h"

static void expect(bool holds, const char *fault) {
  if (!holds) raise_error(TG_ERROR_INTERNAL, "%s", fault);
}

static void expect_slot(const Plan *plan, Slot slot) {
  expect(slot >= 0 && slot < plan->values.count, "a slot lies outside the table");
}

static void verify_stage(const Plan *plan, const Stage *stage) {
  int next_step = stage->first_step;
  FOR_EACH (op, &stage->ops) {
    expect_slot(plan, op->result);
    expect(op->a < op->result && op->b < op->result && op->c < op->result,
           "a size comes before its operands");
  }
  FOR_EACH (region, &stage->regions) expect(region->address, "a region has no address");
  FOR_EACH (level, &stage->levels) {
    if (level->kind == LEVEL_LOOP)
      expect(stage->levels.items[level->other_end].kind == LEVEL_LOOP_END, "a loop has no end");
    if (level->kind == LEVEL_STEPS) expect(level->first_step == next_step, "the levels skip a step");
    next_step += level->step_count;
  }
  expect(next_step == stage->first_step + stage->step_count, "a step is in no level");
}

void verify_plan(const Plan *plan) {
  FOR_EACH (stage, &plan->stages) verify_stage(plan, stage);
  FOR_EACH (output, &plan->outputs) expect(output->name, "no stage knows an output's shape");
  FOR_EACH (step, &plan->steps) {
    expect(step->kernel < plan->kernel_count, "a step has no kernel");
    for (int i = 0; i < step->argument_count; i++) expect_slot(plan, step->arguments[i]);
  }
}
