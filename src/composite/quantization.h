// Linear quantisation, and exact products of 8-bit integers.
#pragma once

#include "composite/window.h"

// Integers that stand for their distance from a zero point, which broadcasts to them or is NULL for 0.
typedef struct {
  Node *integers, *zero;
} Quantized;

// The distances, as floats.
Node *nd_centred(Quantized x, tg_dtype dtype);
// Rounds halves to even, adds the zero point, which may be NULL, and saturates.
Node *nd_to_steps(Node *steps, Node *zero, tg_dtype dtype);

// As nd_matmul and nd_conv, of the distances. The results are i32.
Node *nd_integer_matmul(Quantized a, Quantized b);
Node *nd_integer_conv(Quantized image, Quantized filters, const WindowOptions *window, int64_t groups);
