// Reading images between their pixels, at positions that tensors give. An image is
// [batch, channels, spatial...], with one to three spatial axes.
#pragma once

#include "composite/window.h"

typedef enum { INTERPOLATE_NEAREST, INTERPOLATE_LINEAR, INTERPOLATE_CUBIC } Interpolation;

// How far a linear or cubic filter reaches on each side.
static inline int filter_radius(Interpolation interpolation) {
  return interpolation == INTERPOLATE_CUBIC ? 2 : 1;
}
// The weight of an element at a signed distance. `cubic_a` is the cubic filter's slope at 1.
Node *nd_filter_weight(Node *distance, Interpolation interpolation, double cubic_a);

// The same for the element that lies `offset` after the one below a position, and within the radius.
Node *nd_tap_weight(Node *excess, int offset, Interpolation interpolation, double cubic_a);

typedef enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION } OutsideRule;

typedef struct {
  Interpolation interpolation;
  OutsideRule outside;
  bool align_corners;  // -1 and 1 are the centres of the outermost pixels, and not their outer edges
} GridOptions;

// `grid` is [batch, positions..., coordinates], which run from -1 to 1 and begin with the last axis's.
Node *nd_grid_sample(Node *image, Node *grid, const GridOptions *options);
// The grid that the maps [batch, rank, rank + 1] make of the pixels of an image of this shape.
Node *nd_affine_grid(Node *maps, const Shape *image, bool align_corners);

// A convolution whose taps are moved by `offsets`, [batch, offset groups * taps * rank, positions...], and
// weighed by `mask`, [batch, offset groups * taps, positions...]. The mask and the bias may be NULL.
typedef struct {
  Node *offsets, *mask;
  WindowOptions window;
  int64_t groups, offset_groups;
} Deformation;

Node *nd_deformable_conv(Node *image, Node *filters, Node *bias, const Deformation *deformation);

// ---- For other samplers ----

enum { MAX_TAPS = 4 };

// The elements along one axis that go into each sample.
typedef struct {
  int count;
  Node *indices[MAX_TAPS];  // in range
  Node *weights[MAX_TAPS];  // NULL for 1
  Node *counts[MAX_TAPS];   // where false, the term is 0; NULL when all count
} Taps;

// Taps at positions in pixels, along an axis of this size.
Taps nd_taps_at(Node *positions, Expr size, const GridOptions *options);

// All tensors broadcast to `shape`, the result's. The axes of `x` that precede the last `rank` follow the
// result's, unless `items` picks along the first.
typedef struct {
  Node *x, *items;
  Shape shape;
  int rank;
  Taps taps[MAX_SPATIAL_RANK];
  Op combine;  // of the weighted terms
} Sampling;

// The same image, held with the channels of a pixel together, so that one index serves a vector of them.
Node *nd_held_by_pixel(Node *image);
Node *nd_sample(const Sampling *sampling);
