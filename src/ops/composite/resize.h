// Resampling to other sizes.
#pragma once

#include "ops/build.h"

typedef enum { RESIZE_NEAREST, RESIZE_LINEAR } ResizeMode;

// Where element i of the result lies in the source.
typedef enum {
  COORDINATES_HALF_PIXEL,            // (i + 0.5) / scale - 0.5
  COORDINATES_ASYMMETRIC,            // i / scale
  COORDINATES_ALIGN_CORNERS,         // i * (source size - 1) / (size - 1)
  COORDINATES_PYTORCH_HALF_PIXEL,    // as HALF_PIXEL, but 0 in a result of size 1
  COORDINATES_HALF_PIXEL_SYMMETRIC,  // as HALF_PIXEL, centred where size * scale is not whole
} ResizeCoordinates;

typedef enum { NEAREST_HALF_DOWN, NEAREST_HALF_UP, NEAREST_FLOOR, NEAREST_CEIL } NearestRounding;

typedef struct {
  ResizeMode mode;
  ResizeCoordinates coordinates;
  NearestRounding rounding;
  const double *scales;  // one per axis; NULL for the ratios of the sizes
} ResizeOptions;

// `shape` has the rank of `x`.
Node *nd_resize(Node *x, const Shape *shape, const ResizeOptions *options);
// floor(size * scale), for a scale that was given as an f32.
Expr scaled_size(Expr size, double scale);
