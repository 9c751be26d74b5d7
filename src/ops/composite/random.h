// Random numbers that are a pure function of a seed, a draw's number and the element's position.
#pragma once

#include "ops/build.h"

typedef struct {
  uint64_t seed;
  uint64_t number;  // draws with different numbers are independent
} Draw;

// u64
Node *nd_random_bits(Graph *graph, const Shape *shape, Draw draw);
// low <= it < high, for floats and integers.
Node *nd_uniform(Graph *graph, tg_dtype dtype, const Shape *shape, double low, double high, Draw draw);
Node *nd_normal(Graph *graph, tg_dtype dtype, const Shape *shape, double mean, double deviation, Draw draw);
