// Coefficients come lowest degree first. Those for f32 are minimax fits of the relative error, and those for
// f64 are Taylor's.
#include "jit/ir/math.h"

#include <float.h>
#include <math.h>

#include "base/integer.h"

// ln 2 in two parts, the first so short that its products with exponents are exact.
#define LN2_HIGH 0.693359375
#define LN2_LOW (M_LN2 - LN2_HIGH)
#define WIDE_LN2_HIGH 0x1.62e42feep-1
#define WIDE_LN2_LOW 0x1.a39ef35793c76p-33

enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127, WIDE_MANTISSA_BITS = 52, WIDE_EXPONENT_BIAS = 1023 };

typedef struct {
  int count;
  double coefficients[12];
} Polynomial;

// Coefficient i is sign^i / (first + step * i)!.
static Polynomial inverse_factorials(int count, int first, int step, int sign) {
  Polynomial p = {.count = count};
  double factorial = 1;
  for (int i = 0, n = 1; i < count; i++) {
    while (n < first + step * i) factorial *= ++n;
    p.coefficients[i] = (i % 2 ? sign : 1) / factorial;
  }
  return p;
}

static Value polynomial(Function *f, Value x, const Polynomial *p) {
  Value sum = ir_like(f, x, p->coefficients[p->count - 1]);
  for (int i = p->count - 2; i >= 0; i--) sum = ir_fma(f, sum, x, ir_like(f, x, p->coefficients[i]));
  return sum;
}

// The same with half as long a chain of dependent steps.
static Value polynomial_by_pairs(Function *f, Value x, const Polynomial *p) {
  Value square = ir_mul(f, x, x), sum = NULL;
  for (int i = (p->count - 1) / 2 * 2; i >= 0; i -= 2) {
    Value pair = ir_like(f, x, p->coefficients[i]);
    if (i + 1 < p->count) pair = ir_fma(f, ir_like(f, x, p->coefficients[i + 1]), x, pair);
    sum = sum ? ir_fma(f, sum, square, pair) : pair;
  }
  return sum;
}

// NaN passes through.
static Value clamp(Function *f, Value x, double low, double high) {
  return ir_min(f, ir_like(f, x, high), ir_max(f, ir_like(f, x, low), x));
}

static Value shift(Function *f, IrOp direction, Value x, int count) {
  return ir_binary(f, direction, x, ir_bits_like(f, x, count));
}

static Value power_of_two(Function *f, Value biased_exponent) {
  bool is_wide = biased_exponent->type.dtype == TG_U64;
  return ir_bitcast(f, shift(f, IR_SHIFT_LEFT, biased_exponent, is_wide ? WIDE_MANTISSA_BITS : MANTISSA_BITS),
                    is_wide ? TG_F64 : TG_F32);
}

// large + medium + small, where the rounding of the first sum is not lost. `large` is the largest, or 0.
static Value careful_sum(Function *f, Value large, Value medium, Value small) {
  Value sum = ir_add(f, large, medium), lost = ir_add(f, ir_sub(f, large, sum), medium);
  return ir_add(f, sum, ir_add(f, lost, small));
}

// `x`, negated where `other` has its sign bit set.
static Value times_sign_of(Function *f, Value x, Value other) {
  tg_dtype bits = x->type.dtype == TG_F32 ? TG_U32 : TG_U64;
  Value sign = ir_and(f, ir_bitcast(f, other, bits), ir_bitcast(f, ir_like(f, x, -0.0), bits));
  return ir_bitcast(f, ir_binary(f, IR_XOR, ir_bitcast(f, x, bits), sign), x->type.dtype);
}

// `easy`, but for the lanes that are hard, which libm's function takes in a branch that is seldom entered.
static Value or_by_lanes(Function *f, Value easy, Value is_hard, const char *name, Value a, Value b) {
  Value result = ir_variable_from(f, easy);
  ir_if(f, ir_any(f, is_hard));
  ir_set(f, result, ir_select(f, is_hard, math_by_lanes(f, name, a, b), easy));
  ir_end_if(f);
  return ir_get(f, result);
}

