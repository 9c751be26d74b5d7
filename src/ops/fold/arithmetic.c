// Elementwise primitives on expressions. Machine integers wrap and expressions do not, so a result
// stands only where it is known to fit.
#include <math.h>

#include "base/integer.h"
#include "ops/fold/ceiling.h"
#include "ops/fold/formula.h"
#include "symbolic/walk.h"

// ---- How large a value gets ----

// What is worth folding: that which would fit with sizes, and their products, up to this. Ceilings then
// check each call's own sizes.
static const double largest_size = 0x1p36;
// Indices may all run over the same size, so a product of two is no count of elements.
static const double further_index = 0x1p20;
// Multiplying by more than 2^16 makes a hash rather than a size, and a hash is meant to wrap.
static const double largest_guarded_i32 = 0x1p52;

static bool is_bounded(Expr e) { return e->bounds.low != INT64_MIN && e->bounds.high != INT64_MAX; }

static double product_magnitude(Walk *walk, Expr e) {
  double total = 1;
  int unbounded = 0, indices = 0;
  for (int i = 0; i < e->operand_count; i++) {
    Expr factor = e->operands[i];
    total *= walk_into(walk, factor).real;
    if (is_bounded(factor)) continue;
    if (unbounded++) total /= largest_size;
    if (factor->indices && indices++) total *= further_index;
  }
  return total;
}

static double magnitude_from_operands(Walk *walk, Expr e) {
  if (expr_is_constant(e) || is_bounded(e)) return fmax(-(double)e->bounds.low, (double)e->bounds.high);
  double total = 0;
  switch (e->kind) {
    case EXPR_SYMBOL: return largest_size;
    case EXPR_INDEX: return fmin(largest_size, walk_into(walk, e->operands[0]).real);
    case EXPR_PRODUCT: return product_magnitude(walk, e);
    case EXPR_SUM:
      for (int i = 0; i < e->operand_count; i++)
        total += fabs((double)e->coefficients[i]) * walk_into(walk, e->operands[i]).real;
      return total + fabs((double)e->value);
    case EXPR_DIV: return walk_into(walk, e->operands[0]).real;
    case EXPR_MOD: return walk_into(walk, e->operands[1]).real;
    case EXPR_CONSTANT:
    case EXPR_MIN:
    case EXPR_MAX:
    case ANY_CONDITION:
    case EXPR_SELECT: break;
  }
  for (int i = 0; i < e->operand_count; i++) total = fmax(total, walk_into(walk, e->operands[i]).real);
  return total;
}

static Visited visit_magnitude(Walk *walk, Expr e) {
  return (Visited){.real = magnitude_from_operands(walk, e)};
}

static double magnitude(Expr e) { return walk_from(e, visit_magnitude, NULL).real; }

static bool fits_i64(double size) { return size < 0x1p63; }

static bool is_moderate_number(int64_t number) {
  return number >= -(int64_t)UINT32_MAX && number <= UINT32_MAX;
}

// The simplifier multiplies numbers by sizes, as in x/n >= c -> x >= c*n, so they need room to spare.
static Visited is_moderate(Walk *walk, Expr e) {
  bool holds = (e->kind != EXPR_CONSTANT && e->kind != EXPR_SUM) || is_moderate_number(e->value);
  for (int i = 0; holds && e->kind != EXPR_INDEX && i < e->operand_count; i++)
    holds = (e->kind != EXPR_SUM || is_moderate_number(e->coefficients[i])) &&
            walk_into(walk, e->operands[i]).value;
  return (Visited){.value = holds};
}

static bool is_safe_operand(Expr e) {
  return walk_from(e, is_moderate, NULL).value && fits_i64(2 * magnitude(e));
}

static Interval range_of(tg_dtype dtype) {
  return (Interval){scalar_lowest(dtype).i, dtype == TG_U64 ? INT64_MAX : scalar_highest(dtype).i};
}

static bool contains(Interval outer, Interval inner) {
  return outer.low <= inner.low && inner.high <= outer.high;
}

// Exporters cast shapes to i32 and compute with them there.
static bool guard_i32(Graph *graph, Expr e) {
  if (e->indices || magnitude(e) > largest_guarded_i32 || e->has_counters) return false;
  Expr fits = expr_and(expr_less_equal(graph_integer(graph, INT32_MIN), e),
                       expr_less_equal(e, graph_integer(graph, INT32_MAX)));
  if (expr_is(fits, 0)) return false;
  require(graph_conditions(graph), fits, "the size %s must fit in an i32", expr_brief(&graph->arena, e));
  return true;
}

static Expr if_it_fits(Graph *graph, Expr e, tg_dtype dtype) {
  if (!e || !fits_i64(magnitude(e))) return NULL;
  return contains(range_of(dtype), e->bounds) || (dtype == TG_I32 && guard_i32(graph, e)) ? e : NULL;
}

// ---- The primitives ----

static Expr is_negative(Expr e) { return expr_less(e, expr_constant(e->pool, 0)); }

