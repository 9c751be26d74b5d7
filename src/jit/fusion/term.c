#include "jit/fusion/term.h"

#include "base/integer.h"

static bool same_term(const void *item, const void *key) {
  Term a = item, b = key;
  return a->kind == b->kind && a->dtype == b->dtype && a->op == b->op && a->slot == b->slot &&
         a->is_padding == b->is_padding && a->value.u == b->value.u && a->expr == b->expr &&
         a->buffer == b->buffer && a->layer == b->layer && a->operands[0] == b->operands[0] &&
         a->operands[1] == b->operands[1] && a->operands[2] == b->operands[2];
}

static Term intern(Terms *terms, struct TermNode model) {
  uint64_t hash = hash_mix(model.kind | model.op << 8 | model.dtype << 16, model.value.u);
  hash = hash_mix(hash_mix(hash, (uintptr_t)model.expr), (uintptr_t)model.buffer);
  model.indices = model.expr ? model.expr->indices : 0;
  for (int i = 0; i < model.operand_count; i++) {
    hash = hash_mix(hash, (uintptr_t)model.operands[i]);
    bool binds = model.kind == TERM_LOOKUP && i == 1;
    model.indices |= model.operands[i]->indices & ~(binds ? bit(model.slot) : 0);
  }
  Term term = table_find(&terms->terms, hash, same_term, &model);
  if (term) return term;
  term = COPY_ARRAY(terms->arena, struct TermNode, &model, 1);
  table_add(terms->arena, &terms->terms, hash, term);
  return term;
}

Term term_constant(Terms *terms, tg_dtype dtype, Scalar value) {
  return intern(terms, (struct TermNode){TERM_CONSTANT, dtype, .value = value});
}

Term term_formula(Terms *terms, tg_dtype dtype, Expr formula) {
  if (expr_is_constant(formula))
    return term_constant(terms, dtype, scalar_cast((Scalar){.i = formula->value}, TG_I64, dtype));
  return intern(terms, (struct TermNode){TERM_FORMULA, dtype, .expr = formula});
}

Term term_load(Terms *terms, Buffer *buffer, Expr offset) {
  return intern(terms, (struct TermNode){TERM_LOAD, buffer->dtype, .expr = offset, .buffer = buffer});
}

Term term_apply(Terms *terms, Op op, tg_dtype dtype, const Term *operands, int count) {
  struct TermNode model = {TERM_APPLY, dtype, op, .operand_count = count};
  for (int i = 0; i < count; i++) model.operands[i] = operands[i];
  return intern(terms, model);
}

Term term_choose(Terms *terms, Expr condition, Term then, Term otherwise, bool is_padding) {
  if (expr_is_constant(condition)) return condition->value ? then : otherwise;
  if (then == otherwise) return then;
  // Padding along two axes with one fill is one choice.
  if (then->kind == TERM_CHOOSE && then->is_padding == is_padding && then->operands[1] == otherwise)
    return term_choose(terms, expr_and(condition, then->expr), then->operands[0], otherwise, is_padding);
  return intern(terms,
                (struct TermNode){TERM_CHOOSE, then->dtype, .is_padding = is_padding, .expr = condition,
                                  .operand_count = 2, .operands = {then, otherwise}});
}

Term term_lookup(Terms *terms, const Layer *layer, Term index, int slot, Expr extent, Term body) {
  return intern(terms, (struct TermNode){TERM_LOOKUP, body->dtype, .slot = slot, .expr = extent,
                                         .layer = layer, .operand_count = 2, .operands = {index, body}});
}

Term term_reduce(Terms *terms, Op combine, Term body) {
  return intern(terms,
                (struct TermNode){TERM_REDUCE, body->dtype, combine, .operand_count = 1, .operands = {body}});
}

static Term rebuild(Terms *terms, struct TermNode model) {
  if (model.kind == TERM_FORMULA) return term_formula(terms, model.dtype, model.expr);
  if (model.kind != TERM_CHOOSE) return intern(terms, model);
  return term_choose(terms, model.expr, model.operands[0], model.operands[1], model.is_padding);
}

Term term_substitute(Terms *terms, Map *memo, Term term, const Expr *values, int count) {
  if (!term->indices) return term;
  Term result = map_get(memo, term);
  if (result) return result;
  struct TermNode model = *term;
  if (model.kind != TERM_APPLY && model.kind != TERM_REDUCE)
    model.expr = expr_substitute_indices(model.expr, values, count);
  for (int i = 0; i < model.operand_count; i++)
    model.operands[i] = term_substitute(terms, memo, model.operands[i], values, count);
  result = rebuild(terms, model);
  map_put(terms->arena, memo, term, result);
  return result;
}

void term_collect(Arena *arena, Map *seen, Term term, TermList *parts) {
  if (map_get(seen, term)) return;
  map_put(arena, seen, term, term);
  for (int i = 0; i < term->operand_count; i++) term_collect(arena, seen, term->operands[i], parts);
  PUSH(arena, parts, term);
}

int64_t terms_cost(const TermList *parts) {
  int64_t cost = 0;
  FOR_EACH (part, parts) {
    if ((*part)->kind != TERM_CONSTANT) cost += (*part)->kind == TERM_APPLY ? op_traits[(*part)->op].cost : 1;
  }
  return cost;
}
