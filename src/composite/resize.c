// Resampling, one axis at a time. Positions are exact fractions of integer expressions, so that no
// rounding decides which element is read, unless a scale or a region is itself a computed float.
#include "composite/resize.h"

#include "composite/composite.h"
#include "context/operation.h"

// The first such convergent of its continued fraction.
Fraction fraction_of_scale(ExprPool *pool, double scale) {
  if (!(scale >= 0x1p-24 && scale <= 0x1p24))
    raise_error(TG_ERROR_ARGUMENT, "a scale must lie between 2^-24 and 2^24, not at %g", scale);
  int64_t numerator = 1, denominator = 0, older_numerator = 0, older_denominator = 1;
  double rest = (float)scale;
  do {
    int64_t term = (int64_t)rest;
    int64_t next_numerator = term * numerator + older_numerator;
    int64_t next_denominator = term * denominator + older_denominator;
    older_numerator = numerator;
    older_denominator = denominator;
    numerator = next_numerator;
    denominator = next_denominator;
    rest = 1 / (rest - (double)term);
  } while ((float)((double)numerator / (double)denominator) != (float)scale);
  return (Fraction){expr_constant(pool, numerator), expr_constant(pool, denominator)};
}

static Fraction ratio_of_sizes(Expr size, Expr source_size) {
  Expr one = expr_constant(size->pool, 1);
  Expr up = expr_is(source_size, 0) ? NULL : expr_exact_quotient(size, source_size);
  if (up) return (Fraction){up, one};
  Expr down = expr_is(size, 0) ? NULL : expr_exact_quotient(source_size, size);
  return down ? (Fraction){one, down} : (Fraction){size, source_size};
}

typedef struct {
  Graph *graph;
  const ResizeOptions *options;
  const ResizeAxis *given;
  int axis;
  tg_dtype real;  // of weights
  Expr source_size, size;
  Fraction scale;
  Shape line;  // [size]
} Resampling;

// Where the elements of the line lie in the source.
typedef struct {
  Node *whole;   // i64: the nearest element, or for a filter the one below; may lie outside
  Node *excess;  // for a filter, from 0 up to 1
} Positions;

static Node *real_size(const Resampling *r, Expr size) { return nd_size_value(r->graph, r->real, size); }

static Node *real_scale(const Resampling *r) {
  if (r->given->computed_scale) return op_cast(r->given->computed_scale, r->real);
  Node *numerator = real_size(r, r->scale.numerator);
  return nd_div(numerator, real_size(r, r->scale.denominator));
}

// ---- Exact positions ----

static Fraction source_position(const Resampling *r) {
  ResizeCoordinates coordinates = r->options->coordinates;
  Expr i = shape_index(&r->line, 0), up = r->scale.numerator, down = r->scale.denominator;
  Expr zero = expr_constant(i->pool, 0), one = expr_constant(i->pool, 1);
  if (coordinates == COORDINATES_ASYMMETRIC) return (Fraction){expr_mul(i, down), up};
  if (coordinates == COORDINATES_ALIGN_CORNERS)
    return (Fraction){expr_mul(i, expr_plus(r->source_size, -1)), expr_max(expr_plus(r->size, -1), one)};
  Expr numerator = expr_sub(expr_mul(expr_plus(expr_times(i, 2), 1), down), up);
  if (coordinates == COORDINATES_PIXEL_CENTRES)
    numerator = expr_add(numerator, expr_select(expr_equal(up, down), zero, up));
  if (coordinates == COORDINATES_PYTORCH_HALF_PIXEL)
    numerator = expr_select(expr_less(one, r->size), numerator, zero);
  if (coordinates == COORDINATES_HALF_PIXEL_SYMMETRIC)
    numerator = expr_add(numerator, expr_sub(expr_mul(r->source_size, up), expr_mul(r->size, down)));
  return (Fraction){numerator, expr_times(up, 2)};
}

static Expr round_position(const Resampling *r, Fraction position, NearestRounding rounding) {
  Expr a = position.numerator, b = position.denominator;
  if (rounding == NEAREST_CEIL_IF_SHRINKING) {
    Expr shrinks = expr_less(r->scale.numerator, r->scale.denominator);
    return expr_div_positive(expr_select(shrinks, expr_plus(expr_add(a, b), -1), a), b);
  }
  if (rounding == NEAREST_FLOOR) return expr_div_positive(a, b);
  if (rounding == NEAREST_CEIL) return expr_div_positive(expr_plus(expr_add(a, b), -1), b);
  Expr doubled = expr_plus(expr_add(expr_times(a, 2), b), rounding == NEAREST_HALF_DOWN ? -1 : 0);
  return expr_div_positive(doubled, expr_times(b, 2));
}

