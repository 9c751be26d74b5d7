// Resize, and Upsample before it.
#include <float.h>
#include <math.h>

#include "onnx/operator.h"
#include "ops/marker.h"

enum { INPUT_REGION = 1, INPUT_SCALES, INPUT_SIZES };

static Interpolation mode_of(const Operation *op) {
  static const Interpolation modes[] = {INTERPOLATE_NEAREST, INTERPOLATE_LINEAR, INTERPOLATE_LINEAR,
                                        INTERPOLATE_CUBIC};
  return modes[choice_attribute(op, "mode", "nearest linear bilinear cubic")];
}

static IntegerList resized_axes(const Operation *op) {
  int rank = op->inputs[0]->shape.rank;
  return listed_axes(op, integers_attribute(op, "axes"), rank, rank);
}

// The constants in a concatenation stay constants.
static Node *float_entry(const Operation *op, Node *list, const char *role, int length, int index) {
  if (!dtype_is_float(list->dtype))
    raise_error(TG_ERROR_DTYPE, "%s must be floats, not %s", role, node_type_text(list));
  list = nd_conform_vector(node_unmarked(list), role, graph_integer(op->graph, length));
  return nd_pick(list, 0, graph_integer(op->graph, index));
}

// ---- Scales ----

// The whole part of the product in f32, which is what a scale that comes from data gives too. Rounding lifts
// a product that lies within half a unit in its last place below a whole number.
static Expr scaled_size(Expr size, float scale) {
  int exponent = 0;
  int64_t mantissa = (int64_t)ldexpf(frexpf(scale, &exponent), FLT_MANT_DIG);
  Expr product = expr_times(size, mantissa), rounded = product;
  for (int power = FLT_MANT_DIG; power < 2 * FLT_MANT_DIG; power++) {
    Expr reaches = expr_less_equal(expr_constant(size->pool, ceil_div((int64_t)1 << power, mantissa)), size);
    rounded = expr_add(rounded, expr_times(reaches, (int64_t)1 << max_int(power - FLT_MANT_DIG - 1, 0)));
  }
  return expr_div(rounded, expr_constant(size->pool, (int64_t)1 << (FLT_MANT_DIG - exponent)));
}

static Expr apply_known_scale(Expr size, double scale, ResizeAxis *axis) {
  if (!isfinite(scale) || scale <= 0)
    raise_error(TG_ERROR_FORMAT, "a scale must be positive, and is %g", scale);
  Fraction f = fraction_of_scale(size->pool, scale);
  axis->scale = f;
  bool is_exact = scale * (double)f.denominator->value == (double)f.numerator->value;
  return is_exact ? expr_div(expr_mul(size, f.numerator), f.denominator) : scaled_size(size, (float)scale);
}

static Expr apply_scale(const Operation *op, Expr size, Node *scale, ResizeAxis *axis) {
  if (scale->is_static) return apply_known_scale(size, known_floats(op, scale, "a scale").items[0], axis);
  axis->computed_scale = scale = op_cast(scale, TG_F32);
  Node *is_valid = nd_logical(OP_AND, nd_less(nd_number(scale, 0), scale), nd_logical_not(nd_is_inf(scale)));
  Node *product = op_cast(nd_mul(nd_size_value(op->graph, TG_F32, size), scale), TG_I32);
  Expr result = op_measure(nd_where(is_valid, product, nd_number(product, -1)));
  require(graph_conditions(op->graph), expr_less_equal(graph_integer(op->graph, 0), result),
          "a scale must be positive");
  return result;
}

static Node *resize_by_scales(const Operation *op, Node *scales, ResizeOptions *options) {
  IntegerList axes = resized_axes(op);
  Shape shape = op->inputs[0]->shape;
  for (int i = 0; i < axes.count; i++) {
    int64_t axis = axes.items[i];
    Node *scale = float_entry(op, scales, "the scales", axes.count, i);
    shape.sizes[axis] = apply_scale(op, shape.sizes[axis], scale, &options->axes[axis]);
  }
  return nd_resize(op->inputs[0], &shape, options);
}

Node *onnx_upsample(Operation *op) {
  Node *scales = optional_input(op, 1);
  if (!scales) scales = floats_constant(op, required_attribute(op, "scales", ATTRIBUTE_FLOATS)->reals);
  ResizeOptions options = {
      .mode = mode_of(op), .coordinates = COORDINATES_ASYMMETRIC, .rounding = NEAREST_CEIL_IF_SHRINKING};
  if (options.mode == INTERPOLATE_CUBIC) raise_error(TG_ERROR_FORMAT, "mode = 'cubic' needs opset 11");
  return resize_by_scales(op, scales, &options);
}

