// Hash-consing, and the leaves: constants, symbols and indices.
#include "symbolic/pool.h"

#include <string.h>

#include "base/integer.h"
#include "symbolic/evaluate.h"
#include "symbolic/interval.h"

enum { LARGEST_SIZE = 1 << 30 };

ExprPool *expr_pool_new(Arena *arena) {
  ExprPool *pool = NEW(arena, ExprPool);
  pool->arena = arena;
  pool->zero = pool_intern(&(struct ExprNode){.kind = EXPR_CONSTANT, .pool = pool, .value = 0});
  pool->one = pool_intern(&(struct ExprNode){.kind = EXPR_CONSTANT, .pool = pool, .value = 1});
  return pool;
}

static uint64_t hash_form(const struct ExprNode *form) {
  uint64_t hash = hash_mix(hash_mix(form->kind, (uint64_t)form->slot << 8), (uint64_t)form->value);
  for (int i = 0; i < form->operand_count; i++) {
    hash = hash_mix(hash, (uint64_t)form->operands[i]->id);
    if (form->coefficients) hash = hash_mix(hash, (uint64_t)form->coefficients[i]);
  }
  return hash;
}

static bool has_form(const void *item, const void *key) {
  Expr a = item, b = key;
  if (a->kind != b->kind || a->value != b->value || a->slot != b->slot ||
      a->divisor_positive != b->divisor_positive || a->operand_count != b->operand_count)
    return false;
  for (int i = 0; i < a->operand_count; i++)
    if (a->operands[i] != b->operands[i] || (a->coefficients && a->coefficients[i] != b->coefficients[i]))
      return false;
  return true;
}

static void inherit_from_operands(struct ExprNode *node) {
  node->size = 1;
  if (node->kind == EXPR_INDEX) node->indices = bit(node->slot);
  for (int i = 0; i < node->operand_count; i++) {
    Expr operand = node->operands[i];
    node->depth = max_int(node->depth, operand->depth + 1);
    node->size = (int)min_i64((int64_t)node->size + operand->size, LARGEST_SIZE);
    if (node->kind == EXPR_INDEX) continue;
    node->indices |= operand->indices;
    node->has_symbols |= operand->has_symbols;
    node->has_sources |= operand->has_sources;
    node->has_counters |= operand->has_counters;
  }
}

static struct ExprNode *new_node(const struct ExprNode *form) {
  Arena *arena = form->pool->arena;
  struct ExprNode *node = COPY_ARRAY(arena, struct ExprNode, form, 1);
  inherit_from_operands(node);
  if (node->depth > EXPR_MAX_DEPTH)
    raise_error(TG_ERROR_LIMIT, "an expression is nested more than %d deep", EXPR_MAX_DEPTH);
  if (form->operands) node->operands = COPY_ARRAY(arena, Expr, form->operands, form->operand_count);
  if (form->coefficients)
    node->coefficients = COPY_ARRAY(arena, int64_t, form->coefficients, form->operand_count);
  node->id = form->pool->node_count++;
  node->bounds = interval_of(node);
  take_samples(node);
  return node;
}

Expr pool_intern(const struct ExprNode *form) {
  ExprPool *pool = form->pool;
  uint64_t hash = hash_form(form);
  Expr node = table_find(&pool->nodes, hash, has_form, form);
  if (node) return node;
  node = new_node(form);
  table_add(pool->arena, &pool->nodes, hash, node);
  return node;
}

Expr pool_node(ExprKind kind, const Expr *operands, int count) {
  return pool_intern(&(struct ExprNode){
      .kind = kind, .pool = operands[0]->pool, .operands = operands, .operand_count = count});
}

static uint64_t hash_question(Question question) {
  return hash_mix(hash_mix(question.topic, (uint64_t)question.subject->id << 8), question.detail);
}

static bool answers_question(const void *item, const void *key) {
  const Question *a = &((const Answer *)item)->question, *b = key;
  return a->topic == b->topic && a->subject == b->subject && a->detail == b->detail;
}

const Answer *pool_recall(Question question) {
  return table_find(&question.subject->pool->answers, hash_question(question), answers_question, &question);
}

Expr pool_remember(Question question, Expr first, Expr second) {
  ExprPool *pool = question.subject->pool;
  Answer *answer = NEW(pool->arena, Answer);
  *answer = (Answer){question, first, second};
  table_add(pool->arena, &pool->answers, hash_question(question), answer);
  return first;
}

Expr expr_constant(ExprPool *pool, int64_t value) {
  if (value == 0) return pool->zero;
  if (value == 1) return pool->one;
  return pool_intern(&(struct ExprNode){.kind = EXPR_CONSTANT, .pool = pool, .value = value});
}

Expr expr_fresh_symbol(ExprPool *pool, Symbol symbol, Interval bounds) {
  symbol.name = arena_format(pool->arena, "%s", symbol.name ? symbol.name : "unnamed");
  if (symbol.extent) bounds = interval_below(symbol.extent);
  return new_node(&(struct ExprNode){.kind = EXPR_SYMBOL,
                                     .pool = pool,
                                     .bounds = bounds,
                                     .has_symbols = true,
                                     .has_sources = symbol.source != NULL,
                                     .has_counters = symbol.extent != NULL,
                                     .symbol = COPY_ARRAY(pool->arena, Symbol, &symbol, 1)});
}

Expr expr_symbol(ExprPool *pool, const char *name) {
  Expr symbol = name_map_get(&pool->symbols, name);
  if (symbol) return symbol;
  symbol = expr_fresh_symbol(pool, (Symbol){.name = name}, (Interval){0, INT64_MAX});
  name_map_put(pool->arena, &pool->symbols, symbol->symbol->name, symbol);
  return symbol;
}

Expr expr_measured(ExprPool *pool, void *source, Interval bounds) {
  const char *name = arena_format(pool->arena, "measured_%d", ++pool->measured_count);
  Expr symbol = expr_fresh_symbol(pool, (Symbol){.name = name, .source = source}, bounds);
  name_map_put(pool->arena, &pool->measured, name, symbol);
  return symbol;
}

Expr expr_unknown(ExprPool *pool) {
  for (;;) {
    const char *name = arena_format(pool->arena, "?%d", ++pool->unknown_count);
    if (!name_map_get(&pool->symbols, name)) return expr_symbol(pool, name);
  }
}

bool expr_is_unknown(Expr e) {
  if (e->kind != EXPR_SYMBOL) return false;
  const char *name = e->symbol->name;
  return name[0] == '?' && name[1] && !name[1 + strspn(name + 1, "0123456789")];
}

Expr expr_index(int slot, Expr extent) {
  if (slot < 0 || slot >= INDEX_SLOTS)
    raise_error(TG_ERROR_LIMIT, "an expression needs more than %d indices", INDEX_SLOTS);
  if (extent->bounds.high <= 1) return extent->pool->zero;
  return pool_intern(&(struct ExprNode){
      .kind = EXPR_INDEX, .pool = extent->pool, .slot = slot, .operands = &extent, .operand_count = 1});
}