static Expr truth(Expr e) {
  bool is_condition = e->kind >= EXPR_NONNEGATIVE && e->kind <= EXPR_OR;
  return is_condition ? e : expr_not(expr_equal(e, expr_constant(e->pool, 0)));
}

static Expr negate_where(Expr condition, Expr e) { return expr_select(condition, expr_times(e, -1), e); }

static Expr absolute(Expr e) { return negate_where(is_negative(e), e); }

static Expr differ(Expr a, Expr b) { return expr_or(expr_and(a, expr_not(b)), expr_and(expr_not(a), b)); }

static Expr logic(Op op, Expr a, Expr b) {
  switch (op) {
    case OP_NOT: return expr_not(a);
    case OP_AND:
    case OP_MUL:
    case OP_MIN: return expr_and(a, b);
    case OP_OR:
    case OP_ADD:
    case OP_MAX: return expr_or(a, b);
    case OP_XOR: return differ(a, b);
    case OP_EQUAL: return expr_not(differ(a, b));
    case OP_LESS: return expr_and(expr_not(a), b);
    case OP_LESS_EQUAL: return expr_or(expr_not(a), b);
    default: return NULL;
  }
}

// Such as INT64_MAX for the end of a slice: it is further from 0 than any safe operand gets.
static bool is_extreme(Expr e) { return expr_is_constant(e) && !fits_i64(2 * magnitude(e)); }

static Expr compare(Op op, Expr a, Expr b) {
  if ((is_extreme(a) && is_safe_operand(b)) || (is_extreme(b) && is_safe_operand(a))) {
    a = expr_constant(a->pool, is_extreme(a) ? clamp_i64(a->value, -1, 1) : 0);
    b = expr_constant(b->pool, is_extreme(b) ? clamp_i64(b->value, -1, 1) : 0);
  }
  if (!is_safe_operand(a) || !is_safe_operand(b)) return NULL;
  if (op == OP_EQUAL) return expr_equal(a, b);
  return op == OP_LESS ? expr_less(a, b) : expr_less_equal(a, b);
}

static Expr arithmetic(Op op, Expr a, Expr b) {
  // Multiplying out two long sums would take longer than it can save.
  enum { LONG_FACTOR = 32 };
  if (!is_safe_operand(a) || !is_safe_operand(b)) return NULL;
  switch (op) {
    case OP_NEG: return expr_times(a, -1);
    case OP_ABS: return absolute(a);
    case OP_ADD: return expr_add(a, b);
    case OP_SUB: return expr_sub(a, b);
    case OP_MUL:
      return expr_is_within(a, LONG_FACTOR) || expr_is_within(b, LONG_FACTOR) ? expr_mul(a, b) : NULL;
    case OP_DIV: {
      // Exporters round up with (n - 1) / 32 + 1, which needs no case for each sign.
      if (b->bounds.low > 0 && a->bounds.low > -b->bounds.low)
        return expr_div(expr_max(a, expr_constant(a->pool, 0)), b);
      Expr quotient = expr_div(absolute(a), absolute(b));
      return negate_where(differ(is_negative(a), is_negative(b)), quotient);
    }
    case OP_REM: {
      Expr remainder = expr_mod(absolute(a), absolute(b));
      return negate_where(is_negative(a), remainder);
    }
    default: return NULL;
  }
}

static Expr cast(Graph *graph, Expr e, tg_dtype from, tg_dtype to) {
  if (to == TG_BOOL) return truth(e);
  return contains(range_of(to), range_of(from)) ? e : if_it_fits(graph, e, to);
}

static Expr apply_to_constants(Op op, tg_dtype dtype, tg_dtype result_dtype, Expr a, Expr b) {
  Scalar result = scalar_apply(op, dtype, result_dtype, (Scalar[]){{.i = a->value}, {.i = b->value}});
  return result_dtype == TG_U64 && result.i < 0 ? NULL : expr_constant(a->pool, result.i);
}

Expr formula_apply(Graph *graph, Op op, tg_dtype dtype, tg_dtype result_dtype, const Expr *operands) {
  Expr a = operands[0], b = operands[op_traits[op].operand_count > 1];
  if (op == OP_WHERE) return expr_select(truth(a), b, operands[2]);
  if (expr_is_constant(a) && expr_is_constant(b)) return apply_to_constants(op, dtype, result_dtype, a, b);
  if (op == OP_CAST) return cast(graph, a, dtype, result_dtype);
  if (dtype == TG_BOOL) {
    Expr first = truth(a);
    return logic(op, first, truth(b));
  }
  switch (op) {
    case OP_MIN: return expr_min(a, b);
    case OP_MAX: return expr_max(a, b);
    case OP_EQUAL:
    case OP_LESS:
    case OP_LESS_EQUAL: return under_ceilings(graph, compare(op, a, b), a, b);
    default: return if_it_fits(graph, under_ceilings(graph, arithmetic(op, a, b), a, b), dtype);
  }
}