static Positions exact_positions(const Resampling *r) {
  Fraction position = source_position(r);
  bool is_nearest = r->options->mode == INTERPOLATE_NEAREST;
  Expr whole = round_position(r, position, is_nearest ? r->options->rounding : NEAREST_FLOOR);
  Positions positions = {op_formula(r->graph, TG_I64, &r->line, whole), NULL};
  if (is_nearest) return positions;
  Node *excess =
      nd_formula(r->graph, r->real, &r->line, expr_mod_positive(position.numerator, position.denominator));
  positions.excess = nd_div(excess, real_size(r, position.denominator));
  return positions;
}

// ---- Computed positions ----

static Node *region_positions(const Resampling *r) {
  Node *start = op_cast(r->given->start, r->real), *end = op_cast(r->given->end, r->real);
  Node *last = real_size(r, expr_plus(r->source_size, -1)), *i = nd_iota(r->graph, r->real, &r->line, 0);
  Expr steps = expr_max(expr_plus(r->size, -1), graph_integer(r->graph, 1));
  Node *travelled = nd_mul(nd_mul(i, nd_sub(end, start)), last);
  travelled = nd_div(travelled, real_size(r, steps));
  Node *spread = nd_add(nd_mul(start, last), travelled),
       *middle = nd_mul(nd_times(nd_add(start, end), 0.5), last);
  return nd_where(real_size(r, expr_plus(r->size, -1)), spread, middle);
}

static Node *scaled_positions(const Resampling *r) {
  ResizeCoordinates coordinates = r->options->coordinates;
  Node *scale = real_scale(r), *i = nd_iota(r->graph, r->real, &r->line, 0);
  if (coordinates == COORDINATES_ASYMMETRIC) return nd_div(i, scale);
  Node *centres = nd_div(nd_plus(i, 0.5), scale), *positions = nd_plus(centres, -0.5);
  if (coordinates == COORDINATES_PIXEL_CENTRES) return nd_where(nd_plus(scale, -1), centres, positions);
  if (coordinates == COORDINATES_PYTORCH_HALF_PIXEL)
    return nd_mul(positions, real_size(r, expr_less(graph_integer(r->graph, 1), r->size)));
  if (coordinates == COORDINATES_HALF_PIXEL) return positions;
  Node *covered = nd_div(real_size(r, r->size), scale);
  return nd_add(positions, nd_times(nd_sub(real_size(r, r->source_size), covered), 0.5));
}

static Node *nearest_to(const Resampling *r, Node *positions) {
  Node *below = op_unary(OP_FLOOR, positions), *above = op_unary(OP_CEIL, positions);
  Node *excess = nd_sub(positions, below), *half = nd_number(positions, 0.5);
  switch (r->options->rounding) {
    case NEAREST_HALF_DOWN: return nd_where(nd_less(half, excess), above, below);
    case NEAREST_HALF_UP: return nd_where(nd_less(excess, half), below, above);
    case NEAREST_FLOOR: return below;
    case NEAREST_CEIL: return above;
    case NEAREST_CEIL_IF_SHRINKING: break;
  }
  return nd_where(nd_less(op_unary(OP_FLOOR, real_scale(r)), half), above, below);
}

static Positions positions_of(const Resampling *r) {
  bool is_scaled = r->given->computed_scale && r->options->coordinates != COORDINATES_ALIGN_CORNERS;
  if (!r->given->start && !is_scaled) return exact_positions(r);
  Node *positions = r->given->start ? region_positions(r) : scaled_positions(r);
  Node *whole =
      r->options->mode == INTERPOLATE_NEAREST ? nearest_to(r, positions) : op_unary(OP_FLOOR, positions);
  return (Positions){op_cast(op_cast(whole, TG_I32), TG_I64), nd_sub(positions, whole)};
}

// ---- Filters ----

static Node *clamped(const Resampling *r, Node *indices) {
  Expr last = expr_plus(r->source_size, -1), formula = node_formula(indices);
  // As one expression, it is provably in range.
  if (formula)
    return op_formula(r->graph, TG_I64, &indices->shape,
                      expr_max(expr_min(formula, last), graph_integer(r->graph, 0)));
  return nd_clip(indices, nd_number(indices, 0), nd_size_value(r->graph, TG_I64, last));
}

