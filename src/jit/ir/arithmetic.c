// Building the loop IR: arithmetic and vector instructions, and what folds among them.
#include "base/integer.h"
#include "jit/ir/place.h"

enum { MAX_LANES = 64 };

static Value pure(Function *f, struct Instruction model) { return ir_place(f, model, LEAVES_GUARDS); }

Value ir_constant(Function *f, Type type, Scalar value) {
  return ir_place(f, (struct Instruction){IR_CONSTANT, type, .immediate = value}, LEAVES_ALL);
}

Value ir_index(Function *f, int64_t value) { return ir_constant(f, scalar_of(TG_I64), (Scalar){.i = value}); }

Value ir_like(Function *f, Value like, double value) {
  return ir_constant(f, like->type, scalar_cast((Scalar){.f = value}, TG_F64, like->type.dtype));
}

Value ir_bits_like(Function *f, Value like, int64_t value) {
  return ir_constant(f, like->type, scalar_cast((Scalar){.i = value}, TG_I64, like->type.dtype));
}

Value ir_lane_numbers(Function *f, Type type) {
  if (type.lanes == 1) return ir_constant(f, type, (Scalar){0});
  return ir_place(f, (struct Instruction){IR_LANE_NUMBERS, type, .operand_count = 0}, LEAVES_ALL);
}

static bool is_integer_constant(Value x) { return x->op == IR_CONSTANT && !dtype_is_float(x->type.dtype); }

bool ir_is_constant(Value value, int64_t integer) {
  return is_integer_constant(value) && value->immediate.i == integer;
}

Value ir_unary(Function *f, IrOp op, Value x) {
  return pure(f, (struct Instruction){op, x->type, OPERANDS(x)});
}

static bool is_comparison(IrOp op) { return op == IR_EQUAL || op == IR_LESS || op == IR_LESS_EQUAL; }

// Only for operands below 2^31 in size, where neither width nor sign can matter.
static bool fold_small(IrOp op, int64_t a, int64_t b, int64_t *result) {
  switch (op) {
    case IR_ADD: *result = a + b; return true;
    case IR_SUB: *result = a - b; return true;
    case IR_MUL: *result = a * b; return true;
    case IR_DIV: *result = b ? a / b : 0; return true;
    case IR_REM: *result = b ? a % b : 0; return true;
    case IR_MIN: *result = min_i64(a, b); return true;
    case IR_MAX: *result = max_i64(a, b); return true;
    case IR_XOR: *result = a ^ b; return true;
    case IR_EQUAL: *result = a == b; return true;
    case IR_LESS: *result = a < b; return true;
    case IR_LESS_EQUAL: *result = a <= b; return true;
    default: return false;
  }
}

static bool is_small_constant(Value x) {
  int64_t lowest = dtype_is_signed(x->type.dtype) ? INT32_MIN : 0;
  return is_integer_constant(x) && x->immediate.i >= lowest && x->immediate.i <= INT32_MAX;
}

// `x op constant`, where that is one of the two; else NULL.
static Value fold_identity(IrOp op, Value x, Value constant) {
  bool is_bool = x->type.dtype == TG_BOOL;
  if (ir_is_constant(constant, 0)) {
    if (op == IR_ADD || op == IR_SUB || op == IR_OR || op == IR_XOR) return x;
    if (op == IR_MUL || op == IR_AND) return constant;
  } else if (ir_is_constant(constant, 1)) {
    if (op == IR_MUL || op == IR_DIV || (is_bool && op == IR_AND)) return x;
    if (is_bool && op == IR_OR) return constant;
  }
  return NULL;
}

Value ir_binary(Function *f, IrOp op, Value a, Value b) {
  int lanes = max_int(a->type.lanes, b->type.lanes);
  a = ir_splat(f, a, lanes);
  b = ir_splat(f, b, lanes);
  Type type = is_comparison(op) ? vector_of(TG_BOOL, lanes) : a->type;
  int64_t result = 0;
  if (is_small_constant(a) && is_small_constant(b) && fold_small(op, a->immediate.i, b->immediate.i, &result))
    return ir_constant(f, type, scalar_cast((Scalar){.i = result}, TG_I64, type.dtype));
  Value folded = fold_identity(op, a, b);
  if (!folded && op != IR_SUB && op != IR_DIV) folded = fold_identity(op, b, a);
  return folded ? folded : pure(f, (struct Instruction){op, type, OPERANDS(a, b)});
}

static int widest(Value a, Value b, Value c) {
  return max_int(a->type.lanes, max_int(b->type.lanes, c->type.lanes));
}

