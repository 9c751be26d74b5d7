// Convolutions, and transposed ones in terms of them.
#include "ops/composite/convolution.h"

#include <inttypes.h>

#include "ops/composite/composite.h"

// Checks the ranks and promotes both; returns the number of spatial axes.
static int prepare(Node **image, Node **filters) {
  int rank = spatial_rank(*image);
  require_rank(*filters, "the filters", rank + 2, rank + 2);
  Node *pair[] = {*image, *filters};
  nd_promote(pair, 2);
  *image = pair[0];
  *filters = pair[1];
  return rank;
}

static Node *add_bias(Node *image, Node *bias) {
  if (!bias) return image;
  bias = nd_conform_vector(bias, "the bias", node_size(image, 1));
  return nd_add(image, nd_along_axis(bias, 1, image->shape.rank));
}

Node *nd_conv(Node *image, Node *filters, Node *bias, const WindowOptions *window, int64_t groups) {
  int rank = prepare(&image, &filters);
  ConvOptions options = {.groups = positive_option(groups, "the number of groups")};
  for (int i = 0; i < rank; i++) {
    WindowAxis axis = window_axis(window, i, node_size(image, 2 + i), node_size(filters, 2 + i));
    options.strides[i] = axis.stride;
    options.dilations[i] = axis.dilation;
    options.before[i] = axis.before;
    options.after[i] = axis.after;
  }
  return add_bias(op_conv(image, filters, &options), bias);
}

// ---- Transposed ----
//
// Input i and tap t meet at output i * stride + t * dilation. Write stride = gap * phases and
// dilation = gap * step, with phases and step coprime, and t = phase + u * phases. Then they meet at
//
//   gap * (phases * (i + u * step) + phase * step),
//
// so each phase is a plain convolution over its own taps u, and the result interleaves the phases.

typedef struct {
  int64_t gap, phases, step;
  Expr taps;  // per phase
} Phasing;

static Phasing phasing_of(WindowAxis axis, Expr taps) {
  int64_t gap = axis.stride;
  for (int64_t rest = axis.dilation; rest;) {
    int64_t remainder = gap % rest;
    gap = rest;
    rest = remainder;
  }
  int64_t phases = axis.stride / gap;
  return (Phasing){gap, phases, axis.dilation / gap, expr_ceil_div(taps, phases)};
}

// From [channels, outputs / groups, taps...] to [(groups, phases..., outputs / groups), channels / groups,
// u...].
static Node *phase_filters(Node *filters, int64_t groups, const Phasing *phasings, int rank) {
  Graph *graph = filters->graph;
  Expr channels = node_size(filters, 0), count = graph_integer(graph, groups), zero = graph_integer(graph, 0);
  require(graph_conditions(graph), expr_equal(expr_mod(channels, count), zero),
          "cannot divide %s channels into %" PRId64 " groups", expr_text(&graph->arena, channels), groups);
  filters = nd_swap_axes(nd_unflatten(filters, 0, count, expr_div(channels, count)), 1, 2);
  for (int i = 0; i < rank; i++) {
    int axis = 3 + 2 * i;
    Expr phases = graph_integer(graph, phasings[i].phases);
    Expr missing = expr_sub(expr_mul(phasings[i].taps, phases), node_size(filters, axis));
    filters = nd_pad_axis(filters, axis, zero, missing, PAD_CONSTANT, NULL);
    filters = nd_unflatten(filters, axis, phasings[i].taps, phases);
    filters = nd_move_axis(nd_flip(filters, one_axis(axis, filters->shape.rank)), axis + 1, 1 + i);
  }
  return nd_flatten(filters, 0, rank + 1);
}

// For [..., positions, phases, ...]: phase p starts p * step elements in, which is some whole positions
// later and in another phase's place.
static Node *skew_phases(Node *x, int axis, Phasing phasing) {
  enum { MAX_SKEWED_PHASES = 1024 };
  if (phasing.phases > MAX_SKEWED_PHASES || phasing.step > INT32_MAX)
    raise_error(TG_ERROR_LIMIT, "the stride and the dilation are too large together");
  Graph *graph = x->graph;
  Node **parts = NEW_ARRAY(&graph->arena, Node *, phasing.phases);
  int64_t longest_delay = (phasing.phases - 1) * phasing.step / phasing.phases;
  for (int64_t phase = 0; phase < phasing.phases; phase++) {
    int64_t start = phase * phasing.step, delay = start / phasing.phases;
    Node *part = nd_part(x, axis + 1, graph_integer(graph, phase), graph_integer(graph, 1));
    parts[start % phasing.phases] =
        nd_pad_axis(part, axis, graph_integer(graph, delay), graph_integer(graph, longest_delay - delay),
                    PAD_CONSTANT, NULL);
  }
  return op_concat(parts, (int)phasing.phases, axis + 1);
}

