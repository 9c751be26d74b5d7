#include "ops/primitives.h"

#include <math.h>

const OpTraits op_traits[OP_COUNT] = {
#define X(identifier, name, op_class, operands, dtypes, cost) \
  {name, CLASS_##op_class, operands, dtypes, cost},
    PRIMITIVES(X)
#undef X
};

static double apply_to_floats(Op op, double a, double b) {
  switch (op) {
    case OP_NEG: return -a;
    case OP_ABS: return fabs(a);
    case OP_FLOOR: return floor(a);
    case OP_CEIL: return ceil(a);
    case OP_ROUND: return rint(a);
    case OP_SQRT: return sqrt(a);
    case OP_EXP: return exp(a);
    case OP_LOG: return log(a);
    case OP_TANH: return tanh(a);
    case OP_ERF: return erf(a);
    case OP_SIN: return sin(a);
    case OP_COS: return cos(a);
    case OP_ADD: return a + b;
    case OP_SUB: return a - b;
    case OP_MUL: return a * b;
    case OP_DIV: return a / b;
    case OP_REM: return fmod(a, b);
    case OP_POW: return pow(a, b);
    case OP_MIN: return a < b || isnan(a) ? a : b;
    default: return a > b || isnan(a) ? a : b;
  }
}

static bool is_less(tg_dtype dtype, Scalar a, Scalar b) {
  if (dtype_is_float(dtype)) return a.f < b.f;
  return dtype_is_signed(dtype) ? a.i < b.i : a.u < b.u;
}

static bool is_equal(tg_dtype dtype, Scalar a, Scalar b) {
  return dtype_is_float(dtype) ? a.f == b.f : a.u == b.u;
}

static bool is_negative(tg_dtype dtype, Scalar a) { return dtype_is_signed(dtype) && a.i < 0; }

static uint64_t divide(tg_dtype dtype, Scalar a, Scalar b) {
  if (b.u == 0) return 0;
  if (!dtype_is_signed(dtype)) return a.u / b.u;
  return b.i == -1 ? -a.u : (uint64_t)(a.i / b.i);
}

static uint64_t power(tg_dtype dtype, Scalar base, Scalar exponent) {
  if (is_negative(dtype, exponent) && base.i != 1 && base.i != -1) return 0;
  uint64_t result = 1;
  for (uint64_t square = base.u, rest = exponent.u; rest; rest >>= 1, square *= square)
    if (rest & 1) result *= square;
  return result;
}

// Operands are widened to 64 bits, so a narrower type loses all its bits by a count of 64 at the latest.
static uint64_t shift_right(uint64_t bits, uint64_t count) { return count < 64 ? bits >> count : 0; }

static uint64_t apply_to_integers(Op op, tg_dtype dtype, Scalar a, Scalar b) {
  switch (op) {
    case OP_NEG: return -a.u;
    case OP_ABS: return is_negative(dtype, a) ? -a.u : a.u;
    case OP_NOT: return dtype == TG_BOOL ? !a.u : ~a.u;
    case OP_ADD: return a.u + b.u;
    case OP_SUB: return a.u - b.u;
    case OP_MUL: return a.u * b.u;
    case OP_DIV: return divide(dtype, a, b);
    case OP_REM: return b.u ? a.u - divide(dtype, a, b) * b.u : 0;
    case OP_POW: return power(dtype, a, b);
    case OP_MIN: return is_less(dtype, a, b) ? a.u : b.u;
    case OP_MAX: return is_less(dtype, a, b) ? b.u : a.u;
    case OP_AND: return a.u & b.u;
    case OP_OR: return a.u | b.u;
    case OP_XOR: return a.u ^ b.u;
    case OP_SHIFT_LEFT: return b.u < 64 ? a.u << b.u : 0;
    default: return is_negative(dtype, a) ? ~shift_right(~a.u, b.u) : shift_right(a.u, b.u);
  }
}

static Scalar reinterpret(Scalar value, tg_dtype from, tg_dtype to) {
  uint64_t element = 0;
  scalar_store(from, &element, value);
  return scalar_load(to, &element);
}

Scalar scalar_apply(Op op, tg_dtype dtype, tg_dtype result_dtype, const Scalar *operands) {
  Scalar a = operands[0], b = operands[op_traits[op].operand_count > 1];
  switch (op) {
    case OP_CAST: return scalar_cast(a, dtype, result_dtype);
    case OP_BITCAST: return reinterpret(a, dtype, result_dtype);
    case OP_WHERE: return a.u ? b : operands[2];
    case OP_EQUAL: return (Scalar){.u = is_equal(dtype, a, b)};
    case OP_LESS: return (Scalar){.u = is_less(dtype, a, b)};
    case OP_LESS_EQUAL: return (Scalar){.u = is_less(dtype, a, b) || is_equal(dtype, a, b)};
    default:
      if (dtype_is_float(dtype)) return scalar_narrow(dtype, (Scalar){.f = apply_to_floats(op, a.f, b.f)});
      return scalar_narrow(dtype, (Scalar){.u = apply_to_integers(op, dtype, a, b)});
  }
}

Scalar scalar_identity(Op combine, tg_dtype dtype) {
  if (combine == OP_MIN) return scalar_highest(dtype);
  if (combine == OP_MAX) return scalar_lowest(dtype);
  return scalar_cast((Scalar){.i = combine == OP_MUL}, TG_I64, dtype);
}
