// Determinants.
#pragma once

#include "ops/build.h"

// Of the square matrices in the last two axes, which go away.
Node *nd_determinant(Node *x);
