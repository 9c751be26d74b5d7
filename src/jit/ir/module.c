#include "jit/ir/module.h"

#include <inttypes.h>
#include <string.h>

// Each is mapped apart, in up to three pieces, and Linux allows a process 65,530 mappings.
enum { MAX_KERNELS = 16384 };

typedef struct {
  Fingerprint fingerprint;
  Code code;
} Known;

static bool has_fingerprint(const void *item, const void *key) {
  const Fingerprint *a = &((const Known *)item)->fingerprint, *b = key;
  return a->count == b->count && memcmp(a->items, b->items, sizeof(uint64_t) * (size_t)a->count) == 0;
}

Code *module_add_kernel(Module *module, const Function *function) {
  Fingerprint fingerprint = ir_fingerprint(function->arena, function);
  uint64_t hash = hash_bytes(fingerprint.items, sizeof(uint64_t) * (size_t)fingerprint.count);
  Known *known = table_find(&module->fingerprints, hash, has_fingerprint, &fingerprint);
  if (known) {
    arena_free(function->arena);
    return &known->code;
  }
  if (module->kernels.count == MAX_KERNELS)
    raise_error(TG_ERROR_LIMIT, "the program needs more than %d different kernels", MAX_KERNELS);
  known = NEW(module->arena, Known);
  // The name follows from the code, since other programs will take the object from the cache.
  const char *name = arena_format(module->arena, "kernel_%016" PRIx64, hash);
  *known = (Known){fingerprint, {function, name, .number = module->kernels.count}};
  table_add(module->arena, &module->fingerprints, hash, known);
  PUSH(module->arena, &module->kernels, &known->code);
  return &known->code;
}

Code *module_add_routine(Module *module, const char *name, const Function *function) {
  Code code = {function, .name = arena_format(module->arena, "%s", name)};
  PUSH(module->arena, &module->routines, COPY_ARRAY(module->arena, Code, &code, 1));
  return module->routines.items[module->routines.count - 1];
}

Code *module_find_routine(const Module *module, const char *name) {
  FOR_EACH (routine, &module->routines) {
    if (strcmp((*routine)->name, name) == 0) return *routine;
  }
  return NULL;
}

CodeList module_codes(const Module *module) {
  CodeList codes = {0};
  FOR_EACH (code, &module->kernels) PUSH(module->arena, &codes, *code);
  FOR_EACH (code, &module->routines) PUSH(module->arena, &codes, *code);
  return codes;
}
