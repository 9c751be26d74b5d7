// DequantizePacked: GGUF's blocks of codes and scales, as a matrix of bytes with a row for each block.
#include <math.h>
#include <string.h>

#include "onnx/operator.h"

// Codes of `bits` each. A run of `run` bytes holds one code in the lowest bits of each byte, then one in the
// next bits of each, and so on.
typedef struct {
  int offset, bits, run;
} Planes;

// Codes of 8 bits are signed.
typedef struct {
  int count;
  Planes low, high;
  int zero;
  const float *meanings;  // of each code, in place of its number
} Codes;

typedef struct Format Format;
typedef Node *Decoder(Node *blocks, const Format *format);

struct Format {
  const char *name;
  int bytes, scale_offset;
  Decoder *decode;
  Codes codes, scales;  // the second, if any, multiply the scale for equal parts of the block
};

// ---- Fields ----

static Node *columns(Node *blocks, int offset, int count) {
  return nd_part(blocks, 1, graph_integer(blocks->graph, offset), graph_integer(blocks->graph, count));
}

static Node *in_runs(Node *x, int64_t length) {
  return nd_unflatten(x, 1, graph_integer(x->graph, node_size(x, 1)->value / length),
                      graph_integer(x->graph, length));
}

static Node *bits_of(Node *x, Node *first, int count) {
  return nd_binary(OP_AND, nd_binary(OP_SHIFT_RIGHT, x, first), nd_number(x, (1 << count) - 1));
}

static Node *steps(Graph *graph, tg_dtype dtype, int count, int step) {
  return nd_arange(graph, dtype, graph_integer(graph, 0), graph_integer(graph, (int64_t)count * step),
                   graph_integer(graph, step));
}

static Node *float_at(Node *blocks, int offset, tg_dtype dtype) {
  int bytes = dtype_bytes(dtype);
  tg_dtype word = bytes == 2 ? TG_U16 : TG_U32;
  Node *parts = nd_binary(OP_SHIFT_LEFT, op_cast(columns(blocks, offset, bytes), word),
                          steps(blocks->graph, word, bytes, 8));
  return op_cast(op_bitcast(op_reduce(OP_ADD, parts, one_axis(1, 2)), dtype), TG_F32);
}

static Node *read_planes(Node *blocks, Planes planes, int count) {
  Node *bytes = columns(blocks, planes.offset, count * planes.bits / 8);
  if (planes.bits == 8) return op_cast(op_bitcast(bytes, TG_I8), TG_I32);
  Node *runs = nd_insert_axis(in_runs(op_cast(bytes, TG_I32), planes.run), 2);
  Node *shifts = nd_along_axis(steps(blocks->graph, TG_I32, 8 / planes.bits, planes.bits), 2, 4);
  return nd_flatten(bits_of(runs, shifts, planes.bits), 1, 3);
}

static Node *look_up(Node *codes, const float *table, int64_t count) {
  Shape shape = shape_of_constants(codes->graph->pool, &count, 1);
  return nd_take(op_constant(codes->graph, TG_F32, &shape, table), op_cast(codes, TG_I64), 0);
}

static Node *read_codes(Node *blocks, const Codes *c) {
  Node *codes = read_planes(blocks, c->low, c->count);
  if (c->high.bits) codes = nd_add(codes, nd_times(read_planes(blocks, c->high, c->count), 1 << c->low.bits));
  return c->meanings ? look_up(codes, c->meanings, 1 << c->low.bits)
                     : op_cast(nd_plus(codes, -c->zero), TG_F32);
}

// Each of a row's numbers for its equal part of the block.
static Node *spread(Node *x, const Format *format) {
  return nd_repeat(x, 1, graph_integer(x->graph, format->codes.count / node_size(x, 1)->value));
}

static Node *times_codes(Node *scales, Node *blocks, const Format *format) {
  return nd_mul(spread(scales, format), read_codes(blocks, &format->codes));
}

// ---- Decoders ----

static Node *scaled(Node *blocks, const Format *format) {
  Node *scale = float_at(blocks, format->scale_offset, TG_F16);
  return times_codes(format->scales.count ? nd_mul(scale, read_codes(blocks, &format->scales)) : scale,
                     blocks, format);
}