// ---- Sizes ----

// Scales every listed axis by the smallest, or else the largest, of the ratios that `shape` asks for.
static void keep_aspect_ratio(const Shape *source, IntegerList axes, bool smallest, Shape *shape,
                              ResizeOptions *options) {
  Fraction scale = {shape->sizes[axes.items[0]], source->sizes[axes.items[0]]};
  FOR_EACH (axis, &axes) {
    Fraction own = {shape->sizes[*axis], source->sizes[*axis]};
    Expr mine = expr_mul(own.numerator, scale.denominator),
         others = expr_mul(scale.numerator, own.denominator);
    Expr wins = smallest ? expr_less(mine, others) : expr_less(others, mine);
    scale.numerator = expr_select(wins, own.numerator, scale.numerator);
    scale.denominator = expr_select(wins, own.denominator, scale.denominator);
  }
  FOR_EACH (axis, &axes) {
    Expr doubled = expr_times(expr_mul(source->sizes[*axis], scale.numerator), 2);
    shape->sizes[*axis] = expr_div(expr_add(doubled, scale.denominator), expr_times(scale.denominator, 2));
    options->axes[*axis].scale = scale;
  }
}

static Node *resize_to_sizes(const Operation *op, Node *given, ResizeOptions *options) {
  int policy = choice_attribute(op, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
  IntegerList axes = resized_axes(op);
  ExprList sizes =
      sizes_of(op, nd_conform_vector(given, "the sizes", graph_integer(op->graph, axes.count)), "the sizes");
  Node *x = op->inputs[0];
  Shape shape = x->shape;
  for (int i = 0; i < axes.count; i++) shape.sizes[axes.items[i]] = sizes.items[i];
  require_sizes(op->graph, &shape);
  if (policy && axes.count) keep_aspect_ratio(&x->shape, axes, policy == 1, &shape, options);
  return nd_resize(x, &shape, options);
}

// ---- Resize ----

static bool is_known_to_be(const Operation *op, Node *x, float value) {
  return x->is_static && known_floats(op, x, "the region").items[0] == value;
}

static void read_region(const Operation *op, ResizeOptions *options) {
  Node *region = nonempty_input(op, INPUT_REGION);
  if (!region) raise_error(TG_ERROR_FORMAT, "tf_crop_and_resize needs a region");
  IntegerList axes = resized_axes(op);
  for (int i = 0; i < axes.count; i++) {
    ResizeAxis *axis = &options->axes[axes.items[i]];
    axis->start = float_entry(op, region, "the region", 2 * axes.count, i);
    axis->end = float_entry(op, region, "the region", 2 * axes.count, axes.count + i);
    axis->is_whole = is_known_to_be(op, axis->start, 0) && is_known_to_be(op, axis->end, 1);
  }
}

// The choices are in the order of the enums.
static ResizeOptions resize_options(const Operation *op) {
  ResizeOptions options = {.mode = mode_of(op),
                           .coordinates = (ResizeCoordinates)choice_attribute(
                               op, "coordinate_transformation_mode",
                               "half_pixel asymmetric align_corners pytorch_half_pixel half_pixel_symmetric "
                               "tf_half_pixel_for_nn tf_crop_and_resize"),
                           .rounding = (NearestRounding)choice_attribute(
                               op, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"),
                           .cubic_a = float_attribute(op, "cubic_coeff_a", -0.75F),
                           .antialias = integer_attribute(op, "antialias", 0),
                           .exclude_outside = integer_attribute(op, "exclude_outside", 0),
                           .extrapolation = float_attribute(op, "extrapolation_value", 0)};
  if (options.coordinates == COORDINATES_REGION) read_region(op, &options);
  return options;
}

Node *onnx_resize(Operation *op) {
  if (op->opset < 11) return onnx_upsample(op);
  ResizeOptions options = resize_options(op);
  Node *scales = nonempty_input(op, INPUT_SCALES), *sizes = nonempty_input(op, INPUT_SIZES);
  if (scales && sizes && !known_size(op, shape_count(&scales->shape), "the number of scales")) scales = NULL;
  if (scales && sizes && !known_size(op, shape_count(&sizes->shape), "the number of sizes")) sizes = NULL;
  if (!scales == !sizes) raise_error(TG_ERROR_FORMAT, "it needs either scales or sizes");
  return sizes ? resize_to_sizes(op, sizes, &options) : resize_by_scales(op, scales, &options);
}
