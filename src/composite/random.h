// Random numbers that are a pure function of a seed, a draw's number and the element's position.
#pragma once

#include "ops/build.h"

typedef struct {
  uint64_t seed;
  uint64_t number;  // draws with different numbers are independent
  Node *generator;  // if not NULL, it gives each call a seed in place of that one, and the current layer
                    // advances it
  // Unless NULL, values of a call: the seed itself, and what is added to the number.
  Node *live_seed, *first_number;
} Draw;

// low <= it < high, for floats and integers.
Node *nd_uniform(Graph *graph, tg_dtype dtype, const Shape *shape, double low, double high, Draw draw);
Node *nd_normal(Graph *graph, tg_dtype dtype, const Shape *shape, double mean, double deviation, Draw draw);

// A generator is a u64 variable that holds a seed, and counts the calls that have drawn from it.
enum { GENERATOR_SEED, GENERATOR_CALLS, GENERATOR_WORDS };

// A KEY whose numbers are independent for each value of the integers `salt`. `key` is the operand of one.
Node *nd_vary_key(Node *key, Node *salt);
