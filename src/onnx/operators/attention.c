// Attention and rotary embeddings, over [batch, heads, length, depth] or [batch, length, heads * depth].
#include <inttypes.h>
#include <math.h>

#include "onnx/operator.h"

enum {
  INPUT_QUERIES,
  INPUT_KEYS,
  INPUT_VALUES,
  INPUT_MASK,
  INPUT_PAST_KEYS,
  INPUT_PAST_VALUES,
  INPUT_LENGTHS
};

static Node *split_heads(const Operation *op, int input, const char *heads_attribute) {
  Node *x = op->inputs[input];
  require_rank(x, arena_format(op->arena, "input %d", input), 3, 4);
  if (x->shape.rank == 4) return x;
  int64_t heads = required_attribute(op, heads_attribute, ATTRIBUTE_INT)->integer;
  if (heads < 1) raise_error(TG_ERROR_FORMAT, "%s must be positive, and is %" PRId64, heads_attribute, heads);
  return nd_swap_axes(nd_unflatten(x, 2, graph_integer(op->graph, heads), graph_integer(op->graph, -1)), 1,
                      2);
}

// Back to the layout of the first input.
static Node *merge_heads(const Operation *op, Node *x) {
  return op->inputs[0]->shape.rank == 4 ? x : nd_flatten(nd_swap_axes(x, 1, 2), 2, 3);
}

static Node *with_past(const Operation *op, int input, int past_input) {
  Node *x = split_heads(op, input, "kv_num_heads"), *past = optional_input(op, past_input);
  return past ? nd_concat((Node *[]){past, x}, 2, 2) : x;
}

// A scalar that hides a key.
static Node *hiding(const Node *mask) { return nd_number(mask, mask->dtype == TG_BOOL ? 0 : -INFINITY); }

// ONNX pads a mask that is shorter than the keys, where nd_attention would stretch one of size 1.
static Node *full_length_mask(const Operation *op, Expr keys) {
  Node *mask = optional_input(op, INPUT_MASK);
  if (!mask) return NULL;
  require_rank(mask, "the mask", 1, 4);
  if (mask->dtype != TG_BOOL) mask = nd_to_float(mask);
  Expr length = node_size(mask, -1), zero = graph_integer(op->graph, 0);
  require(graph_conditions(op->graph), expr_less_equal(length, keys),
          "the mask %s is longer than the %s keys", node_type_text(mask), expr_brief(op->arena, keys));
  if (!optional_input(op, INPUT_LENGTHS) && !length->has_sources && !keys->has_sources)
    assume(graph_conditions(op->graph), expr_equal(length, keys));
  return nd_pad_axis(mask, -1, zero, expr_sub(keys, length), PAD_CONSTANT, hiding(mask));
}

static Node *hide_unless(Node *is_seen, Node *mask) {
  return mask ? nd_where(is_seen, mask, hiding(mask)) : is_seen;
}

static Node *positions_of(const Node *x) {
  Shape line = shape_of(x->graph->pool, &x->shape.sizes[2], 1);
  return nd_iota(x->graph, TG_I64, &line, 0);
}

// `places` says where each query stands among the keys. A negative reach has no end.
static Node *hide_beyond(Node *mask, Node *places, const Node *keys, int64_t left, int64_t right) {
  Node *ahead = nd_sub(positions_of(keys), places);
  if (left >= 0)
    mask = hide_unless(nd_less_equal(op_scalar(keys->graph, TG_I64, (Scalar){.i = -left}), ahead), mask);
  if (right >= 0)
    mask = hide_unless(nd_less_equal(ahead, op_scalar(keys->graph, TG_I64, (Scalar){.i = right})), mask);
  return mask;
}

// The queries follow the past; in a padded cache they are the last of each row's real keys.
static AttentionOptions attention_options(const Operation *op, const Node *queries, const Node *keys) {
  Node *past = optional_input(op, INPUT_PAST_KEYS), *lengths = optional_input(op, INPUT_LENGTHS);
  AttentionOptions options = {.mask = full_length_mask(op, node_size(keys, 2)),
                              .scale = float_attribute(op, "scale", 0),
                              .soft_cap = fmax(float_attribute(op, "softcap", 0), 0)};
  Expr offset = past ? node_size(past, 2) : graph_integer(op->graph, 0);
  Node *first = nd_size_value(op->graph, TG_I64, offset);
  int64_t right = integer_attribute(op, "right_window_size", -1);
  if (lengths) {
    lengths = nd_along_axis(nd_conform_vector(lengths, "nonpad_kv_seqlen", node_size(keys, 0)), 0, 4);
    options.mask = hide_unless(nd_less(positions_of(keys), lengths), options.mask);
    if (!past) first = nd_sub(lengths, nd_size_value(op->graph, TG_I64, node_size(queries, 2)));
  }
  if (integer_attribute(op, "is_causal", 0)) {
    right = lengths ? 0 : -1;
    if (!lengths) options.causal_offset = offset;
  }
  Node *places = nd_add(nd_insert_axis(positions_of(queries), 1), first);
  options.mask =
      hide_beyond(options.mask, places, keys, integer_attribute(op, "left_window_size", -1), right);
  return options;
}