// How many taps lie on each side of a position.
static Expr filter_reach(const Resampling *r) {
  Expr radius = graph_integer(r->graph, filter_radius(r->options->mode));
  if (!r->options->antialias) return radius;
  if (r->given->computed_scale) {
    Node *widened = nd_div(real_size(r, radius), real_scale(r));
    Expr reach = op_measure(op_cast(op_unary(OP_CEIL, widened), TG_I32));
    return expr_select(expr_less(graph_integer(r->graph, 0), r->size), expr_max(reach, radius), radius);
  }
  Expr up = r->scale.numerator;
  return expr_max(expr_div(expr_plus(expr_add(expr_mul(radius, r->scale.denominator), up), -1), up), radius);
}

// [size] each for one tap, and [taps, size] for many.
typedef struct {
  Node *indices, *weights;
} Filter;

// `offsets` count from the element below each position.
static Filter filter_at(const Resampling *r, Positions positions, Node *offsets) {
  const ResizeOptions *options = r->options;
  Node *indices = nd_add(offsets, positions.whole),
       *distances = nd_sub(op_cast(offsets, r->real), positions.excess);
  if (options->antialias)
    distances = nd_mul(distances, nd_clip(real_scale(r), NULL, nd_number(distances, 1)));
  Filter filter = {clamped(r, indices), nd_filter_weight(distances, options->mode, options->cubic_a)};
  if (options->exclude_outside)
    filter.weights = nd_mul(filter.weights, op_cast(nd_equal(indices, filter.indices), r->real));
  return filter;
}

// Until the call it may be open whether an axis is resized at all. If it is not, a NaN must not reach its
// neighbours, which may be other items of a batch.
static Node *weighted_taps(Node *x, const Resampling *r, Filter filter) {
  Node *taps = nd_take(x, filter.indices, r->axis), *weights = filter.weights;
  for (int axis = r->axis + 1; axis < x->shape.rank; axis++) weights = nd_insert_axis(weights, -1);
  Node *terms = nd_mul(taps, weights);
  return r->size->has_sources || r->given->start ? nd_where(weights, terms, nd_number(terms, 0)) : terms;
}

static Node *apply_plain_filter(Node *x, const Resampling *r, Positions positions) {
  Node *sum = NULL;
  for (int radius = filter_radius(r->options->mode), offset = 1 - radius; offset <= radius; offset++) {
    Filter tap = {clamped(r, nd_plus(positions.whole, offset)), NULL};
    tap.weights = nd_tap_weight(positions.excess, offset, r->options->mode, r->options->cubic_a);
    Node *terms = weighted_taps(x, r, tap);
    sum = sum ? nd_add(sum, terms) : terms;
  }
  return sum;
}

// For weights that do not add up to 1 by themselves.
static Node *apply_normalized_filter(Node *x, const Resampling *r, Positions positions) {
  Expr reach = filter_reach(r);
  Shape taps = {r->graph->pool, 2, {expr_times(reach, 2), graph_integer(r->graph, 1)}};
  Filter filter =
      filter_at(r, positions,
                op_formula(r->graph, TG_I64, &taps, expr_sub(expr_plus(shape_index(&taps, 0), 1), reach)));
  filter.weights = nd_div(filter.weights, op_reduce(OP_ADD, filter.weights, one_axis(0, 2)));
  return nd_reduce(OP_ADD, weighted_taps(x, r, filter), one_axis(r->axis, x->shape.rank + 1), false);
}

// ---- Axes ----

// Whether each source element just appears a whole number of times.
static bool only_repeats(const Resampling *r) {
  const ResizeOptions *options = r->options;
  if (r->given->computed_scale || !expr_is(r->scale.denominator, 1) ||
      r->size != expr_mul(r->source_size, r->scale.numerator))
    return false;
  if (r->given->start) return r->given->is_whole && expr_is(r->scale.numerator, 1);
  if (expr_is(r->scale.numerator, 1)) return true;
  if (options->mode != INTERPOLATE_NEAREST || options->coordinates == COORDINATES_ALIGN_CORNERS) return false;
  if (options->coordinates == COORDINATES_ASYMMETRIC || options->coordinates == COORDINATES_PIXEL_CENTRES)
    return options->rounding == NEAREST_FLOOR || options->rounding == NEAREST_CEIL_IF_SHRINKING;
  return options->rounding == NEAREST_HALF_DOWN || options->rounding == NEAREST_HALF_UP;
}

