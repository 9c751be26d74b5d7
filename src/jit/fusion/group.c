// Gathers nests into kernels, greedily and in order, and the kernels into levels.
#include <stdlib.h>

#include "base/integer.h"
#include "jit/fusion/align.h"
#include "jit/fusion/chain.h"

// A concatenation of more parts than a kernel holds. No reader joins them, so none needs to look at each.
static bool is_wide(const Buffer *buffer) { return buffer->writers.count > MAX_GROUP_NESTS; }

// The first level at which a wide buffer is whole. From now on its writers are not delayed.
static int level_after(const Grouper *g, const Buffer *buffer) {
  const int *known = map_get(g->levels_after, buffer);
  if (known) return *known;
  int level = 0;
  FOR_EACH (writer, &buffer->writers) {
    if (!(*writer)->group || (*writer)->id < g->section->nests.items[0]->id) continue;
    (*writer)->group->has_readers = true;
    level = max_int(level, (*writer)->group->level + 1);
  }
  map_put(g->terms->arena, g->levels_after, buffer, COPY_ARRAY(g->terms->arena, int, &level, 1));
  return level;
}

NestList producers_of(const Grouper *g, const Nest *nest) {
  NestList producers = {0};
  int first_id = g->section->nests.items[0]->id;
  for (int i = 0; i <= nest->parts.count; i++) {
    const Buffer *updated = nest->kind == NEST_SCATTER ? nest->stores.items[0].buffer : NULL;
    const Buffer *buffer = i < nest->parts.count ? nest->parts.items[i]->buffer : updated;
    for (int w = 0; buffer && !is_wide(buffer) && w < buffer->writers.count; w++) {
      Nest *writer = buffer->writers.items[w];
      if (writer->id >= first_id && writer->id < nest->id) PUSH(g->terms->arena, &producers, writer);
    }
  }
  return producers;
}

// ---- Joining ----

static bool holds(const GroupList *groups, const Group *group) {
  FOR_EACH (member, groups) {
    if (*member == group) return true;
  }
  return false;
}

static bool has_product(const Group *group) {
  FOR_EACH (nest, &group->nests) {
    if ((*nest)->kind == NEST_PRODUCT) return true;
  }
  return false;
}

static int by_id(const void *a, const void *b) { return (*(Nest *const *)a)->id - (*(Nest *const *)b)->id; }

static int by_level(const void *a, const void *b) {
  const Group *x = *(Group *const *)a, *y = *(Group *const *)b;
  return x->level != y->level ? x->level - y->level : x->nests.items[0]->id - y->nests.items[0]->id;
}

void sort_groups(GroupList *groups) {
  if (groups->count) qsort((void *)groups->items, (size_t)groups->count, sizeof(Group *), by_level);
}

// The level at which a kernel made of `joined` and a nest that reads all of `sources` can run.
static int earliest_level(const Grouper *g, const Nest *nest, const GroupList *sources,
                          const GroupList *joined) {
  int level = 0;
  FOR_EACH (part, &nest->parts) {
    if ((*part)->buffer && is_wide((*part)->buffer)) level = max_int(level, level_after(g, (*part)->buffer));
  }
  FOR_EACH (source, sources) level = max_int(level, (*source)->level + !holds(joined, *source));
  return level;
}

// Makes one group of `joined` and the nest. A group that others read already cannot be delayed.
static bool try_joining(const Grouper *g, Nest *nest, const GroupList *sources, const GroupList *joined) {
  int level = earliest_level(g, nest, sources, joined);
  NestList nests = {0};
  FOR_EACH (group, joined) {
    if ((*group)->has_readers && (joined->count > 1 || level > (*group)->level))
      return nest_stays_apart(nest, "to join would delay a kernel that others already wait for");
    FOR_EACH (member, &(*group)->nests) PUSH(g->terms->arena, &nests, *member);
  }
  PUSH(g->terms->arena, &nests, nest);
  qsort((void *)nests.items, (size_t)nests.count, sizeof(Nest *), by_id);
  Group *result = joined->items[0];
  if (!may_extend_chain(g, result, &nests))
    return nest_stays_apart(nest, "the device's attention ends before it");
  if (!align_nests(g->terms, g->limits, &nests, result)) return false;
  FOR_EACH (group, joined) (*group)->nests.count = 0;
  result->nests = nests;
  result->level = level;
  FOR_EACH (member, &nests) (*member)->group = result;
  return true;
}

static bool follow_rows(const Grouper *g, Nest *product, const GroupList *sources) {
  Group *source = group_to_follow(g, product);
  if (!holds(sources, source))
    return nest_stays_apart(product,
                            "a product begins a kernel, since many tiles read each row of its operands");
  bool was_chain = set_in_chain(source, true);
  product->in_chain = true;
  product->in_chain = try_joining(g, product, sources, &(GroupList){&source, 1, 1});
  if (!product->in_chain) set_in_chain(source, was_chain);
  return product->in_chain;
}

static bool join_a_source(const Grouper *g, Nest *nest, const GroupList *sources) {
  if (nest->kind == NEST_PRODUCT && !nest->in_chain) return follow_rows(g, nest, sources);
  // Products share a kernel with each other, and a patch brings along the search for where it applies.
  GroupList together = {0};
  FOR_EACH (source, sources) {
    if ((nest->is_patch || has_product(*source)) && !(*source)->has_readers)
      PUSH(g->terms->arena, &together, *source);
  }
  if (together.count > 1 && try_joining(g, nest, sources, &together)) return true;
  for (int i = sources->count - 1; i >= 0; i--) {
    GroupList one = {&sources->items[i], 1, 1};
    bool is_candidate =
        nest->kind != NEST_PRODUCT || has_product(sources->items[i]) != product_has_inner_batch(nest);
    if (is_candidate && try_joining(g, nest, sources, &one)) return true;
  }
  return nest_stays_apart(nest, "a chain of products begins here");
}

