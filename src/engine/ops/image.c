// The public convolutions, poolings and resizing.
#include "engine/ops/ops.h"

_Static_assert(TG_MAX_SPATIAL_RANK == MAX_SPATIAL_RANK, "the options are copied axis by axis");
_Static_assert((int)TG_PADDING_SAME_UPPER == PADDING_SAME_UPPER &&
                   (int)TG_PADDING_SAME_LOWER == PADDING_SAME_LOWER &&
                   (int)TG_RESIZE_LINEAR == INTERPOLATE_LINEAR &&
                   (int)TG_COORDINATES_ASYMMETRIC == COORDINATES_ASYMMETRIC &&
                   (int)TG_COORDINATES_ALIGN_CORNERS == COORDINATES_ALIGN_CORNERS,
               "public choices are cast to inner ones");

// The attributes that convolutions and poolings begin with.
enum { STRIDES, DILATIONS, PADDING, BEFORE, AFTER, OWN };

// One value per spatial axis, or one for all. Entries past the image's axes do not count.
static void read_per_axis(const Application *a, int attribute, int64_t *values) {
  Value list = a->values[attribute];
  int rank = spatial_rank(a->operands[0]);
  if (!list.integers) return;
  if (list.count != 1 && (list.count < rank || list.count > MAX_SPATIAL_RANK))
    raise_error(TG_ERROR_ARGUMENT, "'%s': expected 1 or %d values, got %d", a->op->attributes[attribute].name,
                rank, list.count);
  for (int i = 0; i < rank; i++) values[i] = list.integers[list.count == 1 ? 0 : i];
}

static WindowOptions window_of(const Application *a) {
  WindowOptions window = {.padding = (PaddingRule)a->values[PADDING].integer};
  read_per_axis(a, STRIDES, window.strides);
  read_per_axis(a, DILATIONS, window.dilations);
  read_per_axis(a, BEFORE, window.before);
  read_per_axis(a, AFTER, window.after);
  return window;
}

static Node *build_conv(Application *a) {
  WindowOptions window = window_of(a);
  return nd_conv(a->operands[0], a->operands[1], a->operands[2], &window, a->values[OWN].integer);
}

static Node *build_conv_transpose(Application *a) {
  TransposedOptions options = {.window = window_of(a), .groups = a->values[OWN].integer};
  read_per_axis(a, OWN + 1, options.output_padding);
  return nd_conv_transpose(a->operands[0], a->operands[1], a->operands[2], &options);
}

static PoolOptions pool_of(const Application *a) {
  PoolOptions pool = {.window = window_of(a),
                      .ceil_mode = a->values[OWN + 1].integer,
                      .count_include_pad = a->values[OWN + 2].integer};
  int rank = spatial_rank(a->operands[0]), count = a->values[OWN].count;
  if (count > rank)
    raise_error(TG_ERROR_ARGUMENT, "the window has %d sizes for %d spatial axes", count, rank);
  read_per_axis(a, OWN, pool.taps);
  for (int i = 0; i < rank; i++)
    if (!pool.window.strides[i]) pool.window.strides[i] = pool.taps[i];
  return pool;
}

static Node *build_max_pool(Application *a) {
  PoolOptions options = pool_of(a);
  return nd_max_pool(a->operands[0], &options);
}

static Node *build_average_pool(Application *a) {
  PoolOptions options = pool_of(a);
  return nd_average_pool(a->operands[0], &options);
}

static Node *build_resize(Application *a) {
  Node *x = a->operands[0];
  Shape sizes = value_shape(a, 0), shape = x->shape;
  require_rank(x, "the operand", sizes.rank, MAX_RANK);
  for (int i = 0; i < sizes.rank; i++) shape.sizes[shape.rank - sizes.rank + i] = sizes.sizes[i];
  ResizeOptions options = {.mode = (Interpolation)a->values[1].integer,
                           .coordinates = (ResizeCoordinates)a->values[2].integer};
  options.rounding = options.coordinates == COORDINATES_ASYMMETRIC ? NEAREST_FLOOR : NEAREST_HALF_UP;
  return nd_resize(x, &shape, &options);
}

static const char *const paddings[] = {"explicit", "same_upper", "same_lower", NULL};
static const char *const resize_modes[] = {"nearest", "linear", NULL};
static const char *const coordinate_rules[] = {"half_pixel", "asymmetric", "align_corners", NULL};

