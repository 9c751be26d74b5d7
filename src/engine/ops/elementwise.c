// The public elementwise operations.
#include "engine/ops/ops.h"

static Node *selu(Node *x) { return nd_selu(x, 1.6732632423543772, 1.0507009873554805); }
static Node *hard_sigmoid(Node *x) { return nd_hard_sigmoid(x, 1.0 / 6, 0.5); }

static Node *build_logical(Application *a) {
  return nd_logical(a->op->primitive, a->operands[0], a->operands[1]);
}
static Node *build_where(Application *a) { return nd_where(a->operands[0], a->operands[1], a->operands[2]); }
static Node *build_clip(Application *a) { return nd_clip(a->operands[0], a->operands[1], a->operands[2]); }
static Node *build_cast(Application *a) { return op_rounded(a->operands[0], (tg_dtype)a->values[0].integer); }
static Node *build_bitcast(Application *a) {
  return op_bitcast(a->operands[0], (tg_dtype)a->values[0].integer);
}
static Node *build_leaky_relu(Application *a) { return nd_leaky_relu(a->operands[0], a->values[0].number); }
static Node *build_elu(Application *a) { return nd_elu(a->operands[0], a->values[0].number); }

#define UNARY build_unary, {"x"}
#define BINARY build_binary, {"a", "b"}

