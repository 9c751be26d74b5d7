// The gradients of sliding windows and convolutions, as views, sums, products and convolutions.
#include "gradient/backward.h"

// ---- Windows ----

// For [..., windows, runs, stride, ...], where run r of window w lies at block w + r: the sum for each block.
static Node *overlap_and_add(Node *g, int axis) {
  Graph *graph = g->graph;
  Expr delay = expr_plus(node_size(g, axis + 1), -1);
  Shape shape = g->shape;
  shape.sizes[axis] = expr_add(node_size(g, axis), delay);
  Expr block = shape_index(&shape, axis), window = expr_sub(block, shape_index(&shape, axis + 1));
  Node *indices[MAX_RANK] = {0};
  indices[axis] = op_formula(graph, TG_I64, &shape, expr_add(window, delay));
  Node *terms = op_gather(nd_pad_axis(g, axis, delay, delay, PAD_CONSTANT, NULL), indices, NULL);
  return op_reduce(OP_ADD, terms, one_axis(axis + 1, shape.rank));
}

// Spreads each window's taps over its span, and cuts that into runs of one stride. Windows that do not
// overlap have one run, and need no sum.
Node *window_gradient(Node *y, Node *g, int operand) {
  int axis = y->attributes.axis;
  Expr stride = y->attributes.window.stride, dilation = y->attributes.window.dilation;
  Expr zero = graph_integer(y->graph, 0), one = graph_integer(y->graph, 1);
  Expr runs = expr_plus(expr_div_positive(expr_mul(expr_plus(node_size(y, -1), -1), dilation), stride), 1);
  g = unslice(nd_move_axis(g, -1, axis + 1), axis + 1, zero, dilation, expr_mul(runs, stride));
  g = nd_unflatten(g, axis + 1, runs, stride);
  if (runs != one) g = overlap_and_add(g, axis);
  return unslice(nd_flatten(g, axis, axis + 2), axis, zero, one, node_size(y->operands[operand], axis));
}

// ---- The image of a convolution ----

static Node *split_into_groups(Node *x, int axis, int64_t groups) {
  Expr count = graph_integer(x->graph, groups);
  return nd_unflatten(x, axis, count, expr_div(node_size(x, axis), count));
}

// With strides of 1: the same convolution with mirrored filters, whose channels and outputs change places.
static Node *mirrored_conv(Node *g, Node *filters, const ConvOptions *conv) {
  int rank = filters->shape.rank;
  ConvOptions options = *conv;
  for (int i = 0; i < rank - 2; i++) {
    Expr reach = expr_times(expr_plus(node_size(filters, 2 + i), -1), conv->dilations[i]);
    options.before[i] = expr_sub(reach, conv->before[i]);
    options.after[i] = expr_sub(reach, conv->after[i]);
  }
  filters = split_into_groups(nd_flip(filters, axes_from(2, rank)), 0, conv->groups);
  return op_conv(g, nd_flatten(nd_swap_axes(filters, 1, 2), 0, 1), &options);
}

static Node *image_gradient(const Node *image, Node *filters, Node *g, const ConvOptions *conv) {
  int spatial = image->shape.rank - 2;
  TransposedOptions options = {.groups = conv->groups};
  bool is_strided = false;
  for (int i = 0; i < spatial; i++) {
    options.window.strides[i] = conv->strides[i];
    options.window.dilations[i] = conv->dilations[i];
    // The part that the last window stops short of, which also keeps the size from going below 0.
    options.output_padding[i] = conv->strides[i] - 1;
    is_strided |= conv->strides[i] > 1;
  }
  if (!is_strided) return mirrored_conv(g, filters, conv);
  g = nd_conv_transpose(g, filters, NULL, &options);
  Expr one = graph_integer(g->graph, 1);
  for (int i = 0; i < spatial; i++)
    g = unslice(g, 2 + i, expr_times(conv->before[i], -1), one, node_size(image, 2 + i));
  return g;
}

// ---- The filters of a convolution ----

// `first` is where the spatial axes begin: 1 with the channels last, else 2.
static Node *padded(Node *image, int first, const ConvOptions *conv) {
  for (int i = 0; i < image->shape.rank - 2; i++)
    image = nd_pad_axis(image, first + i, conv->before[i], conv->after[i], PAD_CONSTANT, NULL);
  return image;
}

static Node *with_taps(Node *image, int first, const Node *filters, const ConvOptions *conv) {
  Graph *graph = image->graph;
  for (int i = 0; i < filters->shape.rank - 2; i++)
    image = op_window(image, first + i, node_size(filters, 2 + i), graph_integer(graph, conv->strides[i]),
                      graph_integer(graph, conv->dilations[i]));
  return image;
}

// One product a group, whose terms run over all windows of all images. What one tap of one channel meets are
// runs of the image's lines, which the product reads in place if the stride is 1, and else from a copy.
static Node *filters_as_products(Node *image, const Node *filters, Node *g, const ConvOptions *conv) {
  int spatial = image->shape.rank - 2;
  Node *lines = nd_move_axis(with_taps(op_contiguous(padded(image, 2, conv)), 2, filters, conv), 1, 0);
  for (int i = 0; i < spatial; i++) lines = nd_move_axis(lines, -1, 1);
  // [groups, channels and taps, batch and windows] by [groups, batch and windows, filters]
  lines = nd_flatten(split_into_groups(nd_flatten(lines, 1 + spatial, -1), 0, conv->groups), 1, -2);
  g = nd_swap_axes(split_into_groups(nd_flatten(g, 0, spatial), 1, conv->groups), 0, 1);
  return nd_swap_axes(op_matmul(lines, g), 1, 2);
}

// With a filter to each channel there is no product, and the sums run in vectors of channels.
static Node *filters_as_sums(Node *image, const Node *filters, Node *g, const ConvOptions *conv) {
  int spatial = image->shape.rank - 2;
  Node *windows = with_taps(padded(op_contiguous(nd_move_axis(image, 1, -1)), 1, conv), 1, filters, conv);
  // [taps..., batch, windows..., channels]
  for (int i = 0; i < spatial; i++) windows = nd_move_axis(windows, -1, 0);
  Node *terms = nd_mul(nd_widen(windows), nd_widen(g));
  Node *sums = op_reduce(OP_ADD, terms, axes_from(spatial, 2 * spatial + 1));
  return op_cast(nd_move_axis(op_contiguous(sums), -1, 0), g->dtype);
}

static Node *filters_gradient(Node *image, const Node *filters, Node *g, const ConvOptions *conv) {
  bool is_depthwise =
      conv->groups > 1 && expr_is(node_size(filters, 0), conv->groups) && expr_is(node_size(filters, 1), 1);
  // The image's gradient needs the same copy, with the filters last.
  g = op_contiguous(nd_move_axis(g, 1, -1));
  return op_reshape((is_depthwise ? filters_as_sums : filters_as_products)(image, filters, g, conv),
                    &filters->shape);
}

Node *conv_gradient(Node *y, Node *g, int operand) {
  Node *image = y->operands[0], *filters = y->operands[1];
  return operand ? filters_gradient(image, filters, g, &y->attributes.conv)
                 : image_gradient(image, filters, g, &y->attributes.conv);
}