static Node *wanted_scores(const Operation *op, const AttentionSteps *steps) {
  Node *weights = nd_softmax(steps->logits, one_axis(-1, 4));
  if (steps->sees) weights = nd_where(steps->sees, weights, nd_number(weights, 0));
  Node *const stages[] = {steps->products, steps->capped, steps->logits, weights};
  int64_t mode = integer_attribute(op, "qk_matmul_output_mode", 0);
  if (mode < 0 || mode >= COUNT_OF(stages))
    raise_error(TG_ERROR_FORMAT, "qk_matmul_output_mode must be from 0 to 3, and is %" PRId64, mode);
  return stages[mode];
}

Node *onnx_attention(Operation *op) {
  require_one_dtype(op, INPUT_QUERIES, INPUT_VALUES);
  tg_dtype dtype = op->inputs[INPUT_QUERIES]->dtype;
  Node *queries = in_precision(op, "softmax_precision", split_heads(op, INPUT_QUERIES, "q_num_heads"));
  Node *keys = with_past(op, INPUT_KEYS, INPUT_PAST_KEYS),
       *values = with_past(op, INPUT_VALUES, INPUT_PAST_VALUES);
  AttentionOptions options = attention_options(op, queries, keys);
  // As an option, a scale of 0 stands for the usual one.
  if (float_attribute(op, "scale", 1) == 0) queries = nd_times(queries, 0);
  AttentionSteps steps = nd_attention_steps(queries, keys, values, &options);
  set_output(op, 1, keys);
  set_output(op, 2, values);
  if (wants_output(op, 3)) set_output(op, 3, op_cast(wanted_scores(op, &steps), dtype));
  return merge_heads(op, op_cast(steps.result, dtype));
}

// The cosines or sines, stretched to `shape`, [batch, heads, length, pairs].
static Node *angles(const Operation *op, int input, const Shape *shape) {
  Node *table = op->inputs[input], *positions = optional_input(op, 3);
  if (positions) table = nd_take(table, positions, 0);
  require_rank(table, "the angles at the positions", 3, 3);
  return nd_broadcast_to(nd_insert_axis(table, 1), shape);
}

Node *onnx_rotary_embedding(Operation *op) {
  require_one_dtype(op, 0, 3);
  Node *x = split_heads(op, 0, "num_heads");
  Expr zero = graph_integer(op->graph, 0), one = graph_integer(op->graph, 1),
       two = graph_integer(op->graph, 2);
  int64_t given = integer_attribute(op, "rotary_embedding_dim", 0);
  Expr width = given ? graph_integer(op->graph, given) : node_size(x, 3), pairs = expr_div(width, two);
  Node *parts[2];  // what turns, and the rest
  nd_split(x, 3, (Expr[]){width, expr_sub(node_size(x, 3), width)}, 2, parts);

  bool interleaved = integer_attribute(op, "interleaved", 0);
  int pair_axis = interleaved ? 4 : 3;
  Node *paired = nd_unflatten(parts[0], 3, interleaved ? pairs : two, interleaved ? two : pairs);
  Node *a = nd_pick(paired, pair_axis, zero), *b = nd_pick(paired, pair_axis, one);
  Node *cosines = angles(op, 1, &a->shape), *sines = angles(op, 2, &a->shape);
  Node *a_cos = nd_mul(a, cosines), *a_sin = nd_mul(a, sines), *turned[2];
  turned[0] = nd_sub(a_cos, nd_mul(b, sines));
  turned[1] = nd_add(a_sin, nd_mul(b, cosines));
  parts[0] = nd_flatten(nd_stack(turned, 2, pair_axis), 3, 4);
  return merge_heads(op, nd_concat(parts, 2, 3));
}
