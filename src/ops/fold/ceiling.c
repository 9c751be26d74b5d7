#include "ops/fold/ceiling.h"

#include <math.h>

#include "base/integer.h"
#include "symbolic/walk.h"

// A bound is a constant below the first, plus terms that together stay below the second.
static const int64_t largest_constant = (int64_t)1 << 60, room = (int64_t)1 << 61;
static const int64_t lowest_ceiling = (int64_t)1 << 32;

static bool is_bounded(Expr e) {
  return e->bounds.low > -largest_constant && e->bounds.high < largest_constant;
}
static bool varies(Expr e) { return e->indices || e->has_counters; }
static Expr absolute(Expr e) { return e->bounds.low >= 0 ? e : expr_max(e, expr_times(e, -1)); }
static Expr absolute_number(ExprPool *pool, int64_t number) { return absolute(expr_constant(pool, number)); }

// An expression of sizes that is at least |e|, whatever the indices and loop counters.
static Expr reach(Expr e);

static Expr reach_of_polynomial(Expr e) {
  Expr total = absolute_number(e->pool, e->kind == EXPR_SUM ? e->value : 1);
  for (int i = 0; i < e->operand_count; i++) {
    Expr part = reach(e->operands[i]);
    total = e->kind == EXPR_SUM
                ? expr_add(total, expr_mul(part, absolute_number(e->pool, e->coefficients[i])))
                : expr_mul(total, part);
  }
  return total;
}

// Keeping the divisor keeps i / w * w, for i < h*w, from counting as h*w*w.
static Expr reach_of_quotient(Expr a, Expr b) {
  if (varies(b)) return reach(a);
  Expr quotient = b->bounds.low >= 0 ? expr_exact_quotient(reach(a), b) : NULL;
  return reach(expr_plus(quotient ? quotient : expr_div(reach(a), absolute(b)), 1));
}

static Expr reach(Expr e) {
  if (is_bounded(e)) return expr_constant(e->pool, max_i64(-e->bounds.low, e->bounds.high));
  if (!varies(e) && e->kind != EXPR_SUM && e->kind != EXPR_PRODUCT) return absolute(e);
  switch (e->kind) {
    case EXPR_SUM:
    case EXPR_PRODUCT: return reach_of_polynomial(e);
    case EXPR_SYMBOL: return reach(e->symbol->extent);
    case EXPR_INDEX: return reach(e->operands[0]);
    case EXPR_DIV: return reach_of_quotient(e->operands[0], e->operands[1]);
    case EXPR_MOD: return reach(e->operands[1]);
    case EXPR_CONSTANT:
    case ANY_CONDITION: return absolute(e);
    case EXPR_MIN:
    case EXPR_MAX:
    case EXPR_SELECT: break;
  }
  return expr_add(reach(e->operands[e->operand_count - 2]), reach(e->operands[e->operand_count - 1]));
}

// One for each term, and a power of two, so that a whole model comes to a few different ones.
static bool add_ceilings(Conditions *conditions, Expr bound) {
  bool is_sum = bound->kind == EXPR_SUM;
  if ((is_sum || expr_is_constant(bound)) && fabs((double)bound->value) > (double)largest_constant)
    return false;
  if (expr_is_constant(bound)) return true;
  double weight = !is_sum;
  for (int i = 0; is_sum && i < bound->operand_count; i++) weight += fabs((double)bound->coefficients[i]);
  int64_t most = room;
  while (most >= lowest_ceiling && (double)most * weight > (double)room) most /= 2;
  if (most < lowest_ceiling) return false;
  for (int i = 0; i < (is_sum ? bound->operand_count : 1); i++)
    require_ceiling(conditions, is_sum ? bound->operands[i] : bound, most);
  return true;
}

// A remainder or a condition is small, however large what it is made of. The bound of a sum
// covers its terms.
static Visited hold_down_operands(Walk *walk, Expr e) {
  bool holds = true;
  for (int i = 0; holds && e->kind != EXPR_INDEX && i < e->operand_count; i++) {
    Expr part = e->operands[i];
    bool is_covered = e->kind == EXPR_SUM || expr_is_constant(part);
    holds = (is_covered || add_ceilings(walk->state, reach(part))) && walk_into(walk, part).value;
  }
  return (Visited){.value = holds};
}

static bool hold_down(Conditions *conditions, Expr e) {
  return expr_is_constant(e) ||
         (add_ceilings(conditions, reach(e)) && walk_from(e, hold_down_operands, conditions).value);
}

Expr under_ceilings(Graph *graph, Expr result, Expr a, Expr b) {
  if (!result) return NULL;
  Conditions *conditions = graph_conditions(graph);
  int before = conditions->ceilings.count;
  if (hold_down(conditions, result) && hold_down(conditions, a) && hold_down(conditions, b)) return result;
  conditions->ceilings.count = before;
  return NULL;
}
