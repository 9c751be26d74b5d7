// The attributes that convolutions and poolings share.
#pragma once

#include "onnx/operator.h"

// For this many spatial axes, at most MAX_SPATIAL_RANK.
WindowOptions window_attributes(const Operation *op, int rank);
// The filters for the image that is the first input.
Node *filters_input(const Operation *op, int input);
