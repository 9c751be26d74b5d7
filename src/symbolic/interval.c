// Interval arithmetic. Ends are computed in 128 bits and then saturate, which only ever widens them.
#include "symbolic/interval.h"

#include "base/integer.h"

typedef __int128 Wide;

// Stands for no bound. Far beyond 64 bits, yet a sum of EXPR_MAX_TERMS of them fits.
#define UNBOUNDED ((Wide)1 << 100)

static Wide low_of(Interval x) { return x.low == INT64_MIN ? -UNBOUNDED : x.low; }
static Wide high_of(Interval x) { return x.high == INT64_MAX ? UNBOUNDED : x.high; }
static bool is_unbounded(Wide x) { return x == UNBOUNDED || x == -UNBOUNDED; }
static int64_t saturate(Wide x) { return x < INT64_MIN ? INT64_MIN : x > INT64_MAX ? INT64_MAX : (int64_t)x; }

static Interval hull(Interval a, Interval b) {
  return (Interval){min_i64(a.low, b.low), max_i64(a.high, b.high)};
}

static Interval point(int64_t value) { return (Interval){value, value}; }

static Interval add(Interval a, Interval b) {
  return (Interval){saturate(low_of(a) + low_of(b)), saturate(high_of(a) + high_of(b))};
}

static Wide multiply_ends(Wide a, Wide b) {
  if (a == 0 || b == 0) return 0;
  if (is_unbounded(a) || is_unbounded(b)) return (a < 0) == (b < 0) ? UNBOUNDED : -UNBOUNDED;
  return a * b;
}

// For b >= 1.
static Wide divide_ends(Wide a, Wide b) {
  if (is_unbounded(a)) return a;
  if (is_unbounded(b)) return a < 0 ? -1 : 0;
  return floor_div((int64_t)a, (int64_t)b);
}

static Interval over_corners(Wide (*apply)(Wide, Wide), Interval a, Interval b) {
  Interval result = point(saturate(apply(low_of(a), low_of(b))));
  result = hull(result, point(saturate(apply(low_of(a), high_of(b)))));
  result = hull(result, point(saturate(apply(high_of(a), low_of(b)))));
  return hull(result, point(saturate(apply(high_of(a), high_of(b)))));
}

static Interval multiply(Interval a, Interval b) { return over_corners(multiply_ends, a, b); }
static Interval positive_part(Interval x) { return (Interval){max_i64(x.low, 1), max_i64(x.high, 1)}; }

static Interval of_sum(Expr e) {
  Interval sum = point(e->value);
  for (int i = 0; i < e->operand_count; i++)
    sum = add(sum, multiply(point(e->coefficients[i]), e->operands[i]->bounds));
  return sum;
}

static Interval of_product(Expr e) {
  Interval product = point(1);
  for (int i = 0; i < e->operand_count; i++) product = multiply(product, e->operands[i]->bounds);
  return product;
}

static Interval of_quotient(Interval a, Interval b, bool divisor_positive) {
  Interval quotient = over_corners(divide_ends, a, positive_part(b));
  if (divisor_positive) return quotient;
  if (b.low < 0) {
    Interval mirrored = positive_part(multiply(b, point(-1)));
    quotient = hull(quotient, over_corners(divide_ends, multiply(a, point(-1)), mirrored));
  }
  return hull(quotient, point(0));
}

static Interval of_remainder(Interval a, Interval b, bool divisor_positive) {
  Interval remainder = {0, max_i64(saturate(high_of(b) - 1), 0)};
  if (a.low >= 0) remainder.high = min_i64(remainder.high, a.high);
  if (!divisor_positive) remainder.low = min_i64(saturate(low_of(b) + 1), 0);
  return remainder;
}

Interval interval_below(Expr extent) {
  return (Interval){0, max_i64(saturate(high_of(extent->bounds) - 1), 0)};
}

Interval interval_of(Expr e) {
  Interval a = e->operand_count ? e->operands[0]->bounds : point(0),
           b = e->operand_count > 1 ? e->operands[1]->bounds : a;
  switch (e->kind) {
    case EXPR_CONSTANT: return point(e->value);
    case EXPR_SYMBOL: return e->bounds;
    case EXPR_INDEX: return interval_below(e->operands[0]);
    case EXPR_SUM: return of_sum(e);
    case EXPR_PRODUCT: return of_product(e);
    case EXPR_DIV: return of_quotient(a, b, e->divisor_positive);
    case EXPR_MOD: return of_remainder(a, b, e->divisor_positive);
    case EXPR_MIN: return (Interval){min_i64(a.low, b.low), min_i64(a.high, b.high)};
    case EXPR_MAX: return (Interval){max_i64(a.low, b.low), max_i64(a.high, b.high)};
    case EXPR_SELECT: return hull(e->operands[1]->bounds, e->operands[2]->bounds);
    case ANY_CONDITION: break;
  }
  return (Interval){0, 1};
}