const tg_op elementwise_ops[] = {
    {"add", BINARY, .primitive = OP_ADD, .scalars = SCALARS_STAY},
    {"sub", BINARY, .primitive = OP_SUB, .scalars = SCALARS_STAY},
    {"mul", BINARY, .primitive = OP_MUL, .scalars = SCALARS_STAY},
    {"div", BINARY, .binary = nd_div, .scalars = SCALARS_REAL},
    {"floor_div", BINARY, .binary = nd_floor_div, .scalars = SCALARS_STAY},
    {"mod", BINARY, .binary = nd_mod, .scalars = SCALARS_STAY},
    {"fmod", BINARY, .primitive = OP_REM, .scalars = SCALARS_STAY},
    {"pow", BINARY, .primitive = OP_POW, .scalars = SCALARS_STAY},
    {"minimum", BINARY, .primitive = OP_MIN, .scalars = SCALARS_STAY},
    {"maximum", BINARY, .primitive = OP_MAX, .scalars = SCALARS_STAY},
    {"equal", BINARY, .primitive = OP_EQUAL, .scalars = SCALARS_STAY},
    {"not_equal", BINARY, .binary = nd_not_equal, .scalars = SCALARS_STAY},
    {"less", BINARY, .primitive = OP_LESS, .scalars = SCALARS_STAY},
    {"less_equal", BINARY, .primitive = OP_LESS_EQUAL, .scalars = SCALARS_STAY},
    {"greater", BINARY, .binary = nd_greater, .scalars = SCALARS_STAY},
    {"greater_equal", BINARY, .binary = nd_greater_equal, .scalars = SCALARS_STAY},
    {"bitwise_and", BINARY, .primitive = OP_AND, .scalars = SCALARS_STAY},
    {"bitwise_or", BINARY, .primitive = OP_OR, .scalars = SCALARS_STAY},
    {"bitwise_xor", BINARY, .primitive = OP_XOR, .scalars = SCALARS_STAY},
    {"shift_left", BINARY, .primitive = OP_SHIFT_LEFT, .scalars = SCALARS_STAY},
    {"shift_right", BINARY, .primitive = OP_SHIFT_RIGHT, .scalars = SCALARS_STAY},
    {"neg", UNARY, .primitive = OP_NEG, .scalars = SCALARS_STAY},
    {"abs", UNARY, .primitive = OP_ABS, .scalars = SCALARS_STAY},
    {"sign", UNARY, .unary = nd_sign, .scalars = SCALARS_STAY},
    {"square", UNARY, .unary = nd_square, .scalars = SCALARS_STAY},
    {"floor", UNARY, .primitive = OP_FLOOR, .scalars = SCALARS_STAY},
    {"ceil", UNARY, .primitive = OP_CEIL, .scalars = SCALARS_STAY},
    {"trunc", UNARY, .unary = nd_trunc, .scalars = SCALARS_STAY},
    {"round", UNARY, .primitive = OP_ROUND, .scalars = SCALARS_STAY},
    {"is_nan", UNARY, .unary = nd_is_nan, .scalars = SCALARS_STAY},
    {"is_inf", UNARY, .unary = nd_is_inf, .scalars = SCALARS_STAY},
    {"logical_not", UNARY, .unary = nd_logical_not, .scalars = SCALARS_STAY},
    {"bitwise_not", UNARY, .primitive = OP_NOT, .scalars = SCALARS_STAY},
    {"relu", UNARY, .unary = nd_relu, .scalars = SCALARS_STAY},
    {"reciprocal", UNARY, .unary = nd_reciprocal, .scalars = SCALARS_REAL},
    {"sqrt", UNARY, .primitive = OP_SQRT, .scalars = SCALARS_REAL},
    {"rsqrt", UNARY, .unary = nd_rsqrt, .scalars = SCALARS_REAL},
    {"exp", UNARY, .primitive = OP_EXP, .scalars = SCALARS_REAL},
    {"expm1", UNARY, .unary = nd_expm1, .scalars = SCALARS_REAL},
    {"log", UNARY, .primitive = OP_LOG, .scalars = SCALARS_REAL},
    {"log1p", UNARY, .unary = nd_log1p, .scalars = SCALARS_REAL},
    {"sin", UNARY, .primitive = OP_SIN, .scalars = SCALARS_REAL},
    {"cos", UNARY, .primitive = OP_COS, .scalars = SCALARS_REAL},
    {"tan", UNARY, .unary = nd_tan, .scalars = SCALARS_REAL},
    {"tanh", UNARY, .primitive = OP_TANH, .scalars = SCALARS_REAL},
    {"erf", UNARY, .primitive = OP_ERF, .scalars = SCALARS_REAL},
    {"asin", UNARY, .unary = nd_asin, .scalars = SCALARS_REAL},
    {"acos", UNARY, .unary = nd_acos, .scalars = SCALARS_REAL},
    {"atan", UNARY, .unary = nd_atan, .scalars = SCALARS_REAL},
    {"sinh", UNARY, .unary = nd_sinh, .scalars = SCALARS_REAL},
    {"cosh", UNARY, .unary = nd_cosh, .scalars = SCALARS_REAL},
    {"asinh", UNARY, .unary = nd_asinh, .scalars = SCALARS_REAL},
    {"acosh", UNARY, .unary = nd_acosh, .scalars = SCALARS_REAL},
    {"atanh", UNARY, .unary = nd_atanh, .scalars = SCALARS_REAL},
    {"exp2", UNARY, .unary = nd_exp2, .scalars = SCALARS_REAL},
    {"log2", UNARY, .unary = nd_log2, .scalars = SCALARS_REAL},
    {"log10", UNARY, .unary = nd_log10, .scalars = SCALARS_REAL},
    {"atan2", build_binary, {"y", "x"}, .binary = nd_atan2, .scalars = SCALARS_REAL},
    {"hypot", build_binary, {"x", "y"}, .binary = nd_hypot, .scalars = SCALARS_REAL},
    {"log_add_exp", build_binary, {"a", "b"}, .binary = nd_log_add_exp, .scalars = SCALARS_REAL},
    {"prelu", build_binary, {"x", "slope"}, .binary = nd_prelu, .scalars = SCALARS_REAL},
    {"selu", UNARY, .unary = selu, .scalars = SCALARS_REAL},
    {"sigmoid", UNARY, .unary = nd_sigmoid, .scalars = SCALARS_REAL},
    {"silu", UNARY, .unary = nd_silu, .scalars = SCALARS_REAL},
    {"gelu", UNARY, .unary = nd_gelu, .scalars = SCALARS_REAL},
    {"gelu_tanh", UNARY, .unary = nd_gelu_tanh, .scalars = SCALARS_REAL},
    {"softplus", UNARY, .unary = nd_softplus, .scalars = SCALARS_REAL},
    {"softsign", UNARY, .unary = nd_softsign, .scalars = SCALARS_REAL},
    {"mish", UNARY, .unary = nd_mish, .scalars = SCALARS_REAL},
    {"hard_sigmoid", UNARY, .unary = hard_sigmoid, .scalars = SCALARS_REAL},
    {"hard_swish", UNARY, .unary = nd_hard_swish, .scalars = SCALARS_REAL},
    {"leaky_relu",
     build_leaky_relu,
     {"x"},
     {{"slope", TG_ATTRIBUTE_NUMBER, OPTIONAL, 0.01}},
     .scalars = SCALARS_REAL},
    {"elu", build_elu, {"x"}, {{"alpha", TG_ATTRIBUTE_NUMBER, OPTIONAL, 1}}, .scalars = SCALARS_REAL},
    {"logical_and", build_logical, {"a", "b"}, .apart = 1 << 0 | 1 << 1, .primitive = OP_AND},
    {"logical_or", build_logical, {"a", "b"}, .apart = 1 << 0 | 1 << 1, .primitive = OP_OR},
    {"logical_xor", build_logical, {"a", "b"}, .apart = 1 << 0 | 1 << 1, .primitive = OP_XOR},
    {"where", build_where, {"condition", "then", "otherwise"}, .apart = 1 << 0, .scalars = SCALARS_STAY},
    {"clip", build_clip, {"x", "low", "high"}, .optional_operands = 2, .scalars = SCALARS_STAY},
    {"cast", build_cast, {"x"}, {{"dtype", TG_ATTRIBUTE_DTYPE}}, .apart = 1 << 0},
    {"bitcast", build_bitcast, {"x"}, {{"dtype", TG_ATTRIBUTE_DTYPE}}, .apart = 1 << 0},
    {0},
};

