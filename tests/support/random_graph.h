// Seeded random graphs over symbolic sizes, with inputs for them and a check of what a program computed.
//
//   RandomGraph *random = random_graph_new(arena, graph, seed, 12);
//   RandomCall *call = random_call_new(arena, random, (int64_t[]){0, 17, 1}, seed);
//   ... run random->outputs on call->inputs ...
//   const char *difference = random_call_check(arena, call, index, &output);
//
// Every function raises.
#pragma once

#include "ops/reference.h"

enum { RANDOM_SYMBOLS = 3 };

typedef struct {
  Layer *layer;                  // of all its nodes. Its guards hold at any sizes, 0 included
  Expr symbols[RANDOM_SYMBOLS];  // n, m and k; each is the whole size of an axis of some input
  NodeList inputs;               // named x0, x1 and so on; the outputs need not use them all
  NodeList outputs;
  NodeList tolerances;  // for each output, an f64 node of the same shape; NULL where it is exact
} RandomGraph;

// Adds `steps` random operations to the graph, each a primitive or a short chain such as a norm.
// At sizes of 32, no tensor has more than a few tens of thousands of elements.
RandomGraph *random_graph_new(Arena *arena, Graph *graph, uint64_t seed, int steps);
// The live nodes, one a line.
const char *random_graph_text(Arena *arena, const RandomGraph *random);

typedef struct {
  const RandomGraph *random;
  int64_t sizes[RANDOM_SYMBOLS];
  Dense *inputs;
  Dense *expected, *tolerances;  // for each output; an exact one's tolerance has no data
} RandomCall;

// Draws inputs, and evaluates the graph on them.
RandomCall *random_call_new(Arena *arena, const RandomGraph *random, const int64_t *sizes, uint64_t seed);
// NULL when an output is right, else how it differs. The two zeros count as equal, and so do NaNs.
const char *random_call_check(Arena *arena, const RandomCall *call, int output, const Dense *actual);
