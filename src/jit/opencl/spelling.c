#include "jit/opencl/spelling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/number_text.h"

// ---- Types ----

static const char *with_lanes(Arena *arena, const char *element, int lanes) {
  return lanes > 1 ? arena_format(arena, "%s%d", element, lanes) : element;
}

static const char *integer_type(Arena *arena, int bytes, bool is_signed, int lanes) {
  static const char *const names[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
  return with_lanes(arena, names[bytes] + is_signed, lanes);
}

static int held_bytes(Type type) { return type.dtype == TG_BOOL ? 4 : dtype_bytes(type.dtype); }

const char *held_type(Arena *arena, Type type) {
  if (dtype_is_float(type.dtype))
    return with_lanes(arena, type.dtype == TG_F32 ? "float" : "double", type.lanes);
  return integer_type(arena, held_bytes(type), type.dtype == TG_BOOL, type.lanes);
}

static const char *signed_type(Arena *arena, Type type) {
  return integer_type(arena, held_bytes(type), true, type.lanes);
}

// ---- Values ----

static const char *float_text(Arena *arena, tg_dtype dtype, Scalar value) {
  uint64_t bits = 0;
  scalar_store(dtype, &bits, value);
  if (!isfinite(value.f))
    return arena_format(arena, dtype == TG_F32 ? "as_float(0x%" PRIx64 "u)" : "as_double(0x%" PRIx64 "ul)",
                        bits);
  Text text = {.arena = arena};
  text_append_number(&text, dtype, value);
  return arena_format(arena, "%s%s", text_string(&text), dtype == TG_F32 ? "f" : "");
}

static const char *scalar_text(Arena *arena, Type type, Scalar value) {
  if (dtype_is_float(type.dtype)) return float_text(arena, type.dtype, value);
  if (type.dtype == TG_BOOL) return !value.u ? "0" : type.lanes > 1 ? "-1" : "1";
  int bytes = dtype_bytes(type.dtype);
  if (bytes == 8) return arena_format(arena, "%" PRIu64 "ul", value.u);
  uint32_t bits = (uint32_t)(value.u & ((1UL << 8 * bytes) - 1));
  return bytes == 4 ? arena_format(arena, "%uu", bits)
                    : arena_format(arena, "(%s)%u", integer_type(arena, bytes, false, 1), bits);
}

const char *value_name(Arena *arena, Value x) {
  if (x->op != IR_CONSTANT) return arena_format(arena, "v%d", x->id);
  const char *scalar = scalar_text(arena, x->type, x->immediate);
  if (x->type.lanes > 1) return arena_format(arena, "((%s)(%s))", held_type(arena, x->type), scalar);
  return *scalar == '-' ? arena_format(arena, "(%s)", scalar) : scalar;
}

const char *lane_text(Arena *arena, Value x, int lane) {
  return x->type.lanes > 1 ? arena_format(arena, "%s.s%x", value_name(arena, x), lane) : value_name(arena, x);
}

static const char *operand(Arena *arena, Value x, int i) { return value_name(arena, x->operands[i]); }

// As the number that it is in this dtype. A bool's false must come before its true.
static const char *as_number(Arena *arena, Value x, tg_dtype dtype) {
  const char *text = value_name(arena, x);
  if (dtype == TG_BOOL && x->type.lanes > 1) return arena_format(arena, "(-%s)", text);
  return dtype_is_signed(dtype) ? arena_format(arena, "as_%s(%s)", signed_type(arena, x->type), text) : text;
}

static const char *as_held(Arena *arena, Type type, const char *number) {
  if (!dtype_is_signed(type.dtype) || type.lanes == 1) return number;
  return arena_format(arena, "as_%s(%s)", held_type(arena, type), number);
}

// ---- Arithmetic ----

static const char *const symbols[] = {
    [IR_ADD] = "+",    [IR_SUB] = "-",  [IR_MUL] = "*",         [IR_DIV] = "/",
    [IR_REM] = "%",    [IR_MIN] = "<",  [IR_MAX] = ">",         [IR_AND] = "&",
    [IR_OR] = "|",     [IR_XOR] = "^",  [IR_SHIFT_LEFT] = "<<", [IR_SHIFT_RIGHT] = ">>",
    [IR_EQUAL] = "==", [IR_LESS] = "<", [IR_LESS_EQUAL] = "<="};

// C would widen short scalars to a signed int, which their product can overflow.
static const char *on_bits(Arena *arena, Value x) {
  bool is_short = x->type.lanes == 1 && held_bytes(x->type) < 4;
  return arena_format(arena, "%s%s %s %s", is_short ? "(uint)" : "", operand(arena, x, 0), symbols[x->op],
                      operand(arena, x, 1));
}

static const char *on_numbers(Arena *arena, Value x) {
  tg_dtype dtype = x->operands[0]->type.dtype;
  return arena_format(arena, "%s %s %s", as_number(arena, x->operands[0], dtype), symbols[x->op],
                      as_number(arena, x->operands[1], dtype));
}

// The masks of vectors are as wide as what they compare or choose.
static const char *resized_mask(Arena *arena, const char *mask, Type from, Type to) {
  if (from.lanes == 1 || held_bytes(from) == held_bytes(to)) return mask;
  return arena_format(arena, "convert_%s(%s)", signed_type(arena, to), mask);
}

static const char *choice(Arena *arena, Type type, const char *mask, const char *then,
                          const char *otherwise) {
  return type.lanes == 1 ? arena_format(arena, "%s ? %s : %s", mask, then, otherwise)
                         : arena_format(arena, "select(%s, %s, %s)", otherwise, then, mask);
}

static const char *call(Arena *arena, const char *name, Value x) {
  Text text = {.arena = arena};
  for (int i = 0; i < x->operand_count; i++) text_append(&text, "%s%s", i ? ", " : "", operand(arena, x, i));
  return arena_format(arena, "%s(%s)", name, text_string(&text));
}

static const char *builtin_name(Arena *arena, Value x) {
  return arena_format(arena, "%.*s", (int)strlen(x->name) - (x->type.dtype == TG_F32), x->name);
}

// ---- Conversions ----

static const char *converted(Arena *arena, Value x) {
  const char *number = as_number(arena, x->operands[0], x->operands[0]->type.dtype);
  if (!dtype_is_float(x->operands[0]->type.dtype) || !dtype_is_signed(x->type.dtype))
    return arena_format(arena, "convert_%s(%s)", held_type(arena, x->type), number);
  return as_held(arena, x->type, arena_format(arena, "convert_%s(%s)", signed_type(arena, x->type), number));
}

// Drivers' own saturating conversions differ at NaN and at the ends of the range.
static const char *saturated(Arena *arena, Value x) {
  Type from = x->operands[0]->type;
  tg_dtype to = x->type.dtype;
  double end = ldexp(1, 8 * dtype_bytes(to) - dtype_is_signed(to));
  const char *y = operand(arena, x, 0), *result = converted(arena, x);
  const struct {
    const char *test, *bound;
    Scalar result;
  } limits[] = {
      {">=", float_text(arena, from.dtype, (Scalar){.f = end}), scalar_highest(to)},
      {"<=", float_text(arena, from.dtype, (Scalar){.f = dtype_is_signed(to) ? -end : 0}), scalar_lowest(to)},
      {"!=", y, {0}}};
  for (size_t i = 0; i < sizeof limits / sizeof *limits; i++) {
    const char *applies = arena_format(arena, "%s %s %s", y, limits[i].test, limits[i].bound);
    struct Instruction constant = {IR_CONSTANT, x->type, .immediate = limits[i].result};
    result = choice(arena, x->type, resized_mask(arena, applies, from, x->type), value_name(arena, &constant),
                    result);
  }
  return result;
}

// ---- Vectors ----

static const char *lane_of_vector(Arena *arena, Value x, int lane) {
  const Value *operands = x->operands;
  if (x->op == IR_LANE_NUMBERS) return scalar_text(arena, x->type, (Scalar){.i = lane});
  if (x->op == IR_SHUFFLE)
    return lane_text(arena, operands[x->lanes[lane] / operands[0]->type.lanes],
                     x->lanes[lane] % operands[0]->type.lanes);
  const char *element =
      arena_format(arena, "%s%s", x->type.dtype == TG_BOOL ? "-" : "", operand(arena, x, 1));
  if (operands[2]->op == IR_CONSTANT)
    return operands[2]->immediate.i == lane ? element : lane_text(arena, operands[0], lane);
  return arena_format(arena, "%s == %d ? %s : %s", operand(arena, x, 2), lane, element,
                      lane_text(arena, operands[0], lane));
}

static const char *by_lanes(Arena *arena, Value x) {
  Text text = {.arena = arena};
  for (int lane = 0; lane < x->type.lanes; lane++)
    text_append(&text, "%s%s", lane ? ", " : "", lane_of_vector(arena, x, lane));
  return arena_format(arena, "(%s)(%s)", held_type(arena, x->type), text_string(&text));
}

static const char *extracted(Arena *arena, Value x) {
  Value vector = x->operands[0], lane = x->operands[1];
  const char *text = lane_text(arena, vector, lane->op == IR_CONSTANT ? (int)lane->immediate.i : 0);
  for (int i = 1; lane->op != IR_CONSTANT && i < vector->type.lanes; i++)
    text =
        arena_format(arena, "%s == %d ? %s : %s", operand(arena, x, 1), i, lane_text(arena, vector, i), text);
  return x->type.dtype == TG_BOOL ? arena_format(arena, "(%s) & 1", text) : text;
}

static const char *position_text(Arena *arena, Value x) {
  if (x->immediate.i >= POSITION_COUNTERS)
    return arena_format(arena, "values.counters[%d]", (int)x->immediate.i - POSITION_COUNTERS);
  return x->immediate.i == POSITION_GROUP ? "get_group_id(0)" : "(uint)get_local_id(0)";
}

// ---- Any ----

const char *expression_text(Arena *arena, Value x) {
  const char *type = held_type(arena, x->type);
  switch (x->op) {
    case IR_PARAMETER: return arena_format(arena, "values.arguments[%d]", (int)x->immediate.i);
    case IR_POSITION: return position_text(arena, x);
    case IR_HAS_FAULT: return "fault[0] != 0";
    case IR_GET: return operand(arena, x, 0);
    case IR_NEG: return arena_format(arena, "-%s", operand(arena, x, 0));
    case IR_ABS: return call(arena, "fabs", x);
    case IR_SQRT: return call(arena, "sqrt", x);
    case IR_FLOOR: return call(arena, "floor", x);
    case IR_CEIL: return call(arena, "ceil", x);
    case IR_ROUND: return call(arena, "rint", x);
    case IR_FMA: return call(arena, "fma", x);
    case IR_ANY: return call(arena, "any", x);
    case IR_LIBM: return call(arena, builtin_name(arena, x), x);
    case IR_ADD ... IR_MUL:
    case IR_AND ... IR_SHIFT_LEFT: return on_bits(arena, x);
    case IR_DIV:
    case IR_REM:
    case IR_SHIFT_RIGHT: return as_held(arena, x->type, on_numbers(arena, x));
    case IR_EQUAL ... IR_LESS_EQUAL:
      return resized_mask(arena, on_numbers(arena, x), x->operands[0]->type, x->type);
    case IR_MIN:
    case IR_MAX:
      return choice(arena, x->type, on_numbers(arena, x), operand(arena, x, 0), operand(arena, x, 1));
    case IR_SELECT:
      return choice(arena, x->type, resized_mask(arena, operand(arena, x, 0), x->operands[0]->type, x->type),
                    operand(arena, x, 1), operand(arena, x, 2));
    case IR_CONVERT:
      return dtype_is_float(x->operands[0]->type.dtype) && !dtype_is_float(x->type.dtype)
                 ? saturated(arena, x)
                 : converted(arena, x);
    case IR_TRUNCATE: return converted(arena, x);
    case IR_BITCAST: return arena_format(arena, "as_%s(%s)", type, operand(arena, x, 0));
    case IR_SPLAT:
      return arena_format(arena, "(%s)(%s%s)", type, x->type.dtype == TG_BOOL ? "-" : "",
                          operand(arena, x, 0));
    case IR_LANE_NUMBERS:
    case IR_SHUFFLE:
    case IR_INSERT: return by_lanes(arena, x);
    case IR_EXTRACT: return extracted(arena, x);
    case IR_CONSTANT:
    case IR_WIDEN_HALF:
    case IR_NARROW_HALF:
    case IR_DOT_PAIRS:
    case IR_DOT_QUADS:
    case IR_COUNT:
    case IR_COMPRESS:
    case IR_ADVANCE:
    case IR_LOAD ... IR_VARIABLE:
    case IR_SET ... IR_CALL:
    case IR_LOCAL_ARRAY ... IR_FAULT:
    case IR_IF:
    case IR_LOOP: break;
  }
  raise_error(TG_ERROR_INTERNAL, "%%%d is no expression of OpenCL C", x->id);
}