// From [batch, (groups, phases..., outputs / groups), positions...] to [batch, outputs, spatial...].
static Node *interleave(Node *x, int64_t groups, Expr group_outputs, const Phasing *phasings, int rank) {
  Graph *graph = x->graph;
  Shape shape = shape_of(graph->pool, (Expr[]){node_size(x, 0), graph_integer(graph, groups)}, 2);
  for (int i = 0; i < rank; i++) shape_append(&shape, graph_integer(graph, phasings[i].phases));
  shape_append(&shape, group_outputs);
  for (int i = 0; i < rank; i++) shape_append(&shape, node_size(x, 2 + i));
  x = op_reshape(x, &shape);
  for (int i = 0; i < rank; i++) {
    // Each round moves one phase axis away, so the next positions are always at the same place.
    int axis = rank + 2;
    x = nd_move_axis(x, 2, axis + 1);
    if (phasings[i].phases > 1 && phasings[i].step > 1) x = skew_phases(x, axis, phasings[i]);
    x = nd_pad_axis(nd_insert_axis(x, axis + 2), axis + 2, graph_integer(graph, 0),
                    graph_integer(graph, phasings[i].gap - 1), PAD_CONSTANT, NULL);
    x = nd_flatten(x, axis, axis + 2);
  }
  return nd_flatten(x, 1, 2);
}

// The part of the uncut result that the options ask for; it may reach past either end.
static Range output_range(const TransposedOptions *options, int i, Expr size, WindowAxis axis) {
  Expr uncut = expr_add(expr_times(expr_plus(size, -1), axis.stride), axis.span);
  uncut = expr_plus(uncut, options->output_padding[i]);
  Expr wanted = options->output_sizes[i];
  if (!wanted && options->window.padding == PADDING_EXPLICIT)
    return (Range){.start = axis.before, .count = expr_sub(uncut, expr_add(axis.before, axis.after))};
  if (!wanted) wanted = expr_times(size, axis.stride);
  Expr cut = expr_max(expr_sub(uncut, wanted), expr_constant(size->pool, 0));
  Expr smaller = expr_div(cut, expr_constant(size->pool, 2));
  bool odd_after = options->window.padding == PADDING_SAME_UPPER;
  return (Range){.start = odd_after ? smaller : expr_sub(cut, smaller), .count = wanted};
}

Node *nd_conv_transpose(Node *image, Node *filters, Node *bias, const TransposedOptions *options) {
  int rank = prepare(&image, &filters);
  ConvOptions conv = {.groups = positive_option(options->groups, "the number of groups")};
  Phasing phasings[MAX_SPATIAL_RANK] = {0};
  Range ranges[MAX_SPATIAL_RANK] = {0};
  for (int i = 0; i < rank; i++) {
    Expr size = node_size(image, 2 + i), taps = node_size(filters, 2 + i);
    WindowAxis axis = window_axis(&options->window, i, size, taps);
    phasings[i] = phasing_of(axis, taps);
    ranges[i] = output_range(options, i, size, axis);
    conv.strides[i] = 1;
    conv.dilations[i] = phasings[i].step;
    conv.before[i] = conv.after[i] = expr_times(expr_plus(phasings[i].taps, -1), phasings[i].step);
  }
  Node *x = op_conv(image, phase_filters(filters, conv.groups, phasings, rank), &conv);
  x = interleave(x, conv.groups, node_size(filters, 1), phasings, rank);
  for (int i = 0; i < rank; i++) {
    Expr after = expr_sub(expr_add(ranges[i].start, ranges[i].count), node_size(x, 2 + i));
    x = nd_pad_axis(x, 2 + i, expr_times(ranges[i].start, -1), after, PAD_CONSTANT, NULL);
  }
  return add_bias(x, bias);
}
