// A plan's machine code: each distinct kernel once, and the routines that they call.
#include <inttypes.h>
#include <string.h>

#include "jit/cache/cache.h"
#include "jit/loop/multiply.h"
#include "jit/plan/planner.h"

// Each is mapped apart, in up to three pieces, and Linux allows a process 65,530 mappings.
enum { MAX_KERNELS = 16384 };

typedef struct {
  Fingerprint fingerprint;
  int code;
} KnownKernel;

static bool has_fingerprint(const void *item, const void *key) {
  const Fingerprint *a = &((const KnownKernel *)item)->fingerprint, *b = key;
  return a->count == b->count && memcmp(a->items, b->items, sizeof(uint64_t) * (size_t)a->count) == 0;
}

static int add_code(Planner *p, const Function *function, const char *name) {
  PUSH(p->scratch, &p->linkage.codes, (Code){.function = function, .name = name});
  return p->linkage.codes.count - 1;
}

int share_code(Planner *p, const Function *function) {
  Fingerprint fingerprint = ir_fingerprint(function->arena, function);
  uint64_t hash = hash_bytes(fingerprint.items, sizeof(uint64_t) * (size_t)fingerprint.count);
  KnownKernel *known = table_find(&p->fingerprints, hash, has_fingerprint, &fingerprint);
  if (known) {
    arena_free(function->arena);
    return known->code;
  }
  if (p->plan->kernel_count == MAX_KERNELS)
    raise_error(TG_ERROR_LIMIT, "the program needs more than %d different kernels", MAX_KERNELS);
  known = NEW(p->scratch, KnownKernel);
  // The name is part of the object, which other programs will take from the cache.
  *known =
      (KnownKernel){fingerprint, add_code(p, function, arena_format(p->scratch, "kernel_%016" PRIx64, hash))};
  table_add(p->scratch, &p->fingerprints, hash, known);
  p->plan->kernel_count++;
  return known->code;
}

void add_routines(Planner *p) {
  for (const Routine *routine = multiply_routines; routine < multiply_routines + MULTIPLY_ROUTINES;
       routine++) {
    Slot slot = 0;
    if (!find_slot(p, routine, &slot)) continue;
    int code = add_code(p, schedule_multiply(p->scratch, p->target, routine), routine->name);
    PUSH(p->scratch, &p->linkage.routines, (RoutineUse){slot, code});
  }
}

Plan *compile_plan(Arena *owner, Arena *scratch, const Recipe *variant, const Target *target,
                   const Plan *sibling, int threads) {
  if (!target->runs_here)
    raise_error(TG_ERROR_UNSUPPORTED, "code for '%s' cannot run on this machine", target->cpu);
  Linkage linkage;
  Plan *plan = draft_plan(owner, scratch, variant, target, sibling, &linkage);
  Code *codes = linkage.codes.items;
  int count = linkage.codes.count;
  if (!count) return plan;
  plan->compiled_count = count - cache_compile(scratch, target, codes, count, threads);
  backend_load(owner, codes, count);
  FOR_EACH (step, &plan->steps) step->run = (KernelFunction *)codes[step->kernel].address;
  FOR_EACH (use, &linkage.routines) plan->values.items[use->slot] = (int64_t)codes[use->code].address;
  return plan;
}
