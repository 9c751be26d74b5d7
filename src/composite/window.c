// How the windows of convolutions and poolings lie over an image.
#include "composite/window.h"

#include <inttypes.h>

#include "composite/movement.h"

int spatial_rank(const Node *image) {
  require_rank(image, "the image", 3, 2 + MAX_SPATIAL_RANK);
  return image->shape.rank - 2;
}

int64_t positive_option(int64_t value, const char *name) {
  if (value < 0) raise_error(TG_ERROR_ARGUMENT, "%s must be positive, not %" PRId64, name, value);
  return value ? value : 1;
}

WindowAxis window_axis(const WindowOptions *options, int spatial_axis, Expr size, Expr taps) {
  WindowAxis axis = {
      .stride = positive_option(options->strides[spatial_axis], "a stride"),
      .dilation = positive_option(options->dilations[spatial_axis], "a dilation"),
      .before = expr_constant(size->pool, options->before[spatial_axis]),
      .after = expr_constant(size->pool, options->after[spatial_axis]),
  };
  axis.span = expr_plus(expr_times(expr_plus(taps, -1), axis.dilation), 1);
  if (options->padding == PADDING_EXPLICIT) return axis;

  Expr last_start = expr_plus(expr_round_up(size, axis.stride), -axis.stride);
  Expr total = expr_max(expr_sub(expr_add(last_start, axis.span), size), expr_constant(size->pool, 0));
  Expr smaller = expr_div(total, expr_constant(size->pool, 2));
  axis.before = options->padding == PADDING_SAME_UPPER ? smaller : expr_sub(total, smaller);
  axis.after = expr_sub(total, axis.before);
  return axis;
}

Expr window_positions(WindowAxis axis, Expr size) {
  Expr room = expr_sub(expr_add(size, expr_add(axis.before, axis.after)), axis.span);
  return expr_plus(expr_div(room, expr_constant(size->pool, axis.stride)), 1);
}

Expr window_element(WindowAxis axis, Expr position, Expr tap) {
  return expr_sub(expr_add(expr_times(position, axis.stride), expr_times(tap, axis.dilation)), axis.before);
}