Value ir_fma(Function *f, Value a, Value b, Value c) {
  if (!(f->extensions & EXTENSION_FMA) || !dtype_is_float(a->type.dtype))
    return ir_add(f, ir_mul(f, a, b), c);
  int lanes = widest(a, b, c);
  a = ir_splat(f, a, lanes);
  b = ir_splat(f, b, lanes);
  c = ir_splat(f, c, lanes);
  return pure(f, (struct Instruction){IR_FMA, a->type, OPERANDS(a, b, c)});
}

Value ir_select(Function *f, Value condition, Value then, Value otherwise) {
  int lanes = widest(condition, then, otherwise);
  condition = ir_splat(f, condition, lanes);
  then = ir_splat(f, then, lanes);
  otherwise = ir_splat(f, otherwise, lanes);
  if (condition->op == IR_CONSTANT) return condition->immediate.u ? then : otherwise;
  if (then == otherwise) return then;
  return pure(f, (struct Instruction){IR_SELECT, then->type, OPERANDS(condition, then, otherwise)});
}

Value ir_not(Function *f, Value x) { return ir_binary(f, IR_XOR, x, ir_bits_like(f, x, -1)); }

// NaN becomes the lower bound.
static Value clamped(Function *f, Value x, double low, double high) {
  return ir_min(f, ir_max(f, x, ir_like(f, x, low)), ir_like(f, x, high));
}

// Quantising converts round(y) + zero. A large addend rounds y, and leaves it in the low bits of the sum.
static Value quantized(Function *f, Value x, double low, double high) {
  bool adds = x->op == IR_ADD && x->operands[1]->op == IR_CONSTANT;
  double zero = adds ? x->operands[1]->immediate.f : 0;
  Value rounded = adds ? x->operands[0] : x;
  if (rounded->op != IR_ROUND || !(zero >= low && zero <= high) || zero != (int)zero) return NULL;
  Value y = rounded->operands[0];
  if (low) y = ir_select(f, ir_equal(f, y, y), y, ir_like(f, y, -zero));
  y = ir_add(f, clamped(f, y, low - zero, high - zero), ir_like(f, y, 0x1.8p23));
  return ir_plus(f, ir_bitcast(f, y, TG_I32), (int64_t)zero);
}

// LLVM would take a saturating conversion lane by lane.
static Value saturate_to_short(Function *f, Value x, tg_dtype dtype) {
  double low = (double)scalar_lowest(dtype).i, high = (double)scalar_highest(dtype).i;
  Value whole = quantized(f, x, low, high);
  if (whole) return ir_convert(f, whole, dtype);
  x = clamped(f, low ? ir_select(f, ir_equal(f, x, x), x, ir_like(f, x, 0)) : x, low, high);
  whole = pure(f, (struct Instruction){IR_TRUNCATE, vector_of(TG_I32, x->type.lanes), OPERANDS(x)});
  return ir_convert(f, whole, dtype);
}

Value ir_convert(Function *f, Value x, tg_dtype dtype) {
  if (x->type.dtype == dtype) return x;
  if (dtype == TG_BOOL) return ir_not(f, ir_equal(f, x, ir_like(f, x, 0)));
  Type type = vector_of(dtype, x->type.lanes);
  if (x->op == IR_CONSTANT) return ir_constant(f, type, scalar_cast(x->immediate, x->type.dtype, dtype));
  if (x->type.dtype == TG_F32 && dtype_bytes(dtype) < 4) return saturate_to_short(f, x, dtype);
  return pure(f, (struct Instruction){IR_CONVERT, type, OPERANDS(x)});
}

Value ir_bitcast(Function *f, Value x, tg_dtype dtype) {
  if (dtype_is_integer(dtype) && dtype_is_integer(x->type.dtype)) return ir_convert(f, x, dtype);
  if (x->type.dtype == dtype) return x;
  return pure(f, (struct Instruction){IR_BITCAST, vector_of(dtype, x->type.lanes), OPERANDS(x)});
}

Value ir_regroup(Function *f, Value x, tg_dtype dtype) {
  int lanes = x->type.lanes * dtype_bytes(x->type.dtype) / dtype_bytes(dtype);
  if (lanes == x->type.lanes) return ir_bitcast(f, x, dtype);
  return pure(f, (struct Instruction){IR_BITCAST, vector_of(dtype, lanes), OPERANDS(x)});
}

Value ir_narrow_half(Function *f, Value x) {
  return pure(f, (struct Instruction){IR_NARROW_HALF, vector_of(TG_U16, x->type.lanes), OPERANDS(x)});
}

Value ir_widen_half(Function *f, Value bits) {
  return pure(f, (struct Instruction){IR_WIDEN_HALF, vector_of(TG_F32, bits->type.lanes), OPERANDS(bits)});
}