// exp(x) = 2^n * exp(r), where |r| <= ln(2) / 2.
static Value narrow_exp(Function *f, Value x) {
  static const Polynomial tail = {5, {0.499999934, 0.1666652, 0.0416683958, 0.00836879674, 0.00138144332}};
  // Adding this rounds to an integer, and leaves n + 2 * bias in the low bits.
  const double rounder = 0x1.8p23 + 2 * EXPONENT_BIAS;
  // At the lower limit a factor below is exactly 0, so masked scores cost no slow denormal.
  x = clamp(f, x, -176, 89);
  Value rounded = ir_fma(f, x, ir_like(f, x, M_LOG2E), ir_like(f, x, rounder));
  Value n = ir_sub(f, rounded, ir_like(f, x, rounder));
  Value r = ir_fma(f, n, ir_like(f, x, -LN2_LOW), ir_fma(f, n, ir_like(f, x, -LN2_HIGH), x));
  // 2^n in two factors, so that denormal results and overflow come out right.
  Value exponents = ir_bitcast(f, rounded, TG_U32), half = shift(f, IR_SHIFT_RIGHT, exponents, 1);
  Value excess = ir_fma(f, polynomial_by_pairs(f, r, &tail), ir_mul(f, r, r), r),
        factor = power_of_two(f, half);
  Value scaled = ir_fma(f, excess, factor, factor);
  return ir_mul(f, scaled, power_of_two(f, ir_sub(f, exponents, half)));
}

// The same reduction in f64: exp(x) = 2^n * (1 + high + small).
typedef struct {
  Value exponents;  // n + 2 * bias, in the low bits
  Value high, small;
} Exponential;

static Exponential reduce_exponential(Function *f, Value x) {
  const Polynomial tail = inverse_factorials(12, 2, 1, 1);
  const double rounder = 0x1.8p52 + 2 * WIDE_EXPONENT_BIAS;
  Value rounded = ir_fma(f, x, ir_like(f, x, M_LOG2E), ir_like(f, x, rounder));
  Value n = ir_sub(f, rounded, ir_like(f, x, rounder));
  Value high = ir_fma(f, n, ir_like(f, x, -WIDE_LN2_HIGH), x),
        low = ir_mul(f, n, ir_like(f, x, -WIDE_LN2_LOW));
  Value r = ir_add(f, high, low), small = ir_fma(f, polynomial_by_pairs(f, r, &tail), ir_mul(f, r, r), low);
  return (Exponential){ir_bitcast(f, rounded, TG_U64), high, small};
}

static Value wide_exp(Function *f, Value x) {
  Exponential e = reduce_exponential(f, clamp(f, x, -1418, 710));
  Value half = shift(f, IR_SHIFT_RIGHT, e.exponents, 1);
  Value scaled = ir_mul(f, careful_sum(f, ir_like(f, x, 1), e.high, e.small), power_of_two(f, half));
  return ir_mul(f, scaled, power_of_two(f, ir_sub(f, e.exponents, half)));
}

Value math_exp(Function *f, Value x) { return x->type.dtype == TG_F32 ? narrow_exp(f, x) : wide_exp(f, x); }

