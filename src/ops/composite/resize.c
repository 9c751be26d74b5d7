// Resampling, one axis at a time. Positions are exact fractions of integer expressions, so that no
// rounding decides which element is read.
#include "ops/composite/resize.h"

#include "ops/composite/composite.h"

typedef struct {
  Expr numerator, denominator;
} Fraction;

// The first convergent of the continued fraction that is the same f32: 3/5 for 0.6f.
static Fraction fraction_of_scale(ExprPool *pool, double scale) {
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

Expr scaled_size(Expr size, double scale) {
  Fraction factor = fraction_of_scale(size->pool, scale);
  return expr_div(expr_mul(size, factor.numerator), factor.denominator);
}

static Fraction ratio_of_sizes(Expr size, Expr source_size) {
  Expr one = expr_constant(size->pool, 1);
  Expr up = expr_is(source_size, 0) ? NULL : expr_exact_quotient(size, source_size);
  if (up) return (Fraction){up, one};
  Expr down = expr_is(size, 0) ? NULL : expr_exact_quotient(source_size, size);
  return down ? (Fraction){one, down} : (Fraction){size, source_size};
}

typedef struct {
  int axis;
  Expr source_size, size;
  Fraction scale;
  Shape line;  // [size]
} Resampling;

// Where each element of the line lies in the source.
static Fraction source_position(const Resampling *r, ResizeCoordinates coordinates) {
  Expr i = shape_index(&r->line, 0), up = r->scale.numerator, down = r->scale.denominator;
  Expr zero = expr_constant(i->pool, 0), one = expr_constant(i->pool, 1);
  if (coordinates == COORDINATES_ASYMMETRIC) return (Fraction){expr_mul(i, down), up};
  if (coordinates == COORDINATES_ALIGN_CORNERS)
    return (Fraction){expr_mul(i, expr_plus(r->source_size, -1)), expr_max(expr_plus(r->size, -1), one)};
  Expr numerator = expr_sub(expr_mul(expr_plus(expr_times(i, 2), 1), down), up);
  if (coordinates == COORDINATES_PYTORCH_HALF_PIXEL)
    numerator = expr_select(expr_less(one, r->size), numerator, zero);
  if (coordinates == COORDINATES_HALF_PIXEL_SYMMETRIC)
    numerator = expr_add(numerator, expr_sub(expr_mul(r->source_size, up), expr_mul(r->size, down)));
  return (Fraction){numerator, expr_times(up, 2)};
}

static Expr round_position(Fraction position, NearestRounding rounding) {
  Expr a = position.numerator, b = position.denominator;
  if (rounding == NEAREST_FLOOR) return expr_div_positive(a, b);
  if (rounding == NEAREST_CEIL) return expr_div_positive(expr_plus(expr_add(a, b), -1), b);
  Expr doubled = expr_plus(expr_add(expr_times(a, 2), b), rounding == NEAREST_HALF_DOWN ? -1 : 0);
  return expr_div_positive(doubled, expr_times(b, 2));
}

static Node *read_clamped(Node *x, const Resampling *r, Expr index) {
  index = expr_max(expr_min(index, expr_plus(r->source_size, -1)), graph_integer(x->graph, 0));
  return nd_take(x, op_formula(x->graph, TG_I64, &r->line, index), r->axis);
}

// Whether each source element just appears a whole number of times.
static bool only_repeats(const Resampling *r, const ResizeOptions *options) {
  if (!expr_is(r->scale.denominator, 1) || r->size != expr_mul(r->source_size, r->scale.numerator))
    return false;
  if (expr_is(r->scale.numerator, 1)) return true;
  if (options->mode != RESIZE_NEAREST || options->coordinates == COORDINATES_ALIGN_CORNERS) return false;
  if (options->coordinates == COORDINATES_ASYMMETRIC) return options->rounding == NEAREST_FLOOR;
  return options->rounding == NEAREST_HALF_DOWN || options->rounding == NEAREST_HALF_UP;
}

static Node *interpolate(Node *x, const Resampling *r, Fraction position) {
  Graph *graph = x->graph;
  Expr below = round_position(position, NEAREST_FLOOR);
  Expr excess = expr_mod_positive(position.numerator, position.denominator);
  Node *share = nd_formula(graph, x->dtype, &r->line, excess);
  share = nd_div(share, nd_size_value(graph, x->dtype, position.denominator));
  share = nd_along_axis(share, r->axis, x->shape.rank);
  Node *lower = nd_mul(read_clamped(x, r, below), nd_sub(nd_number(x, 1), share));
  return nd_add(lower, nd_mul(read_clamped(x, r, expr_plus(below, 1)), share));
}

static Node *resize_axis(Node *x, int axis, Expr size, const ResizeOptions *options) {
  Graph *graph = x->graph;
  Resampling r = {axis, node_size(x, axis), size, .line = shape_of(graph->pool, &size, 1)};
  r.scale = options->scales ? fraction_of_scale(graph->pool, options->scales[axis])
                            : ratio_of_sizes(size, r.source_size);
  if (only_repeats(&r, options)) return nd_repeat(x, axis, r.scale.numerator);
  Expr zero = graph_integer(graph, 0);
  require(graph_conditions(graph), expr_or(expr_less(zero, r.source_size), expr_equal(size, zero)),
          "axis %d has no elements to resample", axis);
  Fraction position = source_position(&r, options->coordinates);
  if (options->mode == RESIZE_LINEAR) return interpolate(x, &r, position);
  return read_clamped(x, &r, round_position(position, options->rounding));
}

Node *nd_resize(Node *x, const Shape *shape, const ResizeOptions *options) {
  require_rank(x, "the operand", shape->rank, shape->rank);
  require_sizes(x->graph, shape);
  Node *result = options->mode == RESIZE_LINEAR ? nd_widen(x) : x;
  for (int axis = 0; axis < shape->rank; axis++)
    result = resize_axis(result, axis, shape->sizes[axis], options);
  return op_cast(dtype_is_float(x->dtype) ? result : nd_unary(OP_ROUND, result), x->dtype);
}
