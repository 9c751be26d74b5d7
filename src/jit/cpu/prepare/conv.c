// Chooses the form of a convolution: in bytes, by Winograd's method, or over plain windows.
#include "base/integer.h"
#include "composite/composite.h"
#include "jit/cpu/prepare/prepare.h"
#include "jit/rewrite/windows.h"

enum { NARROW_GROUP = 32 };

static Node *multiply(const void *packer, Node *left, Node *right, Expr run) {
  return packed_product(packer, left, right, run);
}

static Node *hold(const void *packer, Node *x) { return held_row_major(packer, x); }

static ConvForms forms_of(const Packer *packer) { return (ConvForms){packer, multiply, hold, NARROW_GROUP}; }

// ---- Of bytes ----

// Each group's channels, which lie along `axis`, fill whole words.
static Node *with_whole_words(Quantized x, int axis, int64_t groups) {
  Node *codes = split_off_groups(x.integers, axis, groups);
  Node *fill = nd_insert_axis(nd_with_rank(op_cast(x.zero, codes->dtype), x.integers->shape.rank), -1);
  Expr channels = node_size(codes, axis + 1), missing = expr_sub(expr_round_up(channels, 4), channels);
  if (expr_is(missing, 0)) return x.integers;
  return merge_axes(padded_with(codes, axis + 1, graph_integer(codes->graph, 0), missing, fill), axis, 2);
}

static Node *windows_of_codes(Quantized image, const Node *filters, const ConvOptions *options) {
  return conv_windows(image.integers, op_cast(image.zero, image.integers->dtype), filters, options);
}

// The zero point leaves the sum, so that a tap is one multiplication of short integers.
static Node *depthwise_bytes(const Packer *packer, Quantized image, Quantized filters,
                             const ConvOptions *options) {
  Node *weights = nd_centred(filters, TG_I16);
  Node *totals = nd_reduce(OP_ADD, op_cast(weights, TG_I32), axes_from(1, weights->shape.rank), false);
  Node *windows = op_cast(windows_of_codes(image, weights, options), TG_I32);
  return nd_sub(depthwise_sum(forms_of(packer), windows, weights, options->groups),
                settled(packer, nd_mul(image.zero, held_row_major(packer, totals))));
}

static Node *grouped_bytes(const Packer *packer, Quantized image, Quantized filters,
                           const ConvOptions *options) {
  image.integers = with_whole_words(image, image.integers->shape.rank - 1, options->groups);
  filters.integers = with_whole_words(filters, 1, 1);
  Node *windows = windows_of_codes(image, filters.integers, options);
  Node *zero = op_cast(image.zero, windows->dtype);
  while (zero->shape.rank && zero->shape.rank < windows->shape.rank) zero = nd_insert_axis(zero, -1);
  return grouped_product(forms_of(packer), nd_centred((Quantized){windows, zero}, TG_I32),
                         nd_centred(filters, TG_I32), options->groups);
}

// An image is padded with its zero point.
static Node *conv_of_bytes(const Packer *packer, const ScaledProduct *p, const ConvOptions *options) {
  bool by_taps = is_depthwise(p->right.whole, options);
  tg_dtype dtype = by_taps ? p->left.codes.source->dtype : tiling_of_bytes(packer->target, 0).format->left;
  Quantized image = codes_as(&p->left, dtype), filters = codes_as(&p->right, p->right.codes.source->dtype);
  image.integers = move_axes(image.integers, 1, 1, image.integers->shape.rank - 1);
  Node *sums = (by_taps ? depthwise_bytes : grouped_bytes)(packer, image, filters, options);
  if (p->right.whole->dtype == TG_I32) return sums;
  Node *of_filters = least_of(&p->right.scale);
  return scaled_sums(packer, sums, least_of(&p->left.scale),
                     of_filters ? nd_flatten(of_filters, 0, -1) : NULL);
}

// ---- Any ----

static Node *conv_of_numbers(const Packer *packer, Node *image, Node *filters, const ConvOptions *options) {
  image = move_axes(image, 1, 1, image->shape.rank - 1);
  Node *result = conv_by_winograd(packer, image, filters, options);
  return result ? result : conv_over_windows(forms_of(packer), image, filters, options);
}

Node *conv_as_product(const Packer *packer, Node *image, Node *filters, const ConvOptions *options) {
  ScaledProduct scaled = scaled_product(packer->weights->arena, OP_CONV, image, filters);
  Node *result = scaled.kind == SCALED_BYTES ? conv_of_bytes(packer, &scaled, options)
                                             : conv_of_numbers(packer, image, filters, options);
  return move_axes(result, image->shape.rank - 1, 1, 1);
}
