// Resize, and Upsample before it.
#include <math.h>

#include "onnx/operator.h"

static ResizeMode mode_of(const Operation *op) {
  bool is_linear = choice_attribute(op, "mode", "nearest linear bilinear");
  if (is_linear && !dtype_is_float(op->inputs[0]->dtype))
    raise_error(TG_ERROR_UNSUPPORTED, "mode = 'linear' is not supported for integers");
  return is_linear ? RESIZE_LINEAR : RESIZE_NEAREST;
}

static IntegerList resized_axes(const Operation *op, const char *role, int count) {
  int rank = op->inputs[0]->shape.rank;
  IntegerList axes = listed_axes(op, integers_attribute(op, "axes"), rank, rank);
  if (count != axes.count) raise_error(TG_ERROR_SHAPE, "expected %d %s, and got %d", axes.count, role, count);
  return axes;
}

static Node *resize_by_scales(const Operation *op, FloatList given, ResizeOptions options) {
  IntegerList axes = resized_axes(op, "scales", given.count);
  Shape shape = op->inputs[0]->shape;
  double scales[MAX_RANK];
  for (int axis = 0; axis < shape.rank; axis++) scales[axis] = 1;
  for (int i = 0; i < axes.count; i++) {
    int64_t axis = axes.items[i];
    scales[axis] = given.items[i];
    if (!isfinite(scales[axis]) || scales[axis] <= 0)
      raise_error(TG_ERROR_FORMAT, "a scale must be positive, and is %g", scales[axis]);
    shape.sizes[axis] = scaled_size(shape.sizes[axis], scales[axis]);
  }
  options.scales = scales;
  return nd_resize(op->inputs[0], &shape, &options);
}

static Node *resize_to_sizes(const Operation *op, Node *given, ResizeOptions options) {
  choice_attribute(op, "keep_aspect_ratio_policy", "stretch");
  ExprList sizes = sizes_of(op, given, "the sizes");
  IntegerList axes = resized_axes(op, "sizes", sizes.count);
  Shape shape = op->inputs[0]->shape;
  for (int i = 0; i < axes.count; i++) shape.sizes[axes.items[i]] = sizes.items[i];
  return nd_resize(op->inputs[0], &shape, &options);
}

// Before opset 11 the nearest element is the one below when enlarging, and the one above when shrinking.
static NearestRounding early_rounding(FloatList scales) {
  bool enlarges = false, shrinks = false;
  FOR_EACH (scale, &scales) {
    enlarges |= *scale > 1;
    shrinks |= *scale < 1;
  }
  if (enlarges && shrinks)
    raise_error(TG_ERROR_UNSUPPORTED, "scales both above and below 1 are not supported before opset 11");
  return shrinks ? NEAREST_CEIL : NEAREST_FLOOR;
}

Node *onnx_upsample(Operation *op) {
  Node *given = optional_input(op, 1);
  FloatList scales = given ? known_floats(op, given, "the scales")
                           : required_attribute(op, "scales", ATTRIBUTE_FLOATS)->reals;
  ResizeOptions options = {.mode = mode_of(op), .coordinates = COORDINATES_ASYMMETRIC};
  if (options.mode == RESIZE_NEAREST) options.rounding = early_rounding(scales);
  return resize_by_scales(op, scales, options);
}

// An empty tensor stands for an omitted one.
static Node *nonempty_input(const Operation *op, int index) {
  Node *x = optional_input(op, index);
  return x && !expr_is(shape_count(&x->shape), 0) ? x : NULL;
}

// The region, extrapolation_value, cubic_coeff_a and exclude_outside only matter in modes that are refused.
Node *onnx_resize(Operation *op) {
  static const ResizeCoordinates coordinates[] = {COORDINATES_HALF_PIXEL, COORDINATES_ASYMMETRIC,
                                                  COORDINATES_ALIGN_CORNERS, COORDINATES_PYTORCH_HALF_PIXEL,
                                                  COORDINATES_HALF_PIXEL_SYMMETRIC};
  static const NearestRounding roundings[] = {NEAREST_HALF_DOWN, NEAREST_HALF_UP, NEAREST_FLOOR,
                                              NEAREST_CEIL};
  if (op->opset < 11) return onnx_upsample(op);
  require_attribute_value(op, "antialias", 0);
  ResizeOptions options = {
      .mode = mode_of(op),
      .coordinates = coordinates[choice_attribute(
          op, "coordinate_transformation_mode",
          "half_pixel asymmetric align_corners pytorch_half_pixel half_pixel_symmetric")],
      .rounding =
          roundings[choice_attribute(op, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil")]};
  Node *scales = nonempty_input(op, 2), *sizes = nonempty_input(op, 3);
  if (!scales == !sizes) raise_error(TG_ERROR_FORMAT, "it needs either scales or sizes");
  return sizes ? resize_to_sizes(op, sizes, options)
               : resize_by_scales(op, known_floats(op, scales, "the scales"), options);
}
