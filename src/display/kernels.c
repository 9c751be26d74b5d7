// The report on kernels: what each holds, and the reasons that fusion noted for its boundaries.
#include "display/inspection.h"
#include "display/text.h"

static const char *fence_reason(const Node *fence) {
  switch (fence->op) {
    case OP_WHILE:
    case OP_LOOP: return "a loop or a branch begins";
    case OP_WHILE_END:
    case OP_LOOP_END: return "a loop or a branch ends";
    case OP_MEASURE: return "a size is read from data";
    case OP_CALLBACK: return "a callback runs";
    default: raise_misplaced(fence->op);
  }
}

// "kernels 1, 3", of those whose results it reads; NULL for none.
static const char *producers_text(const Inspection *inspection, const FusedKernel *kernel) {
  Arena *arena = inspection->subject->arena;
  TextList numbers = {0};
  Map seen = {0};
  FOR_EACH (nest, &kernel->group->nests) {
    FOR_EACH (part, &(*nest)->parts) {
      for (int i = 0; (*part)->buffer && i < (*part)->buffer->writers.count; i++) {
        const Group *group = (*part)->buffer->writers.items[i]->group;
        const FusedKernel *producer = group ? map_get(&inspection->by_group, group) : NULL;
        if (producer && producer->number < kernel->number && map_add(arena, &seen, producer))
          PUSH(arena, &numbers, arena_format(arena, "%d", producer->number));
      }
    }
  }
  if (!numbers.count) return NULL;
  return arena_format(arena, "kernel%s %s", numbers.count > 1 ? "s" : "", text_joined(arena, &numbers, ", "));
}

static const char *grid_text(Inspection *inspection, const Group *group) {
  const char *rows = size_text(&inspection->sizes, group->rows);
  if (group->kind == GROUP_ROWS)
    return arena_format(inspection->subject->arena, "whole rows, of which there are %s", rows);
  return arena_format(inspection->subject->arena, "tiles of a grid of %s by %s", rows,
                      size_text(&inspection->sizes, group->columns));
}

static void write_kernel(Text *out, Inspection *inspection, const FusedKernel *kernel, int width) {
  Arena *arena = out->arena;
  TextList lines = {0};
  PUSH(arena, &lines, kernel_heading(inspection, kernel));
  PUSH(arena, &lines, arena_format(arena, "  threads take %s", grid_text(inspection, kernel->group)));
  const char *producers = producers_text(inspection, kernel),
             *why_apart = kernel->group->nests.items[0]->why_apart;
  if (kernel->fence) {
    PUSH(arena, &lines, arena_format(arena, "  before it, %s", fence_reason(kernel->fence)));
  } else if (producers && why_apart) {
    PUSH(arena, &lines, arena_format(arena, "  follows %s: %s", producers, why_apart));
  }
  NameMap said = {0};
  FOR_EACH (nest, &kernel->group->nests) {
    if (!(*nest)->stores.items[0].buffer->escapes || !(*nest)->why_stored) continue;
    const char *line =
        arena_format(arena, "  stores %s: %s", fused_layer_name(inspection, (*nest)->layers.items[0]),
                     (*nest)->why_stored);
    if (!name_map_get(&said, line)) PUSH(arena, &lines, line);
    name_map_put(arena, &said, line, line);
  }
  FOR_EACH (line, &lines) write_lines(out, *line, width, 4);
}

void report_kernels(Text *out, Inspection *inspection, int width) {
  inspect_through(inspection, PASS_GROUP);
  FOR_EACH (kernel, &inspection->kernels) write_kernel(out, inspection, *kernel, width);
  int count = inspection->kernels.count, levels = count ? inspection->kernels.items[count - 1]->level : 0;
  write_lines(out,
              arena_format(out->arena, "%s in %s", counted_text(out->arena, count, "kernel"),
                           counted_text(out->arena, levels, "level")),
              width, 4);
  if (!inspection->compilation.backend->shows_source || !count) return;
  text_append(out, "\n");
  report_code(out, inspection, EMIT_IR);
}
