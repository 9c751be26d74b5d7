// Making and freeing contexts.
#include "context/context.h"

#include "base/memory.h"

static bool open_context(tg_context *context, const char *device) {
  Trap trap;
  if (TRAPPED(&trap, NULL)) return false;
  context->graph = graph_new(&context->graph_owner);
  context->graph->byte_limit = context->memory_limit;
  if (device) context->device = arena_format(&context->lasting, "%s", device);
  trap_leave(&trap);
  return true;
}

tg_context *tg_context_new(const tg_context_options *options) {
  tg_context_options own;
  if (!copy_options(&own, sizeof own, options) || (unsigned)own.device > TG_DEVICE_OPENCL || own.threads < 0)
    return NULL;
  tg_context *context = memory_allocate(sizeof *context);
  if (!context) return NULL;
  context->memory_limit = own.memory_limit ? own.memory_limit : SIZE_MAX;
  context->remembers = own.remember && !own.memory_limit;
  context->threads = own.threads;
  if (open_context(context, own.device_name ? own.device_name : own.device ? "opencl" : NULL)) return context;
  tg_context_free(context);
  return NULL;
}

void tg_context_free(tg_context *context) {
  if (!context) return;
  context->builders++;  // the user's release functions may release tensors
  arena_free(&context->programs_owner);
  scopes_free(context);
  arena_free(&context->lasting);
  arena_free(&context->examples);
  arena_free(&context->graph_owner);
  memory_free(context);
}

bool context_make_room(tg_context *context) {
  size_t before = graph_held_bytes(context->graph);
  return context_collect(context) && graph_held_bytes(context->graph) < before;
}
