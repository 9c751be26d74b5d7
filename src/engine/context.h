// What stands behind tg_context and tg_tensor.
#pragma once

#include "ops/graph.h"

struct tg_context {
  Arena arena;
  Graph *graph;
  uint64_t seed, draws;  // of random numbers
};

struct tg_tensor {
  tg_context *context;    // NULL only in the shared tensors that report a null argument or no memory
  Node *node;             // NULL when poisoned
  Layer *layer;           // the one that made this tensor, which a shared node's need not be
  int result;             // which of the layer's results it is
  const char *name;       // as an input or output of a program, or NULL
  const tg_error *error;  // the first error on the way to a poisoned tensor, else NULL
  bool is_weak;           // a scalar, f64 or i64, that will take its partner's dtype
  bool awaits_position;   // fresh from the builder that made or poisoned it; see tg_locate
  int result_count;       // of the operation, where it has several; else 0
  tg_tensor **results;
};

// Copies an options struct, which begins with its size, into `own`; what it lacks becomes zero, as does
// everything for NULL. False when its size is impossible, or it sets fields that this version lacks.
bool copy_options(void *own, size_t own_size, const void *given);
