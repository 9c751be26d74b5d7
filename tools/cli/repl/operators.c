// The operators: Python's on numbers, the library's on sizes and on tensors.
#include <math.h>
#include <string.h>

#include "evaluate.h"

_Noreturn static void refuse_operands(Session *session, Operator op, const Value *left, const Value *right) {
  refuse(session, "'%s' does not take %s and %s", operators[op].spelling, kind_text(left), kind_text(right));
}

// ---- Numbers ----

static Value *compare(Session *session, Operator op, long double a, long double b) {
  const bool answers[] = {
      [OPERATOR_EQUAL] = a == b,      [OPERATOR_NOT_EQUAL] = a != b, [OPERATOR_LESS] = (a < b),
      [OPERATOR_LESS_EQUAL] = a <= b, [OPERATOR_GREATER] = (a > b),  [OPERATOR_GREATER_EQUAL] = a >= b};
  return bool_value(session, answers[op]);
}

static double floored_remainder(double a, double b) {
  double remainder = fmod(a, b);
  if (remainder == 0) return copysign(0, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static Value *on_floats(Session *session, Operator op, Value *left, Value *right) {
  double a = to_number(session, left), b = to_number(session, right);
  switch (op) {
    case OPERATOR_ADD: return number_value(session, a + b);
    case OPERATOR_SUB: return number_value(session, a - b);
    case OPERATOR_MUL: return number_value(session, a * b);
    case OPERATOR_DIV: return number_value(session, a / b);
    case OPERATOR_FLOOR_DIV: return number_value(session, round((a - floored_remainder(a, b)) / b));
    case OPERATOR_MOD: return number_value(session, floored_remainder(a, b));
    case OPERATOR_POW: return number_value(session, pow(a, b));
    default: refuse_operands(session, op, left, right);
  }
}

// Stops as soon as it is past 64 bits.
static __int128 integer_power(int64_t base, int64_t exponent) {
  if (base >= -1 && base <= 1 && exponent > 2) exponent = 2 - exponent % 2;
  __int128 power = 1;
  for (; exponent > 0 && power == (int64_t)power; exponent--) power *= base;
  return power;
}

static __int128 integer_result(Operator op, __int128 a, __int128 b) {
  switch (op) {
    case OPERATOR_OR: return a | b;
    case OPERATOR_XOR: return a ^ b;
    case OPERATOR_AND: return a & b;
    case OPERATOR_SHIFT_LEFT: return a * ((__int128)1 << (b < 64 ? b : 64));
    case OPERATOR_SHIFT_RIGHT: return a >> (b < 64 ? b : 64);
    case OPERATOR_ADD: return a + b;
    case OPERATOR_SUB: return a - b;
    case OPERATOR_MUL: return a * b;
    case OPERATOR_FLOOR_DIV: return a / b - (a % b != 0 && (a < 0) != (b < 0));
    case OPERATOR_MOD: return (a % b + b) % b;
    default: return integer_power((int64_t)a, (int64_t)b);
  }
}

static Value *on_numbers(Session *session, Operator op, Value *left, Value *right) {
  bool are_whole = is_whole(left) && is_whole(right);
  if (op < OPERATOR_IN)
    return are_whole ? compare(session, op, left->integer, right->integer)
                     : compare(session, op, to_number(session, left), to_number(session, right));
  if (op >= OPERATOR_DIV && op <= OPERATOR_MOD && to_number(session, right) == 0)
    refuse(session, "division by zero");
  if (!are_whole || op == OPERATOR_DIV || op == OPERATOR_MATMUL || (op == OPERATOR_POW && right->integer < 0))
    return on_floats(session, op, left, right);
  if ((op == OPERATOR_SHIFT_LEFT || op == OPERATOR_SHIFT_RIGHT) && right->integer < 0)
    refuse(session, "a shift cannot be negative");
  __int128 result = integer_result(op, left->integer, right->integer);
  if (result != (int64_t)result)
    refuse(session, "the result does not fit in 64 bits; use a float, such as 2.0");
  if (op <= OPERATOR_AND && left->kind == VALUE_BOOL && right->kind == VALUE_BOOL)
    return bool_value(session, result);
  return integer_value(session, (int64_t)result);
}

// ---- Sizes ----

static tg_expr *size_power(tg_expr *base, const Value *exponent, tg_expr *one) {
  enum { HIGHEST = 16 };
  if (!is_whole(exponent) || exponent->integer < 0 || exponent->integer > HIGHEST) return NULL;
  tg_expr *power = one;
  for (int i = 0; i < exponent->integer; i++) power = tg_expr_mul(power, base);
  return power;
}

// NULL where the result is no size.
static tg_expr *on_sizes(Session *session, Operator op, Value *left, Value *right) {
  tg_expr *a = to_expr(session, left), *b = to_expr(session, right);
  switch (op) {
    case OPERATOR_EQUAL: return tg_expr_equal(a, b);
    case OPERATOR_NOT_EQUAL: return tg_expr_not(tg_expr_equal(a, b));
    case OPERATOR_LESS: return tg_expr_less(a, b);
    case OPERATOR_LESS_EQUAL: return tg_expr_less_equal(a, b);
    case OPERATOR_GREATER: return tg_expr_less(b, a);
    case OPERATOR_GREATER_EQUAL: return tg_expr_less_equal(b, a);
    case OPERATOR_ADD: return tg_expr_add(a, b);
    case OPERATOR_SUB: return tg_expr_sub(a, b);
    case OPERATOR_MUL: return tg_expr_mul(a, b);
    case OPERATOR_FLOOR_DIV: return tg_expr_div(a, b);
    case OPERATOR_MOD: return tg_expr_mod(a, b);
    case OPERATOR_POW: return size_power(a, right, tg_expr_constant(session->context, 1));
    default: return NULL;
  }
}

// ---- Other values ----

static bool are_equal(Session *session, Value *a, Value *b) {
  if (is_numeric(a) && is_numeric(b)) return on_numbers(session, OPERATOR_EQUAL, a, b)->integer;
  if (a->kind == VALUE_TENSOR || b->kind == VALUE_TENSOR)
    return to_truth(session, operate(session, "equal", a, b, NULL));
  if (is_sequence(a) && is_sequence(b)) {
    bool is_equal = a->count == b->count;
    descend(session);
    for (int i = 0; is_equal && i < a->count; i++) is_equal = are_equal(session, a->items[i], b->items[i]);
    ascend(session);
    return is_equal;
  }
  if (a->kind != b->kind) return false;
  if (a->kind == VALUE_TEXT) return strcmp(a->text, b->text) == 0;
  if (a->kind == VALUE_SYMBOLIC) return tg_expr_same(a->expr, b->expr);
  return a == b || a->kind == VALUE_NONE || (a->kind == VALUE_DTYPE && a->integer == b->integer);
}

static bool holds(Session *session, Value *container, Value *item) {
  if (container->kind == VALUE_TEXT) return strstr(container->text, to_text(session, item));
  bool is_found = false;
  for (int64_t i = 0; !is_found && i < item_count(session, container); i++) {
    int mark = deferred_mark(session);
    check_interrupt(session);
    is_found = are_equal(session, item_at(session, container, i), item);
    unwind(session, mark);
  }
  return is_found;
}

static bool are_identical(Session *session, Value *a, Value *b) {
  return a == b || (a->kind == b->kind && a->kind < VALUE_TENSOR && are_equal(session, a, b));
}

Value *on_sequences(Session *session, Operator op, Value *left, Value *right) {
  if (op == OPERATOR_MUL && is_whole(left) && is_sequence(right))
    return on_sequences(session, op, right, left);
  if (!is_sequence(left) ||
      !(op == OPERATOR_ADD ? is_sequence(right) : op == OPERATOR_MUL && is_whole(right)))
    return NULL;
  Value *result = value_new(session, left->kind);
  for (int64_t copy = 0; left->count && copy < (op == OPERATOR_ADD ? 1 : right->integer); copy++)
    for (int i = 0; i < left->count; i++) container_add(result, left->items[i]);
  for (int i = 0; i < right->count; i++) container_add(result, right->items[i]);
  return result;
}

// Whether Python gives the operator a meaning of its own.
static bool joins_lists(Operator op, const Value *left, const Value *right) {
  if (op == OPERATOR_ADD) return is_sequence(left) && is_sequence(right);
  return op == OPERATOR_MUL &&
         ((is_sequence(left) && is_whole(right)) || (is_whole(left) && is_sequence(right)));
}

static bool is_array(Session *session, const Value *value, bool could_join) {
  if (value->kind != VALUE_LIST) return is_scalar(value);
  return (value->is_typed || !could_join) && is_literal(session, value);
}

static bool is_one_number(const Value *value) {
  return value->kind == VALUE_LIST && value->count == 1 && is_numeric(value->items[0]);
}

// A list of numbers is an array, except where a shape is wanted, and beside a tuple or another kind of list.
// One that a program has built joins and repeats.
static bool is_array_work(Session *session, Operator op, Value *left, Value *right, Use use) {
  if (left->kind == VALUE_TENSOR || right->kind == VALUE_TENSOR) return is_given(left) && is_given(right);
  if (use == AS_SHAPE && (is_sequence(left) || is_sequence(right))) return false;
  bool could_join = joins_lists(op, left, right);
  if (!is_array(session, left, could_join) || !is_array(session, right, could_join)) return false;
  if (could_join && (is_one_number(left) || is_one_number(right)))
    refuse(session,
           "this could be a longer list or arithmetic; write list([...]) for the one, array([...]) for the "
           "other");
  return true;
}

// The library's power would round to 0, and NumPy refuses.
static void check_power(Session *session, Value *base, const Value *exponent) {
  if (is_whole(exponent) && exponent->integer < 0 && !is_scalar(base) &&
      !dtype_is_float(tg_tensor_dtype(to_tensor(session, base)->tensor)))
    refuse(session, "integers have no negative powers; write the exponent as a float");
}

Value *apply_binary(Session *session, Operator op, Value *left, Value *right, Use use) {
  if (op == OPERATOR_IS) return bool_value(session, are_identical(session, left, right));
  if (op == OPERATOR_IN) return bool_value(session, holds(session, right, left));
  if (is_integral(left) && is_integral(right)) {
    if (op == OPERATOR_DIV && use != AS_VALUE) op = OPERATOR_FLOOR_DIV;  // where no fraction could stand
    tg_expr *size = is_whole(left) && is_whole(right) ? NULL : on_sizes(session, op, left, right);
    if (size) return size_value(session, size);
  }
  if (is_numeric(left) && is_numeric(right)) return on_numbers(session, op, left, right);
  if (op == OPERATOR_POW) check_power(session, left, right);
  if (is_array_work(session, op, left, right, use))
    return operate(session, operators[op].operation, left, right, NULL);
  if (op <= OPERATOR_NOT_EQUAL)
    return bool_value(session, are_equal(session, left, right) == (op == OPERATOR_EQUAL));
  if (op == OPERATOR_ADD && left->kind == VALUE_TEXT && right->kind == VALUE_TEXT)
    return text_value(session, VALUE_TEXT, formatted(session, "%s%s", left->text, right->text));
  Value *joined = on_sequences(session, op, left, right);
  if (!joined) refuse_operands(session, op, left, right);
  return joined;
}

Value *apply_unary(Session *session, const char *spelling, Value *operand) {
  if (*spelling == 'n')
    return operand->kind == VALUE_SYMBOLIC ? size_value(session, tg_expr_not(operand->expr))
                                           : bool_value(session, !to_truth(session, operand));
  if (*spelling == '+') return is_scalar(operand) ? operand : to_tensor(session, operand);
  if (*spelling == '-' && operand->kind == VALUE_NUMBER) return number_value(session, -operand->number);
  if (is_integral(operand))
    return apply_binary(session, OPERATOR_SUB, integer_value(session, *spelling == '-' ? 0 : -1), operand,
                        AS_VALUE);
  return operate(session, *spelling == '-' ? "neg" : "bitwise_not", operand, NULL);
}
