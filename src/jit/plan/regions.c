// Lets temporary buffers whose lifetimes do not overlap share memory. Sizes are symbolic, so the sharing is
// settled here, and a call only adds up the regions' sizes.
#include <limits.h>
#include <stdlib.h>

#include "jit/plan/planner.h"

enum { TYPICAL_SIZE = 64, REGIONS_SEARCHED = 64 };

void use_temporary(Planner *p, const Buffer *buffer, Slot *address) {
  if (find_slot(p, buffer, address)) return;  // an earlier stage has placed it
  Lifetime *lifetime = map_get(&p->lifetime_of, buffer);
  if (!lifetime) {
    lifetime = NEW(p->scratch, Lifetime);
    *lifetime = (Lifetime){buffer, .first_level = p->plan->level_count};
    map_put(p->scratch, &p->lifetime_of, buffer, lifetime);
    PUSH(p->scratch, &p->lifetimes, lifetime);
  }
  lifetime->last_level = max_int(lifetime->last_level, p->plan->level_count);
  PUSH(p->scratch, &lifetime->uses, address);
}

void keep_for_later_stages(Planner *p, const Buffer *buffer) {
  Lifetime *lifetime = map_get(&p->lifetime_of, buffer);
  if (lifetime) lifetime->last_level = INT_MAX;
}

void extend_over_loop(Planner *p, int first_level) {
  FOR_EACH (lifetime, &p->lifetimes) {
    bool is_carried = (*lifetime)->first_level < first_level || (*lifetime)->buffer->outlasts_iteration;
    if (!is_carried || (*lifetime)->last_level < first_level) continue;
    (*lifetime)->first_level = (int)min_i64((*lifetime)->first_level, first_level);
    (*lifetime)->last_level = max_int((*lifetime)->last_level, p->plan->level_count - 1);
  }
}

typedef struct {
  Region region;
  int64_t typical_bytes;
  int last_level;
} Shared;

typedef LIST(Shared) SharedList;

// A free region of about the right size, and of those the one that is warmest in the caches.
static Shared *best_free_region(const SharedList *regions, int level, int64_t typical_bytes) {
  Shared *best = NULL;
  int64_t least_waste = INT64_MAX;
  for (int i = max_int(regions->count - REGIONS_SEARCHED, 0); i < regions->count; i++) {
    Shared *region = &regions->items[i];
    int64_t waste = llabs(region->typical_bytes - typical_bytes);
    if (region->last_level >= level || waste > least_waste) continue;
    if (waste < least_waste || !best || region->last_level > best->last_level) best = region;
    least_waste = waste;
  }
  return best;
}

static Shared *place(Planner *p, SharedList *regions, const Lifetime *lifetime) {
  Expr bytes = expr_times(lifetime->buffer->count, dtype_bytes(lifetime->buffer->dtype));
  int64_t typical_bytes = max_i64(expr_estimate(bytes, TYPICAL_SIZE, NULL), 0);
  Shared *shared = best_free_region(regions, lifetime->first_level, typical_bytes);
  if (!shared) {
    PUSH(p->scratch, regions, (Shared){.region = {size_slot(p, bytes), new_slot(p, 0)}});
    shared = &regions->items[regions->count - 1];
  }
  shared->region.bytes = larger_of(p, shared->region.bytes, size_slot(p, bytes));
  shared->typical_bytes = max_i64(shared->typical_bytes, typical_bytes);
  shared->last_level = lifetime->last_level;
  return shared;
}

void assign_regions(Planner *p) {
  SharedList regions = {0};
  FOR_EACH (lifetime, &p->lifetimes) {
    Slot address = place(p, &regions, *lifetime)->region.address;
    FOR_EACH (use, &(*lifetime)->uses) **use = address;
    set_slot(p, (*lifetime)->buffer, address);
  }
  FOR_EACH (shared, &regions) PUSH(p->owner, &current_stage(p)->regions, shared->region);
  p->plan->buffer_count += p->lifetimes.count;
  p->lifetimes.count = 0;
}
