// Elementwise primitives. Each widens its operands, and rounds or wraps its result.
#include <math.h>

#include "composite/composite.h"
#include "onnx/save/writer.h"
#include "onnx/storage.h"

// Those that mean the same as an operator, on floats at least.
static const char *const operators[OP_COUNT] = {
    [OP_NEG] = "Neg",        [OP_ABS] = "Abs",
    [OP_NOT] = "BitwiseNot", [OP_FLOOR] = "Floor",
    [OP_CEIL] = "Ceil",      [OP_ROUND] = "Round",
    [OP_SQRT] = "Sqrt",      [OP_EXP] = "Exp",
    [OP_LOG] = "Log",        [OP_TANH] = "Tanh",
    [OP_ERF] = "Erf",        [OP_SIN] = "Sin",
    [OP_COS] = "Cos",        [OP_ADD] = "Add",
    [OP_SUB] = "Sub",        [OP_MUL] = "Mul",
    [OP_DIV] = "Div",        [OP_POW] = "Pow",
    [OP_MIN] = "Min",        [OP_MAX] = "Max",
    [OP_AND] = "BitwiseAnd", [OP_OR] = "BitwiseOr",
    [OP_XOR] = "BitwiseXor", [OP_EQUAL] = "Equal",
    [OP_LESS] = "Less",      [OP_LESS_EQUAL] = "LessOrEqual",
};

static const char *const logical_operators[OP_COUNT] = {
    [OP_NOT] = "Not", [OP_AND] = "And", [OP_OR] = "Or", [OP_XOR] = "Xor"};

static SavedTensor test_number(Writer *w, const char *op, SavedTensor x, double number) {
  return test2(w, op, x, literal_number(w, x.dtype, number));
}

static SavedTensor apply_number(Writer *w, const char *op, SavedTensor x, double number) {
  return apply2(w, op, x, literal_number(w, x.dtype, number));
}

static SavedTensor zero_where(Writer *w, SavedTensor condition, SavedTensor x) {
  return choose(w, condition, literal_number(w, x.dtype, 0), x);
}

SavedTensor with_nans_of(Writer *w, SavedTensor marks, SavedTensor x) {
  return choose(w, test1(w, "IsNaN", marks), marks, x);
}

SavedTensor write_combination(Writer *w, Op combine, SavedTensor a, SavedTensor b) {
  SavedTensor (*widen)(Writer *, SavedTensor) = combine == OP_MIN || combine == OP_MAX ? ordered : widened;
  SavedTensor first = widen(w, a), result = apply2(w, operators[combine], first, widen(w, b));
  return widen == ordered ? from_ordered(w, result, a.dtype) : convert(w, result, a.dtype);
}

// ---- Casts ----

static SavedTensor saturated(Writer *w, SavedTensor x, tg_dtype dtype) {
  SavedTensor real = widened(w, x);
  double limit = ldexp(1, 8 * dtype_bytes(dtype) - dtype_is_signed(dtype));
  SavedTensor is_above = test_number(w, "GreaterOrEqual", real, limit);
  real = zero_where(w, test2(w, "Or", is_above, test1(w, "IsNaN", real)), real);
  real = apply_number(w, "Max", real, dtype_is_signed(dtype) ? -limit : 0);
  return choose(w, is_above, literal_scalar(w, dtype, scalar_highest(dtype)), convert(w, real, dtype));
}

static SavedTensor cast(Writer *w, SavedTensor x, tg_dtype dtype) {
  if (dtype_is_float(x.dtype) && dtype_is_integer(dtype)) return saturated(w, x, dtype);
  return convert(w, dtype_is_half(dtype) || dtype_is_half(x.dtype) ? convert(w, x, TG_F32) : x, dtype);
}

static SavedTensor bitcast(Writer *w, SavedTensor x, tg_dtype dtype) {
  enum { OPSET_OF_BIT_CAST = 26 };
  if (dtype_is_integer(x.dtype) && dtype_is_integer(dtype)) return convert(w, x, dtype);
  w->opset = OPSET_OF_BIT_CAST;
  return emit(w, "BitCast", dtype, encode_int(w->arena, "to", onnx_element_type(dtype)), &x, 1);
}

// ---- Integers ----

