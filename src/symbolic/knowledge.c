// Learning from conditions: equalities become replacements, and inequalities facts for the prover.
#include "symbolic/knowledge.h"

#include "symbolic/polynomial.h"
#include "symbolic/prover.h"
#include "symbolic/substitute.h"

typedef struct {
  Expr part, value;
} Equation;

struct Knowledge {
  Arena *arena;
  ExprList conditions;
  LIST(Equation) solved_symbols;
  // The rest is stated in the symbols that remain, and is learnt again whenever one more is solved.
  Map equals;
  ExprList positives;
  Map memo;
};

// ---- Simplifying ----

static bool follows(const Knowledge *knowledge, Expr nonnegative) {
  return prove_given(nonnegative, knowledge->positives.items, knowledge->positives.count);
}

static Expr decide_zero(const Knowledge *knowledge, Expr e) {
  Expr x = e->operands[0];
  if (follows(knowledge, poly_affine(x, 1, -1)) || follows(knowledge, poly_affine(x, -1, -1)))
    return expr_constant(e->pool, e->kind == EXPR_NONZERO);
  if (follows(knowledge, x) && follows(knowledge, poly_affine(x, -1, 0)))
    return expr_constant(e->pool, e->kind == EXPR_ZERO);
  return e;
}

static Expr decide_extremum(const Knowledge *knowledge, Expr e) {
  Expr a = e->operands[0], b = e->operands[1];
  if (follows(knowledge, poly_sub(b, a))) return e->kind == EXPR_MIN ? a : b;
  if (follows(knowledge, poly_sub(a, b))) return e->kind == EXPR_MIN ? b : a;
  return e;
}

static Expr decide_division(const Knowledge *knowledge, Expr e) {
  Expr a = e->operands[0], d = e->operands[1];
  if (follows(knowledge, a) && follows(knowledge, poly_affine(poly_sub(d, a), 1, -1)))
    return e->kind == EXPR_DIV ? e->pool->zero : a;
  if (e->divisor_positive || !follows(knowledge, poly_affine(d, 1, -1))) return e;
  return e->kind == EXPR_DIV ? expr_div_positive(a, d) : expr_mod_positive(a, d);
}

// One step that the inequalities allow at the top of `e`, else `e`.
static Expr decide(const Knowledge *knowledge, Expr e) {
  if (knowledge->positives.count == 0) return e;
  switch (e->kind) {
    case EXPR_NONNEGATIVE:
      if (follows(knowledge, e->operands[0])) return e->pool->one;
      return follows(knowledge, poly_affine(e->operands[0], -1, -1)) ? e->pool->zero : e;
    case EXPR_ZERO:
    case EXPR_NONZERO: return decide_zero(knowledge, e);
    case EXPR_MIN:
    case EXPR_MAX: return decide_extremum(knowledge, e);
    case EXPR_DIV:
    case EXPR_MOD: return decide_division(knowledge, e);
    default: return e;
  }
}

static Expr simplify_operand(void *knowledge, Expr e) { return knowledge_simplify(knowledge, e); }

static Expr simplify_once(Knowledge *knowledge, Expr e) {
  Expr equal = map_get(&knowledge->equals, e);
  if (equal) return equal;
  if (e->kind == EXPR_SYMBOL) return e;
  Expr rebuilt = expr_rebuild(e->pool, e, simplify_operand, knowledge);
  return rebuilt == e ? decide(knowledge, e) : rebuilt;
}

Expr knowledge_simplify(Knowledge *knowledge, Expr e) {
  if (expr_is_constant(e)) return e;
  Expr result = map_get(&knowledge->memo, e);
  if (result) return result;
  // Replacements that lead back to `e` stop there.
  map_put(knowledge->arena, &knowledge->memo, e, e);
  result = knowledge_simplify(knowledge, simplify_once(knowledge, e));
  map_put(knowledge->arena, &knowledge->memo, e, result);
  return result;
}

// ---- Solving ----

static bool is_within_bounds(Expr value, Expr symbol) {
  return symbol->bounds.low == INT64_MIN ||
         expr_proves_nonnegative(poly_affine(value, 1, -symbol->bounds.low));
}

// How much is gained by replacing the part; 0 when it must stay.
static int merit(Equation equation) {
  Expr part = equation.part, value = equation.value;
  if (!value || part->indices || part->has_counters || value->indices || value->has_counters) return 0;
  // What a call computes on its way cannot stand in for what is known from the start.
  if ((value->has_sources && !part->has_sources) || expr_contains(value, part)) return 0;
  if (part->kind == EXPR_SYMBOL) return is_within_bounds(value, part) ? 3 : 1;
  // A symbol is gone for good, but another part could grow back out of a larger value.
  if (value->size > part->size) return 0;
  return part->kind == EXPR_PRODUCT ? 2 : 4;
}