// log(x) = e * ln 2 + log(1 + m), where sqrt(1/2) <= 1 + m < sqrt(2).
static Value narrow_log(Function *f, Value x) {
  static const Polynomial tail = {9,
                                  {-0.499999883, 0.333333256, -0.250015865, 0.20001986, -0.166090003,
                                   0.141815207, -0.132433978, 0.129066991, -0.0762360916}};
  enum { SQRT_HALF_BITS = 0x3f3504f3 };
  Value is_denormal = ir_less(f, x, ir_like(f, x, FLT_MIN));
  Value bits = ir_bitcast(f, ir_select(f, is_denormal, ir_mul(f, x, ir_like(f, x, 0x1p23)), x), TG_I32);
  Value exponent = shift(f, IR_SHIFT_RIGHT, ir_plus(f, bits, -SQRT_HALF_BITS), MANTISSA_BITS);
  Value mantissa = ir_bitcast(f, ir_sub(f, bits, shift(f, IR_SHIFT_LEFT, exponent, MANTISSA_BITS)), TG_F32);
  Value e = ir_convert(f, ir_select(f, is_denormal, ir_plus(f, exponent, -MANTISSA_BITS), exponent), TG_F32);
  Value m = ir_sub(f, mantissa, ir_like(f, x, 1));
  Value small = ir_fma(f, ir_mul(f, m, m), polynomial(f, m, &tail), ir_mul(f, e, ir_like(f, x, LN2_LOW)));
  return ir_fma(f, e, ir_like(f, x, LN2_HIGH), ir_add(f, m, small));
}

// The same, with log(1 + m) = 2 atanh(s) = m - h + s * (h + 2 s^2 / 3 + 2 s^4 / 5 + ...), where s = m / (2 +
// m) and h = m^2 / 2. Not every processor has signed shifts and conversions of 64-bit lanes, so it does
// without.
static Value wide_log(Function *f, Value x) {
  static const Polynomial tail = {
      10, {2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21}};
  const int64_t one_bits = 0x3ff0000000000000, sqrt_half_bits = 0x3fe6a09e667f3bcd,
                large_bits = 0x4330000000000000;
  const double large = 0x1p52, bias = large + WIDE_EXPONENT_BIAS;
  Value is_denormal = ir_less(f, x, ir_like(f, x, DBL_MIN));
  Value bits = ir_bitcast(f, ir_select(f, is_denormal, ir_mul(f, x, ir_like(f, x, large)), x), TG_U64);
  Value exponent = shift(f, IR_SHIFT_RIGHT, ir_plus(f, bits, one_bits - sqrt_half_bits), WIDE_MANTISSA_BITS);
  Value mantissa =
      ir_sub(f, ir_plus(f, bits, one_bits), shift(f, IR_SHIFT_LEFT, exponent, WIDE_MANTISSA_BITS));
  Value e = ir_sub(f, ir_bitcast(f, ir_plus(f, exponent, large_bits), TG_F64),
                   ir_select(f, is_denormal, ir_like(f, x, bias + WIDE_MANTISSA_BITS), ir_like(f, x, bias)));
  Value m = ir_sub(f, ir_bitcast(f, mantissa, TG_F64), ir_like(f, x, 1));
  Value s = ir_binary(f, IR_DIV, m, ir_add(f, m, ir_like(f, x, 2))), square = ir_mul(f, s, s);
  Value h = ir_mul(f, ir_mul(f, m, m), ir_like(f, x, 0.5));
  Value series = ir_fma(f, polynomial_by_pairs(f, square, &tail), square, h);
  Value small = ir_sub(f, ir_fma(f, s, series, ir_mul(f, e, ir_like(f, x, WIDE_LN2_LOW))), h);
  return careful_sum(f, ir_mul(f, e, ir_like(f, x, WIDE_LN2_HIGH)), m, small);
}

Value math_log(Function *f, Value x) {
  Value result = x->type.dtype == TG_F32 ? narrow_log(f, x) : wide_log(f, x);
  Value zero = ir_like(f, x, 0), infinity = ir_like(f, x, INFINITY);
  Value outside = ir_select(f, ir_equal(f, x, zero), ir_like(f, x, -INFINITY), ir_like(f, x, NAN));
  return ir_select(f, ir_less(f, zero, x), ir_select(f, ir_less(f, x, infinity), result, infinity), outside);
}