// Whether an operand is one number everywhere, from `low` to `high`.
static bool is_known_between(const Node *x, int64_t low, int64_t high) {
  Scalar value;
  return node_uniform_value(x, &value) && value.i >= low && value.i <= high;
}

static SavedTensor quotient_in(Writer *w, tg_dtype dtype, SavedTensor a, SavedTensor b) {
  if (dtype != TG_U64) return apply2(w, "Div", a, b);
  SavedTensor dividend = convert(w, a, TG_U64);
  return convert(w, apply2(w, "Div", dividend, convert(w, b, TG_U64)), TG_I64);
}

// Dividing by 0 or by -1 may trap, and gives what multiplying does.
static SavedTensor integer_division(Writer *w, const Node *node, SavedTensor a, SavedTensor b) {
  bool is_safe = is_known_between(node->operands[1], 1, INT64_MAX);
  SavedTensor is_zero = {0}, quotient = {0};
  if (is_safe) {
    quotient = quotient_in(w, node->dtype, a, b);
  } else {
    SavedTensor traps = is_zero = test_number(w, "Equal", b, 0);
    if (dtype_is_signed(node->dtype)) traps = test2(w, "Or", traps, test_number(w, "Equal", b, -1));
    quotient = quotient_in(w, node->dtype, a, choose(w, traps, literal_number(w, b.dtype, 1), b));
    quotient = choose(w, traps, apply2(w, "Mul", a, b), quotient);
  }
  if (node->op == OP_DIV) return quotient;
  SavedTensor remainder = apply2(w, "Sub", a, apply2(w, "Mul", quotient, b));
  return is_safe ? remainder : zero_where(w, is_zero, remainder);
}

static SavedTensor shifted_bits(Writer *w, Op op, SavedTensor x, SavedTensor count) {
  Message direction = encode_string(w->arena, "direction", op == OP_SHIFT_LEFT ? "LEFT" : "RIGHT");
  SavedTensor bits = convert(w, x, TG_U64);
  return convert(w, emit(w, "BitShift", TG_U64, direction, VALUES(bits, convert(w, count, TG_U64))), TG_I64);
}

static SavedTensor logical_shift(Writer *w, const Node *node, SavedTensor x, SavedTensor count) {
  if (is_known_between(node->operands[1], 0, 63)) return shifted_bits(w, node->op, x, count);
  SavedTensor is_negative = test_number(w, "Less", count, 0);
  SavedTensor empties = test2(w, "Or", is_negative, test_number(w, "Greater", count, 63));
  return zero_where(w, empties, shifted_bits(w, node->op, x, zero_where(w, empties, count)));
}

// BitShift takes no signs, so a negative number goes right as its complement.
static SavedTensor shift(Writer *w, const Node *node, SavedTensor x, SavedTensor count) {
  x = convert(w, x, TG_I64);
  count = convert(w, count, TG_I64);
  if (node->op == OP_SHIFT_LEFT || !dtype_is_signed(node->dtype)) return logical_shift(w, node, x, count);
  SavedTensor signs = apply1(w, "Neg", convert(w, test_number(w, "Less", x, 0), TG_I64));
  return apply2(w, "BitwiseXor", logical_shift(w, node, apply2(w, "BitwiseXor", x, signs), count), signs);
}

// Pow goes through floats. This squares and multiplies, a bit of the exponent at a time.
static SavedTensor integer_power(Writer *w, const Node *node) {
  SavedTensor base = widened(w, value_of(w, node->operands[0]));
  SavedTensor exponent = convert(w, value_of(w, node->operands[1]), TG_I64);
  SavedTensor ones = expanded(w, literal_number(w, base.dtype, 1), &node->shape);
  Repetition loop;
  repeat_begin(w, &loop, literal_integer(w, 8 * (int64_t)dtype_bytes(node->dtype)));
  SavedTensor power = repeat_state(w, &loop, ones), square = repeat_state(w, &loop, base);
  SavedTensor digit =
      apply_number(w, "BitwiseAnd", shifted_bits(w, OP_SHIFT_RIGHT, exponent, loop.counter), 1);
  power = choose(w, convert(w, digit, TG_BOOL), apply2(w, "Mul", power, square), power);
  power = repeat_end(w, &loop, VALUES(power, apply2(w, "Mul", square, square)))[0];
  if (!dtype_is_signed(node->dtype)) return power;
  SavedTensor is_no_unit = test1(w, "Not", test_number(w, "Equal", apply1(w, "Abs", base), 1));
  return zero_where(w, test2(w, "And", is_no_unit, test_number(w, "Less", exponent, 0)), power);
}