// Solves e == 0 for a term whose coefficient is 1 or -1, the newest among equals. The part may be NULL.
static Equation solve(Expr e) {
  Equation best = {0};
  int best_merit = 1;
  for (int i = 0; i < term_count(e); i++) {
    int64_t coefficient = coefficient_at(e, i);
    if (coefficient != 1 && coefficient != -1) continue;
    Equation equation = {term_at(e, i), poly_sub(term_at(e, i), poly_affine(e, coefficient, 0))};
    int its_merit = merit(equation);
    if (its_merit < best_merit) continue;
    best = equation;
    best_merit = its_merit;
  }
  return best;
}

// ---- Learning ----

typedef enum { LEARNT, SOLVED_A_SYMBOL, CONFLICT } Outcome;

static void add_nonnegative(Knowledge *knowledge, Expr e) {
  Expr positive = poly_affine(e, 1, 1);
  if (positive && e->bounds.low < 0) PUSH(knowledge->arena, &knowledge->positives, positive);
}

// What the replaced part was known to meet, its value now does.
static void inherit_bounds(Knowledge *knowledge, Equation equation) {
  Expr part = equation.part, value = equation.value;
  if (part->bounds.low != INT64_MIN) add_nonnegative(knowledge, poly_affine(value, 1, -part->bounds.low));
  if (part->bounds.high != INT64_MAX) add_nonnegative(knowledge, poly_affine(value, -1, part->bounds.high));
  for (int i = 0; i < part->operand_count; i++) {
    if (part->kind == EXPR_MIN) add_nonnegative(knowledge, poly_sub(part->operands[i], value));
    if (part->kind == EXPR_MAX) add_nonnegative(knowledge, poly_sub(value, part->operands[i]));
  }
}

static Outcome learn_zero(Knowledge *knowledge, Expr e) {
  Equation equation = solve(e);
  if (!equation.part) {
    add_nonnegative(knowledge, e);
    add_nonnegative(knowledge, poly_affine(e, -1, 0));
  } else if (equation.part->kind == EXPR_SYMBOL) {
    Expr in_bounds = expr_less_equal(expr_constant(e->pool, 0), equation.value);
    PUSH(knowledge->arena, &knowledge->solved_symbols, equation);
    if (equation.part->bounds.low >= 0) PUSH(knowledge->arena, &knowledge->conditions, in_bounds);
    return SOLVED_A_SYMBOL;
  } else {
    map_put(knowledge->arena, &knowledge->equals, equation.part, equation.value);
    inherit_bounds(knowledge, equation);
  }
  return LEARNT;
}

static void learn_nonzero(Knowledge *knowledge, Expr e) {
  if (follows(knowledge, e))
    add_nonnegative(knowledge, poly_affine(e, 1, -1));
  else if (follows(knowledge, poly_affine(e, -1, 0)))
    add_nonnegative(knowledge, poly_affine(e, -1, -1));
}

static Outcome learn(Knowledge *knowledge, Expr condition) {
  condition = knowledge_simplify(knowledge, condition);
  if (expr_is_constant(condition)) return condition->value ? LEARNT : CONFLICT;
  Outcome outcome = LEARNT;
  for (int i = 0; condition->kind == EXPR_AND && i < condition->operand_count && outcome == LEARNT; i++)
    outcome = learn(knowledge, condition->operands[i]);
  if (condition->kind == EXPR_ZERO) outcome = learn_zero(knowledge, condition->operands[0]);
  if (condition->kind == EXPR_NONZERO) learn_nonzero(knowledge, condition->operands[0]);
  if (condition->kind == EXPR_NONNEGATIVE) add_nonnegative(knowledge, condition->operands[0]);
  map_put(knowledge->arena, &knowledge->equals, condition, condition->pool->one);
  map_put(knowledge->arena, &knowledge->equals, expr_not(condition), condition->pool->zero);
  knowledge->memo = (Map){0};
  return outcome;
}

static Outcome learn_all(Knowledge *knowledge) {
  knowledge->equals = knowledge->memo = (Map){0};
  knowledge->positives.count = 0;
  FOR_EACH (equation, &knowledge->solved_symbols) {
    map_put(knowledge->arena, &knowledge->equals, equation->part, equation->value);
  }
  Outcome outcome = LEARNT;
  for (int i = 0; i < knowledge->conditions.count && outcome == LEARNT; i++)
    outcome = learn(knowledge, knowledge->conditions.items[i]);
  return outcome;
}

Knowledge *knowledge_with(Arena *arena, const Knowledge *known, Expr condition) {
  Knowledge *knowledge = NEW(arena, Knowledge);
  knowledge->arena = arena;
  for (int i = 0; known && i < known->conditions.count; i++)
    PUSH(arena, &knowledge->conditions, known->conditions.items[i]);
  for (int i = 0; known && i < known->solved_symbols.count; i++)
    PUSH(arena, &knowledge->solved_symbols, known->solved_symbols.items[i]);
  PUSH(arena, &knowledge->conditions, expr_not(expr_not(condition)));
  Outcome outcome = SOLVED_A_SYMBOL;
  while (outcome == SOLVED_A_SYMBOL) outcome = learn_all(knowledge);
  return outcome == LEARNT ? knowledge : NULL;
}