// x * p(x^2) / q(x^2), for an odd function that reaches 1 before `limit`.
static Value saturating(Function *f, Value x, double limit, const Polynomial *p, const Polynomial *q) {
  x = clamp(f, x, -limit, limit);
  Value square = ir_mul(f, x, x);
  return clamp(f, ir_binary(f, IR_DIV, ir_mul(f, x, polynomial(f, square, p)), polynomial(f, square, q)), -1,
               1);
}

// e / (e + 2), where e = exp(2 |x|) - 1.
static Value wide_tanh(Function *f, Value x) {
  Value size = ir_min(f, ir_like(f, x, 20), ir_unary(f, IR_ABS, x));
  Exponential parts = reduce_exponential(f, ir_add(f, size, size));
  Value power = power_of_two(f, ir_plus(f, parts.exponents, -WIDE_EXPONENT_BIAS));
  Value e = careful_sum(f, ir_sub(f, power, ir_like(f, x, 1)), ir_mul(f, power, parts.high),
                        ir_mul(f, power, parts.small));
  return times_sign_of(f, ir_binary(f, IR_DIV, e, ir_add(f, e, ir_like(f, x, 2))), x);
}

Value math_tanh(Function *f, Value x) {
  if (x->type.dtype == TG_F64) return wide_tanh(f, x);
  static const Polynomial p = {5, {1, 0.133797174, 0.0034940339, 2.05834716e-05, 1.33190604e-08}};
  static const Polynomial q = {5, {1, 0.467130326, 0.0258710706, 0.000328309182, 7.76201435e-07}};
  return saturating(f, x, 10, &p, &q);
}

Value math_erf(Function *f, Value x) {
  if (x->type.dtype == TG_F64) return math_by_lanes(f, "erf", x, NULL);
  static const Polynomial p = {
      6, {1.12837915, 0.190407347, 0.0527488449, 0.00376565636, 0.000284883892, 2.05008404e-06}};
  static const Polynomial q = {6, {1, 0.502076859, 0.114109481, 0.014969295, 0.0011625456, 3.80917428e-05}};
  return saturating(f, x, 4.5, &p, &q);
}

// Where f32 cannot borrow digits from f64, the device's own functions serve.
static bool has_doubles(const Function *f) { return f->extensions & EXTENSION_DOUBLES; }

// sin(x + half_turns * pi) = (-1)^n * sin(r), where r = x - (n - half_turns) * pi, all in f64.
static Value narrow_sine(Function *f, Value x, double half_turns, const char *name) {
  static const Polynomial tail = {6,
                                  {1, -0.16666666631802668, 0.0083333313264407748, -0.00019840894470232216,
                                   2.752663686085149e-06, -2.3909552306449085e-08}};
  if (!has_doubles(f)) return math_by_lanes(f, name, x, NULL);
  // The first part of pi has 31 bits, so its product with n is exact below this size.
  const double largest = 0x1p20, pi_high = 0x1.921fb544p1, pi_low = 0x1.0b4611a626331p-33, rounder = 0x1.8p52;
  Value wide = ir_convert(f, x, TG_F64);
  Value turns = ir_fma(f, wide, ir_like(f, wide, M_1_PI), ir_like(f, wide, half_turns));
  Value rounded = ir_add(f, turns, ir_like(f, wide, rounder));
  Value n = ir_sub(f, ir_sub(f, rounded, ir_like(f, wide, rounder)), ir_like(f, wide, half_turns));
  Value r = ir_sub(f, ir_sub(f, wide, ir_mul(f, n, ir_like(f, wide, pi_high))),
                   ir_mul(f, n, ir_like(f, wide, pi_low)));
  Value magnitude = ir_bitcast(f, ir_mul(f, r, polynomial(f, ir_mul(f, r, r), &tail)), TG_U64);
  Value sign = shift(f, IR_SHIFT_LEFT, ir_bitcast(f, rounded, TG_U64), 63);
  Value near = ir_convert(f, ir_bitcast(f, ir_binary(f, IR_XOR, magnitude, sign), TG_F64), TG_F32);
  return or_by_lanes(f, near, ir_less(f, ir_like(f, x, largest), ir_unary(f, IR_ABS, x)), name, x, NULL);
}

