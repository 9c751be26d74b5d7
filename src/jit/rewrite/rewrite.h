// Rewrites a graph into the forms that fusion and the schedules are good at. Each takes nodes of the new
// graph, and the results mean what the originals did.
#pragma once

#include "jit/rewrite/weights.h"

// The RewriteRule that applies all of the below.
Node *rewrite_for_fusion(Copier *copier, const Node *node, void *weights);

// A product of f32 or f64 with its weights packed, or a reduction where a product's tiles would be empty.
Node *rewrite_matmul(Weights *weights, Node *left, Node *right);
// A product over windows of a channels-last image, or a reduction over them if it is depthwise.
Node *rewrite_conv(Weights *weights, Node *image, Node *filters, const ConvOptions *options);
// The same for a channels-last result and image, by Winograd's algorithm; NULL where that does not pay.
Node *rewrite_winograd(Weights *weights, Node *image, Node *filters, const ConvOptions *options);
