// Each sample is a weighted sum of gathers, one for each combination of the axes' taps.
#include "composite/sampling.h"

#include <inttypes.h>

#include "composite/composite.h"

// The cubic's pieces are factored, so that whole distances give exactly 0.
Node *nd_filter_weight(Node *distance, Interpolation interpolation, double cubic_a) {
  Node *d = op_unary(OP_ABS, distance), *zero = nd_number(d, 0), *one = nd_number(d, 1);
  if (interpolation != INTERPOLATE_CUBIC) return nd_maximum(nd_sub(one, d), zero);
  Node *near = nd_plus(nd_mul(nd_plus(nd_times(d, cubic_a + 2), -1), d), -1);
  Node *far = nd_times(nd_square(nd_minimum(nd_plus(d, -2), zero)), cubic_a);
  return nd_mul(nd_sub(d, one), nd_where(nd_less(d, one), near, far));
}

// Written out, a linear weight has a slope at whole positions too.
Node *nd_tap_weight(Node *excess, int offset, Interpolation interpolation, double cubic_a) {
  if (interpolation == INTERPOLATE_CUBIC)
    return nd_filter_weight(nd_plus(excess, -offset), interpolation, cubic_a);
  return offset ? excess : nd_sub(nd_number(excess, 1), excess);
}

// ---- Taps ----

static Node *reflected(Node *index, Expr size, bool align_corners) {
  Graph *graph = index->graph;
  Expr period = expr_max(expr_plus(expr_times(size, 2), align_corners ? -2 : 0), graph_integer(graph, 1));
  Node *phase = nd_mod(index, nd_size_value(graph, TG_I64, period));
  return nd_minimum(phase,
                    nd_sub(nd_size_value(graph, TG_I64, expr_plus(period, !align_corners ? -1 : 0)), phase));
}

static void add_tap(Taps *taps, Node *whole, Node *weight, Expr size, const GridOptions *options) {
  Node *index = op_cast(whole, TG_I64), *last = nd_size_value(whole->graph, TG_I64, expr_plus(size, -1));
  Node *inside = options->outside == OUTSIDE_REFLECTION ? reflected(index, size, options->align_corners)
                                                        : nd_clip(index, nd_number(index, 0), last);
  taps->indices[taps->count] = inside;
  taps->weights[taps->count] = weight;
  taps->counts[taps->count++] = options->outside == OUTSIDE_ZEROS ? nd_equal(index, inside) : NULL;
}

Taps nd_taps_at(Node *positions, Expr size, const GridOptions *options) {
  const double cubic_a = -0.75;
  Taps taps = {0};
  if (options->interpolation == INTERPOLATE_NEAREST) {
    add_tap(&taps, op_unary(OP_ROUND, positions), NULL, size, options);
    return taps;
  }
  Node *below = op_unary(OP_FLOOR, positions), *excess = nd_sub(positions, below);
  for (int radius = filter_radius(options->interpolation), offset = 1 - radius; offset <= radius; offset++) {
    Node *weight = nd_tap_weight(excess, offset, options->interpolation, cubic_a);
    add_tap(&taps, nd_plus(below, offset), weight, size, options);
  }
  return taps;
}

static Node *joined(Op op, Node *a, Node *b) { return a && b ? nd_binary(op, a, b) : a ? a : b; }

// `choice` numbers the combination of taps.
static Node *weighted_term(const Sampling *sampling, int choice) {
  Node *x = sampling->x, *indices[MAX_RANK] = {0}, *weight = NULL, *counts = NULL;
  if (sampling->items) indices[0] = nd_broadcast_to(sampling->items, &sampling->shape);
  for (int i = 0; i < sampling->rank; i++) {
    const Taps *taps = &sampling->taps[i];
    int tap = choice % taps->count;
    choice /= taps->count;
    indices[x->shape.rank - sampling->rank + i] = nd_broadcast_to(taps->indices[tap], &sampling->shape);
    weight = joined(OP_MUL, weight, taps->weights[tap]);
    counts = joined(OP_AND, counts, taps->counts[tap]);
  }
  Node *term = joined(OP_MUL, op_gather(x, indices, NULL), weight);
  return counts ? nd_where(counts, term, nd_number(term, 0)) : term;
}