static Node *scaled_in_f32(Node *blocks, const Format *format) {
  return times_codes(float_at(blocks, 0, TG_F32), blocks, format);
}

static Node *with_offset(Node *blocks, const Format *format) {
  return nd_add(scaled(blocks, format), float_at(blocks, 2, TG_F16));
}

// `both` has the scales of the parts, and then their minima, each in units of a half float.
static Node *less_minima(Node *blocks, const Format *format, Node *both) {
  int count = (int)node_size(both, 1)->value / 2;
  Node *scales = nd_mul(float_at(blocks, format->scale_offset, TG_F16), columns(both, 0, count));
  Node *minima = nd_mul(float_at(blocks, format->scale_offset + 2, TG_F16), columns(both, count, count));
  return nd_sub(times_codes(scales, blocks, format), spread(minima, format));
}

static Node *with_short_minima(Node *blocks, const Format *format) {
  return less_minima(blocks, format, read_codes(blocks, &format->scales));
}

// Eight bytes have four scales and four minima of six bits. Their spare bits top the nibbles of four more
// bytes.
static Node *with_long_minima(Node *blocks, const Format *format) {
  Node *bytes = op_cast(columns(blocks, 4, 8), TG_I32), *early = bits_of(bytes, nd_number(bytes, 0), 6);
  Node *tops = nd_times(bits_of(bytes, nd_number(bytes, 6), 2), 16);
  Node *late = nd_add(read_planes(blocks, (Planes){12, 4, 4}, 8), tops);
  Node *both = nd_concat((Node *[]){in_runs(early, 4), in_runs(late, 4)}, 2, 2);
  return less_minima(blocks, format, op_cast(nd_flatten(both, 1, 2), TG_F32));
}

// Each byte is a fraction of 256, whose first digits in base 3 are the codes.
static Node *trits(Node *blocks, int offset, int run, int64_t digits) {
  static const int32_t powers[] = {1, 3, 9, 27, 81};
  Shape shape = shape_of_constants(blocks->graph->pool, TG_SIZES(digits, 1));
  Node *bytes = nd_insert_axis(op_cast(columns(blocks, offset, run), TG_I32), 1);
  Node *rests =
      bits_of(nd_mul(bytes, op_constant(blocks->graph, TG_I32, &shape, powers)), nd_number(bytes, 0), 8);
  return nd_flatten(bits_of(nd_times(rests, 3), nd_number(bytes, 8), 2), 1, 2);
}

static Node *ternary(Node *blocks, const Format *format) {
  Node *parts[3];
  parts[0] = trits(blocks, 0, 32, 5);
  parts[1] = trits(blocks, 32, 16, 5);
  parts[2] = trits(blocks, 48, 4, 4);
  Node *codes = op_cast(nd_plus(nd_concat(parts, 3, 1), -1), TG_F32);
  return nd_mul(float_at(blocks, format->scale_offset, TG_F16), codes);
}

// These scales are halved, since the codes' meanings are doubled.
static Node *scaled_by_exponent(Node *blocks, const Format *format) {
  float scales[256];
  for (int i = 0; i < COUNT_OF(scales); i++) scales[i] = ldexpf(1, i - 128);
  return times_codes(look_up(columns(blocks, 0, 1), scales, COUNT_OF(scales)), blocks, format);
}

static Node *scaled_by_bytes(Node *blocks, const Format *format) {
  float scales[256];
  for (int i = 0; i < COUNT_OF(scales); i++) {
    int exponent = i >> 3 & 15;
    scales[i] = i == 127 ? 0 : ldexpf((float)((exponent ? 8 : 0) + (i & 7)), max_int(exponent, 1) - 11);
  }
  return times_codes(look_up(columns(blocks, 0, 4), scales, COUNT_OF(scales)), blocks, format);
}

// ---- Formats ----

static const float signs[] = {-1, 1},
                   doubled_f4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
