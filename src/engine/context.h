// What stands behind tg_context and tg_tensor.
#pragma once

#include "ops/graph.h"

struct tg_context {
  Arena arena;
  Graph *graph;
};

struct tg_tensor {
  tg_context *context;    // NULL only in the shared tensors that report a null argument or no memory
  Node *node;             // NULL when poisoned
  Layer *layer;           // the one that made this tensor, which a shared node's need not be
  const char *name;       // as an input or output of a program, or NULL
  const tg_error *error;  // the first error on the way to a poisoned tensor, else NULL
};
