// What a kernel is given: the call's table of values, and its Task.
#include "runtime/task.h"

#include <stddef.h>

#include "jit/cpu/schedule/emitter.h"

Value emit_task_field(Emitter *e, size_t offset, Type type) {
  return ir_load(e->f, type, ir_advance(e->f, cpu_of(e)->task, ir_index(e->f, (int64_t)offset), 1), NULL,
                 STEADY_IN_BRANCH);
}

// Arguments are read once, on entry.
static Value next_argument(Emitter *e, Type type) {
  Function *f = e->f;
  Block *current = f->current;
  f->current = f->entry;
  Value slot = ir_read(f, scalar_of(TG_I32), cpu_of(e)->slots, ir_index(f, e->kernel->arguments.count));
  Value value = ir_read(f, type, cpu_of(e)->values, ir_convert(f, slot, TG_I64));
  f->current = current;
  return value;
}

static Value counter(Emitter *e, int depth) {
  return emit_task_field(e, offsetof(Task, counters) + (size_t)depth * sizeof(int64_t), scalar_of(TG_I64));
}

static void report(Emitter *e, Value site, Value index, Value size) {
  Value fault = ir_advance(e->f, cpu_of(e)->task, ir_index(e->f, offsetof(Task, fault)), 1);
  Value fields[] = {site, index, size};
  for (int i = 0; i < COUNT_OF(fields); i++) ir_write(e->f, fault, ir_index(e->f, i), fields[i]);
}

const Dialect cpu_dialect = {next_argument, counter, emit_load, emit_reduction, report};