static const float curve[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

static const Format formats[] = {
    {"gguf:q1_0", 18, 0, scaled, .codes = {128, {2, 1, 1}, .meanings = signs}},
    {"gguf:q2_0", 18, 0, scaled, .codes = {64, {2, 2, 1}, .zero = 1}},
    {"gguf:q4_0", 18, 0, scaled, .codes = {32, {2, 4, 16}, .zero = 8}},
    {"gguf:q4_1", 20, 0, with_offset, .codes = {32, .low = {4, 4, 16}}},
    {"gguf:q5_0", 22, 0, scaled, .codes = {32, {6, 4, 16}, {2, 1, 1}, .zero = 16}},
    {"gguf:q5_1", 24, 0, with_offset, .codes = {32, {8, 4, 16}, .high = {4, 1, 1}}},
    {"gguf:q8_0", 34, 0, scaled, .codes = {32, .low = {2, 8, 1}}},
    {"gguf:q8_1", 36, 0, scaled, .codes = {32, .low = {4, 8, 1}}},
    {"gguf:q2_k", 84, 80, with_short_minima, {256, .low = {16, 2, 32}}, {32, .low = {0, 4, 16}}},
    {"gguf:q3_k",
     110,
     108,
     scaled,
     {256, {32, 2, 32}, {0, 1, 32}, .zero = 4},
     {16, {96, 4, 8}, {104, 2, 4}, .zero = 32}},
    {"gguf:q4_k", 144, 0, with_long_minima, .codes = {256, .low = {16, 4, 32}}},
    {"gguf:q5_k", 176, 0, with_long_minima, .codes = {256, {48, 4, 32}, .high = {16, 1, 32}}},
    {"gguf:q6_k", 210, 208, scaled, {256, {0, 4, 64}, {128, 2, 32}, .zero = 32}, {16, .low = {192, 8, 1}}},
    {"gguf:q8_k", 292, 0, scaled_in_f32, .codes = {256, .low = {4, 8, 1}}},
    {"gguf:iq4_nl", 18, 0, scaled, .codes = {32, {2, 4, 16}, .meanings = curve}},
    {"gguf:iq4_xs",
     136,
     0,
     scaled,
     {256, {8, 4, 16}, .meanings = curve},
     {8, {4, 4, 1}, {2, 2, 1}, .zero = 32}},
    {"gguf:tq1_0", 54, 52, ternary, .codes = {.count = 256}},
    {"gguf:tq2_0", 66, 64, scaled, .codes = {256, {0, 2, 32}, .zero = 1}},
    {"gguf:mxfp4", 17, 0, scaled_by_exponent, .codes = {32, {1, 4, 16}, .meanings = doubled_f4}},
    {"gguf:nvfp4", 36, 0, scaled_by_bytes, .codes = {64, {4, 4, 8}, .meanings = doubled_f4}},
};

static const Format *format_of(const Operation *op) {
  const char *name = field_string(op->arena, &required_attribute(op, "format", ATTRIBUTE_STRING)->string);
  for (int i = 0; i < COUNT_OF(formats); i++)
    if (strcmp(formats[i].name, name) == 0) return &formats[i];
  raise_error(TG_ERROR_UNSUPPORTED, "the format '%.100s' is not supported", name);
}

Node *onnx_dequantize_packed(Operation *op) {
  const Format *format = format_of(op);
  IntegerList sizes = required_attribute(op, "shape", ATTRIBUTE_INTS)->integers;
  Shape shape = {.pool = op->graph->pool};
  FOR_EACH (size, &sizes) shape_append(&shape, graph_integer(op->graph, *size));
  require_sizes(op->graph, &shape);
  if (!sizes.count || sizes.items[sizes.count - 1] % format->codes.count)
    raise_error(TG_ERROR_FORMAT, "the last size of its shape must be a multiple of %d", format->codes.count);
  if (op->inputs[0]->dtype != TG_U8)
    raise_error(TG_ERROR_DTYPE, "the blocks must be u8, not %s", node_type_text(op->inputs[0]));
  Expr count = expr_div(shape_count(&shape), graph_integer(op->graph, format->codes.count));
  Node *bytes = nd_conform_vector(op->inputs[0], "the blocks", expr_times(count, format->bytes));
  Node *values =
      format->decode(nd_unflatten(bytes, 0, count, graph_integer(op->graph, format->bytes)), format);
  return op_cast(op_reshape(values, &shape), dtype_attribute(op, "output_dtype", TG_F32));
}
