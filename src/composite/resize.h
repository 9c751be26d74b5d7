// Resampling to other sizes.
#pragma once

#include "composite/sampling.h"

// Where element i of the result lies in the source.
typedef enum {
  COORDINATES_HALF_PIXEL,            // (i + 0.5) / scale - 0.5
  COORDINATES_ASYMMETRIC,            // i / scale
  COORDINATES_ALIGN_CORNERS,         // i * (source size - 1) / (size - 1)
  COORDINATES_PYTORCH_HALF_PIXEL,    // as HALF_PIXEL, but 0 in a result of size 1
  COORDINATES_HALF_PIXEL_SYMMETRIC,  // as HALF_PIXEL, centred where size * scale is not whole
  COORDINATES_PIXEL_CENTRES,         // (i + 0.5) / scale
  COORDINATES_REGION,                // as ALIGN_CORNERS, over a region; a single element lies in its middle
} ResizeCoordinates;

typedef enum {
  NEAREST_HALF_DOWN,
  NEAREST_HALF_UP,
  NEAREST_FLOOR,
  NEAREST_CEIL,
  NEAREST_CEIL_IF_SHRINKING,  // and else FLOOR
} NearestRounding;

typedef struct {
  Expr numerator, denominator;
} Fraction;

// With neither kind of scale, it is the ratio of the sizes.
typedef struct {
  Fraction scale;
  Node *computed_scale;  // a float scalar
  Node *start, *end;     // float scalars, for COORDINATES_REGION: 0 is the first element, 1 the last
  bool is_whole;         // they are known to be 0 and 1
} ResizeAxis;

typedef struct {
  Interpolation mode;
  ResizeCoordinates coordinates;
  NearestRounding rounding;
  double cubic_a;
  bool antialias;        // in shrinking, the filter widens by 1 / scale
  bool exclude_outside;  // taps outside the source are left out, where otherwise they read its border
  double extrapolation;  // the value where a region leaves the source
  ResizeAxis axes[MAX_RANK];
} ResizeOptions;

// `shape` has the rank of `x`. Integers are rounded and saturate.
Node *nd_resize(Node *x, const Shape *shape, const ResizeOptions *options);
// The simplest fraction that is the same f32: 3/5 for 0.6f.
Fraction fraction_of_scale(ExprPool *pool, double scale);
