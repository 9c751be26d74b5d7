#include "jit/ir/elementwise.h"

#include <math.h>

#include "base/integer.h"
#include "jit/ir/math.h"

static Value with_constant(Function *f, IrOp op, Value x, int64_t constant) {
  return ir_binary(f, op, x, ir_bits_like(f, x, constant));
}

static Value is_nan(Function *f, Value x) { return ir_not(f, ir_equal(f, x, x)); }

// ---- Half floats, by integer arithmetic where the target has nothing better ----

enum { F32_INFINITY = 0x7f800000, F16_INFINITY = 0x7c00, F16_SIGN = 0x8000, F16_DROPPED_BITS = 13 };

static Value drop_bits_rounding_to_even(Function *f, Value bits, int count) {
  Value is_odd = with_constant(f, IR_AND, with_constant(f, IR_SHIFT_RIGHT, bits, count), 1);
  return with_constant(f, IR_SHIFT_RIGHT, ir_add(f, ir_plus(f, bits, (1 << (count - 1)) - 1), is_odd), count);
}

// A NaN keeps the top of its fraction, so that moving halves changes no bit. Zeros there would mean infinity.
static Value nan_fraction(Function *f, Value bits, int width) {
  Value top = with_constant(f, IR_AND, with_constant(f, IR_SHIFT_RIGHT, bits, 23 - width), (1 << width) - 1);
  return ir_select(f, with_constant(f, IR_EQUAL, top, 0), ir_bits_like(f, top, 1 << (width - 1)), top);
}

static Value encode_bf16(Function *f, Value x) {
  Value bits = ir_bitcast(f, x, TG_U32);
  Value nan = ir_or(f, with_constant(f, IR_SHIFT_RIGHT, bits, 16), nan_fraction(f, bits, 7));
  return ir_select(f, is_nan(f, x), nan, drop_bits_rounding_to_even(f, bits, 16));
}

static bool converts_halves(const Function *f, Value x) {
  return (f->extensions & EXTENSION_HALVES) && x->type.lanes > 1;
}

// Of a number that is not negative.
static Value encode_f16_size(Function *f, Value size) {
  if (converts_halves(f, size)) return ir_convert(f, ir_narrow_half(f, size), TG_U32);
  Value bits = ir_bitcast(f, size, TG_U32);
  Value normal = drop_bits_rounding_to_even(f, ir_plus(f, bits, -((127 - 15) << 23)), F16_DROPPED_BITS);
  // The last place of 1/2 is that of a denormal f16, so adding it does the rounding.
  Value denormal = ir_plus(f, ir_bitcast(f, ir_add(f, size, ir_like(f, size, 0.5)), TG_U32), -(126 << 23));
  return ir_select(f, ir_less(f, size, ir_like(f, size, 0x1p-14)), denormal,
                   with_constant(f, IR_MIN, normal, F16_INFINITY));
}

static Value encode_any_f16(Function *f, Value x) {
  Value bits = ir_bitcast(f, x, TG_U32), number = encode_f16_size(f, ir_unary(f, IR_ABS, x));
  Value sign = with_constant(f, IR_AND, with_constant(f, IR_SHIFT_RIGHT, bits, 16), F16_SIGN);
  Value nan = with_constant(f, IR_OR, nan_fraction(f, bits, 10), F16_INFINITY);
  return ir_or(f, sign, ir_select(f, is_nan(f, x), nan, number));
}

// The processor's conversion would make a signalling NaN quiet.
static Value encode_f16(Function *f, Value x) {
  if (!converts_halves(f, x)) return encode_any_f16(f, x);
  Value bits = ir_variable_from(f, ir_narrow_half(f, x));
  ir_if(f, ir_any(f, is_nan(f, x)));
  ir_set(f, bits, ir_convert(f, encode_any_f16(f, x), TG_U16));
  ir_end_if(f);
  return ir_get(f, bits);
}

static Value decode_f16(Function *f, Value bits) {
  Value size = with_constant(f, IR_AND, bits, F16_SIGN - 1),
        moved = with_constant(f, IR_SHIFT_LEFT, size, F16_DROPPED_BITS);
  Value unscaled = ir_bitcast(f, moved, TG_F32);
  Value finite = ir_bitcast(f, ir_mul(f, unscaled, ir_like(f, unscaled, 0x1p112)), TG_U32);
  Value number = ir_select(f, with_constant(f, IR_LESS, size, F16_INFINITY), finite,
                           with_constant(f, IR_OR, moved, F32_INFINITY));
  return ir_or(f, number, with_constant(f, IR_SHIFT_LEFT, with_constant(f, IR_AND, bits, F16_SIGN), 16));
}

