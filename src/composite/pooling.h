// Pooling over [batch, channels, spatial...], with one to three spatial axes.
#pragma once

#include "composite/window.h"

typedef struct {
  int64_t taps[MAX_SPATIAL_RANK];
  WindowOptions window;
  bool ceil_mode;           // keeps a last window that overhangs, unless it starts past the image
  bool count_include_pad;   // padding, but not overhang, counts in an average
  bool keeps_first_window;  // as ceil mode would, where the image is too small for it
} PoolOptions;

Node *nd_max_pool(Node *image, const PoolOptions *options);
// Where each window's first maximum lies, as an i64 position in the whole image. A NaN counts as one.
Node *nd_max_pool_positions(Node *image, const PoolOptions *options);
Node *nd_average_pool(Node *image, const PoolOptions *options);
Node *nd_sum_pool(Node *image, const PoolOptions *options);
// Any number of spatial axes, which stay with size 1.
Node *nd_global_max_pool(Node *image);
Node *nd_global_average_pool(Node *image);
