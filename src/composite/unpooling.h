// From windows back to the image that they came from.
#pragma once

#include "composite/pooling.h"

// Zeros, with each value at its position in the whole result.
Node *nd_max_unpool(Node *values, Node *positions, const Shape *shape);

// Adds up windows, [batch, channels * taps, positions], where they lie in [batch, channels, spatial...].
// `spatial` and `taps` have one rank.
Node *nd_add_windows(Node *windows, const Shape *spatial, const Shape *taps, const WindowOptions *options);
