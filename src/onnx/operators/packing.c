// Pack and Unpack: small codes side by side in the bits of words, alone or as the digits of a group.
#include <inttypes.h>

#include "onnx/operator.h"

enum { LONGEST_GROUP = 63 };

typedef struct {
  int64_t radix, digits;
  int bits;  // of a group
  uint64_t powers[LONGEST_GROUP];
} Grouping;

static Grouping grouping_of(const Operation *op) {
  int64_t bits = integer_attribute(op, "bits", 0);
  Grouping g = {integer_attribute(op, "radix", 0), .digits = integer_attribute(op, "group_size", 0)};
  if (bits && (bits < 1 || bits > 8 || g.radix || g.digits))
    raise_error(TG_ERROR_FORMAT, "bits must be from 1 to 8, and excludes radix and group_size");
  if (bits) g = (Grouping){1 << bits, .digits = 1};
  if (g.radix < 2 || g.radix > 256 || g.digits < 1)
    raise_error(TG_ERROR_FORMAT, "it needs bits, or a radix from 2 to 256 and a positive group_size");
  int64_t values = 1;
  for (int64_t i = 0; i < g.digits; i++) {
    g.powers[i] = (uint64_t)values;
    if (__builtin_mul_overflow(values, g.radix, &values))
      raise_error(TG_ERROR_FORMAT, "%" PRId64 " digits of radix %" PRId64 " need over 63 bits", g.digits,
                  g.radix);
  }
  g.bits = 64 - __builtin_clzll((uint64_t)values - 1);
  return g;
}

static Node *powers_of(Graph *graph, const Grouping *g) {
  Shape shape = shape_of_constants(graph->pool, &g->digits, 1);
  return op_constant(graph, TG_U64, &shape, g->powers);
}

static Node *with_zeros(Node *x, Expr count) {
  return nd_pad_axis(x, -1, graph_integer(x->graph, 0), count, PAD_CONSTANT, NULL);
}

// Reads the last axis as one run of bits, `from` in each element, and cuts it into `count` pieces of `to`.
static Node *recut(Node *x, int from, int to, Expr count) {
  Graph *graph = x->graph;
  Expr zero = graph_integer(graph, 0), overlapping = graph_integer(graph, (to + from - 2) / from + 1);
  Shape parts = {graph->pool, 2, {count, overlapping}};
  Expr start = expr_times(shape_index(&parts, 0), to);
  Expr source = expr_add(expr_div(start, graph_integer(graph, from)), shape_index(&parts, 1));
  Expr place = expr_sub(expr_times(source, from), start);
  Node *bits = nd_take(with_zeros(x, overlapping), op_formula(graph, TG_I64, &parts, source), -1);
  bits = nd_binary(OP_SHIFT_LEFT, bits, nd_formula(graph, TG_U64, &parts, expr_max(place, zero)));
  bits = nd_binary(OP_SHIFT_RIGHT, bits,
                   nd_formula(graph, TG_U64, &parts, expr_max(expr_times(place, -1), zero)));
  Node *pieces = nd_reduce(OP_ADD, bits, one_axis(-1, bits->shape.rank), false);
  return nd_binary(OP_AND, pieces, op_scalar(graph, TG_U64, (Scalar){.u = UINT64_MAX >> (64 - to)}));
}

static int word_bits(tg_dtype dtype) {
  if (dtype != TG_U8 && dtype != TG_U32)
    raise_error(TG_ERROR_DTYPE, "the words must be u8 or u32, not %s", dtype_name(dtype));
  return 8 * dtype_bytes(dtype);
}

Node *onnx_pack(Operation *op) {
  Grouping g = grouping_of(op);
  tg_dtype dtype = dtype_attribute(op, "output_type", TG_U8);
  int64_t axis = integer_attribute(op, "axis", -1);
  if (op->inputs[0]->dtype != TG_U8)
    raise_error(TG_ERROR_DTYPE, "the codes must be u8, not %s", node_type_text(op->inputs[0]));
  Node *codes = op_cast(nd_move_axis(op->inputs[0], axis, -1), TG_U64);
  Expr count = node_size(codes, -1), groups = expr_ceil_div(count, g.digits);
  codes = with_zeros(codes, expr_sub(expr_times(groups, g.digits), count));
  Node *terms =
      nd_mul(nd_unflatten(codes, -1, groups, graph_integer(op->graph, g.digits)), powers_of(op->graph, &g));
  Node *words = recut(nd_reduce(OP_ADD, terms, one_axis(-1, terms->shape.rank), false), g.bits,
                      word_bits(dtype), expr_ceil_div(expr_times(groups, g.bits), word_bits(dtype)));
  return nd_move_axis(op_cast(words, dtype), -1, axis);
}

Node *onnx_unpack(Operation *op) {
  Grouping g = grouping_of(op);
  int64_t axis = integer_attribute(op, "axis", -1);
  Node *words = nd_move_axis(op->inputs[0], axis, -1);
  int bits = word_bits(words->dtype);
  Expr count = size_of(op, op->inputs[1], "the count"), zero = graph_integer(op->graph, 0);
  require(graph_conditions(op->graph), expr_less_equal(zero, count), "the count cannot be negative");
  count = expr_max(count, zero);
  Expr groups = expr_ceil_div(count, g.digits);
  Shape shape = words->shape;
  shape.sizes[shape.rank - 1] = expr_ceil_div(expr_times(groups, g.bits), bits);
  Node *values = recut(op_cast(nd_conform(words, "the words", &shape), TG_U64), bits, g.bits, groups);
  Node *digits = nd_binary(OP_DIV, nd_insert_axis(values, -1), powers_of(op->graph, &g));
  digits = nd_flatten(nd_binary(OP_REM, digits, nd_number(digits, (double)g.radix)), -2, -1);
  return nd_move_axis(op_cast(nd_part(digits, -1, zero, count), TG_U8), -1, axis);
}
