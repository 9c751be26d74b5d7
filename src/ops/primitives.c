#include "ops/primitives.h"

#include <math.h>

#include "base/error.h"

const OpTraits op_traits[OP_COUNT] = {
#define X(identifier, name, op_class, operands, dtypes, cost) \
  {name, CLASS_##op_class, operands, dtypes, cost},
    PRIMITIVES(X)
#undef X
};

void raise_misplaced(Op op) { raise_error(TG_ERROR_INTERNAL, "'%s' is out of place", op_traits[op].name); }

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

static uint64_t left_over(tg_dtype dtype, Scalar a, Scalar b) {
  return b.u ? a.u - divide(dtype, a, b) * b.u : 0;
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

static Scalar real(tg_dtype dtype, double value) { return scalar_narrow(dtype, (Scalar){.f = value}); }
static Scalar whole(tg_dtype dtype, uint64_t value) { return scalar_narrow(dtype, (Scalar){.u = value}); }

static Scalar reinterpret(Scalar value, tg_dtype from, tg_dtype to) {
  uint64_t element = 0;
  scalar_store(from, &element, value);
  return scalar_load(to, &element);
}

Scalar scalar_apply(Op op, tg_dtype dtype, tg_dtype result_dtype, const Scalar *operands) {
  Scalar a = operands[0], b = operands[op_traits[op].operand_count > 1];
  bool is_float = dtype_is_float(dtype);
  switch (op) {
    case OP_CAST: return scalar_cast(a, dtype, result_dtype);
    case OP_BITCAST: return reinterpret(a, dtype, result_dtype);
    case OP_NEG: return is_float ? real(dtype, -a.f) : whole(dtype, -a.u);
    case OP_ABS: return is_float ? real(dtype, fabs(a.f)) : whole(dtype, is_negative(dtype, a) ? -a.u : a.u);
    case OP_NOT: return whole(dtype, dtype == TG_BOOL ? !a.u : ~a.u);
    case OP_FLOOR: return real(dtype, floor(a.f));
    case OP_CEIL: return real(dtype, ceil(a.f));
    case OP_ROUND: return real(dtype, rint(a.f));
    case OP_SQRT: return real(dtype, sqrt(a.f));
    case OP_EXP: return real(dtype, exp(a.f));
    case OP_LOG: return real(dtype, log(a.f));
    case OP_TANH: return real(dtype, tanh(a.f));
    case OP_ERF: return real(dtype, erf(a.f));
    case OP_SIN: return real(dtype, sin(a.f));
    case OP_COS: return real(dtype, cos(a.f));
    case OP_ADD: return is_float ? real(dtype, a.f + b.f) : whole(dtype, a.u + b.u);
    case OP_SUB: return is_float ? real(dtype, a.f - b.f) : whole(dtype, a.u - b.u);
    case OP_MUL: return is_float ? real(dtype, a.f * b.f) : whole(dtype, a.u * b.u);
    case OP_DIV: return is_float ? real(dtype, a.f / b.f) : whole(dtype, divide(dtype, a, b));
    case OP_REM: return is_float ? real(dtype, fmod(a.f, b.f)) : whole(dtype, left_over(dtype, a, b));
    case OP_POW: return is_float ? real(dtype, pow(a.f, b.f)) : whole(dtype, power(dtype, a, b));
    case OP_MIN: return scalar_narrow(dtype, is_less(dtype, a, b) || (is_float && isnan(a.f)) ? a : b);
    case OP_MAX: return scalar_narrow(dtype, is_less(dtype, b, a) || (is_float && isnan(a.f)) ? a : b);
    case OP_AND: return whole(dtype, a.u & b.u);
    case OP_OR: return whole(dtype, a.u | b.u);
    case OP_XOR: return whole(dtype, a.u ^ b.u);
    case OP_SHIFT_LEFT: return whole(dtype, b.u < 64 ? a.u << b.u : 0);
    case OP_SHIFT_RIGHT:
      return whole(dtype, is_negative(dtype, a) ? ~shift_right(~a.u, b.u) : shift_right(a.u, b.u));
    case OP_EQUAL: return (Scalar){.u = is_equal(dtype, a, b)};
    case OP_LESS: return (Scalar){.u = is_less(dtype, a, b)};
    case OP_LESS_EQUAL: return (Scalar){.u = is_less(dtype, a, b) || is_equal(dtype, a, b)};
    case OP_WHERE: return a.u ? b : operands[2];
    case ANY_BUT_ELEMENTWISE: break;
  }
  raise_misplaced(op);
}

Scalar scalar_identity(Op combine, tg_dtype dtype) {
  if (combine == OP_MIN) return scalar_highest(dtype);
  if (combine == OP_MAX) return scalar_lowest(dtype);
  return scalar_cast((Scalar){.i = combine == OP_MUL}, TG_I64, dtype);
}
