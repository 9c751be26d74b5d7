// A plan's machine code: each distinct kernel once, and the routines that they call.
#include <inttypes.h>
#include <string.h>

#include "jit/cache/cache.h"
#include "jit/loop/multiply.h"
#include "jit/plan/planner.h"

typedef struct {
  Fingerprint fingerprint;
  int code;
} KnownKernel;

static bool has_fingerprint(const void *item, const void *key) {
  const Fingerprint *a = &((const KnownKernel *)item)->fingerprint, *b = key;
  return a->count == b->count && memcmp(a->items, b->items, sizeof(uint64_t) * (size_t)a->count) == 0;
}

static int add_code(Planner *p, const Function *function, const char *name) {
  PUSH(p->scratch, &p->codes, (Code){.function = function, .name = name});
  return p->codes.count - 1;
}

int share_code(Planner *p, const Function *function) {
  Fingerprint fingerprint = ir_fingerprint(function->arena, function);
  uint64_t hash = hash_bytes(fingerprint.items, sizeof(uint64_t) * (size_t)fingerprint.count);
  KnownKernel *known = table_find(&p->fingerprints, hash, has_fingerprint, &fingerprint);
  if (known) {
    arena_free(function->arena);
    return known->code;
  }
  known = NEW(p->scratch, KnownKernel);
  // The name is part of the object, which other programs will take from the cache.
  *known =
      (KnownKernel){fingerprint, add_code(p, function, arena_format(p->scratch, "kernel_%016" PRIx64, hash))};
  table_add(p->scratch, &p->fingerprints, hash, known);
  p->plan->kernel_count++;
  return known->code;
}

void compile_and_link(Planner *p, int threads) {
  Slot routine_slots[MULTIPLY_ROUTINES];
  int kernels = p->codes.count;
  for (const Routine *routine = multiply_routines; routine < multiply_routines + MULTIPLY_ROUTINES; routine++)
    if (find_slot(p, routine, &routine_slots[p->codes.count - kernels]))
      add_code(p, schedule_multiply(p->scratch, p->target, routine), routine->name);
  if (!p->target->runs_here)
    raise_error(TG_ERROR_UNSUPPORTED, "code for '%s' cannot run on this machine", p->target->cpu);
  if (!p->codes.count) return;
  int cached = cache_compile(p->scratch, p->target, p->codes.items, p->codes.count, threads);
  p->plan->compiled_count = p->codes.count - cached;
  backend_load(p->owner, p->codes.items, p->codes.count);
  FOR_EACH (step, &p->plan->steps) step->run = (KernelFunction *)p->codes.items[step->kernel].address;
  for (int i = kernels; i < p->codes.count; i++)
    p->plan->values.items[routine_slots[i - kernels]] = (int64_t)p->codes.items[i].address;
}