#define PER_AXIS(name) {name, TG_ATTRIBUTE_INTEGERS, OPTIONAL}
#define CHOICE(name, choices) {name, TG_ATTRIBUTE_CHOICE, OPTIONAL, 0, choices}
#define FLAG(name) {name, TG_ATTRIBUTE_FLAG, OPTIONAL, false}
#define WINDOW                                                                                 \
  PER_AXIS("strides"), PER_AXIS("dilations"), CHOICE("padding", paddings), PER_AXIS("before"), \
      PER_AXIS("after")
#define CONV WINDOW, {"groups", TG_ATTRIBUTE_INTEGER, OPTIONAL, 1}
#define POOL WINDOW, {"window", TG_ATTRIBUTE_INTEGERS}, FLAG("ceil_mode")

const tg_op image_ops[] = {
    {"conv", build_conv, {"image", "filters", "bias"}, {CONV}, .optional_operands = 1},
    {"conv_transpose",
     build_conv_transpose,
     {"image", "filters", "bias"},
     {CONV, PER_AXIS("output_padding")},
     .optional_operands = 1},
    {"max_pool", build_max_pool, {"image"}, {POOL}},
    {"average_pool", build_average_pool, {"image"}, {POOL, FLAG("count_include_pad")}},
    {"global_max_pool", build_unary, {"image"}, .unary = nd_global_max_pool},
    {"global_average_pool", build_unary, {"image"}, .unary = nd_global_average_pool},
    {"resize",
     build_resize,
     {"x"},
     {{"sizes", TG_ATTRIBUTE_EXPRS}, CHOICE("mode", resize_modes), CHOICE("coordinates", coordinate_rules)}},
    {0},
};

// ---- Typed functions ----

tg_tensor *tg_global_max_pool(tg_tensor *image) {
  return apply_op("global_max_pool", TG_LIST(image), NO_ATTRIBUTES);
}

tg_tensor *tg_global_average_pool(tg_tensor *image) {
  return apply_op("global_average_pool", TG_LIST(image), NO_ATTRIBUTES);
}

tg_tensor *tg_resize(tg_tensor *x, const char *sizes, tg_resize_mode mode, tg_coordinates coordinates) {
  return apply_op("resize", TG_LIST(x),
                  GIVEN(given_text(sizes), given_integer(mode), given_integer(coordinates)));
}

tg_tensor *tg_resize_sized(tg_tensor *x, tg_expr *const *sizes, int count, tg_resize_mode mode,
                           tg_coordinates coordinates) {
  return apply_op("resize", TG_LIST(x),
                  GIVEN(given_exprs(sizes, count), given_integer(mode), given_integer(coordinates)));
}

static Given per_axis(const int64_t *values) { return given_integers(values, TG_MAX_SPATIAL_RANK); }

#define GIVEN_WINDOW(options)                                                                   \
  per_axis((options).strides), per_axis((options).dilations), given_integer((options).padding), \
      per_axis((options).before), per_axis((options).after)

static tg_tensor *apply_conv(const char *name, tg_tensor *image, tg_tensor *filters, tg_tensor *bias,
                             const tg_conv_options *options) {
  tg_conv_options own;
  if (!copy_options(&own, sizeof own, options)) return refuse_options(name, image);
  return apply_op(name, TG_LIST(image, filters, bias),
                  GIVEN(GIVEN_WINDOW(own), given_integer(own.groups), per_axis(own.output_padding)));
}

tg_tensor *tg_conv(tg_tensor *image, tg_tensor *filters, tg_tensor *bias, const tg_conv_options *options) {
  return apply_conv("conv", image, filters, bias, options);
}

tg_tensor *tg_conv_transpose(tg_tensor *image, tg_tensor *filters, tg_tensor *bias,
                             const tg_conv_options *options) {
  return apply_conv("conv_transpose", image, filters, bias, options);
}

static tg_tensor *apply_pool(const char *name, tg_tensor *image, Given window,
                             const tg_pool_options *options) {
  tg_pool_options own;
  if (!copy_options(&own, sizeof own, options)) return refuse_options(name, image);
  return apply_op(
      name, TG_LIST(image),
      GIVEN(GIVEN_WINDOW(own), window, given_integer(own.ceil_mode), given_integer(own.count_include_pad)));
}

tg_tensor *tg_max_pool(tg_tensor *image, const int64_t *window, int count, const tg_pool_options *options) {
  return apply_pool("max_pool", image, given_integers(window, count), options);
}

tg_tensor *tg_average_pool(tg_tensor *image, const int64_t *window, int count,
                           const tg_pool_options *options) {
  return apply_pool("average_pool", image, given_integers(window, count), options);
}
