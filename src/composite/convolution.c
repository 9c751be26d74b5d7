// Convolutions, and transposed ones in terms of them.
#include "composite/convolution.h"

#include <inttypes.h>
#include <math.h>

#include "composite/composite.h"
#include "composite/window_attributes.h"
#include "ops/marker.h"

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
// so each phase is a sum over its own taps u, and the result interleaves the phases. Both ways to the sums
// take filters as [groups, outputs / groups, channels / groups, taps...], and give
// [batch, (groups, phases..., outputs / groups), positions...].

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

static Expr reach_of(Phasing phasing) { return expr_times(expr_plus(phasing.taps, -1), phasing.step); }

// A plain convolution, which multiplies the filters by zeros around the image.
static Node *convolved_phases(Node *image, Node *filters, const Phasing *phasings) {
  int rank = image->shape.rank - 2;
  ConvOptions conv = {.groups = node_size(filters, 0)->value};
  for (int i = 0; i < rank; i++) {
    int axis = 3 + 2 * i;
    filters = nd_unflatten(filters, axis, phasings[i].taps, graph_integer(image->graph, phasings[i].phases));
    filters = nd_move_axis(nd_flip(filters, one_axis(axis, filters->shape.rank)), axis + 1, 1 + i);
    conv.strides[i] = 1;
    conv.dilations[i] = phasings[i].step;
    conv.before[i] = conv.after[i] = reach_of(phasings[i]);
  }
  return op_conv(image, nd_flatten(filters, 0, rank + 1), &conv);
}

// Each pixel times each tap: [batch, groups, taps..., outputs / groups, spatial...].
static Node *pixels_times_taps(Node *image, Node *filters) {
  int rank = image->shape.rank - 2;
  ConvOptions pointwise = {.groups = node_size(filters, 0)->value};
  filters = nd_move_axis(nd_move_axis(filters, 1, -1), 1, -1);
  Shape shape = shape_of(image->shape.pool, image->shape.sizes, 1);
  for (int axis = 0; axis < rank + 2; axis++) shape_append(&shape, node_size(filters, axis));
  filters = nd_flatten(filters, 0, -2);
  for (int i = 0; i < rank; i++) {
    shape_append(&shape, node_size(image, 2 + i));
    filters = nd_insert_axis(filters, -1);
    pointwise.strides[i] = pointwise.dilations[i] = 1;
    pointwise.before[i] = pointwise.after[i] = graph_integer(image->graph, 0);
  }
  return op_reshape(op_conv(image, filters, &pointwise), &shape);
}

// Multiplies first, and pads the products, so that no infinity or NaN meets a zero that is not in the data.
static Node *overlapped_phases(Node *image, Node *filters, const Phasing *phasings) {
  Graph *graph = image->graph;
  int rank = image->shape.rank - 2;
  Node *products = pixels_times_taps(image, filters), *indices[MAX_RANK] = {0};
  Shape terms = products->shape;
  for (int i = 0; i < rank; i++) {
    terms.sizes[2 + i] = graph_integer(graph, phasings[i].phases);
    terms.sizes[3 + rank + i] = expr_add(node_size(image, 2 + i), reach_of(phasings[i]));
    shape_append(&terms, phasings[i].taps);
  }
  for (int i = 0; i < rank; i++) {
    int taps = 2 + i, pixels = 3 + rank + i;
    Phasing phasing = phasings[i];
    Expr u = shape_index(&terms, 3 + 2 * rank + i), reach = reach_of(phasing);
    Expr missing = expr_sub(expr_times(phasing.taps, phasing.phases), node_size(products, taps));
    products = nd_pad_axis(products, taps, graph_integer(graph, 0), missing, PAD_CONSTANT, NULL);
    products = nd_pad_axis(products, pixels, reach, reach, PAD_CONSTANT, NULL);
    Expr tap = expr_add(shape_index(&terms, taps), expr_times(u, phasing.phases));
    Expr pixel = expr_sub(expr_add(shape_index(&terms, pixels), reach), expr_times(u, phasing.step));
    indices[taps] = op_formula(graph, TG_I64, &terms, tap);
    indices[pixels] = op_formula(graph, TG_I64, &terms, pixel);
  }
  Node *sums =
      nd_reduce(OP_ADD, op_gather(products, indices, NULL), axes_from(3 + 2 * rank, terms.rank), false);
  return nd_flatten(sums, 1, 2 + rank);
}

