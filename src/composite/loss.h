// Losses, one for each example or element. They are at least f32, so that their sum can be.
#pragma once

#include "ops/build.h"

// The classes run along the last axis. Integer targets are class numbers, and others probabilities.
Node *nd_cross_entropy(Node *logits, Node *targets);
// The same for class numbers, of which those that equal `ignored` give a loss and a gradient of 0. Sets
// `*counts` to which are the others.
Node *nd_cross_entropy_ignoring(Node *logits, Node *targets, Expr ignored, Node **counts);
// The targets are one number, or have the same shape: [n, 1] against [n] would broadcast to what nobody
// means.
Node *nd_squared_error(Node *predictions, Node *targets);
