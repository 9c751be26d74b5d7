// Convolutions as views and products. The windows of a channels-last image are rows that a product reads
// where they lie, and its result is channels-last again.
#include "base/integer.h"
#include "composite/composite.h"
#include "jit/cpu/prepare/prepare.h"

// With fewer channels, one tap is too short a run for a product's inner loop.
enum { FEW_CHANNELS = 8 };
enum { NARROW_GROUP = 32 };

// Takes `count` axes from `from` to `to`, and keeps the others in order.
static Node *move_axes(Node *x, int from, int count, int to) {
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

static Node *merge_axes(Node *x, int first, int count) {
  Shape merged = shape_of(x->shape.pool, x->shape.sizes + first, count);
  return regroup(x, first, count, TG_ITEMS(Expr, shape_count(&merged)));
}

static Node *split_off_groups(Node *x, int axis, int64_t groups) {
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

// [batch, spatial..., channels] to [batch, windows..., channels, taps...].
static Node *windows_of(Node *image, const Node *filters, const ConvOptions *options) {
  int spatial = image->shape.rank - 2;
  // Padded in memory, neighbouring taps of few channels make one longer run.
  bool pads_in_memory = options->groups == 1 && node_size(image, -1)->bounds.high < FEW_CHANNELS;
  if (!pads_in_memory) image = op_contiguous(image);
  for (int i = 0; i < spatial; i++)
    image = op_pad(image, 1 + i, options->before[i], options->after[i], nd_number(image, 0));
  if (pads_in_memory) image = op_contiguous(image);
  for (int i = 0; i < spatial; i++)
    image =
        op_window(image, 1 + i, node_size(filters, 2 + i), graph_integer(image->graph, options->strides[i]),
                  graph_integer(image->graph, options->dilations[i]));
  return image;
}

static Node *grouped_product(const Packer *packer, Node *windows, Node *filters, int64_t groups) {
  int spatial = filters->shape.rank - 2, channels = 1 + spatial;
  // [batch, windows..., groups, taps and channels]
  Node *left =
      move_axes(split_off_groups(windows, channels, groups), channels + 1, 1, channels + 1 + spatial);
  left = merge_axes(left, channels + 1, spatial + 1);
  // [groups, taps and channels, filters]
  Node *right = move_axes(split_off_groups(filters, 0, groups), 2, 1, 2 + spatial);
  right = move_axes(merge_axes(right, 2, spatial + 1), 1, 1, 2);
  if (groups > 1 && is_view_of_constant(filters) && node_size(right, -1)->value <= NARROW_GROUP) {
    // The groups are an inner batch of the pixel's row, so that they share the work of finding its taps.
    left = repeat_over(left, channels + 1, TG_ITEMS(Expr, graph_integer(left->graph, 1)));
    return merge_axes(packed_product(packer, left, repeat_over(right, 0, left->shape.sizes, channels)),
                      channels, 3);
  }
  left = move_axes(left, channels, 1, 0);
  Node *product = packed_product(packer, left, repeat_over(right, 1, left->shape.sizes + 1, spatial));
  return merge_axes(move_axes(product, 0, 1, channels), channels, 2);
}

static Node *held_row_major(const Packer *packer, Node *x) {
  if (!is_view_of_constant(x)) return op_contiguous(x);
  Arena *scratch = arena_child(packer->weights->arena);
  Node *constant = op_constant(x->graph, x->dtype, &x->shape, elements_of_view(scratch, x));
  arena_free(scratch);
  return constant;
}

static Node *depthwise_sum(const Packer *packer, Node *windows, Node *filters, int64_t groups) {
  int spatial = filters->shape.rank - 2, channels = 1 + spatial;
  Expr multiplier = expr_div(node_size(filters, 0), graph_integer(filters->graph, groups));
  windows = merge_axes(repeat_over(windows, channels + 1, &multiplier, 1), channels, 2);
  // Filters last in memory, like the channels that they meet.
  filters = held_row_major(packer, move_axes(merge_axes(filters, 0, 2), 0, 1, spatial));
  filters = repeat_over(move_axes(filters, spatial, 1, 0), 0, windows->shape.sizes, channels);
  Node *products = op_binary(OP_MUL, windows, filters);
  Node *sums = op_reduce(OP_ADD, products, (AxisSet)(bit(windows->shape.rank) - bit(channels + 1)));
  return regroup(sums, channels + 1, spatial, NULL, 0);
}

Node *conv_as_product(const Packer *packer, Node *image, Node *filters, const ConvOptions *options) {
  int last = image->shape.rank - 1;
  image = move_axes(image, 1, 1, last);
  Node *result = conv_by_winograd(packer, image, filters, options);
  if (!result) {
    bool is_depthwise = options->groups > 1 && expr_is(node_size(filters, 1), 1);
    result = (is_depthwise ? depthwise_sum : grouped_product)(packer, windows_of(image, filters, options),
                                                              filters, options->groups);
  }
  return move_axes(result, last, 1, 1);
}
