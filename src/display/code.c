// The reports of LLVM IR and of assembly: each distinct kernel once, and then the routines that they call.
#include "display/fusion.h"
#include "display/text.h"
#include "jit/loop/multiply.h"

typedef LIST(const Routine *) RoutineList;

static void note_routines(Arena *arena, const Kernel *kernel, Map *seen, RoutineList *routines) {
  FOR_EACH (argument, &kernel->arguments) {
    if (argument->kind == ARGUMENT_MULTIPLY && map_add(arena, seen, argument->subject))
      PUSH(arena, routines, (const Routine *)argument->subject);
  }
}

void report_code(Text *out, Fusion *fusion, CodeFormat format) {
  Arena *arena = out->arena;
  Planner planner = {.owner = arena, .scratch = arena, .target = &fusion->target, .plan = NEW(arena, Plan)};
  TextList *headings = NEW_ARRAY(arena, TextList, fusion->kernels.count + MULTIPLY_ROUTINES);
  RoutineList routines = {0};
  Map seen = {0};
  FOR_EACH (fused, &fusion->kernels) {
    Kernel kernel = schedule_group(arena_child(arena), &fusion->terms, &fusion->target, (*fused)->group);
    note_routines(arena, &kernel, &seen, &routines);
    TextList *sharers = &headings[share_code(&planner, kernel.function)];
    PUSH(arena, sharers, kernel_heading(fusion, *fused));
  }
  FOR_EACH (routine, &routines) {
    PUSH(arena, &headings[planner.linkage.codes.count], "a routine that products call");
    PUSH(arena, &planner.linkage.codes,
         (Code){.function = schedule_multiply(arena, &fusion->target, *routine), .name = (*routine)->name});
  }
  if (!planner.linkage.codes.count) return;
  backend_compile(arena, &fusion->target, planner.linkage.codes.items, planner.linkage.codes.count, format,
                  1);
  const char *comment = format == EMIT_IR ? ";" : fusion->target.isa == ISA_NEON ? "//" : "#";
  for (int i = 0; i < planner.linkage.codes.count; i++) {
    if (i) text_append(out, "\n");
    FOR_EACH (heading, &headings[i]) write_line(out, "%s %s", comment, *heading);
    text_append(out, "%.*s", (int)planner.linkage.codes.items[i].object_bytes,
                (const char *)planner.linkage.codes.items[i].object);
  }
}