Node *nd_held_by_pixel(Node *image) { return nd_move_axis(op_contiguous(nd_move_axis(image, 1, -1)), -1, 1); }

Node *nd_sample(const Sampling *sampling) {
  int choices = 1;
  for (int i = 0; i < sampling->rank; i++) choices *= sampling->taps[i].count;
  Node *result = NULL;
  for (int choice = 0; choice < choices; choice++)
    result = joined(sampling->combine, result, weighted_term(sampling, choice));
  return result;
}

// ---- Grids ----

static Node *in_pixels(Node *coordinates, Expr size, bool align_corners) {
  Node *extent = nd_size_value(coordinates->graph, coordinates->dtype, expr_plus(size, -(int)align_corners));
  Node *doubled = nd_mul(nd_plus(coordinates, 1), extent);
  return nd_times(align_corners ? doubled : nd_plus(doubled, -1), 0.5);
}

Node *nd_grid_sample(Node *image, Node *grid, const GridOptions *options) {
  Graph *graph = image->graph;
  int rank = spatial_rank(image);
  require_rank(grid, "the grid", rank + 2, rank + 2);
  Shape shape = grid->shape;
  shape.sizes[0] = node_size(image, 0);
  shape.sizes[rank + 1] = graph_integer(graph, rank);
  grid = nd_widen(nd_conform(grid, "the grid", &shape));

  Sampling sampling = {.x = options->interpolation == INTERPOLATE_NEAREST ? image : nd_widen(image),
                       .shape = image->shape,
                       .rank = rank,
                       .combine = OP_ADD};
  for (int i = 0; i < rank; i++) {
    Expr size = node_size(image, 2 + i);
    Node *coordinates = nd_insert_axis(nd_pick(grid, -1, graph_integer(graph, rank - 1 - i)), 1);
    sampling.shape.sizes[2 + i] = node_size(grid, 1 + i);
    sampling.taps[i] = nd_taps_at(in_pixels(coordinates, size, options->align_corners), size, options);
  }
  return op_cast(nd_sample(&sampling), image->dtype);
}

// Where the pixels of an axis lie between -1 and 1; a single one lies at 0.
static Node *pixel_coordinates(Graph *graph, tg_dtype dtype, Expr size, bool align_corners) {
  Shape line = shape_of(graph->pool, &size, 1);
  Expr last = expr_plus(size, -1), extent = align_corners ? expr_max(last, graph_integer(graph, 1)) : size;
  Node *doubled = nd_formula(graph, dtype, &line, expr_sub(expr_times(shape_index(&line, 0), 2), last));
  return nd_div(doubled, nd_size_value(graph, dtype, extent));
}

Node *nd_affine_grid(Node *maps, const Shape *image, bool align_corners) {
  Graph *graph = maps->graph;
  int rank = image->rank - 2;
  if (rank < 1 || rank > MAX_SPATIAL_RANK)
    raise_error(TG_ERROR_SHAPE, "%s is not the shape of an image", shape_text(&graph->arena, image));
  require_sizes(graph, image);
  Shape shape = {
      graph->pool, 3, {image->sizes[0], graph_integer(graph, rank), graph_integer(graph, rank + 1)}};
  Node *wide = nd_widen(nd_conform(maps, "the maps", &shape));
  for (int i = 0; i < rank; i++) wide = nd_insert_axis(wide, 1);
  Node *grid = nd_pick(wide, -1, graph_integer(graph, rank));
  for (int i = 0; i < rank; i++) {
    Node *coordinates = pixel_coordinates(graph, wide->dtype, image->sizes[2 + i], align_corners);
    Node *column = nd_pick(wide, -1, graph_integer(graph, rank - 1 - i));
    grid = nd_add(grid, nd_mul(column, nd_along_axis(coordinates, 1 + i, rank + 2)));
  }
  return nd_narrow(grid, maps);
}