// Of an angle of at most pi / 4, which is high + low.
static Value small_sine_or_cosine(Function *f, Value high, Value low, Value wants_sine) {
  const Polynomial odd = inverse_factorials(8, 3, 2, -1), even = inverse_factorials(7, 4, 2, -1);
  Value square = ir_mul(f, high, high), fall = ir_mul(f, square, ir_like(f, high, -0.5));
  Value cubic = ir_mul(f, ir_mul(f, high, square), polynomial(f, square, &odd));
  Value quartic = ir_mul(f, ir_mul(f, square, square), polynomial(f, square, &even));
  return ir_select(f, wants_sine, ir_add(f, high, ir_sub(f, ir_fma(f, low, fall, low), cubic)),
                   careful_sum(f, ir_like(f, high, 1), fall, ir_sub(f, quartic, ir_mul(f, high, low))));
}

// sin(|x| + quarters * pi / 2), from r = |x| - n * pi / 2 in two parts. Where nearly all of x cancels, three
// parts of pi are too few.
static Value wide_sine(Function *f, Value x, int quarters, const char *name) {
  const double largest = 0x1p20, parts[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2e037073p-69};
  Value size = ir_unary(f, IR_ABS, x), rounder = ir_like(f, x, 0x1.8p52 + quarters);
  Value rounded = ir_fma(f, size, ir_like(f, x, M_2_PI), rounder), n = ir_sub(f, rounded, rounder);
  Value first = ir_fma(f, n, ir_like(f, x, -parts[0]), size), second = ir_mul(f, n, ir_like(f, x, -parts[1]));
  Value r = ir_add(f, first, second);
  Value rest = ir_fma(f, n, ir_like(f, x, -parts[2]), ir_add(f, ir_sub(f, first, r), second));
  Value high = ir_add(f, r, rest), low = ir_add(f, ir_sub(f, r, high), rest);
  Value bits = ir_bitcast(f, rounded, TG_U64);
  Value is_even = ir_equal(f, ir_and(f, bits, ir_bits_like(f, bits, 1)), ir_bits_like(f, bits, 0));
  Value near =
      times_sign_of(f, small_sine_or_cosine(f, high, low, is_even), shift(f, IR_SHIFT_LEFT, bits, 62));
  Value cancels = ir_less(f, ir_mul(f, ir_unary(f, IR_ABS, high), ir_like(f, x, 0x1p40)), size);
  return or_by_lanes(f, quarters ? near : times_sign_of(f, near, x),
                     ir_or(f, cancels, ir_less(f, ir_like(f, x, largest), size)), name, x, NULL);
}

Value math_sin(Function *f, Value x) {
  return x->type.dtype == TG_F32 ? narrow_sine(f, x, 0, "sin") : wide_sine(f, x, 0, "sin");
}

Value math_cos(Function *f, Value x) {
  return x->type.dtype == TG_F32 ? narrow_sine(f, x, 0.5, "cos") : wide_sine(f, x, 1, "cos");
}

// In f64, exp(y * log(x)) has digits to spare.
Value math_pow(Function *f, Value x, Value y) {
  if (x->type.dtype == TG_F64 || !has_doubles(f)) return math_by_lanes(f, "pow", x, y);
  Value exponent = ir_mul(f, ir_convert(f, y, TG_F64), math_log(f, ir_convert(f, x, TG_F64)));
  Value power = ir_convert(f, wide_exp(f, exponent), TG_F32), bits = ir_bitcast(f, x, TG_I32);
  Value is_hard = ir_or(f, ir_less(f, bits, ir_bits_like(f, bits, 0)), ir_not(f, ir_equal(f, power, power)));
  return or_by_lanes(f, power, is_hard, "pow", x, y);
}

