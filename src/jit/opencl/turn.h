// Lays a weight out anew, and reads the original back from that.
#pragma once

#include "jit/rewrite/weights.h"

// The same elements, from a constant in which they lie row-major, if `x` is one permutation of a constant
// between reshapes and widenings. Else `x`.
Node *in_rows(Weights *weights, Node *x);