Value ir_dot_pairs(Function *f, Value a, Value b) {
  Type type = vector_of(dtype_bytes(a->type.dtype) == 1 ? TG_I16 : TG_I32, a->type.lanes / 2);
  return pure(f, (struct Instruction){IR_DOT_PAIRS, type, OPERANDS(a, b)});
}

Value ir_dot_quads(Function *f, Value sums, Value a, Value b) {
  f->uses_quads = true;
  return pure(f, (struct Instruction){IR_DOT_QUADS, sums->type, OPERANDS(sums, a, b)});
}

Value ir_libm(Function *f, const char *name, Value a, Value b) {
  struct Instruction model = {IR_LIBM, a->type, OPERANDS(a, b), .name = name};
  model.operand_count -= !b;
  return pure(f, model);
}

static Value divide_unsigned(Function *f, IrOp op, Value a, Value b) {
  b = ir_max(f, b, ir_bits_like(f, b, 1));
  if (op == IR_REM && ir_is_constant(b, 1)) return ir_bits_like(f, a, 0);
  if (ir_is_constant(b, 1)) return a;
  return ir_convert(f, ir_binary(f, op, ir_convert(f, a, TG_U64), ir_convert(f, b, TG_U64)), TG_I64);
}

Value ir_quotient(Function *f, Value a, Value b) { return divide_unsigned(f, IR_DIV, a, b); }
Value ir_remainder(Function *f, Value a, Value b) { return divide_unsigned(f, IR_REM, a, b); }

Value ir_ceil_div(Function *f, Value a, Value b) {
  return ir_quotient(f, ir_add(f, a, ir_plus(f, ir_max(f, b, ir_index(f, 1)), -1)), b);
}

// ---- Vectors ----

Value ir_splat(Function *f, Value x, int lanes) {
  if (x->type.lanes == lanes) return x;
  Type type = x->type;
  type.lanes = lanes;
  if (x->op == IR_CONSTANT) return ir_constant(f, type, x->immediate);
  return pure(f, (struct Instruction){IR_SPLAT, type, OPERANDS(x)});
}

Value ir_shuffle(Function *f, Value a, Value b, const int *lanes, int count) {
  return pure(
      f, (struct Instruction){IR_SHUFFLE, vector_of(a->type.dtype, count), OPERANDS(a, b), .lanes = lanes});
}

Value ir_subvector(Function *f, Value x, int first, int count) {
  if (count == x->type.lanes) return x;
  if (count == 1) return ir_extract(f, x, ir_index(f, first));
  int lanes[MAX_LANES];
  for (int i = 0; i < count; i++) lanes[i] = first + i;
  return ir_shuffle(f, x, x, lanes, count);
}

Value ir_extract(Function *f, Value x, Value lane) {
  if (x->type.lanes == 1) return x;
  return pure(f, (struct Instruction){IR_EXTRACT, scalar_of(x->type.dtype), OPERANDS(x, lane)});
}

Value ir_insert(Function *f, Value x, Value lane, Value element) {
  return pure(f, (struct Instruction){IR_INSERT, x->type, OPERANDS(x, element, lane)});
}

Value ir_any(Function *f, Value mask) {
  if (mask->type.lanes == 1) return mask;
  return pure(f, (struct Instruction){IR_ANY, scalar_of(TG_BOOL), OPERANDS(mask)});
}

Value ir_count(Function *f, Value mask) {
  if (mask->type.lanes == 1) return ir_convert(f, mask, TG_I64);
  return pure(f, (struct Instruction){IR_COUNT, scalar_of(TG_I64), OPERANDS(mask)});
}

Value ir_compress(Function *f, Value x, Value mask) {
  return pure(f, (struct Instruction){IR_COMPRESS, x->type, OPERANDS(x, mask)});
}

// Swaps the off-diagonal blocks of each size in turn.
void ir_turn(Function *f, Value *vectors, int lanes) {
  for (int block = 1; block < lanes; block *= 2) {
    int *low = NEW_ARRAY(f->arena, int, lanes), *high = NEW_ARRAY(f->arena, int, lanes);
    for (int lane = 0; lane < lanes; lane++) {
      low[lane] = lane & block ? lanes + lane - block : lane;
      high[lane] = low[lane] + block;
    }
    for (int i = 0; i < lanes; i++) {
      if (i & block) continue;
      Value a = vectors[i], b = vectors[i + block];
      vectors[i] = ir_shuffle(f, a, b, low, lanes);
      vectors[i + block] = ir_shuffle(f, a, b, high, lanes);
    }
  }
}
