#include "jit/opencl/opencl.h"

#include <stdlib.h>
#include <string.h>

#include "jit/opencl/prepare.h"
#include "jit/opencl/print.h"
#include "jit/opencl/schedule/schedule.h"

typedef struct {
  Backend backend;
  const OpenclDevice *device;
  Tuning tuning;
  unsigned extensions;
} OpenclBackend;

static const OpenclBackend *own(const Backend *backend) { return (const OpenclBackend *)backend; }

static Computation prepare(const Backend *backend, Weights *weights, const Computation *source) {
  (void)backend;
  return prepare_for_opencl(weights, source);
}

static Kernel schedule(const Backend *backend, Module *module, Fusion *fusion, const Group *group) {
  Request request = {&own(backend)->tuning, own(backend)->extensions, module, &fusion->terms, group};
  Kernel kernel = *schedule_for_opencl(&request);
  if (request.extensions & EXTENSION_DOUBLES || !uses_doubles(kernel.code->function)) return kernel;
  LayerList layers = group_layers(module->arena, group);
  raise_error(TG_ERROR_UNSUPPORTED, "%s has no f64, which '%.200s' needs", backend->name,
              layers.count ? layer_name(module->arena, layers.items[0]) : "an output");
}

static void emit(const Backend *backend, Arena *arena, const CodeList *codes, CodeFormat format,
                 int threads) {
  Build *builds = NEW_ARRAY(arena, Build, codes->count);
  for (int i = 0; i < codes->count; i++) {
    const char *source = opencl_source(arena, codes->items[i]);
    builds[i] = (Build){codes->items[i]->name, source, .binary = source, .binary_bytes = strlen(source)};
  }
  if (format == EMIT_OBJECT) opencl_build(arena, own(backend)->device, builds, codes->count, threads);
  for (int i = 0; i < codes->count; i++) {
    codes->items[i]->object = builds[i].binary;
    codes->items[i]->object_bytes = builds[i].binary_bytes;
  }
}

static void load(const Backend *backend, Arena *owner, const CodeList *codes, int threads) {
  Arena *scratch = arena_child(owner);
  Build *builds = NEW_ARRAY(scratch, Build, codes->count);
  for (int i = 0; i < codes->count; i++)
    builds[i] = (Build){codes->items[i]->name, .binary = codes->items[i]->object,
                        .binary_bytes = codes->items[i]->object_bytes};
  opencl_load(owner, own(backend)->device, builds, codes->count, threads);
  for (int i = 0; i < codes->count; i++) {
    LoadedKernel loaded = {builds[i].kernel, signature_of(owner, codes->items[i]->function)};
    codes->items[i]->address = (uintptr_t)COPY_ARRAY(owner, LoadedKernel, &loaded, 1);
  }
  arena_free(scratch);
}

const Backend *opencl_backend_with(Arena *arena, const OpenclDevice *device, Tuning tuning,
                                   bool has_doubles) {
  OpenclBackend *opencl = NEW(arena, OpenclBackend);
  *opencl =
      (OpenclBackend){.device = device,
                      .tuning = tuning,
                      .extensions = EXTENSION_FMA | EXTENSION_HALVES | (has_doubles ? EXTENSION_DOUBLES : 0)};
  opencl->backend = (Backend){
      .name = device->name,
      .identity =
          arena_format(arena, "tgjit %s (%s), %s", tg_version(), TGJIT_BACKEND_DIGEST, device->driver),
      .device = &device->device,
      .comments = {[EMIT_ASSEMBLY] = "//", [EMIT_IR] = "//"},
      .shows_source = true,
      // A device need only take 1,024 bytes of arguments. No product follows the rows of another kernel.
      .limits = {.most_buffers = 24,
                 .enough_rows = device->units,
                 .short_row = 8192,
                 .unsplit_columns = 4096,
                 .admits_chain = is_plain_attention},
      .operations_per_cycle = 1,
      .prepare = prepare,
      .schedule = schedule,
      .emit = emit,
      .load = load,
  };
  return &opencl->backend;
}

const Backend *opencl_backend(Arena *arena, const OpenclDevice *device) {
  Tuning tuning = tuning_for(getenv("TGJIT_OPENCL_TILES"), device->is_cpu, device->most_items,
                             device->local_bytes, device->units);
  return opencl_backend_with(arena, device, tuning, device->has_doubles);
}