Value decode_element(Function *f, Value stored, tg_dtype dtype) {
  if (!dtype_is_half(dtype)) return ir_convert(f, stored, dtype);
  Value bits = ir_convert(f, stored, TG_U32);
  return ir_bitcast(f, dtype == TG_F16 ? decode_f16(f, bits) : with_constant(f, IR_SHIFT_LEFT, bits, 16),
                    TG_F32);
}

Value decode_number(Function *f, Value stored, tg_dtype dtype) {
  if (dtype == TG_F16 && (f->extensions & EXTENSION_HALVES)) return ir_widen_half(f, stored);
  return decode_element(f, stored, dtype);
}

Value encode_element(Function *f, Value x, tg_dtype dtype) {
  if (dtype_is_half(dtype)) x = dtype == TG_F16 ? encode_f16(f, x) : encode_bf16(f, x);
  return ir_convert(f, x, dtype_in_memory(dtype));
}

static Value round_to_dtype(Function *f, Value x, tg_dtype dtype) {
  if (dtype == TG_F16 && converts_halves(f, x))
    return ir_select(f, is_nan(f, x), x, ir_widen_half(f, ir_narrow_half(f, x)));
  return dtype_is_half(dtype) ? decode_element(f, encode_element(f, x, dtype), dtype) : x;
}

// ---- Integers ----

static Value integer_abs(Function *f, Value x) {
  return dtype_is_signed(x->type.dtype) ? ir_max(f, x, ir_sub(f, ir_bits_like(f, x, 0), x)) : x;
}

// No CPU divides vectors of integers. Up to 32 bits, a quotient in f64 has the same whole part.
static Value divide_in_lanes(Function *f, IrOp op, Value a, Value b) {
  if (b->op == IR_CONSTANT || dtype_bytes(a->type.dtype) > 4 || max_int(a->type.lanes, b->type.lanes) == 1 ||
      f->work_items)
    return ir_binary(f, op, a, b);
  Value exact = ir_binary(f, IR_DIV, ir_convert(f, a, TG_F64), ir_convert(f, b, TG_F64));
  Value quotient = ir_convert(f, exact, a->type.dtype);
  return op == IR_DIV ? quotient : ir_sub(f, a, ir_mul(f, quotient, b));
}

// Dividing by 0, or the lowest value by -1, would trap.
static Value integer_division(Function *f, IrOp op, Value a, Value b) {
  Value zero = ir_bits_like(f, a, 0), by_zero = with_constant(f, IR_EQUAL, b, 0);
  Value by_minus_one =
      dtype_is_signed(b->type.dtype) ? with_constant(f, IR_EQUAL, b, -1) : ir_bits_like(f, by_zero, 0);
  Value result =
      divide_in_lanes(f, op, a, ir_select(f, ir_or(f, by_zero, by_minus_one), ir_bits_like(f, b, 1), b));
  if (op == IR_REM) return result;
  return ir_select(f, by_zero, zero, ir_select(f, by_minus_one, ir_sub(f, zero, a), result));
}

static Value integer_shift(Function *f, IrOp op, Value x, Value count) {
  int width = 8 * dtype_bytes(x->type.dtype);
  Value fits =
      ir_and(f, ir_at_most(f, ir_bits_like(f, count, 0), count), with_constant(f, IR_LESS, count, width));
  Value shifted = ir_binary(f, op, x, ir_select(f, fits, count, ir_bits_like(f, count, width - 1)));
  bool keeps_sign = op == IR_SHIFT_RIGHT && dtype_is_signed(x->type.dtype);
  return keeps_sign ? shifted : ir_select(f, fits, shifted, ir_bits_like(f, x, 0));
}

// By squaring. To a negative power, only 1 and -1 give anything but 0.
static Value integer_power(Function *f, Value base, Value exponent) {
  base = ir_splat(f, base, max_int(base->type.lanes, exponent->type.lanes));
  Value power = ir_variable_from(f, ir_bits_like(f, base, 1)), square = ir_variable_from(f, base);
  Value place = ir_loop(f, ir_index(f, 0), ir_index(f, 8 * (int64_t)dtype_bytes(base->type.dtype)));
  Value digit = with_constant(
      f, IR_AND, ir_binary(f, IR_SHIFT_RIGHT, exponent, ir_convert(f, place, base->type.dtype)), 1);
  Value factor = ir_get(f, square), so_far = ir_get(f, power);
  ir_set(f, power, ir_select(f, with_constant(f, IR_EQUAL, digit, 0), so_far, ir_mul(f, so_far, factor)));
  ir_set(f, square, ir_mul(f, factor, factor));
  ir_next(f);
  Value vanishes = ir_and(f, with_constant(f, IR_LESS, exponent, 0),
                          ir_not(f, with_constant(f, IR_EQUAL, integer_abs(f, base), 1)));
  return ir_select(f, vanishes, ir_bits_like(f, base, 0), ir_get(f, power));
}

