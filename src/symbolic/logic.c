// Negation, conjunction and disjunction. The rules are given for &&; those for || are their duals.
#include "symbolic/polynomial.h"

// The clauses of an AND or an OR, as a sum without a constant holds them: sorted, and each once.
typedef Sum Clauses;

enum { MOST_CLAUSES = 1024 };

static ExprKind dual(ExprKind kind) { return kind == EXPR_AND ? EXPR_OR : EXPR_AND; }
static int clause_count(Expr e, ExprKind kind) { return e->kind == kind ? e->operand_count : 1; }
static Expr clause_at(Expr e, ExprKind kind, int i) { return e->kind == kind ? e->operands[i] : e; }
static const Expr *clauses_of(const Expr *e, ExprKind kind) {
  return (*e)->kind == kind ? (*e)->operands : e;
}

static Expr finish(ExprKind kind, const Clauses *clauses) {
  if (clauses->count > MOST_CLAUSES)
    raise_error(TG_ERROR_LIMIT, "a condition has more than %d clauses", MOST_CLAUSES);
  if (clauses->failed) return poly_checked(NULL);
  return clauses->count == 1 ? clauses->terms[0] : pool_node(kind, clauses->terms, clauses->count);
}

// !(a >= 0)  ->  -a - 1 >= 0,   !(a && b)  ->  !a || !b
// The negation of a simplified condition needs no simplifying.
static Expr negate(Expr e) {
  if (e->kind == EXPR_ZERO) return pool_node(EXPR_NONZERO, e->operands, 1);
  if (e->kind == EXPR_NONZERO) return pool_node(EXPR_ZERO, e->operands, 1);
  if (e->kind == EXPR_NONNEGATIVE) {
    Expr opposite = poly_checked(poly_affine(e->operands[0], -1, -1));
    return pool_node(EXPR_NONNEGATIVE, &opposite, 1);
  }
  Clauses clauses;
  sum_start(&clauses, e->pool);
  for (int i = 0; i < e->operand_count; i++) sum_add(&clauses, 1, expr_not(e->operands[i]));
  return finish(dual(e->kind), &clauses);
}

Expr expr_not(Expr condition) {
  if (!is_condition(condition)) return expr_equal(condition, condition->pool->zero);
  Question question = {ASK_NOT, condition, 0};
  const Answer *answer = pool_recall(question);
  return answer ? answer->first : pool_remember(question, negate(condition), NULL);
}

// a >= 2 implies a >= 1, a != 0 and a != 1;   a == 2 implies a >= 1 and a != 1
static bool comparison_implies(Expr a, Expr b) {
  if ((a->kind != EXPR_NONNEGATIVE && a->kind != EXPR_ZERO) ||
      (b->kind != EXPR_NONNEGATIVE && b->kind != EXPR_NONZERO))
    return false;
  Expr x = a->operands[0], y = b->operands[0];
  for (int sign = -1; sign <= 1; sign += 2) {
    if (!poly_same_terms(y, x, sign)) continue;
    __int128 y_at_zero = constant_term(y) - (__int128)sign * constant_term(x);
    if (a->kind == EXPR_ZERO) return b->kind == EXPR_NONZERO ? y_at_zero != 0 : y_at_zero >= 0;
    return b->kind == EXPR_NONZERO ? sign * y_at_zero > 0 : sign > 0 && y_at_zero >= 0;
  }
  return false;
}

// Whether, in a list of this kind, `clause` adds nothing to `other`:   a && (a || b)  ->  a
static bool is_covered_by(ExprKind kind, Expr clause, Expr other) {
  for (int i = 0; i < clause_count(clause, dual(kind)); i++) {
    Expr part = clause_at(clause, dual(kind), i);
    if (part == other ||
        (kind == EXPR_AND ? comparison_implies(other, part) : comparison_implies(part, other)))
      return true;
  }
  return clause == other;
}

static bool is_covered(ExprKind kind, Expr clause, const Expr *others, int count) {
  for (int i = 0; i < count; i++)
    if (is_covered_by(kind, clause, others[i])) return true;
  return false;
}

// Whether one of `some` is contradicted by the clauses:   a && !a  ->  0,   a && b && (!a || !b)  ->  0
// `some` is free of contradictions, so what one clause alone contradicts is one of `others`.
static bool has_contradiction(ExprKind kind, Expr some, Expr others, const Clauses *clauses) {
  for (int i = 0; i < clause_count(some, kind); i++) {
    Expr negation = expr_not(clause_at(some, kind, i));
    bool follows = negation->kind == kind ||
                   is_covered(kind, negation, clauses_of(&others, kind), clause_count(others, kind));
    for (int j = 0; j < clause_count(negation, kind) && follows; j++)
      follows = is_covered(kind, clause_at(negation, kind, j), clauses->terms, clauses->count);
    if (follows) return true;
  }
  return false;
}

static Expr as_condition(Expr e) { return is_condition(e) ? e : expr_not(expr_not(e)); }

static Expr join_clauses(ExprKind kind, Expr a, Expr b) {
  Expr decided = kind == EXPR_AND ? a->pool->zero : a->pool->one;
  if (a == decided || b == decided) return decided;
  if (a == b || expr_is_constant(b)) return a;
  if (expr_is_constant(a)) return b;
  Clauses clauses;
  sum_start(&clauses, a->pool);
  const Expr *of_b = clauses_of(&b, kind);
  for (int i = 0; i < clause_count(a, kind); i++)
    if (!is_covered(kind, clause_at(a, kind, i), of_b, clause_count(b, kind)))
      sum_add(&clauses, 1, clause_at(a, kind, i));
  for (int i = 0; i < clause_count(b, kind); i++)
    if (!is_covered(kind, of_b[i], clauses.terms, clauses.count)) sum_add(&clauses, 1, of_b[i]);
  if (has_contradiction(kind, a, b, &clauses) || has_contradiction(kind, b, a, &clauses)) return decided;
  return finish(kind, &clauses);
}

static Expr join(ExprKind kind, Expr a, Expr b) {
  Expr first = as_condition(a);
  return join_clauses(kind, first, as_condition(b));
}

Expr expr_and(Expr a, Expr b) { return join(EXPR_AND, a, b); }
Expr expr_or(Expr a, Expr b) { return join(EXPR_OR, a, b); }
