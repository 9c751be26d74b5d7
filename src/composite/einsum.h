// Einstein summation.
#pragma once

#include "ops/build.h"

// NumPy's, with ellipses, diagonals and implicit results. Operands are promoted, and multiplied left to
// right.
Node *nd_einsum(const char *equation, Node *const *tensors, int count);
