// Operations on the representation of floats.
#pragma once

#include "ops/build.h"

// Whether the sign bit is set, as it is in -0.0.
Node *nd_sign_bit(Node *x);