// ---- Typed functions ----

tg_tensor *tg_add(tg_tensor *a, tg_tensor *b) { return apply_op("add", TG_LIST(a, b), NO_ATTRIBUTES); }
tg_tensor *tg_sub(tg_tensor *a, tg_tensor *b) { return apply_op("sub", TG_LIST(a, b), NO_ATTRIBUTES); }
tg_tensor *tg_mul(tg_tensor *a, tg_tensor *b) { return apply_op("mul", TG_LIST(a, b), NO_ATTRIBUTES); }
tg_tensor *tg_div(tg_tensor *a, tg_tensor *b) { return apply_op("div", TG_LIST(a, b), NO_ATTRIBUTES); }

tg_tensor *tg_floor_div(tg_tensor *a, tg_tensor *b) {
  return apply_op("floor_div", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_mod(tg_tensor *a, tg_tensor *b) { return apply_op("mod", TG_LIST(a, b), NO_ATTRIBUTES); }
tg_tensor *tg_fmod(tg_tensor *a, tg_tensor *b) { return apply_op("fmod", TG_LIST(a, b), NO_ATTRIBUTES); }
tg_tensor *tg_pow(tg_tensor *a, tg_tensor *b) { return apply_op("pow", TG_LIST(a, b), NO_ATTRIBUTES); }

tg_tensor *tg_minimum(tg_tensor *a, tg_tensor *b) {
  return apply_op("minimum", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_maximum(tg_tensor *a, tg_tensor *b) {
  return apply_op("maximum", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_equal(tg_tensor *a, tg_tensor *b) { return apply_op("equal", TG_LIST(a, b), NO_ATTRIBUTES); }

tg_tensor *tg_not_equal(tg_tensor *a, tg_tensor *b) {
  return apply_op("not_equal", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_less(tg_tensor *a, tg_tensor *b) { return apply_op("less", TG_LIST(a, b), NO_ATTRIBUTES); }

tg_tensor *tg_less_equal(tg_tensor *a, tg_tensor *b) {
  return apply_op("less_equal", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_greater(tg_tensor *a, tg_tensor *b) {
  return apply_op("greater", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_greater_equal(tg_tensor *a, tg_tensor *b) {
  return apply_op("greater_equal", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_bitwise_and(tg_tensor *a, tg_tensor *b) {
  return apply_op("bitwise_and", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_bitwise_or(tg_tensor *a, tg_tensor *b) {
  return apply_op("bitwise_or", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_bitwise_xor(tg_tensor *a, tg_tensor *b) {
  return apply_op("bitwise_xor", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_shift_left(tg_tensor *a, tg_tensor *b) {
  return apply_op("shift_left", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_shift_right(tg_tensor *a, tg_tensor *b) {
  return apply_op("shift_right", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_neg(tg_tensor *x) { return apply_op("neg", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_abs(tg_tensor *x) { return apply_op("abs", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_sign(tg_tensor *x) { return apply_op("sign", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_square(tg_tensor *x) { return apply_op("square", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_floor(tg_tensor *x) { return apply_op("floor", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_ceil(tg_tensor *x) { return apply_op("ceil", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_trunc(tg_tensor *x) { return apply_op("trunc", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_round(tg_tensor *x) { return apply_op("round", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_is_nan(tg_tensor *x) { return apply_op("is_nan", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_is_inf(tg_tensor *x) { return apply_op("is_inf", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_logical_not(tg_tensor *x) { return apply_op("logical_not", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_bitwise_not(tg_tensor *x) { return apply_op("bitwise_not", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_relu(tg_tensor *x) { return apply_op("relu", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_reciprocal(tg_tensor *x) { return apply_op("reciprocal", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_sqrt(tg_tensor *x) { return apply_op("sqrt", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_rsqrt(tg_tensor *x) { return apply_op("rsqrt", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_exp(tg_tensor *x) { return apply_op("exp", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_expm1(tg_tensor *x) { return apply_op("expm1", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_log(tg_tensor *x) { return apply_op("log", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_log1p(tg_tensor *x) { return apply_op("log1p", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_sin(tg_tensor *x) { return apply_op("sin", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_cos(tg_tensor *x) { return apply_op("cos", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_tan(tg_tensor *x) { return apply_op("tan", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_tanh(tg_tensor *x) { return apply_op("tanh", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_erf(tg_tensor *x) { return apply_op("erf", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_asin(tg_tensor *x) { return apply_op("asin", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_acos(tg_tensor *x) { return apply_op("acos", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_atan(tg_tensor *x) { return apply_op("atan", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_sinh(tg_tensor *x) { return apply_op("sinh", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_cosh(tg_tensor *x) { return apply_op("cosh", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_asinh(tg_tensor *x) { return apply_op("asinh", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_acosh(tg_tensor *x) { return apply_op("acosh", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_atanh(tg_tensor *x) { return apply_op("atanh", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_exp2(tg_tensor *x) { return apply_op("exp2", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_log2(tg_tensor *x) { return apply_op("log2", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_log10(tg_tensor *x) { return apply_op("log10", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_selu(tg_tensor *x) { return apply_op("selu", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_sigmoid(tg_tensor *x) { return apply_op("sigmoid", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_silu(tg_tensor *x) { return apply_op("silu", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_gelu(tg_tensor *x) { return apply_op("gelu", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_gelu_tanh(tg_tensor *x) { return apply_op("gelu_tanh", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_softplus(tg_tensor *x) { return apply_op("softplus", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_softsign(tg_tensor *x) { return apply_op("softsign", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_mish(tg_tensor *x) { return apply_op("mish", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_hard_sigmoid(tg_tensor *x) { return apply_op("hard_sigmoid", TG_LIST(x), NO_ATTRIBUTES); }
tg_tensor *tg_hard_swish(tg_tensor *x) { return apply_op("hard_swish", TG_LIST(x), NO_ATTRIBUTES); }

tg_tensor *tg_atan2(tg_tensor *y, tg_tensor *x) { return apply_op("atan2", TG_LIST(y, x), NO_ATTRIBUTES); }

tg_tensor *tg_hypot(tg_tensor *x, tg_tensor *y) { return apply_op("hypot", TG_LIST(x, y), NO_ATTRIBUTES); }

tg_tensor *tg_log_add_exp(tg_tensor *a, tg_tensor *b) {
  return apply_op("log_add_exp", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_prelu(tg_tensor *x, tg_tensor *slope) {
  return apply_op("prelu", TG_LIST(x, slope), NO_ATTRIBUTES);
}

tg_tensor *tg_leaky_relu(tg_tensor *x, double slope) {
  return apply_op("leaky_relu", TG_LIST(x), GIVEN(given_number(slope)));
}

tg_tensor *tg_elu(tg_tensor *x, double alpha) {
  return apply_op("elu", TG_LIST(x), GIVEN(given_number(alpha)));
}

tg_tensor *tg_logical_and(tg_tensor *a, tg_tensor *b) {
  return apply_op("logical_and", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_logical_or(tg_tensor *a, tg_tensor *b) {
  return apply_op("logical_or", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_logical_xor(tg_tensor *a, tg_tensor *b) {
  return apply_op("logical_xor", TG_LIST(a, b), NO_ATTRIBUTES);
}

tg_tensor *tg_where(tg_tensor *condition, tg_tensor *then, tg_tensor *otherwise) {
  return apply_op("where", TG_LIST(condition, then, otherwise), NO_ATTRIBUTES);
}

tg_tensor *tg_clip(tg_tensor *x, tg_tensor *low, tg_tensor *high) {
  return apply_op("clip", TG_LIST(x, low, high), NO_ATTRIBUTES);
}

tg_tensor *tg_cast(tg_tensor *x, tg_dtype dtype) {
  return apply_op("cast", TG_LIST(x), GIVEN(given_integer(dtype)));
}

tg_tensor *tg_bitcast(tg_tensor *x, tg_dtype dtype) {
  return apply_op("bitcast", TG_LIST(x), GIVEN(given_integer(dtype)));
}