static Node *resize_axis(Node *x, const Resampling *r) {
  if (only_repeats(r)) return nd_repeat(x, r->axis, r->scale.numerator);
  Expr zero = graph_integer(r->graph, 0);
  require(graph_conditions(r->graph), expr_or(expr_less(zero, r->source_size), expr_equal(r->size, zero)),
          "axis %d has no elements to resample", r->axis);
  Positions positions = positions_of(r);
  if (r->options->mode == INTERPOLATE_NEAREST) return nd_take(x, clamped(r, positions.whole), r->axis);
  bool is_plain = !r->options->antialias && !r->options->exclude_outside;
  return is_plain ? apply_plain_filter(x, r, positions) : apply_normalized_filter(x, r, positions);
}

static Node *extrapolate(Node *x, const Resampling *r) {
  Node *positions = nd_along_axis(region_positions(r), r->axis, x->shape.rank);
  Node *inside = nd_clip(positions, nd_number(positions, 0), real_size(r, expr_plus(r->source_size, -1)));
  return nd_where(nd_equal(positions, inside), x, nd_number(x, r->options->extrapolation));
}

static Resampling resampling_of(const Node *x, int axis, Expr size, const ResizeOptions *options) {
  Graph *graph = x->graph;
  const ResizeAxis *given = &options->axes[axis];
  bool needs_f64 = options->mode != INTERPOLATE_NEAREST && dtype_bytes(x->dtype) >= 4 && x->dtype != TG_F32;
  return (Resampling){
      .graph = graph,
      .options = options,
      .given = given,
      .axis = axis,
      .real = needs_f64 ? TG_F64 : TG_F32,
      .source_size = node_size(x, axis),
      .size = size,
      .scale = given->scale.numerator ? given->scale : ratio_of_sizes(size, node_size(x, axis)),
      .line = shape_of(graph->pool, &size, 1)};
}

Node *nd_resize(Node *x, const Shape *shape, const ResizeOptions *options) {
  require_rank(x, "the operand", shape->rank, shape->rank);
  require_sizes(x->graph, shape);
  Resampling axes[MAX_RANK];
  Node *result = x;
  for (int axis = 0; axis < shape->rank; axis++) {
    axes[axis] = resampling_of(x, axis, shape->sizes[axis], options);
    if (options->mode != INTERPOLATE_NEAREST) result = op_cast(result, axes[axis].real);
    result = resize_axis(result, &axes[axis]);
  }
  for (int axis = 0; axis < shape->rank; axis++)
    if (options->axes[axis].start && !options->axes[axis].is_whole) result = extrapolate(result, &axes[axis]);
  return op_cast(dtype_is_float(x->dtype) ? result : nd_unary(OP_ROUND, result), x->dtype);
}

// ---- The public operations ----

_Static_assert((int)TG_RESIZE_LINEAR == INTERPOLATE_LINEAR &&
                   (int)TG_COORDINATES_ASYMMETRIC == COORDINATES_ASYMMETRIC &&
                   (int)TG_COORDINATES_ALIGN_CORNERS == COORDINATES_ALIGN_CORNERS,
               "public choices are cast to inner ones");
static const char *const resize_modes[] = {"nearest", "linear", NULL};
static const char *const coordinate_rules[] = {"half_pixel", "asymmetric", "align_corners", NULL};

OPERATION(resize, "Resamples the last axes to new sizes.", {"x"},
          {{"sizes", TG_ATTRIBUTE_EXPRS},
           CHOICE("mode", resize_modes),
           CHOICE("coordinates", coordinate_rules)}) {
  Node *x = use->operands[0];
  Shape sizes = shape_at(use, 0), shape = x->shape;
  require_rank(x, "the operand", sizes.rank, MAX_RANK);
  for (int i = 0; i < sizes.rank; i++) shape.sizes[shape.rank - sizes.rank + i] = sizes.sizes[i];
  ResizeOptions options = {.mode = (Interpolation)integer_at(use, 1),
                           .coordinates = (ResizeCoordinates)integer_at(use, 2)};
  options.rounding = options.coordinates == COORDINATES_ASYMMETRIC ? NEAREST_FLOOR : NEAREST_HALF_UP;
  return nd_resize(x, &shape, &options);
}

tg_tensor *tg_resize(tg_tensor *x, const char *sizes, tg_resize_mode mode, tg_coordinates coordinates) {
  return apply_op(&resize_row, TG_LIST(x),
                  GIVEN(given_text(sizes), given_integer(mode), given_integer(coordinates)));
}

tg_tensor *tg_resize_sized(tg_tensor *x, tg_expr *const *sizes, int count, tg_resize_mode mode,
                           tg_coordinates coordinates) {
  return apply_op(&resize_row, TG_LIST(x),
                  GIVEN(given_exprs(sizes, count), given_integer(mode), given_integer(coordinates)));
}
