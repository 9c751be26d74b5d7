// Reverse-mode differentiation, as a transformation of the graph. Gradients are ordinary nodes of the
// current layer, so they can be differentiated again.
#pragma once

#include "ops/marker.h"

// The gradients of sum(ys[0] * seeds[0]) + sum(ys[1] * seeds[1]) + ..., with the seeds held fixed. A seed has
// the dtype and shape of its y, or is NULL for zeros. Each x must be a marker, an input or a variable. Its
// gradient has its dtype and shape, or is NULL when no y depends on it. Raises where a rule is missing.
void differentiate(Node *const *ys, Node *const *seeds, int y_count, Node *const *xs, int x_count,
                   Node **gradients);