static void place_nest(const Grouper *g, Nest *nest) {
  Arena *arena = g->terms->arena;
  NestList producers = producers_of(g, nest);
  GroupList sources = {0};
  Map seen = {0};
  FOR_EACH (producer, &producers) {
    if (map_add(arena, &seen, (*producer)->group)) PUSH(arena, &sources, (*producer)->group);
  }
  sort_groups(&sources);
  if (!join_a_source(g, nest, &sources)) {
    nest->group = NEW(arena, Group);
    nest->group->level = earliest_level(g, nest, &sources, &(GroupList){0});
    PUSH(arena, &nest->group->nests, nest);
    PUSH(arena, &g->section->groups, nest->group);
  }
  FOR_EACH (source, &sources) (*source)->has_readers |= *source != nest->group;
}

// ---- Finishing ----

static void shape_lone_nest(const Grouper *g, Group *group) {
  Terms *terms = g->terms;
  Nest *nest = group->nests.items[0];
  if (nest->kind != NEST_PRODUCT) nest_merge_axes(terms, nest, 0, nest->rank, false);
  bool has_columns = nest->kind == NEST_PRODUCT || nest_runs_across(nest) || nest_reduces_few(nest) ||
                     (nest->kind == NEST_MAP && nest->rank && !nest_reduces_along_memory(nest));
  nest->row_rank = nest->kind == NEST_PRODUCT ? product_row_rank(nest) : nest->rank - has_columns;
  group->rows = nest_count(terms->pool, nest, 0, nest->row_rank);
  Expr columns = nest_count(terms->pool, nest, nest->row_rank, nest->rank);
  // Short rows are not worth cutting, and make better code with their length known.
  bool is_short = expr_is_constant(columns) && columns->value <= g->limits->unsplit_columns &&
                  (!nest->depth_rank || nest->row_rank > 1);
  bool keeps_rows = nest->kind == NEST_PRODUCT ? nest->in_chain : !has_columns || is_short;
  group->kind = keeps_rows ? GROUP_ROWS : GROUP_TILES;
  group->columns = keeps_rows ? expr_constant(terms->pool, 1) : columns;
}

static void finish_group(const Grouper *g, Group *group) {
  Terms *terms = g->terms;
  if (group->nests.count == 1) shape_lone_nest(g, group);
  FOR_EACH (member, &group->nests) {
    Nest *nest = *member;
    if (nest->kind != NEST_PRODUCT)
      nest_merge_axes(terms, nest, nest->row_rank, nest->rank, group->kind == GROUP_TILES);
    int batch_rank = nest->kind == NEST_PRODUCT ? product_batch_rank(nest) : 0;
    nest_merge_axes(terms, nest, batch_rank, nest->row_rank, false);
  }
}

static void group_section(Terms *terms, const FusionLimits *limits, Section *section) {
  if (!section->nests.count) return;
  Map levels_after = {0};
  Grouper g = {terms, limits, section, &levels_after};
  mark_chains(&g);
  do {
    levels_after = (Map){0};
    section->groups.count = 0;
    FOR_EACH (nest, &section->nests) (*nest)->group = NULL;
    FOR_EACH (nest, &section->nests) place_nest(&g, *nest);
  } while (break_refused_chains(&g));
  GroupList groups = {0};
  FOR_EACH (group, &section->groups) {
    if (!(*group)->nests.count) continue;
    finish_group(&g, *group);
    PUSH(terms->arena, &groups, *group);
  }
  sort_groups(&groups);
  section->groups = groups;
}

static void mark_escapes(const Nest *nest) {
  for (int i = 0; i <= nest->parts.count; i++) {
    Buffer *buffer = i < nest->parts.count ? nest->parts.items[i]->buffer : nest->stores.items[0].buffer;
    for (int w = 0; buffer && !buffer->escapes && w < buffer->writers.count; w++)
      buffer->escapes = buffer->writers.items[w]->group != nest->group;
  }
}

// A stored node loses its readers when they turn out to see only padding, or another part of a concat.
static void drop_unread_nests(Arena *arena, Map *read, NestList *nests) {
  int first_kept = nests->count;
  for (int i = nests->count - 1; i >= 0; i--) {
    Nest *nest = nests->items[i];
    const Buffer *result = nest->stores.items[0].buffer;
    if (!result->escapes && !map_get(read, result)) continue;
    FOR_EACH (part, &nest->parts) {
      if (!(*part)->buffer) continue;
      map_put(arena, read, (*part)->buffer, nest);
      (*part)->buffer->loads++;
    }
    nests->items[--first_kept] = nest;
  }
  nests->count -= first_kept;
  for (int i = 0; i < nests->count; i++) nests->items[i] = nests->items[first_kept + i];
}

void group_nests(Fusion *fusion, const FusionLimits *limits) {
  Terms *terms = &fusion->terms;
  SectionList *sections = &fusion->sections;
  Map read = {0};
  for (int i = sections->count - 1; i >= 0; i--)
    drop_unread_nests(terms->arena, &read, &sections->items[i].nests);
  FOR_EACH (section, sections) group_section(terms, limits, section);
  FOR_EACH (section, sections) {
    FOR_EACH (nest, &section->nests) mark_escapes(*nest);
  }
  if (fusion->updates.count)
    order_updates(terms->arena, &sections->items[sections->count - 1], &fusion->updates);
}
