// Gives buffers their addresses. Temporary ones whose lifetimes do not overlap share memory. Sizes are
// symbolic, so the sharing is settled here, and a call only adds up the regions' sizes.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "jit/plan/planner.h"

enum { TYPICAL_SIZE = 64, REGIONS_SEARCHED = 64 };

static void use_temporary(Planner *p, const Buffer *buffer, Slot *address) {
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

static Slot constant_address(Planner *p, const Buffer *buffer) {
  Slot slot = 0;
  if (find_slot(p, buffer, &slot)) return slot;
  const Node *constant = buffer->source;
  Weight weight = {.bytes = node_bytes(constant)};
  if (constant->attributes.constant.blob) {
    weight = weights_place(p->source.weights, constant);
    blob_share(p->owner, weight.blob);
  } else {
    weight.data = arena_copy(p->owner, constant->attributes.constant.data, weight.bytes, 1);
  }
  slot = new_slot(p, (int64_t)(uintptr_t)weight.data);
  PUSH(p->owner, &p->plan->constants, (PlanConstant){slot, .weight = weight});
  set_slot(p, buffer, slot);
  return slot;
}

void bind_buffer(Planner *p, const Buffer *buffer, Slot *address) {
  switch (buffer->kind) {
    case BUFFER_INPUT: *address = p->plan->inputs.items[buffer->port].address; break;
    case BUFFER_OUTPUT: *address = p->plan->outputs.items[buffer->port].address; break;
    case BUFFER_CONSTANT: *address = constant_address(p, buffer); break;
    case BUFFER_VARIABLE: *address = variable_address(p, buffer->source); break;
    case BUFFER_CARRIED: *address = carried_address(p, buffer->source); break;
    case BUFFER_TEMPORARY: use_temporary(p, buffer, address); break;
  }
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
  const Lifetime *lifetime;
  Expr bytes;
  int64_t typical_bytes;
  int number;
} Tenant;

typedef struct {
  Region region;
  bool *is_taken;  // by level
} Shared;

typedef LIST(Shared) SharedList;

static int largest_first(const void *a, const void *b) {
  const Tenant *x = a, *y = b;
  if (x->typical_bytes != y->typical_bytes) return x->typical_bytes > y->typical_bytes ? -1 : 1;
  return x->number - y->number;
}

static Shared *first_free_region(const SharedList *regions, int first_level, size_t levels) {
  for (int i = max_int(regions->count - REGIONS_SEARCHED, 0); i < regions->count; i++)
    if (!memchr(regions->items[i].is_taken + first_level, true, levels)) return &regions->items[i];
  return NULL;
}

// A region that will not be searched again hands on its marks, or memory would go as regions times levels.
static bool *free_levels(Planner *p, const SharedList *regions) {
  size_t count = (size_t)p->plan->level_count + 1;
  if (regions->count < REGIONS_SEARCHED) return NEW_ARRAY(p->scratch, bool, count);
  return memset(regions->items[regions->count - REGIONS_SEARCHED].is_taken, false, count);
}

static Slot place(Planner *p, SharedList *regions, const Tenant *tenant) {
  int first = tenant->lifetime->first_level;
  size_t levels = (size_t)(min_i64(tenant->lifetime->last_level, p->plan->level_count) - first + 1);
  Shared *shared = first_free_region(regions, first, levels);
  if (!shared) {
    Region region = {size_slot(p, tenant->bytes), new_slot(p, 0)};
    PUSH(p->scratch, regions, (Shared){region, free_levels(p, regions)});
    shared = &regions->items[regions->count - 1];
  }
  shared->region.bytes = larger_of(p, shared->region.bytes, size_slot(p, tenant->bytes));
  memset(shared->is_taken + first, true, levels);
  return shared->region.address;
}

// The largest go first, so that a small buffer never keeps a large one out of the region that fits it.
void assign_regions(Planner *p) {
  Tenant *tenants = NEW_ARRAY(p->scratch, Tenant, p->lifetimes.count);
  for (int i = 0; i < p->lifetimes.count; i++) {
    const Lifetime *lifetime = p->lifetimes.items[i];
    Expr bytes = expr_times(lifetime->buffer->count, dtype_bytes(lifetime->buffer->dtype));
    tenants[i] = (Tenant){lifetime, bytes, expr_estimate(bytes, TYPICAL_SIZE, NULL), i};
  }
  qsort(tenants, (size_t)p->lifetimes.count, sizeof *tenants, largest_first);
  SharedList regions = {0};
  for (const Tenant *tenant = tenants; tenant < tenants + p->lifetimes.count; tenant++) {
    Slot address = place(p, &regions, tenant);
    FOR_EACH (use, &tenant->lifetime->uses) **use = address;
    set_slot(p, tenant->lifetime->buffer, address);
  }
  FOR_EACH (shared, &regions) PUSH(p->owner, &current_stage(p)->regions, shared->region);
  p->plan->buffer_count += p->lifetimes.count;
  p->lifetimes.count = 0;
}
