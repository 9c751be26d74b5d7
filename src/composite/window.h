// How the windows of convolutions and poolings lie over an image, [batch, channels, spatial...].
#pragma once

#include "ops/build.h"

typedef enum {
  PADDING_EXPLICIT,
  PADDING_SAME_UPPER,  // ceil(size / stride) windows, with the odd padding after the image
  PADDING_SAME_LOWER,  // or before it
} PaddingRule;

// Zeroed, it has no padding, and strides and dilations of 1.
typedef struct {
  int64_t strides[MAX_SPATIAL_RANK], dilations[MAX_SPATIAL_RANK];
  PaddingRule padding;
  int64_t before[MAX_SPATIAL_RANK], after[MAX_SPATIAL_RANK];
} WindowOptions;

// One spatial axis, with the defaults filled in and the padding rule applied.
typedef struct {
  int64_t stride, dilation;
  Expr span;  // from the first tap to the last, inclusive
  Expr before, after;
} WindowAxis;

// Raises unless it is from 1 to MAX_SPATIAL_RANK.
int spatial_rank(const Node *image);
// A stride, a dilation or a number of groups: 0 means 1, and a negative one raises.
int64_t positive_option(int64_t value, const char *name);
WindowAxis window_axis(const WindowOptions *options, int spatial_axis, Expr size, Expr taps);
// How many windows fit along an axis of this size. It is negative where far too few elements are there.
Expr window_positions(WindowAxis axis, Expr size);
// The element that a tap of a window reads; the padding lies outside the axis.
Expr window_element(WindowAxis axis, Expr position, Expr tap);
