// Inverse and hyperbolic functions. They convert integers to f32, and compute half floats in it.
#pragma once

#include "ops/build.h"

Node *nd_asin(Node *x);
Node *nd_acos(Node *x);
Node *nd_atan(Node *x);
// The angle of the point (x, y), with C's results at zeros and infinities.
Node *nd_atan2(Node *y, Node *x);
Node *nd_hypot(Node *x, Node *y);

Node *nd_sinh(Node *x);
Node *nd_cosh(Node *x);
Node *nd_asinh(Node *x);
Node *nd_acosh(Node *x);
Node *nd_atanh(Node *x);
