// Matrix products.
#pragma once

#include "ops/build.h"

// NumPy's: leading axes broadcast, and a vector is a row on the left and a column on the right.
Node *nd_matmul(Node *a, Node *b);
// x @ weights.T + bias, for weights [outputs, inputs]. The bias may be NULL.
Node *nd_linear(Node *x, Node *weights, Node *bias);