static bool is_known_finite(const Node *x) {
  while (node_is_marker(x) || (node_class(x) == CLASS_MOVEMENT && x->op != OP_PAD)) x = x->operands[0];
  if (!dtype_is_float(x->dtype)) return true;
  if (x->op != OP_CONSTANT) return false;
  Arena *scratch = arena_child(&x->graph->arena);
  const char *element = constant_elements(scratch, x);
  bool is_finite = true;
  for (int64_t i = shape_count(&x->shape)->value; is_finite && i--; element += dtype_bytes(x->dtype))
    is_finite = isfinite(scalar_load(x->dtype, element).f);
  arena_free(scratch);
  return is_finite;
}

// A convolution needs less memory, and is right if its phases have all their taps, and those are finite.
static Node *phase_sums(Node *image, Node *filters, int64_t groups, const Phasing *phasings) {
  Graph *graph = filters->graph;
  Expr channels = node_size(filters, 0), count = graph_integer(graph, groups);
  require(graph_conditions(graph), expr_equal(expr_mod(channels, count), graph_integer(graph, 0)),
          "cannot divide %s channels into %" PRId64 " groups", expr_brief(&graph->arena, channels), groups);
  bool has_all_taps = true;
  for (int i = 0; i < image->shape.rank - 2; i++)
    has_all_taps &= expr_times(phasings[i].taps, phasings[i].phases) == node_size(filters, 2 + i);
  bool convolves = has_all_taps && is_known_finite(filters);
  filters = nd_swap_axes(nd_unflatten(filters, 0, count, expr_div(channels, count)), 1, 2);
  return (convolves ? convolved_phases : overlapped_phases)(image, filters, phasings);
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
  int64_t groups = positive_option(options->groups, "the number of groups");
  Phasing phasings[MAX_SPATIAL_RANK] = {0};
  Range ranges[MAX_SPATIAL_RANK] = {0};
  for (int i = 0; i < rank; i++) {
    Expr size = node_size(image, 2 + i), taps = node_size(filters, 2 + i);
    WindowAxis axis = window_axis(&options->window, i, size, taps);
    phasings[i] = phasing_of(axis, taps);
    ranges[i] = output_range(options, i, size, axis);
  }
  Node *x =
      interleave(phase_sums(image, filters, groups, phasings), groups, node_size(filters, 1), phasings, rank);
  for (int i = 0; i < rank; i++) {
    Expr after = expr_sub(expr_add(ranges[i].start, ranges[i].count), node_size(x, 2 + i));
    x = nd_pad_axis(x, 2 + i, expr_times(ranges[i].start, -1), after, PAD_CONSTANT, NULL);
  }
  return add_bias(x, bias);
}

// ---- The public operations ----

static tg_tensor *apply_conv(const tg_op *op, tg_tensor *image, tg_tensor *filters, tg_tensor *bias,
                             const tg_conv_options *options) {
  tg_conv_options own;
  if (!copy_options(&own, sizeof own, options)) return refuse_options(op, image);
  return apply_op(op, TG_LIST(image, filters, bias),
                  GIVEN(GIVEN_WINDOW(own), given_integer(own.groups), per_axis(own.output_padding)));
}

OPERATION(conv, "Convolves [batch, channels, spatial...] with [outputs, channels / groups, taps...].",
          {"image", "filters", "bias"}, {WINDOW_PARAMETERS, INTEGER("groups", 1)}, .optional_operands = 1) {
  WindowOptions window = window_of(use);
  return nd_conv(use->operands[0], use->operands[1], use->operands[2], &window, integer_at(use, OWN));
}

tg_tensor *tg_conv(tg_tensor *image, tg_tensor *filters, tg_tensor *bias, const tg_conv_options *options) {
  return apply_conv(&conv_row, image, filters, bias, options);
}

OPERATION(conv_transpose, "The transposed convolution, with filters [channels, outputs / groups, taps...].",
          {"image", "filters", "bias"}, {WINDOW_PARAMETERS, INTEGER("groups", 1), PER_AXIS("output_padding")},
          .optional_operands = 1) {
  TransposedOptions options = {.window = window_of(use), .groups = integer_at(use, OWN)};
  read_per_axis(use, OWN + 1, options.output_padding);
  return nd_conv_transpose(use->operands[0], use->operands[1], use->operands[2], &options);
}

tg_tensor *tg_conv_transpose(tg_tensor *image, tg_tensor *filters, tg_tensor *bias,
                             const tg_conv_options *options) {
  return apply_conv(&conv_transpose_row, image, filters, bias, options);
}
