// Convolutions over [batch, channels, spatial...], with one to three spatial axes. A bias may be NULL.
#pragma once

#include "composite/window.h"

// `filters` is [outputs, channels / groups, taps...].
Node *nd_conv(Node *image, Node *filters, Node *bias, const WindowOptions *window, int64_t groups);

typedef struct {
  WindowOptions window;  // its padding is cut from the result; SAME leaves size * stride
  int64_t groups;
  int64_t output_padding[MAX_SPATIAL_RANK];  // added after the result
  // Where not NULL, the result's size. The odd element is cut after it for SAME_UPPER, else before it.
  Expr output_sizes[MAX_SPATIAL_RANK];
} TransposedOptions;

// `filters` is [channels, outputs / groups, taps...].
Node *nd_conv_transpose(Node *image, Node *filters, Node *bias, const TransposedOptions *options);
