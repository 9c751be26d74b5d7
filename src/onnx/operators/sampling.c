// Reading images at grids of points, and inside boxes.
#include "composite/regions.h"
#include "onnx/operator.h"

// Opset 20 dropped the "bi" from the modes' names.
Node *onnx_grid_sample(Operation *op) {
  static const Interpolation modes[] = {INTERPOLATE_LINEAR, INTERPOLATE_LINEAR, INTERPOLATE_NEAREST,
                                        INTERPOLATE_CUBIC, INTERPOLATE_CUBIC};
  static const OutsideRule rules[] = {OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION};
  GridOptions options = {modes[choice_attribute(op, "mode", "linear bilinear nearest cubic bicubic")],
                         rules[choice_attribute(op, "padding_mode", "zeros border reflection")],
                         integer_attribute(op, "align_corners", 0)};
  return nd_grid_sample(op->inputs[0], op->inputs[1], &options);
}

Node *onnx_affine_grid(Operation *op) {
  Shape image = shape_from(op, op->inputs[1]);
  return nd_affine_grid(op->inputs[0], &image, integer_attribute(op, "align_corners", 0));
}

// Before opset 16 pixels were not centred at halves.
Node *onnx_roi_align(Operation *op) {
  require_one_dtype(op, 0, 2);
  RegionOptions options = {
      .bins = {integer_attribute(op, "output_height", 1), integer_attribute(op, "output_width", 1)},
      .scale = float_attribute(op, "spatial_scale", 1),
      .samples = integer_attribute(op, "sampling_ratio", 0),
      .half_pixel = op->opset >= 16 &&
                    !choice_attribute(op, "coordinate_transformation_mode", "half_pixel output_half_pixel"),
      .takes_maxima = choice_attribute(op, "mode", "avg max")};
  return nd_roi_align(op->inputs[0], op->inputs[1], op->inputs[2], &options);
}

// Each box begins with its batch index.
Node *onnx_roi_max_pool(Operation *op) {
  require_one_dtype(op, 0, 2);
  IntegerList bins = required_attribute(op, "pooled_shape", ATTRIBUTE_INTS)->integers;
  if (bins.count != 2) raise_error(TG_ERROR_FORMAT, "pooled_shape needs 2 entries, and has %d", bins.count);
  RegionOptions options = {.bins = {bins.items[0], bins.items[1]},
                           .scale = float_attribute(op, "spatial_scale", 1)};
  require_rank(op->inputs[1], "the boxes", 2, 2);
  Node *parts[2];
  nd_split(op->inputs[1], 1, (Expr[]){graph_integer(op->graph, 1), graph_integer(op->graph, 4)}, 2, parts);
  return nd_roi_max_pool(op->inputs[0], parts[1], op_cast(nd_flatten(parts[0], 0, 1), TG_I64), &options);
}
