#include "jit/rewrite/windows.h"

#include "base/integer.h"
#include "composite/composite.h"

// With fewer channels, one tap is too short a run for a product's inner loop.
enum { FEW_CHANNELS = 8 };

Node *move_axes(Node *x, int from, int count, int to) {
  int order[MAX_RANK], next = 0;
  for (int axis = 0; axis < x->shape.rank; axis++) {
    if (next == from) next += count;
    order[axis] = axis >= to && axis < to + count ? from + axis - to : next++;
  }
  return op_permute(x, order);
}

// Puts `sizes` in place of `count` axes.
static Node *regroup(Node *x, int first, int count, const Expr *sizes, int size_count) {
  Shape shape = shape_of(x->shape.pool, x->shape.sizes, first);
  for (int i = 0; i < size_count; i++) shape_append(&shape, sizes[i]);
  for (int axis = first + count; axis < x->shape.rank; axis++) shape_append(&shape, x->shape.sizes[axis]);
  return op_reshape(x, &shape);
}

Node *merge_axes(Node *x, int first, int count) {
  Shape merged = shape_of(x->shape.pool, x->shape.sizes + first, count);
  return regroup(x, first, count, TG_ITEMS(Expr, shape_count(&merged)));
}

Node *split_off_groups(Node *x, int axis, int64_t groups) {
  Expr count = graph_integer(x->graph, groups);
  return regroup(x, axis, 1, TG_ITEMS(Expr, count, expr_div(node_size(x, axis), count)));
}

// Inserts axes along which `x` repeats.
static Node *repeat_over(Node *x, int at, const Expr *sizes, int count) {
  Expr ones[MAX_RANK] = {0};
  for (int i = 0; i < count; i++) ones[i] = graph_integer(x->graph, 1);
  x = regroup(x, at, 0, ones, count);
  Shape shape = x->shape;
  for (int i = 0; i < count; i++) shape.sizes[at + i] = sizes[i];
  return op_expand(x, &shape);
}

Node *padded_with(Node *x, int axis, Expr before, Expr after, Node *fill) {
  if (expr_is(before, 0) && expr_is(after, 0)) return x;
  if (expr_is(shape_count(&fill->shape), 1))
    return op_pad(x, axis, before, after, nd_squeeze(fill, unit_axes(fill)));
  return nd_binary(OP_XOR, op_pad(nd_binary(OP_XOR, x, fill), axis, before, after, nd_number(x, 0)), fill);
}

bool is_depthwise(const Node *filters, const ConvOptions *options) {
  return options->groups > 1 && expr_is(node_size(filters, 1), 1);
}

Node *conv_windows(Node *image, Node *fill, const Node *filters, const ConvOptions *options) {
  int spatial = image->shape.rank - 2;
  // Padded in memory, neighbouring taps of few channels make one longer run.
  bool pads_in_memory = (options->groups == 1 && node_size(image, -1)->bounds.high < FEW_CHANNELS) ||
                        !expr_is(shape_count(&fill->shape), 1);
  // Turning an input would cost more than its depthwise sums do.
  bool stays =
      is_depthwise(filters, options) && image->op == OP_PERMUTE && image->operands[0]->op == OP_INPUT;
  if (!pads_in_memory && !stays) image = op_contiguous(image);
  for (int i = 0; i < spatial; i++)
    image = padded_with(image, 1 + i, options->before[i], options->after[i], fill);
  if (pads_in_memory) image = op_contiguous(image);
  for (int i = 0; i < spatial; i++)
    image =
        op_window(image, 1 + i, node_size(filters, 2 + i), graph_integer(image->graph, options->strides[i]),
                  graph_integer(image->graph, options->dilations[i]));
  return image;
}

Node *grouped_product(ConvForms forms, Node *windows, Node *filters, int64_t groups) {
  int spatial = filters->shape.rank - 2, channels = 1 + spatial;
  Expr run = node_size(filters, 1);
  // [batch, windows..., groups, taps and channels]
  Node *left =
      move_axes(split_off_groups(windows, channels, groups), channels + 1, 1, channels + 1 + spatial);
  left = merge_axes(left, channels + 1, spatial + 1);
  // [groups, taps and channels, filters]
  Node *right = move_axes(split_off_groups(filters, 0, groups), 2, 1, 2 + spatial);
  right = move_axes(merge_axes(right, 2, spatial + 1), 1, 1, 2);
  if (groups > 1 && filters->is_static && node_size(right, -1)->value <= forms.narrow_group) {
    // The groups are an inner batch of the pixel's row, so that they share the work of finding its taps.
    left = repeat_over(left, channels + 1, TG_ITEMS(Expr, graph_integer(left->graph, 1)));
    return merge_axes(
        forms.multiply(forms.data, left, repeat_over(right, 0, left->shape.sizes, channels), run), channels,
        3);
  }
  left = move_axes(left, channels, 1, 0);
  Node *product =
      forms.multiply(forms.data, left, repeat_over(right, 1, left->shape.sizes + 1, spatial), run);
  return merge_axes(move_axes(product, 0, 1, channels), channels, 2);
}

Node *depthwise_sum(ConvForms forms, Node *windows, Node *filters, int64_t groups) {
  int spatial = filters->shape.rank - 2, channels = 1 + spatial;
  Expr multiplier = expr_div(node_size(filters, 0), graph_integer(filters->graph, groups));
  windows = merge_axes(repeat_over(windows, channels + 1, &multiplier, 1), channels, 2);
  // Filters last in memory, like the channels that they meet, and as wide. The way back through their own
  // dtype costs nothing, and shows LLVM that a short multiplication will do.
  tg_dtype dtype = filters->dtype;
  filters = forms.hold_row_major(
      forms.data, move_axes(merge_axes(op_cast(filters, windows->dtype), 0, 2), 0, 1, spatial));
  filters = repeat_over(move_axes(filters, spatial, 1, 0), 0, windows->shape.sizes, channels);
  Node *products = op_binary(OP_MUL, windows, op_cast(op_cast(filters, dtype), windows->dtype));
  Node *sums = op_reduce(OP_ADD, products, (AxisSet)(bit(windows->shape.rank) - bit(channels + 1)));
  return regroup(sums, channels + 1, spatial, NULL, 0);
}

Node *conv_over_windows(ConvForms forms, Node *image, Node *filters, const ConvOptions *options) {
  return (is_depthwise(filters, options) ? depthwise_sum : grouped_product)(
      forms, conv_windows(image, nd_number(image, 0), filters, options), filters, options->groups);
}

ConvOptions copied_conv_options(Copier *copier, const Node *conv) {
  ConvOptions options = conv->attributes.conv;
  for (int axis = 0; axis < conv->shape.rank - 2; axis++) {
    options.before[axis] = expr_rewrite(&copier->sizes, options.before[axis]);
    options.after[axis] = expr_rewrite(&copier->sizes, options.after[axis]);
  }
  return options;
}