// ---- Floats ----

static bool is_never_nan(Value x) {
  return !dtype_is_float(x->type.dtype) || (x->op == IR_CONSTANT && !isnan(x->immediate.f));
}

// The IR's minimum and maximum pass on a NaN in their second operand only.
static Value extremum(Function *f, IrOp op, Value a, Value b) {
  if (is_never_nan(a)) return ir_binary(f, op, a, b);
  Value result = ir_binary(f, op, b, a);
  return is_never_nan(b) ? result : ir_select(f, is_nan(f, b), b, result);
}

Value emit_combine(Function *f, Op combine, Value total, Value x) {
  if (total->type.dtype == TG_BOOL)
    return combine == OP_ADD || combine == OP_MAX ? ir_or(f, total, x) : ir_and(f, total, x);
  if (combine == OP_ADD || combine == OP_MUL)
    return ir_binary(f, combine == OP_ADD ? IR_ADD : IR_MUL, total, x);
  return extremum(f, combine == OP_MIN ? IR_MIN : IR_MAX, total, x);
}

Value emit_elementwise(Function *f, Op op, tg_dtype dtype, tg_dtype result_dtype, const Value *operands) {
  Value a = operands[0], b = operands[op_traits[op].operand_count > 1];
  bool is_float = dtype_is_float(a->type.dtype);
  switch (op) {
    case OP_CAST: return round_to_dtype(f, ir_convert(f, a, dtype_in_registers(result_dtype)), result_dtype);
    case OP_BITCAST:
      return decode_element(f, ir_bitcast(f, encode_element(f, a, dtype), dtype_in_memory(result_dtype)),
                            result_dtype);
    case OP_NEG: return is_float ? ir_unary(f, IR_NEG, a) : ir_sub(f, ir_bits_like(f, a, 0), a);
    case OP_ABS: return is_float ? ir_unary(f, IR_ABS, a) : integer_abs(f, a);
    case OP_NOT: return ir_not(f, a);
    case OP_FLOOR: return ir_unary(f, IR_FLOOR, a);
    case OP_CEIL: return ir_unary(f, IR_CEIL, a);
    case OP_ROUND: return ir_unary(f, IR_ROUND, a);
    case OP_SQRT: return ir_unary(f, IR_SQRT, a);
    case OP_EXP: return math_exp(f, a);
    case OP_LOG: return math_log(f, a);
    case OP_TANH: return math_tanh(f, a);
    case OP_ERF: return math_erf(f, a);
    case OP_SIN: return math_sin(f, a);
    case OP_COS: return math_cos(f, a);
    case OP_ADD:
    case OP_MUL:
    case OP_MIN:
    case OP_MAX: return emit_combine(f, op, a, b);
    case OP_SUB: return ir_sub(f, a, b);
    case OP_DIV: return is_float ? ir_binary(f, IR_DIV, a, b) : integer_division(f, IR_DIV, a, b);
    case OP_REM: return is_float ? math_fmod(f, a, b) : integer_division(f, IR_REM, a, b);
    case OP_POW: return is_float ? math_pow(f, a, b) : integer_power(f, a, b);
    case OP_AND: return ir_and(f, a, b);
    case OP_OR: return ir_or(f, a, b);
    case OP_XOR: return ir_binary(f, IR_XOR, a, b);
    case OP_SHIFT_LEFT: return integer_shift(f, IR_SHIFT_LEFT, a, b);
    case OP_SHIFT_RIGHT: return integer_shift(f, IR_SHIFT_RIGHT, a, b);
    case OP_EQUAL: return ir_equal(f, a, b);
    case OP_LESS: return ir_less(f, a, b);
    case OP_LESS_EQUAL: return ir_at_most(f, a, b);
    case OP_WHERE: return ir_select(f, a, b, operands[2]);
    case ANY_BUT_ELEMENTWISE: break;
  }
  raise_misplaced(op);
}