// In f64, a quotient of up to 24 bits and its product with the divisor are exact.
Value math_fmod(Function *f, Value x, Value y) {
  if (x->type.dtype == TG_F64 || !has_doubles(f)) return math_by_lanes(f, "fmod", x, y);
  Value a = ir_convert(f, ir_unary(f, IR_ABS, x), TG_F64), b = ir_convert(f, ir_unary(f, IR_ABS, y), TG_F64);
  Value quotient = ir_unary(f, IR_FLOOR, ir_binary(f, IR_DIV, a, b)),
        rest = ir_sub(f, a, ir_mul(f, quotient, b));
  Value is_easy = ir_and(f, ir_less(f, quotient, ir_like(f, a, 0x1p24)), ir_equal(f, rest, rest));
  return or_by_lanes(f, times_sign_of(f, ir_convert(f, rest, TG_F32), x), ir_not(f, is_easy), "fmod", x, y);
}

// Whole quarter turns come off exactly, which leaves an angle of at most pi / 4.
void math_turn(Function *f, Value part, Value whole, tg_dtype dtype, Value *cosine, Value *sine) {
  int terms = dtype == TG_F32 ? 6 : 9;
  const Polynomial even = inverse_factorials(terms, 0, 2, -1), odd = inverse_factorials(terms, 1, 2, -1);
  Value quarter = ir_mul(f, whole, ir_like(f, whole, 0.25)), rounder = ir_like(f, part, 0x1.8p52);
  Value rounded = ir_fma(f, part, ir_binary(f, IR_DIV, ir_like(f, whole, 1), quarter), rounder);
  Value rest = ir_sub(f, part, ir_mul(f, ir_sub(f, rounded, rounder), quarter));
  Value angle = ir_mul(f, rest, ir_binary(f, IR_DIV, ir_like(f, whole, M_PI_2), quarter));
  Value square = ir_mul(f, angle, angle), quarters = ir_bitcast(f, rounded, TG_U64);
  Value x = polynomial(f, square, &even), y = ir_mul(f, angle, polynomial(f, square, &odd));
  for (int turns = 1; turns <= 2; turns++) {
    Value stays =
        ir_equal(f, ir_and(f, quarters, ir_bits_like(f, quarters, turns)), ir_bits_like(f, quarters, 0));
    Value turned_x = ir_unary(f, IR_NEG, turns == 1 ? y : x),
          turned_y = turns == 1 ? x : ir_unary(f, IR_NEG, y);
    x = ir_select(f, stays, x, turned_x);
    y = ir_select(f, stays, y, turned_y);
  }
  *cosine = ir_convert(f, x, dtype);
  *sine = ir_convert(f, y, dtype);
}

Value math_by_lanes(Function *f, const char *name, Value a, Value b) {
  // OpenCL's own functions may be several places off.
  if (a->type.dtype == TG_F32 && f->work_items && has_doubles(f))
    return ir_convert(
        f, math_by_lanes(f, name, ir_convert(f, a, TG_F64), b ? ir_convert(f, b, TG_F64) : NULL), TG_F32);
  if (a->type.dtype == TG_F32) name = arena_format(f->arena, "%sf", name);
  int lanes = max_int(a->type.lanes, b ? b->type.lanes : 1);
  if (lanes == 1) return ir_libm(f, name, a, b);
  Value result = ir_variable_from(f, ir_splat(f, a, lanes));
  Value lane = ir_loop(f, ir_index(f, 0), ir_index(f, lanes));
  Value element = ir_libm(f, name, ir_extract(f, a, lane), b ? ir_extract(f, b, lane) : NULL);
  ir_set(f, result, ir_insert(f, ir_get(f, result), lane, element));
  ir_next(f);
  return ir_get(f, result);
}