// ---- Deformable convolutions ----

enum { FIRST_TAP_AXIS = 3 };

static Node *split_channels(Node *x, int axis, int64_t groups) {
  Graph *graph = x->graph;
  Expr channels = node_size(x, axis), count = graph_integer(graph, groups);
  require(graph_conditions(graph), expr_equal(expr_mod(channels, count), graph_integer(graph, 0)),
          "cannot divide %s channels into %" PRId64 " groups", expr_brief(&graph->arena, channels), groups);
  return nd_unflatten(x, axis, count, expr_div(channels, count));
}

// From [batch, groups * taps * each, positions...] to [batch, groups * taps, each, positions...].
static Node *per_tap(Node *x, const char *role, const Shape *points, int rank, int each) {
  Shape taps = shape_of(points->pool, points->sizes + 1, FIRST_TAP_AXIS - 1 + rank);
  Shape shape = {points->pool, 2, {points->sizes[0], expr_times(shape_count(&taps), each)}};
  for (int i = 0; i < rank; i++) shape_append(&shape, points->sizes[FIRST_TAP_AXIS + rank + i]);
  return nd_unflatten(nd_widen(nd_conform(x, role, &shape)), 1, shape_count(&taps),
                      graph_integer(x->graph, each));
}

// [batch, offset groups, channels / offset groups, taps..., positions...]
static Node *deformed_windows(Node *image, const Node *filters, const Deformation *deformation, int rank) {
  Graph *graph = image->graph;
  Node *x = split_channels(nd_held_by_pixel(nd_widen(image)), 1,
                           positive_option(deformation->offset_groups, "offset groups"));
  Sampling sampling = {.x = x, .shape = x->shape, .rank = rank, .combine = OP_ADD};
  WindowAxis axes[MAX_SPATIAL_RANK];
  for (int i = 0; i < rank; i++) {
    sampling.shape.sizes[FIRST_TAP_AXIS + i] = node_size(filters, 2 + i);
    axes[i] = window_axis(&deformation->window, i, node_size(image, 2 + i), node_size(filters, 2 + i));
    shape_append(&sampling.shape, window_positions(axes[i], node_size(image, 2 + i)));
  }
  require_sizes(graph, &sampling.shape);
  Shape points = sampling.shape;
  points.sizes[2] = graph_integer(graph, 1);
  Node *offsets = per_tap(deformation->offsets, "the offsets", &points, rank, rank);
  for (int i = 0; i < rank; i++) {
    Expr start = window_element(axes[i], shape_index(&points, FIRST_TAP_AXIS + rank + i),
                                shape_index(&points, FIRST_TAP_AXIS + i));
    Node *moved = nd_add(nd_formula(graph, offsets->dtype, &points, start),
                         op_reshape(nd_pick(offsets, 2, graph_integer(graph, i)), &points));
    sampling.taps[i] =
        nd_taps_at(moved, node_size(image, 2 + i), &(GridOptions){INTERPOLATE_LINEAR, OUTSIDE_ZEROS, false});
  }
  Node *windows = nd_sample(&sampling);
  if (!deformation->mask) return windows;
  return nd_mul(windows, op_reshape(per_tap(deformation->mask, "the mask", &points, rank, 1), &points));
}

Node *nd_deformable_conv(Node *image, Node *filters, Node *bias, const Deformation *deformation) {
  int rank = spatial_rank(image);
  require_rank(filters, "the filters", rank + 2, rank + 2);
  Node *windows = deformed_windows(image, filters, deformation, rank);
  // With the taps among the channels, what is left is a convolution with one tap.
  Node *columns = nd_flatten(windows, 1, FIRST_TAP_AXIS + rank - 1);
  Node *pointwise = nd_flatten(nd_widen(filters), 1, -1);
  for (int i = 0; i < rank; i++) pointwise = nd_insert_axis(pointwise, 2);
  return nd_narrow(nd_conv(columns, pointwise, bias, &(WindowOptions){0}, deformation->groups), image);
}