// ---- Floats ----

// onnxruntime has Erf for f32 alone. erf(x) = 2/sqrt(pi) exp(-x^2) x (1 + 2x^2/3 (1 + 2x^2/5 (1 + ...))),
// whose terms do not cancel; past 6 it is 1.
static SavedTensor double_erf(Writer *w, const Node *node) {
  enum { TERMS = 110 };
  SavedTensor x = apply_number(w, "Max", apply_number(w, "Min", value_of(w, node->operands[0]), 6), -6);
  SavedTensor square = apply2(w, "Mul", x, x), ones = expanded(w, literal_number(w, TG_F64, 1), &node->shape);
  Repetition loop;
  repeat_begin(w, &loop, literal_integer(w, TERMS));
  SavedTensor series = repeat_state(w, &loop, ones);
  SavedTensor divisor =
      apply2(w, "Sub", literal_number(w, TG_F64, TERMS + 0.5), convert(w, loop.counter, TG_F64));
  series = apply_number(w, "Add", apply2(w, "Mul", series, apply2(w, "Div", square, divisor)), 1);
  series = repeat_end(w, &loop, &series, 1)[0];
  series = apply2(w, "Mul", series, apply1(w, "Exp", apply1(w, "Neg", square)));
  SavedTensor result = apply2(w, "Mul", series, apply_number(w, "Mul", x, M_2_SQRTPI));
  return apply_number(w, "Max", apply_number(w, "Min", result, 1), -1);
}

// ---- All ----

// Its operands and its result are widened.
static SavedTensor arithmetic(Writer *w, const Node *node, SavedTensor a, SavedTensor b) {
  Op op = node->op;
  bool is_float = dtype_is_float(node->dtype);
  if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT) return shift(w, node, a, b);
  if (!is_float && (op == OP_DIV || op == OP_REM)) return integer_division(w, node, a, b);
  if (op == OP_REM) return emit(w, "Mod", a.dtype, encode_int(w->arena, "fmod", 1), VALUES(a, b));
  if (op == OP_ABS && node->dtype == TG_U64) return a;
  return emit(w, operators[op], a.dtype, NO_ATTRIBUTES, (SavedTensor[]){a, b}, node->operand_count);
}

static SavedTensor computed(Writer *w, const Node *node, const SavedTensor *operands) {
  Op op = node->op;
  SavedTensor a = operands[0], b = operands[node->operand_count - 1];
  if (op == OP_CAST) return cast(w, a, node->dtype);
  if (op == OP_BITCAST) return bitcast(w, a, node->dtype);
  if (op == OP_WHERE) return choose(w, a, operands[1], b);
  if (op == OP_MIN || op == OP_MAX) return write_combination(w, op, a, b);
  if (op == OP_EQUAL || op == OP_LESS || op == OP_LESS_EQUAL) {
    a = ordered(w, a);
    return test2(w, operators[op], a, ordered(w, b));
  }
  if (node->dtype == TG_BOOL)
    return emit(w, logical_operators[op], TG_BOOL, NO_ATTRIBUTES, operands, node->operand_count);
  a = widened(w, a);
  return convert(w, arithmetic(w, node, a, widened(w, b)), node->dtype);
}

static Narrow looped(const Node *node, SavedTensor value) {
  AxisSet axes = all_axes(node->shape.rank);
  return (Narrow){value, node->shape.rank, axes, axes};
}

Narrow write_elementwise(Writer *w, const Node *node) {
  if (node->op == OP_ERF && node->dtype == TG_F64) return looped(node, double_erf(w, node));
  if (node->op == OP_POW && !dtype_is_float(node->dtype))
    return looped(node, convert(w, integer_power(w, node), node->dtype));
  Narrow result = {0};
  SavedTensor operands[3] = {{0}};
  for (int i = 0; i < node->operand_count; i++) {
    Narrow operand = narrow_of(w, node->operands[i]);
    operands[i] = operand.value;
    result.rank = max_int(result.rank, operand.rank);
    result.whole |= operand.whole;
    result.varying |= operand.varying;
  }
  result.value = computed(w, node, operands);
  return result;
}
