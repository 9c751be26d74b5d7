// Scatters into an image of zeros.
#include "composite/unpooling.h"

#include "composite/composite.h"

Node *nd_max_unpool(Node *values, Node *positions, const Shape *shape) {
  Node *zeros = nd_flatten(nd_full(values->graph, values->dtype, shape, 0), 0, -1);
  positions = nd_conform(positions, "the positions", &values->shape);
  return op_reshape(nd_put(zeros, positions, values, 0, OP_SCATTER), shape);
}

Node *nd_add_windows(Node *windows, const Shape *spatial, const Shape *taps, const WindowOptions *options) {
  Graph *graph = windows->graph;
  int rank = spatial->rank;
  require_rank(windows, "the windows", 3, 3);
  require_sizes(graph, spatial);
  require_sizes(graph, taps);
  Expr tap_count = shape_count(taps), channels = expr_div(node_size(windows, 1), tap_count);
  Shape padded = {graph->pool, 2, {node_size(windows, 0), channels}}, split = padded,
        positions = {.pool = graph->pool};
  WindowAxis axes[MAX_SPATIAL_RANK];
  for (int i = 0; i < rank; i++) {
    axes[i] = window_axis(options, i, spatial->sizes[i], taps->sizes[i]);
    shape_append(&padded, expr_add(spatial->sizes[i], expr_add(axes[i].before, axes[i].after)));
    shape_append(&split, taps->sizes[i]);
    shape_append(&positions, window_positions(axes[i], spatial->sizes[i]));
  }
  require_sizes(graph, &positions);
  for (int i = 0; i < rank; i++) shape_append(&split, positions.sizes[i]);
  Shape given = {graph->pool, 3, {padded.sizes[0], expr_mul(channels, tap_count), shape_count(&positions)}};
  windows = op_reshape(nd_conform(windows, "the windows", &given), &split);

  Node *indices[MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) {
    Expr element = window_element(axes[i], shape_index(&split, 2 + rank + i), shape_index(&split, 2 + i));
    indices[2 + i] = op_formula(graph, TG_I64, &split, expr_add(element, axes[i].before));
  }
  Node *image = op_scatter(nd_full(graph, windows->dtype, &padded, 0), indices, NULL, windows, OP_ADD);
  for (int i = 0; i < rank; i++) image = nd_part(image, 2 + i, axes[i].before, spatial->sizes[i]);
  return image;
}
