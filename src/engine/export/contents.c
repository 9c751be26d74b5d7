// Drafts the plans of an exported model, and gathers the functions and weights that they share.
#include <string.h>

#include "base/integer.h"
#include "base/memory.h"
#include "engine/export/export.h"

enum { HASHED_BYTES = 1024 };

// Bytes by which a function or a weight is known, and its number or offset.
typedef struct {
  FilePart content;
  int64_t place;
} Known;

typedef struct {
  Arena *arena;
  Contents contents;
  Table functions, weights;
  Map snapshots;  // from a Variable to a copy of its elements
} Gatherer;

static bool has_content(const void *item, const void *key) {
  const FilePart *a = &((const Known *)item)->content, *b = key;
  return a->bytes == b->bytes && (a->data == b->data || memcmp(a->data, b->data, a->bytes) == 0);
}

// The place of equal content, which is `next` for what is new.
static int64_t place_of(Arena *arena, Table *table, FilePart content, int64_t next) {
  size_t hashed = (size_t)min_i64((int64_t)content.bytes, HASHED_BYTES);
  uint64_t hash = hash_mix(hash_bytes(content.data, hashed), content.bytes);
  const Known *known = table_find(table, hash, has_content, &content);
  if (known) return known->place;
  table_add(arena, table, hash, COPY_ARRAY(arena, Known, (&(Known){content, next}), 1));
  return next;
}

static int add_function(Gatherer *g, const Code *code) {
  Fingerprint words = ir_fingerprint(g->arena, code->function);
  int next = g->contents.bundle.functions.count;
  FilePart content = {words.items, sizeof(uint64_t) * (size_t)words.count};
  int number = (int)place_of(g->arena, &g->functions, content, next);
  if (number == next) PUSH(g->arena, &g->contents.bundle.functions, *code);
  return number;
}

static int64_t add_weight(Gatherer *g, FilePart weight) {
  static const char zeros[CACHE_LINE];
  if (!weight.bytes) return 0;
  int64_t next = (int64_t)g->contents.bundle.weight_bytes,
          offset = place_of(g->arena, &g->weights, weight, next);
  if (offset < next) return offset;
  FilePart padding = {zeros, -weight.bytes % CACHE_LINE};
  PUSH(g->arena, &g->contents.weights, weight);
  PUSH(g->arena, &g->contents.weights, padding);
  g->contents.bundle.weight_bytes += weight.bytes + padding.bytes;
  return offset;
}

static void relocate_weight(Gatherer *g, StoredPlan *stored, Slot slot, FilePart weight) {
  PUSH(g->arena, &stored->weights, (Relocation){slot, add_weight(g, weight)});
  stored->plan.values.items[slot] = 0;
}

// Variables become weights. All are held at once, so that no step of training falls between two of them.
static void freeze_variables(Gatherer *g, StoredPlan *stored) {
  const PlanVariable *variables = stored->plan.variables.items;
  int count = stored->plan.variables.count;
  char **copies = NEW_ARRAY(g->arena, char *, count);
  for (int i = 0; i < count; i++) {
    if (map_get(&g->snapshots, variables[i].storage)) continue;
    copies[i] = blob_data(blob_allocate(g->arena, variable_bytes(variables[i].storage)));
    map_put(g->arena, &g->snapshots, variables[i].storage, copies[i]);
  }
  tg_error error = {0};
  for (int i = 0; i < count; i++) variable_lock(variables[i].storage, false);
  for (int i = 0; i < count; i++) {
    if (copies[i] && !variable_place(variables[i].storage, &cpu_device, NULL, &error))
      memcpy(copies[i], variable_data(variables[i].storage), variable_bytes(variables[i].storage));
    variable_unlock(variables[i].storage);
  }
  if (error.code) raise_again(&error);
  FOR_EACH (variable, &stored->plan.variables)
    relocate_weight(g, stored, variable->address,
                    (FilePart){map_get(&g->snapshots, variable->storage), variable_bytes(variable->storage)});
}

static void refuse_callbacks(const Plan *plan) {
  FOR_EACH (stage, &plan->stages) {
    FOR_EACH (level, &stage->levels) {
      if (level->callback)
        raise_error(TG_ERROR_UNSUPPORTED, "%s: a callback cannot be exported", level->callback->description);
    }
  }
}

static StoredPlan store_plan(Gatherer *g, Compilation *c) {
  compile_through(c, PASS_KEEP);
  weights_fill(&c->weights);
  StoredPlan stored = {.plan = *c->plan};
  refuse_callbacks(&stored.plan);
  FOR_EACH (code, &c->module.kernels) PUSH(g->arena, &stored.kernels, add_function(g, *code));
  FOR_EACH (use, &c->routines)
    PUSH(g->arena, &stored.routines, (Relocation){use->slot, add_function(g, use->code)});
  FOR_EACH (constant, &stored.plan.constants)
    relocate_weight(g, &stored, constant->address, (FilePart){constant->weight.data, constant->weight.bytes});
  freeze_variables(g, &stored);
  return stored;
}

Contents export_contents(Arena *arena, Compilation *usual) {
  Gatherer g = {.arena = arena};
  StoredPlans plans = {0};
  PUSH(arena, &plans, store_plan(&g, usual));
  g.contents.first_plan = plans.items[0].plan;
  if (plan_has_assumptions(usual->plan)) {
    Compilation general = {arena, arena, .backend = usual->backend};
    compile_as_general(&general, &usual->kept, usual->plan);
    PUSH(arena, &plans, store_plan(&g, &general));
  }
  g.contents.bundle.plans = plans_encode(arena, &plans);
  return g.contents;
}
