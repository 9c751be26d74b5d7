#include "jit/fusion/chain.h"

enum { LONGEST_CHAIN = 12, CHAIN_SEARCH_BUDGET = 1024 };
enum { MOST_PRODUCTS = 4 };  // longer kernels would take long to compile, and seldom be alike

// ---- Attention ----

static bool can_be_in_chain(const Nest *nest) {
  return nest->kind == NEST_PRODUCT && !product_has_weights(nest);
}

// Marks the nests on the way back from `nest` to the product that starts the chain. Maps share producers, so
// without a budget the ways back can be exponentially many.
static bool mark_way_back(const Grouper *g, Nest *nest, Expr scores, bool is_worthwhile, int steps,
                          int *budget) {
  if (nest->kind != NEST_MAP) {
    bool starts = can_be_in_chain(nest) && nest->stores.items[0].buffer->count == scores &&
                  (is_worthwhile || product_batch_rank(nest) > 0);
    nest->in_chain |= starts;
    return starts;
  }
  if (nest->in_chain || steps == 0 || --*budget < 0) return nest->in_chain;
  if (nest_count(g->terms->pool, nest, 0, nest_axis_count(nest)) != scores) return false;
  NestList producers = producers_of(g, nest);
  FOR_EACH (producer, &producers) is_worthwhile |= (*producer)->kind == NEST_MAP && (*producer)->depth_rank;
  FOR_EACH (producer, &producers)
    nest->in_chain |= mark_way_back(g, *producer, scores, is_worthwhile, steps - 1, budget);
  return nest->in_chain;
}

void mark_chains(const Grouper *g) {
  FOR_EACH (member, &g->section->nests) {
    Nest *nest = *member;
    if (nest->kind == NEST_PRODUCT && product_inner_batch_stride(nest)) nest->in_chain = true;
    if (!can_be_in_chain(nest) || nest->left->kind != TERM_LOAD) continue;
    const Buffer *scores = nest->left->buffer;
    if (scores->writers.count == 1 && scores->writers.items[0]->id >= g->section->nests.items[0]->id)
      nest->in_chain |= mark_way_back(g, scores->writers.items[0], scores->count, false, LONGEST_CHAIN,
                                      &(int){CHAIN_SEARCH_BUDGET});
  }
}

// ---- Few weights ----

static int64_t weight_bytes(const Nest *product) {
  if (!product_has_weights(product) || product_inner_batch_stride(product)) return INT32_MAX;
  return product->right->buffer->count->value * dtype_bytes(product->right->buffer->dtype);
}

static int64_t room_for_weights(const Grouper *g, const Nest *product) {
  Expr rows = nest_count(g->terms->pool, product, 0, product_row_rank(product));
  bool has_many_rows = expr_estimate(rows, 1, NULL) >= g->limits->many_rows;
  return has_many_rows ? g->limits->weights_of_many_rows : g->limits->weights_of_any_rows;
}

// A kernel that begins with a map ends with the products of that. In a CNN they give a narrow image between
// two wide ones, which can take turns in the same memory only if it is stored.
Group *group_to_follow(const Grouper *g, const Nest *product) {
  const NestList *writers = &product_left_load(product)->buffer->writers;
  Group *group = writers->count == 1 ? writers->items[0]->group : NULL;
  if (!group) return NULL;
  bool begins_with_map = group->nests.items[0]->kind != NEST_PRODUCT;
  int64_t bytes = weight_bytes(product), products = 1;
  FOR_EACH (member, &group->nests) {
    if ((*member)->kind != NEST_PRODUCT) continue;
    if (begins_with_map && (*member)->id <= writers->items[0]->id) return NULL;
    bytes += weight_bytes(*member);
    products++;
  }
  return products <= MOST_PRODUCTS && bytes <= room_for_weights(g, product) ? group : NULL;
}

bool set_in_chain(const Group *group, bool in_chain) {
  bool was_in_chain = false;
  FOR_EACH (member, &group->nests) {
    if ((*member)->kind != NEST_PRODUCT) continue;
    was_in_chain = (*member)->in_chain;
    (*member)->in_chain = in_chain;
  }
  return was_in_chain;
}

// ---- Chains that a device refuses ----

bool may_extend_chain(const Grouper *g, const Group *group, const NestList *nests) {
  const FusionLimits *limits = g->limits;
  return !limits->admits_chain || !limits->admits_chain(g->terms, &group->nests) ||
         limits->admits_chain(g->terms, nests);
}

bool break_refused_chains(const Grouper *g) {
  bool has_broken = false;
  FOR_EACH (group, &g->section->groups) {
    if (!g->limits->admits_chain || g->limits->admits_chain(g->terms, &(*group)->nests)) continue;
    has_broken |= set_in_chain(*group, false);
  }
  return has_broken;
}
