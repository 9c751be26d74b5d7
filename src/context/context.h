// What stands behind tg_context and tg_tensor.
//
// A collection moves the graph (collect.c). It may run whenever a scope ends, a handle is released or a
// public builder runs out of memory, so across those only handles stay valid, and no Node, Layer or Expr,
// unless `builders` is above 0.
#pragma once

#include <stdatomic.h>

#include "base/options.h"
#include "context/scope.h"
#include "ops/graph.h"
#include "tgjit/program.h"

struct tg_context {
  Arena arena;    // the innermost scope's, freed when that ends: for text, views, attributes and temporaries
  Arena lasting;  // freed with the context
  Arena graph_owner;
  Graph *graph;
  Scope scope;
  HandleList tensors, exprs;
  int builders;  // in progress, which hold off collections
  struct {
    size_t graph_bytes, arena_bytes;  // as the last collection left them
    size_t bytes_per_handle;          // what each handle that outlived it may hold in blobs, on average
    size_t suspected_bytes;           // what the handles freed since then may have held
  } collected;
  uint64_t seed, draws;                 // of random numbers
  tg_tensor *generator;                 // kept; NULL until it is first needed
  Node *replayed_seed, *replayed_draw;  // in a replay, the inputs that stand for those of a layer
  bool wanted_number;                   // someone has asked for the value of an expression with symbols
  Arena examples;                       // holds those of the graph's pool
  size_t memory_limit;                  // SIZE_MAX for none
  bool remembers;                       // see engine/lazy/remember.h
  int threads;
  const char *device;                 // NULL for the default
  struct KeptProgram *programs;       // of realizations
  Arena programs_owner;               // frees them
  const struct CustomOp *custom_ops;  // the newest
  int64_t realizations, compilations;
  atomic_bool is_cancelled;
  _Atomic(tg_call *) running;  // the call of the realization in progress
  atomic_int cancellers;       // who may be looking at that call
};

struct tg_tensor {
  Handle handle;
  tg_context *context;       // NULL only in the shared tensors that report a null argument or no memory
  Node *node;                // NULL when poisoned
  Layer *layer;              // the one that made this tensor, which a shared node's need not be
  int result;                // which of the layer's results it is
  const char *name;          // as an input or output of a program, or NULL
  const tg_error *error;     // the first error on the way to a poisoned tensor, else NULL
  bool is_weak;              // a scalar, f64 or i64, that will take its partner's dtype
  bool awaits_position;      // fresh from the builder that made or poisoned it; see tg_locate
  bool has_met_realization;  // it is older than the last one, in a context that remembers
  int result_count;          // of the layer, where tg_result leads to its other results; else 0
};

// Frees what no handle reaches. False, with nothing changed, during a builder or when memory runs out.
bool context_collect(tg_context *context);
// After running out of memory: frees all that it can, and says whether that was anything.
bool context_make_room(tg_context *context);
// Collects, once that promises to free more than it costs.
void context_collect_if_due(tg_context *context);
